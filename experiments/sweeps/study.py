"""From a study file to its runs, with everything checked before any of them starts."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from v2xlab import agents
from v2xlab.agents.evaluation import evaluate
from v2xlab.bridge.envs.config import flatten
from v2xlab.bridge.envs.kinds import config_class
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility import MAPS
from v2xlab.bridge.names import unknown
from v2xlab.experiments.results.index import Cell, Figure, Index, point_of
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.folder import RunFolder, pack
from v2xlab.experiments.runs.plan import NO_EFFECT, OF_TRAINING, Plan, Training, for_evaluation, is_learner
from v2xlab.experiments.sweeps.definition import Definition, Table
from v2xlab.experiments.sweeps.jobs import Job
from v2xlab.experiments.texts import value_text

MAX_RUNS = 100_000
_QUICK_RUNS = 48
_QUICK_EPISODES = 16


class Entry(NamedTuple):
    label: str
    algorithm: str
    values: Table  # its own settings, as `Plan.resolve` takes them


class Planned(NamedTuple):
    """A cell, with its plan for the first seed."""

    cell: Cell
    plan: Plan
    packed: Plan
    copies: dict[str, bytes]


@dataclass(frozen=True)
class Study:
    index: Index
    planned: list[Planned]

    def jobs(self) -> list[Job]:
        """One for each policy, the costliest first so that no core is left with a long one at the end."""
        jobs: dict[str, Job] = {}
        for cell, _, packed, copies in self.planned:
            for seed, run in cell.runs.items():
                policy, trial = run.split("/")
                job = jobs.setdefault(policy, Job(policy, f"{cell.title}, seed {seed}", {}, copies))
                job.trials[trial] = packed.model_copy(update={"seed": seed})
        return sorted(jobs.values(), key=lambda job: -job.cost)

    def plans_left(self, jobs: Sequence[Job], store: Path) -> list[Plan]:
        """What `jobs` ask of a machine: each cell's plan, without its training where `store` has the policies."""
        trained = {run: RunFolder(store / job.name).is_trained() for job in jobs for run in job.runs}
        plans = []
        for cell, plan, _, _ in self.planned:
            if left := [trained[run] for run in cell.runs.values() if run in trained]:
                plans.append(plan.model_copy(update={"training": None, "tuning": None}) if all(left) else plan)
        return plans


def plan_study(definition: Definition, quick: bool = False) -> Study:
    shares = sorted(config_class(definition.task).shares(definition.task))
    entries, shared = _entries(definition), definition.shared()
    blocks = [_block(table, entries) for table in definition.sweep]
    if not any(is_learner(definition.task, entry.algorithm) for entry in entries):
        shared, blocks = for_evaluation(shared), [(for_evaluation(axes), own) for axes, own in blocks]
    swept = list(dict.fromkeys(key for axes, _ in blocks for key in axes))
    _check_keys(definition.task, entries, shared, swept)
    runs = len(definition.seeds) * sum(math.prod(map(len, axes.values())) * len(own) for axes, own in blocks)
    if runs > MAX_RUNS:
        raise ConfigError(f"The study has {runs:,} runs, above the limit of {MAX_RUNS:,}. Split it into several.")

    points = [
        (shared | dict(zip(axes, values, strict=True)), own)
        for axes, own in blocks
        for values in itertools.product(*axes.values())
    ]
    planned = _planned(definition.task, points, swept, definition.seeds, quick=False)
    metrics = _metric_names(planned[0].plan)
    if absent := [name for name in definition.headline if name not in metrics]:
        raise unknown("metric in headline", absent[0], metrics)
    figures = [_figure(table, number, swept, metrics, planned) for number, table in enumerate(definition.figure, 1)]
    if twice := _repeated([figure.name.lower() for figure in figures]):
        raise ConfigError(f"Two figures are named {twice!r}. Give each a `name` of its own.")
    reference = user_files.short(definition.reference or entries[0].label)
    if reference not in (labels := [entry.label for entry in entries]):
        raise unknown("reference", reference, labels)
    if quick:
        seeds = definition.seeds[: 2 if 2 * len(planned) <= _QUICK_RUNS else 1]
        points = points[:: math.ceil(len(planned) / _QUICK_RUNS)]
        planned = _planned(definition.task, points, swept, seeds, quick=True)
    index = Index(
        title=definition.title,
        task=planned[0].packed.task,
        quick=quick,
        reference=reference,
        shares=shares,
        swept=swept,
        figures=figures,
        metrics=metrics,
        chosen=definition.headline,
        cells=[one.cell for one in planned],
    )
    return Study(index.compact(), planned)


