"""Results as the plain files of a folder, and which folders they may be written to."""

from collections.abc import Callable
from pathlib import Path

from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files, texts
from v2xlab.experiments.results import profiles
from v2xlab.experiments.results.index import Index
from v2xlab.experiments.results.outcomes import Outcome, Results
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.spreadsheet import column, csv_text, read_csv

INDEX, RESULTS, CURVES, LAYOUTS = "results.json", "results.csv", "curves.csv", "layouts.csv"
PROFILES = "profiles.csv"  # only of a task with metrics that are curves
PAGE, FIGURES, TABLES = "report.html", "figures", "tables"
OUTPUTS = (RESULTS, CURVES, LAYOUTS, PROFILES, PAGE, FIGURES, TABLES)  # all that stands beside the index


def write(results: Results, folder: Path) -> None:
    index, means, curves, layouts, points = results.index, [], [], [], []
    for cell in index.cells:
        settings = index.settings(cell)
        origin = {key: value for key, value in texts.origin(settings).items() if key not in cell.point}
        origin |= {"recipe": settings.get("agent.recipe"), "sees": cell.sees, "quick": index.quick}
        for seed, outcome in results.finished(cell).items():
            names, run = {"agent": cell.label, "seed": seed} | cell.point, cell.runs[seed]
            scored = {"phase": "evaluation", "run": run}
            means.append(names | outcome.means | {"layouts": outcome.layouts} | origin | scored)
            curves += [names | row | {"phase": "training", "run": run} for row in outcome.curve]
            points += [names | row | scored for row in profiles.to_rows(outcome.profiles)]
            if not results.over_seeds:
                for layout, values in enumerate(zip(*map(list, outcome.by_layout.values()), strict=True)):
                    scores = dict(zip(outcome.by_layout, values, strict=True))
                    layouts.append(names | {"layout": layout} | scores | scored)
    first = ["agent", "seed", *index.swept]
    files.write_record(folder / INDEX, index)
    files.write(folder / CURVES, csv_text(curves, [*first, "slots", *index.metrics]))
    if points:
        files.write(folder / PROFILES, csv_text(points, first))
    if results.over_seeds:
        (folder / LAYOUTS).unlink(missing_ok=True)
    else:
        files.write(folder / LAYOUTS, csv_text(layouts, first))
    files.write(folder / RESULTS, csv_text(means, [*first, *index.metrics]))


def read(folder: Path) -> Results:
    index = files.read_record(folder / INDEX, Index)
    try:
        curves, layouts, profiled = (_by_run(folder / name) for name in (CURVES, LAYOUTS, PROFILES))
        plotted = {"slots", *index.metrics}
        outcomes = {}
        for run, (row, *_) in _by_run(folder / RESULTS).items():
            count, own = int(row["layouts"]), layouts.get(run, [])
            by_layout = {name: column(own[:count], name) for name in index.metrics} if own else {}
            points = {point["slots"]: point for point in curves.get(run, [])}.values()
            curve = [{k: float(v) for k, v in p.items() if k in plotted or k.startswith("learner.")} for p in points]
            means = {name: float(row.get(name, "nan")) for name in index.metrics}
            found = profiles.from_rows(profiled.get(run, []), index.profiles)
            outcomes[run] = Outcome(means, count, by_layout, curve, found)
    except (KeyError, ValueError) as error:
        raise ConfigError(
            f"A CSV file in {folder} is damaged: it has no readable {error}. Restore it from a copy, or repeat the "
            "sweep or the train --resume that wrote it."
        ) from None
    wanted = index.runs
    return Results(index, {run: outcomes[run] for run in outcomes if run in wanted})


def check_replaceable(out: Path, replaceable: Callable[[Index], bool]) -> None:
    """Refuse a folder in which writing results would overwrite a run's, or files that are not ours."""
    if (out / INDEX).exists() and not RunFolder(out).exists() and replaceable(files.read_record(out / INDEX, Index)):
        return
    if any((out / name).exists() for name in (INDEX, *OUTPUTS)) or RunFolder(out).exists():
        raise ConfigError(f"{out} holds other results, which are never overwritten. Choose another --out.")


def _by_run(path: Path) -> dict[str, list[dict[str, str]]]:
    rows: dict[str, list[dict[str, str]]] = {}
    for row in read_csv(path) if path.exists() else []:
        rows.setdefault(row["run"], []).append(row)
    return rows
