"""A study's earlier results, which a repeat with other settings, files or defaults would replace."""

import itertools
from pathlib import Path

from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files, terminal
from v2xlab.experiments.results import stored
from v2xlab.experiments.results.index import Cell, Index
from v2xlab.experiments.runs.differences import differences
from v2xlab.experiments.runs.folder import RunFolder

FOLDER = "earlier"


def displaced(out: Path, index: Index, store: Path) -> str | None:
    """A warning, if the tables in `out` hold runs that those of `index`, made from `store`, would lack."""
    if not (out / stored.INDEX).exists():
        return None
    try:
        before = stored.read(out)
    except ConfigError:  # as after a spreadsheet has saved one in its own way
        return f"Warning: the tables in {out} are unreadable, so new ones are made from the runs."
    if before.index.quick or index.quick or before.index.store is None:  # nothing of worth, or a folder that is refused
        return None
    lost = before.outcomes.keys() - {run for run in index.runs if _is_in(store, run)}
    if not lost:
        return None
    cell = next(cell for cell in before.index.cells if not lost.isdisjoint(cell.runs.values()))
    now = next((one for one in index.cells if one.title == cell.title), None)
    if now and (found := differences(_settings(before.index, cell), _settings(index, now))):
        cause = f"{cell.title} ran with {found}. To go on with them, give the study that again."
    elif lost <= index.runs:
        cause = f"They are missing from {store}."
    else:
        cause = f"The study no longer has some of {cell.title}."
    return f"Warning: the new tables leave out {len(lost):,} of the finished runs in {out}. {cause}"


def set_aside(out: Path, index: Index, store: Path) -> None:
    """Move tables and a report that are `displaced` to a numbered folder, which `v2xlab report` takes."""
    with files.locked(out):
        if not (warning := displaced(out, index, store)):
            return
        kept = next(path for n in itertools.count(1) if not (path := out / FOLDER / str(n)).exists())
        before = files.read_record(out / stored.INDEX, Index)
        before.store = f"../../{before.store}"
        files.write_record(kept / stored.INDEX, before)
        for name in stored.OUTPUTS:
            if (out / name).exists():
                (out / name).rename(kept / name)
    terminal.say(f"{warning}\nThe earlier tables and report are kept in {kept}.")


def _is_in(store: Path, run: str) -> bool:
    policy, trial = run.split("/")
    return RunFolder(store / policy).evaluation(trial).exists()


def _settings(index: Index, cell: Cell) -> dict[str, object]:
    return {"task": index.task, "algorithm": cell.algorithm} | index.settings(cell)
