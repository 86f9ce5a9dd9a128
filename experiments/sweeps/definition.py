"""A study file as it is written, and where the built-in ones are."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StrictInt, field_validator

from v2xlab.bridge.envs.config import MAX_SEED, flatten
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import Settings, unknown
from v2xlab.experiments.inputs import read_toml

BUILT_IN = Path(__file__).parents[1] / "studies"
PUBLISHED = BUILT_IN / "published"
_MERGED = ("settings", "train", "evaluate")  # `extends` merges these and [agent.LABEL] key by key

Table = dict[str, Any]


class Definition(Settings):
    title: str = Field(description="Of the report; by default the file's name.")
    task: str = Field(description="A built-in task, or `file.py:Class`.")
    agents: list[str] = Field(
        min_length=1, description="Each a built-in name, `file.py:Class` or the label of an `[agent.LABEL]`."
    )
    reference: str | None = Field(
        None, description="Paired differences are this agent minus each other; by default the first."
    )
    headline: list[str] = Field(
        default=[], description="The metrics of default figures and tables; by default the first three."
    )
    seeds: list[Annotated[StrictInt, Field(ge=0, le=MAX_SEED)]] = Field(
        [0], min_length=1, description="With several, intervals are over seeds; with one, over layouts."
    )
    # These two are checked with the other settings.
    episodes: Any = Field(None, description="Of each run's evaluation; by default the task's.")
    slots: Any = Field(None, description="Of each run's training; by default the task's.")
    settings: Table = Field(
        default={}, description="For every run, as for `--set`. `agent.KEY` reaches the agents that have it."
    )
    train: Table = Field(default={}, description="The environment's settings for training alone.")
    evaluate: Table = Field(default={}, description="The environment's settings for evaluation alone.")
    agent: dict[str, Table] = Field(default={}, description="By label: an `algorithm`, its settings and its budget.")
    sweep: list[Table] = Field(
        [{}], min_length=1, description="Settings, each with its values; every combination runs."
    )
    figure: list[Table] = Field(
        default=[], description="By default each headline metric against each swept setting and over training."
    )

    @field_validator("sweep", "figure", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, dict) else value

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a repeated seed is no new sample; list each once")
        return seeds

    def shared(self) -> Table:
        """What holds for every run, as `Plan.resolve` takes it."""
        budget = {key: value for key in ("episodes", "slots") if (value := getattr(self, key)) is not None}
        settings = flatten(self.settings)
        if twice := budget.keys() & settings.keys():
            raise ConfigError(f"{min(twice)} is given both at the top of the study and in [settings]. Keep one.")
        return settings | budget | flatten({"train": self.train, "evaluate": self.evaluate})


def built_in_studies() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def read_definition(study: str) -> Definition:
    """From a TOML file or the name of a built-in study."""
    path = _find(study, Path())
    return Definition.parse({"title": path.stem} | _inherited(path, ()))


def _find(study: str, folder: Path) -> Path:
    if study in built_in_studies():
        return BUILT_IN / f"{study}.toml"
    path = folder / Path(study).expanduser()
    if not (path.suffix or path.is_file() or "/" in study):
        raise unknown("study", study, built_in_studies())
    return path


def _inherited(path: Path, children: tuple[Path, ...]) -> Table:
    if path.resolve() in children:
        raise ConfigError(f"{path} extends itself. Remove `extends` from it or from a study that it extends.")
    own = read_toml(path)
    if "extends" not in own:
        return own
    base = _inherited(_find(str(own.pop("extends")), path.parent), (*children, path.resolve()))
    parent, child = (Definition.parse({"title": ""} | values) for values in (base, base | own))
    merged = {key: flatten(getattr(parent, key)) | flatten(getattr(child, key)) for key in _MERGED}
    entries = {label: table for label, table in parent.agent.items() if label in child.agents}
    merged["agent"] = entries | {label: entries.get(label, {}) | table for label, table in own.get("agent", {}).items()}
    dropped = {"title", "figure"} | ({"reference"} if parent.reference not in child.agents else set())
    return {key: value for key, value in base.items() if key not in dropped} | own | merged