def _entries(definition: Definition) -> list[Entry]:
    labels = [user_files.short(name) for name in definition.agents]
    if twice := _repeated(labels):
        raise ConfigError(f"The agent {twice} is listed twice. Give each entry its own label with [agent.LABEL].")
    tables = {user_files.short(label): flatten(table) for label, table in definition.agent.items()}
    if unlisted := [label for label in tables if label not in labels]:
        raise ConfigError(f"[agent.{unlisted[0]}] is not in `agents`. Add {unlisted[0]!r} there, or remove the table.")
    entries = []
    for label, name in zip(labels, definition.agents, strict=True):
        table = tables.get(label, {})
        algorithm = str(table.pop("algorithm", name))
        entries.append(Entry(label, algorithm, {_entry_key(key): value for key, value in table.items()}))
    return entries


def _entry_key(key: str) -> str:
    """An entry may set how it trains. Any other key is its algorithm's: the evaluation is the same for all."""
    key = key.removeprefix("settings.")
    return key if key in OF_TRAINING or key.startswith(("agent.", "train.")) else f"agent.{key}"


def _block(table: Table, entries: list[Entry]) -> tuple[dict[str, list[Any]], list[Entry]]:
    """One [sweep] table: each setting's values, and the entries that run there."""
    axes = {key: value if isinstance(value, list) else [value] for key, value in flatten(table).items()}
    for key, values in axes.items():
        if not values:
            raise ConfigError(f"[sweep] gives {key} no value. List at least one.")
    labels = [entry.label for entry in entries]
    chosen = [user_files.short(str(label)) for label in axes.pop("agents", labels)]
    for label in chosen:
        if label not in labels:
            raise unknown("agent in [sweep]", label, labels)
    return axes, [entry for entry in entries if entry.label in chosen]


def _check_keys(task: str, entries: list[Entry], shared: Table, swept: list[str]) -> None:
    """Refuse what would be ignored, or would put a value in the results that a run did not have."""
    known = {key for entry in entries for key in _agent_keys(task, entry)}
    for key in [*shared, *swept]:
        if key in ("seed", "seeds"):
            raise ConfigError(f"{key} cannot be set in a table. List them at the top of the study: seeds = [0, 1, 2].")
        if key.startswith("agent.") and key not in known:
            raise unknown("setting", key, known)
    for key in swept:
        if key.rpartition(".")[2] in NO_EFFECT or key == "evaluate.worlds":
            raise ConfigError(f"{key} changes no result, so it cannot be swept. Put it in [settings].")
        for stage, other in [("train", "evaluate"), ("evaluate", "train")]:
            if f"{stage}.{key}" in [*shared, *swept]:
                raise ConfigError(f"{key} is swept, but {stage}.{key} overrides it. Sweep {other}.{key} instead.")
        for entry in entries:
            if entry.values.keys() & {key, f"train.{key}"}:
                raise ConfigError(f"{key} is swept, but [agent.{entry.label}] sets it too. Remove one of the two.")


def _agent_keys(task: str, entry: Entry) -> set[str]:
    return {f"agent.{key}" for key in agents.agent_class(task, entry.algorithm).Settings.model_fields}


