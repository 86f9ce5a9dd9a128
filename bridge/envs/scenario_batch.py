"""An external scenario as a batch of one world, so that it is trained and evaluated like any task."""

import contextlib
import functools
import hashlib
import json
import logging
import math
import shlex
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Action, Floats, Form, Profile, Spec, Step
from v2xlab.bridge.envs import scenario
from v2xlab.bridge.envs.actions import Checker
from v2xlab.bridge.envs.config import flatten, section
from v2xlab.bridge.errors import ConfigError, SimulatorError, no_episode, no_metrics
from v2xlab.bridge.external import PROTOCOLS
from v2xlab.bridge.external.attach_settings import AttachSettings
from v2xlab.bridge.external.base import MAX_RUN, ExternalScenario, Info
from v2xlab.bridge.external.flat import FlatActions, FlatObservations
from v2xlab.bridge.external.own import OwnSettings
from v2xlab.bridge.names import Settings, unknown
from v2xlab.bridge.tasks.base import Effort
from v2xlab.ns3_scenarios import build

log = logging.getLogger(__name__)

_TABLES = ("args", "action_bounds")


class ScenarioOptions(Settings):
    # Results name these four, and a scenario brings its own.
    radio: Literal["own"] = "own"
    mobility: Literal["own"] = "own"
    map: Literal["own"] = "own"
    preset: Literal["own"] = "own"
    worlds: int = 1
    episodes_per_layout: int = 1
    episode_slots: int = Field(1000, ge=1, description="An episode that the scenario has not ended by then is cut.")
    source_digest: str = Field("", description="Of the scenario's files; it is filled in.")

    @field_validator("worlds", "episodes_per_layout")
    @classmethod
    def _one(cls, value: int) -> int:
        if value != 1:
            raise ValueError("a scenario plays one world, and starts afresh for each episode")
        return value


@dataclass(frozen=True)
class ScenarioConfig:
    """`task` is a C++ file or `PROTOCOL:COMMAND`, with its path made absolute."""

    warm_ups: ClassVar[int] = 0
    warm_up_slots: ClassVar[int] = 0
    sight: ClassVar[str] = ""
    memory_bytes: ClassVar[int] = 0
    effort: ClassVar[Effort] = Effort(training_worlds=1, evaluation_worlds=1)

    task: str
    options: ScenarioOptions
    launch: str  # the settings of `scenario_env` or `attach`, as JSON

    @classmethod
    def resolve(cls, task: str, values: Mapping[str, Any]) -> Self:
        values, (protocol, _, command) = flatten(values), task.partition(":")
        kind = AttachSettings if protocol in PROTOCOLS else OwnSettings
        fields = kind.model_fields.keys() - {"protocol", "by_hand"}
        for key in values:
            if key.partition(".")[0] not in _TABLES and key not in (
                known := fields | set(ScenarioOptions.model_fields)
            ):
                raise unknown("setting", key, known)
        options = ScenarioOptions.parse({k: value for k, value in values.items() if k in ScenarioOptions.model_fields})
        given: dict[str, Any] = {name: table for name in _TABLES if (table := section(values, name))}
        given |= {key: value for key, value in values.items() if key in fields}
        given |= {key: Path(given[key]).expanduser().absolute() for key in ("cwd", "ns3") if given.get(key)}
        launch: AttachSettings | OwnSettings
        if kind is AttachSettings:
            launch = AttachSettings.parse(given | {"protocol": protocol})
            words = scenario.command_words(command, launch)
            task, files = f"{protocol}:{shlex.join(words)}", [Path(shutil.which(words[0]) or words[0])]
        else:
            launch, source = OwnSettings.parse(given), Path(task).expanduser().absolute()
            task, files = str(source), build.sources(source, launch.flags) if source.is_file() else [source]
        try:
            digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
        except OSError as error:
            raise ConfigError(f"Cannot read the scenario {files[0]}: {error.strerror}. Check the path.") from None
        if options.source_digest not in ("", digest):
            _warn_once(f"{files[0]} has changed since this run began; its results may differ.")
        return cls(task, options.model_copy(update={"source_digest": digest}), launch.model_dump_json(include=fields))

    @classmethod
    def shares(cls, task: str) -> frozenset[str]:
        return frozenset({"cut_short"})

    @property
    def spec(self) -> Spec:
        """Starts the scenario, once in each process."""
        return _spec(self)

    def bounds(self) -> dict[str, float]:
        return {}

    def flat(self) -> dict[str, Any]:
        return dict(self.options) | flatten(json.loads(self.launch))

    def replace(self, changes: Mapping[str, Any]) -> Self:
        return self.resolve(self.task, self.flat() | flatten(changes))

    def open(self, seed: int) -> "ScenarioBatch":
        (protocol, _, command), settings = self.task.partition(":"), json.loads(self.launch)
        if protocol in PROTOCOLS:
            return ScenarioBatch(self, scenario.attached_opener(command, settings | {"protocol": protocol})(), seed)
        return ScenarioBatch(self, scenario.own_opener(self.task, settings)(), seed)


