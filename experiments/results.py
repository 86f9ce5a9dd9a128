"""What a trained run or a study found, in one form, and its plain files: enough to redraw every figure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from v2xlab import agents
from v2xlab.bridge.contracts import Floats, Profile
from v2xlab.bridge.names import Settings
from v2xlab.experiments import files, profiles
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.folder import CURVE, RunFolder
from v2xlab.experiments.runs.plan import BATCHING, Plan
from v2xlab.experiments.runs.scoring import Score
from v2xlab.experiments.spreadsheet import csv_text, read_csv

INDEX, RESULTS, CURVES, LAYOUTS = "results.json", "results.csv", "curves.csv", "layouts.csv"
PROFILES = "profiles.csv"  # only of a task with metrics that are curves
HEADLINE_METRICS = 3  # a task gives its main ones first
_CURVE_POINTS = 50  # keeps a published study's curves small; each run's own file has every episode


class Figure(Settings):
    name: str = Field(pattern=r"^\w[\w.-]{0,99}$", description="Of its files, `figures/NAME.pdf` and `.png`.")
    x: str = Field(description="A swept setting; 'training' for learning curves, 'agent' for one point each.")
    y: str = Field(description="A metric, or in learning curves `learner.NAME`. One that is a curve takes x='agent'.")
    where: dict[str, Any] = Field(default={}, description="Swept settings, each with the value or values to keep.")
    agents: list[str] | None = Field(default=None, description="The entries to draw; all by default.")
    yscale: Literal["linear", "log"] = Field(default="linear", description="Of the vertical axis.")
    xlabel: str | None = Field(default=None, description="By default the name with its unit.")
    ylabel: str | None = Field(default=None, description="By default the name with its unit.")
    caption: str = Field(default="", description="Shown with the figure in the report.")

    def shows(self, cell: "Cell") -> bool:
        """A setting that the cell's entry does not have, such as a learner's for a scheduler, excludes nothing."""
        found = [(cell.point[key], wanted) for key, wanted in self.where.items()]
        kept = all(own in (None, wanted) or (isinstance(wanted, list) and own in wanted) for own, wanted in found)
        return kept and (self.agents is None or cell.label in self.agents)


class Cell(BaseModel):
    """One entry at one point of the swept settings."""

    label: str
    algorithm: str
    sees: str
    learner: bool
    point: dict[str, Any]  # None for a setting that the entry does not have
    settings: dict[str, Any]  # `Plan.flat()`, less what the index holds for all cells
    bounds: dict[str, float]
    runs: dict[int, str]  # each seed's "POLICY/TRIAL"
    sight: str = ""  # what decided the line of sight, where that was recorded

    @property
    def title(self) -> str:
        return ", ".join([self.label, *(f"{k}={value_text(v)}" for k, v in self.point.items() if v is not None)])

    @classmethod
    def of(cls, label: str, plan: Plan, packed: Plan, point: dict[str, Any], seeds: list[int]) -> Self:
        seeded = [packed.model_copy(update={"seed": seed}) for seed in seeds]
        config = plan.config(plan.trial)
        return cls(
            label=label,
            algorithm=packed.agent,
            sees=agents.agent_class(plan.task, plan.agent).sees,
            learner=plan.training is not None,
            point=point,
            settings=packed.flat(),
            bounds=config.bounds(),
            sight=config.sight,
            runs={one.seed: f"{one.policy_id()}/{one.trial_id()}" for one in seeded},
        )


class Index(BaseModel):
    """Every run that is meant to exist, finished or not."""

    title: str
    task: str
    quick: bool = False
    reference: str  # the entry that the others are subtracted from
    shares: list[str]
    swept: list[str] = []
    figures: list[Figure] = []
    store: str | None = None  # where a study's runs are, from the index's folder
    metrics: list[str] = []
    profiles: dict[str, tuple[str, str]] = {}  # the metrics that are curves, with the names of their axes
    chosen: list[str] = []  # a study's own `headline`
    versions: list[dict[str, str]] = []  # each distinct set among the finished runs
    common: dict[str, Any] = {}
    cells: list[Cell]

    @property
    def headline(self) -> list[str]:
        """The metrics of the default figures and of the printed and LaTeX tables."""
        return self.chosen or self.metrics[:HEADLINE_METRICS]

    def settings(self, cell: Cell) -> dict[str, Any]:
        return self.common | cell.settings

    def compact(self) -> Self:
        """With the settings that all cells agree on held once."""
        first, *others = every = [self.settings(cell) for cell in self.cells]
        common = {k: v for k, v in first.items() if all(k in other and other[k] == v for other in others)}
        cells = [
            cell.model_copy(update={"settings": {key: value for key, value in own.items() if key not in common}})
            for cell, own in zip(self.cells, every, strict=True)
        ]
        return self.model_copy(update={"common": common, "cells": cells})


class Outcome(NamedTuple):
    """One finished run."""

    means: dict[str, float]
    layouts: int
    by_layout: dict[str, Floats]  # may be empty where intervals are over seeds
    curve: list[dict[str, float]]
    profiles: Mapping[str, Profile] = {}  # with a row for each layout, or with one where intervals are over seeds


@dataclass
class Results:
    index: Index
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by "POLICY/TRIAL"

    def finished(self, cell: Cell) -> dict[int, Outcome]:
        return {seed: self.outcomes[run] for seed, run in cell.runs.items() if run in self.outcomes}

    @property
    def missing(self) -> int:
        return len({run for cell in self.index.cells for run in cell.runs.values()} - self.outcomes.keys())

    @cached_property
    def over_seeds(self) -> bool:
        """Whether a sample is a seed; otherwise it is a layout."""
        return any(len(cell.runs) > 1 for cell in self.index.cells)

    def add(self, run: str, score: Score, trained: RunFolder | None) -> None:
        means = {name: _mean(values) for name, values in score.by_layout.items()}
        curve = _thinned([_numbers(row) for row in read_csv(trained.path / CURVE)]) if trained else []
        found = {name: profiles.summed(one) if self.over_seeds else one for name, one in score.profiles.items()}
        self.outcomes[run] = Outcome(means, score.layouts, {} if self.over_seeds else score.by_layout, curve, found)
        self.index.profiles |= {name: (one.x_name, one.y_name) for name, one in found.items()}
        self.index.metrics += [name for name in means if name not in self.index.metrics]
        for versions in [score.versions, *([trained.record.versions] if trained else [])]:
            if versions not in self.index.versions:
                self.index.versions.append(versions)

    def gather(self, folder: Path) -> None:
        """Add the runs that have finished in the store of the study in `folder`."""
        if self.index.store is None:
            return
        for cell in self.index.cells:
            for run in cell.runs.values():
                if run not in self.outcomes:
                    policy, trial = run.split("/")
                    own = RunFolder(folder / self.index.store / policy)
                    if (path := own.evaluation(trial)).exists():
                        self.add(run, Score.load(path), own if cell.learner else None)

    def write(self, folder: Path) -> None:
        index, results, curves, layouts, points = self.index, [], [], [], []
        for cell, seed, run, outcome in self._rows():
            settings = index.settings(cell)
            names = {"agent": cell.label, "seed": seed} | cell.point
            origin = {key: settings[key] for key in ("radio", "mobility", "preset") if key not in names}
            origin |= {"recipe": settings.get("agent.recipe"), "sees": cell.sees, "quick": index.quick}
            origin |= {"path_loss": own} if (own := user_files.own_path_loss(settings)) else {}
            scored = {"phase": "evaluation", "run": run}
            results.append(names | outcome.means | {"layouts": outcome.layouts} | origin | scored)
            curves += [names | row | {"phase": "training", "run": run} for row in outcome.curve]
            points += [names | row | scored for row in profiles.to_rows(outcome.profiles)]
            if not self.over_seeds:
                for layout, values in enumerate(zip(*map(list, outcome.by_layout.values()), strict=True)):
                    layouts.append(
                        names | {"layout": layout} | dict(zip(outcome.by_layout, values, strict=True)) | scored
                    )
        first = ["agent", "seed", *index.swept]
        files.write_record(folder / INDEX, index)
        files.write(folder / CURVES, csv_text(curves, [*first, "slots", *index.metrics]))
        if points:
            files.write(folder / PROFILES, csv_text(points, first))
        if self.over_seeds:
            (folder / LAYOUTS).unlink(missing_ok=True)
        else:
            files.write(folder / LAYOUTS, csv_text(layouts, first))
        files.write(folder / RESULTS, csv_text(results, [*first, *index.metrics]))

    @classmethod
    def read(cls, folder: Path) -> Self:
        index = files.read_record(folder / INDEX, Index)
        try:
            curves, layouts, profiled = (_by_run(folder / name) for name in (CURVES, LAYOUTS, PROFILES))
            plotted = {"slots", *index.metrics}
            outcomes = {}
            for run, (row, *_) in _by_run(folder / RESULTS).items():
                count, own = int(row["layouts"]), layouts.get(run, [])
                by_layout = {name: _column(own[:count], name) for name in index.metrics} if own else {}
                points = {point["slots"]: point for point in curves.get(run, [])}.values()
                curve = [
                    {k: float(v) for k, v in p.items() if k in plotted or k.startswith("learner.")} for p in points
                ]
                means = {name: float(row.get(name, "nan")) for name in index.metrics}
                found = profiles.from_rows(profiled.get(run, []), index.profiles)
                outcomes[run] = Outcome(means, count, by_layout, curve, found)
        except (KeyError, ValueError) as error:
            raise files.damaged(folder, f"a CSV file in it has no readable {error}") from None
        wanted = {run for cell in index.cells for run in cell.runs.values()}
        return cls(index, {run: outcome for run, outcome in outcomes.items() if run in wanted})

    def _rows(self) -> Iterator[tuple[Cell, int, str, Outcome]]:
        for cell in self.index.cells:
            for seed, outcome in self.finished(cell).items():
                yield cell, seed, cell.runs[seed], outcome


def point_of(settings: dict[str, Any], swept: list[str]) -> dict[str, Any]:
    """The values that `Plan.flat()` gives to swept keys, written as in a study file."""

    def value(key: str) -> Any:
        if key in BATCHING or key.startswith("train."):
            plain = key.removeprefix("train.")
            return settings.get(f"train.{plain}", settings.get(plain)) if "slots" in settings else None
        return settings.get(key.removeprefix("evaluate."))

    return user_files.short({key: value(key) for key in swept})


def value_text(value: Any) -> str:
    """A setting's value, for people."""
    if isinstance(value, list):
        return f"[{', '.join(map(value_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else user_files.short(str(value))


def _mean(values: Any) -> float:
    values = np.asarray(values, np.float64)
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _numbers(row: dict[str, str]) -> dict[str, float]:
    return {name: float(value) for name, value in row.items() if name != "phase"}


def _column(rows: list[dict[str, Any]], name: str) -> Floats:
    return np.array([float(row.get(name, "nan")) for row in rows])


def _thinned(curve: list[dict[str, float]]) -> list[dict[str, float]]:
    """Means of neighbouring episodes, to five digits."""
    names = list(dict.fromkeys(name for row in curve for name in row if name != "slots"))
    size = -(-len(curve) // _CURVE_POINTS) or 1
    groups = [curve[start : start + size] for start in range(0, len(curve), size)]
    return [
        {"slots": round(_mean(_column(rows, "slots")))} | {n: float(f"{_mean(_column(rows, n)):.5g}") for n in names}
        for rows in groups
    ]


def _by_run(path: Path) -> dict[str, list[dict[str, str]]]:
    rows: dict[str, list[dict[str, str]]] = {}
    for row in read_csv(path) if path.exists() else []:
        rows.setdefault(row["run"], []).append(row)
    return rows
