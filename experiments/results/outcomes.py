"""What the finished runs scored, gathered from their folders."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from v2xlab.bridge.contracts import Floats, Profile
from v2xlab.experiments.results import profiles
from v2xlab.experiments.results.index import Cell, Index
from v2xlab.experiments.runs.folder import CURVE, RunFolder
from v2xlab.experiments.runs.scoring import Score
from v2xlab.experiments.spreadsheet import column, read_csv
from v2xlab.experiments.statistics import mean

_CURVE_POINTS = 50  # keeps a published study's curves small; each run's own file has every episode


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
        return len(self.index.runs - self.outcomes.keys())

    @cached_property
    def over_seeds(self) -> bool:
        """Whether a sample is a seed; otherwise it is a layout."""
        return any(len(cell.runs) > 1 for cell in self.index.cells)

    def add(self, run: str, score: Score, trained: RunFolder | None) -> None:
        means = {name: mean(values) for name, values in score.by_layout.items()}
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


def _numbers(row: dict[str, str]) -> dict[str, float]:
    return {name: float(value) for name, value in row.items() if name != "phase"}


def _thinned(curve: list[dict[str, float]]) -> list[dict[str, float]]:
    """Means of neighbouring episodes, to five digits."""
    names = list(dict.fromkeys(name for row in curve for name in row if name != "slots"))
    size = -(-len(curve) // _CURVE_POINTS) or 1
    groups = [curve[start : start + size] for start in range(0, len(curve), size)]
    return [
        {"slots": round(mean(column(rows, "slots")))} | {n: float(f"{mean(column(rows, n)):.5g}") for n in names}
        for rows in groups
    ]