def _planned(
    task: str, points: list[tuple[Table, list[Entry]]], swept: list[str], seeds: list[int], quick: bool
) -> list[Planned]:
    """The union of the points: a cell that several of them reach is there once."""
    cells: dict[str, Planned] = {}
    for entry, plan in _plans(task, points, seeds[0]):
        plan = _cut(plan) if quick else plan
        packed, copies = pack(plan)
        cell = Cell.of(entry.label, plan, packed, point_of(packed.flat(), swept), seeds)
        if cells.setdefault(cell.title, Planned(cell, plan, packed, copies)).cell.runs != cell.runs:
            raise ConfigError(f"Two different runs would both be called {cell.title}. Rename one of their files.")
    return list(cells.values())


def _plans(task: str, points: list[tuple[Table, list[Entry]]], seed: int) -> Iterator[tuple[Entry, Plan]]:
    for values, entries in points:
        for entry in entries:
            own = _agent_keys(task, entry)
            applying = {key: value for key, value in values.items() if key in own or not key.startswith("agent.")}
            try:
                yield entry, Plan.resolve(task, entry.algorithm, applying | entry.values | {"seed": seed})
            except ConfigError as error:
                raise ConfigError(f"For {entry.label}: {error}") from error


def _cut(plan: Plan) -> Plan:
    """A fiftieth of the training, since a slow learner has a small budget to begin with."""
    trial = plan.trial.model_copy(update={"episodes": min(plan.trial.episodes, _QUICK_EPISODES)})

    def short(stage: Training | None) -> Training | None:
        if stage is None:
            return None
        # Few enough worlds for each to finish some episodes, or there would be no learning curve.
        worlds = min(stage.settings["worlds"], max(1, slots(plan.trainings[0]) // 500))
        return stage.model_copy(update={"slots": slots(stage), "settings": stage.settings | {"worlds": worlds}})

    def slots(stage: Training) -> int:
        return min(stage.slots, 12_800, max(640, stage.slots // 50))

    return plan.model_copy(update={"trial": trial, "training": short(plan.training), "tuning": short(plan.tuning)})


def _metric_names(plan: Plan) -> list[str]:
    """A task names its metrics only by giving them, so this plays one episode on the fallback."""
    fallback = {"radio": "numpy", "mobility": "kinematic", "remote": "", "remote_keys": "", "gui": False}
    if plan.trial.settings.get("map") not in MAPS or plan.trial.settings["trace"]:
        del fallback["mobility"]  # a user's map or trace has none
    plan = plan.of_scheduler("random")
    config = plan.config(plan.trial).replace({k: value for k, value in fallback.items() if k in plan.trial.settings})
    agent = agents.make_agent(plan.task, "random", config.spec, {}, seed=0)
    found = evaluate(config, agent, seed=0, episodes=1)
    return [*found.by_layout, *found.profiles]


def _figure(table: Table, number: int, swept: list[str], metrics: list[str], planned: list[Planned]) -> Figure:
    where = (
        user_files.short(flatten(table["where"])) if isinstance(table.get("where"), dict) else table.get("where", {})
    )
    figure = Figure.parse({"name": f"figure-{number}"} | table | {"where": where}, "figure.")
    cells = [one.cell for one in planned]
    if figure.x not in (axes := [*swept, "training", "agent"]):
        raise unknown("figure.x", figure.x, axes)
    if figure.y not in metrics and not (figure.x == "training" and figure.y.startswith("learner.")):
        raise unknown("figure.y", figure.y, metrics)
    for label in figure.agents or []:
        if label not in (labels := {cell.label for cell in cells}):
            raise unknown("agent in a figure", label, labels)
    for key, wanted in figure.where.items():
        if key not in swept:
            raise unknown("swept setting in figure.where", key, swept)
        taken = [cell.point[key] for cell in cells if cell.point[key] is not None]
        for value in wanted if isinstance(wanted, list) and wanted not in taken else [wanted]:
            if value not in taken:
                raise unknown(f"value of {key} in figure.where", value, set(map(value_text, taken)))
    if not any(map(figure.shows, cells)):
        raise ConfigError(f"No run of the study fits the figure {figure.name}. Check its `where` and `agents`.")
    return figure


def _repeated(names: list[str]) -> str | None:
    return next((name for place, name in enumerate(names) if name in names[:place]), None)
