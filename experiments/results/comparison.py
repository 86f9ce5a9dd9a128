"""Each entry's intervals, and its paired differences from the reference entry."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from v2xlab import agents
from v2xlab.experiments import statistics
from v2xlab.experiments.results.index import Cell
from v2xlab.experiments.results.outcomes import Outcome, Results
from v2xlab.experiments.runs.additions import without_additions
from v2xlab.experiments.runs.plan import OF_TRAINING
from v2xlab.experiments.statistics import Interval


def estimate(results: Results, cell: Cell, metric: str) -> Interval:
    """Over seeds where there are several, else over the one policy's layouts."""
    outcomes = list(results.finished(cell).values())
    layouts = max(1, sum(outcome.layouts for outcome in outcomes))
    return statistics.interval(_samples(results, outcomes, metric), metric, metric in results.index.shares, layouts)


def difference(results: Results, first: Cell, second: Cell, metric: str) -> Interval:
    """`first` minus `second`, paired over the seeds that both have finished: a seed decides layouts and fading."""
    ours, theirs = results.finished(first), results.finished(second)
    seeds = [seed for seed in ours if seed in theirs and ours[seed].layouts == theirs[seed].layouts]
    samples = [_samples(results, [side[seed] for seed in seeds], metric) for side in (ours, theirs)]
    layouts = max(1, sum(ours[seed].layouts for seed in seeds))
    return statistics.paired(samples[0], samples[1], metric in results.index.shares, layouts)


def pairs(results: Results) -> Iterator[tuple[Cell, Cell]]:
    """The reference entry with each other one, wherever both met the same scenario."""
    by_scenario: dict[str, list[Cell]] = {}
    for cell in results.index.cells:
        if results.finished(cell):
            met = without_additions(scenario(results.index.settings(cell)))
            by_scenario.setdefault(repr(sorted(met.items())), []).append(cell)
    for cells in by_scenario.values():
        for first in cells:
            if first.label == results.index.reference:
                yield from ((first, other) for other in cells if other.label != first.label and _agree(first, other))


def scenario(settings: dict[str, Any]) -> dict[str, Any]:
    """Those of `Plan.flat()` that describe the evaluation rather than the agent."""
    own = {*OF_TRAINING, *agents.RESERVED}
    return {
        key: value for key, value in settings.items() if not key.startswith(("agent.", "train.")) and key not in own
    }


def _agree(first: Cell, second: Cell) -> bool:
    return all(None in (value, second.point[key]) or value == second.point[key] for key, value in first.point.items())


def _samples(results: Results, outcomes: list[Outcome], metric: str) -> Any:
    if results.over_seeds:
        return [outcome.means.get(metric, np.nan) for outcome in outcomes]
    return outcomes[0].by_layout.get(metric, [outcomes[0].means.get(metric, np.nan)]) if outcomes else []