@functools.cache
def _spec(config: ScenarioConfig) -> Spec:
    with config.open(0) as env:
        return env.spec


@functools.cache
def _warn_once(text: str) -> None:
    log.warning(text)


class ScenarioBatch:
    """A layout is one episode, under an ns-3 run number drawn from the seed and the layout's number.

    The metrics are `return` (summed over slots, averaged over agents), `reward` (that, per slot), `slots`, `cut_short`
    (1 if `episode_slots` ended the episode), and the last value of each number in the scenario's `info`.
    """

    worlds, warm_up = 1, False

    def __init__(self, config: ScenarioConfig, external: ExternalScenario, seed: int) -> None:
        self.config, self.seed, self.done, self._scenario = config, seed, True, external
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(external.close)
            self._observations = FlatObservations(external.observation_space)
            self._actions = FlatActions(external.action_space)
            on_failure.pop_all()
        mask, agents = self._actions.mask, external.agents or 1
        self.spec = Spec(
            agents=agents,
            obs_shape=(self._observations.size,),
            choices=mask.shape,
            controls=self._actions.controls,
            parts=1,
            episode_slots=config.options.episode_slots,
            fixed_team=True,
            deadline=False,
            prior_logits=np.zeros(mask.shape),
        )
        self._mask, self._ids = np.tile(mask, (1, agents, 1, 1)), np.arange(agents)[None]
        self._decoders: dict[Form, Callable[[Any], Any]] = {"discrete": self._actions.from_choices} if mask.size else {}
        self._decoders["continuous"] = self._actions.from_controls
        self._check = Checker(self.spec, 1, next(iter(self._decoders)), "agent").check
        self._next_layout, self._metrics = 0, dict[str, float]()

    def start(self) -> None:
        """The scenario runs already."""

    def reset(self, seed: int | None = None, layout: int | None = None) -> Step:
        if seed is not None:
            self.seed, self._next_layout = seed, 0
        self._layout = np.array([self._next_layout if layout is None else layout])
        self._next_layout, self.done = self._layout.item() + 1, True
        key = draws.layout_keys(self.seed, self._layout, draws.Stream.TASK).item()
        obs, _ = self._scenario.reset(key % MAX_RUN + 1)
        self._slot, self._return = 0, 0.0
        return self._step(obs, 0.0, False, False)

    def step(self, action: Action, form: Form | None = None) -> Step:
        if self.done:
            raise no_episode()
        checked: Any
        checked, form = (
            self._check(action, form, self.spec.agents) if form in (None, *self._decoders) else (action, form)
        )
        if form not in self._decoders:
            raise ConfigError(f"The scenario takes no {form} actions. Use an agent whose form is continuous.")
        joint = list(map(self._decoders[form], checked[0]))
        obs, reward, terminated, truncated, info = self._scenario.step(
            np.array(joint) if self._scenario.agents else joint[0]
        )
        self._slot += 1
        cut = self._slot == self.spec.episode_slots and not (terminated or truncated)
        step = self._step(obs, reward, terminated, truncated or cut)
        self._return += step.team.item()
        if self.done:
            self._measure(info, cut)
        return step

    def metrics(self) -> dict[str, Floats]:
        if not (self.done and self._metrics):
            raise no_metrics()
        return {name: np.array([value]) for name, value in self._metrics.items()}

    def profiles(self) -> dict[str, Profile]:
        return {}

    def view(self) -> Any:
        raise ConfigError("A scenario has no view or oracle; let the agent see 'obs'.")

    oracle = view

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scenario.close()

    def _measure(self, info: Info, cut: bool) -> None:
        """Every episode has the metrics of the first; NaN stands for one that the scenario has not set."""
        if cut:
            _warn_once(f"An episode was cut after {self._slot} slots; the setting episode_slots moves that limit.")
        own = {"return": self._return, "reward": self._return / self._slot, "slots": self._slot, "cut_short": cut}
        # Reports lead with the first few.
        found = {"return": 0.0} | {name: value for name, value in info.items() if isinstance(value, float)} | own
        self._metrics = {name: float(found.get(name, math.nan)) for name in self._metrics or found}

    def _step(self, obs: Any, reward: Any, terminated: bool, truncated: bool) -> Step:
        rows = np.array([list(map(self._observations, obs if self._scenario.agents else [obs]))])
        shape = self._ids.shape
        rewards, self.done = np.full(shape, reward, float), terminated or truncated
        if not (np.isfinite(rows).all() and np.isfinite(rewards).all()):
            self.done = True
            raise SimulatorError(f"ns-3 sent NaN or infinity in slot {self._slot}, which no learner can take.")
        ends = np.full(shape, not self.done), rewards, np.full(shape, terminated), np.full(shape, truncated)
        return Step(self._slot, self._layout, rows, self._mask, self._ids, *ends, rewards[..., None], rewards.mean(1))
