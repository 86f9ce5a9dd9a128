"""Several folders' results as one: the shards of a study, or runs that differ in agent, seed or settings."""

from collections.abc import Sequence
from typing import Any

from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments.files import digest
from v2xlab.experiments.results.comparison import scenario
from v2xlab.experiments.results.index import Cell, point_of
from v2xlab.experiments.results.outcomes import Results
from v2xlab.experiments.runs.additions import ADDITIONS
from v2xlab.experiments.runs.plan import BATCHING, OF_TRAINING
from v2xlab.experiments.texts import value_text


def same_study(parts: Sequence[Results]) -> bool:
    # Earlier releases did not record the sight, which follows from the settings.
    cells = [[cell.model_dump(exclude={"sight"}) for cell in part.index.cells] for part in parts]
    return all(own == cells[0] for own in cells)


def merged(parts: Sequence[Results]) -> Results:
    """A run that several parts hold counts once. A setting in which parts differ becomes a swept one."""
    first, indexes = parts[0].index, [part.index for part in parts]
    if any(index.task != first.task for index in indexes):
        raise ConfigError("These folders hold different tasks, or versions of a task's file. Report each by itself.")
    if any(index.quick != first.quick for index in indexes):
        raise ConfigError("Some of these folders come from --quick, and some do not. Report each kind by itself.")
    changes: dict[str, Any] = {
        "metrics": list(dict.fromkeys(name for index in indexes for name in index.metrics)),
        "profiles": {name: axes for index in indexes for name, axes in index.profiles.items()},
        "versions": list({digest(one): one for index in indexes for one in index.versions}.values()),
    }
    if not same_study(parts):
        cells = [c.model_copy(update={"settings": index.settings(c)}) for index in indexes for c in index.cells]
        cells = _up_to_date(cells)
        swept = list(dict.fromkeys([*(key for index in indexes for key in index.swept), *_differing(cells)]))
        changes |= {"cells": _joined(cells, swept), "common": {}, "swept": swept}
        changes["title"] = "; ".join(dict.fromkeys(index.title for index in indexes))
        changes["figures"] = first.figures if all(index.figures == first.figures for index in indexes) else []
    outcomes = {run: outcome for part in reversed(parts) for run, outcome in part.outcomes.items()}
    return Results(first.model_copy(update=changes).compact(), outcomes)


def _up_to_date(cells: list[Cell]) -> list[Cell]:
    """Those of earlier releases gain the settings that only the others name, at the values that they ran with."""
    named = {key: value for key, value in ADDITIONS.items() if any(key in cell.settings for cell in cells)}
    of_scheduler = {key: value for key, value in named.items() if key not in OF_TRAINING}
    return [c.model_copy(update={"settings": (named if c.learner else of_scheduler) | c.settings}) for c in cells]


def _differing(cells: list[Cell]) -> list[str]:
    """The scenario's settings that differ between any cells, and the others that differ within an entry."""
    taken: dict[tuple[str, str | None], set[str]] = {}
    for cell in cells:
        shared = scenario(cell.settings)
        for key in {key for other in cells if other.label == cell.label for key in other.settings}:
            name = f"evaluate.{key}" if key in BATCHING else key
            value = point_of(cell.settings, [name])[name] if key.startswith("train.") else cell.settings.get(key)
            taken.setdefault((name, None if key in shared else cell.label), set()).add(repr(value))
    return sorted({name for (name, _), values in taken.items() if len(values) > 1})


def _joined(cells: list[Cell], swept: list[str]) -> list[Cell]:
    joined: dict[str, Cell] = {}
    for cell in cells:
        cell = cell.model_copy(update={"point": point_of(cell.settings, swept), "runs": dict(cell.runs)})
        known = joined.setdefault(cell.title, cell)
        if (known.algorithm, known.settings) != (cell.algorithm, cell.settings):
            raise ConfigError(
                f"{cell.title} names two different things here: {value_text(cell.algorithm)} or another file of "
                "yours differs between the folders. Compare them in a study, under two labels."
            )
        known.runs = cell.runs | known.runs
    return list(joined.values())
