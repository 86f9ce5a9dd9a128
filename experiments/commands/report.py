"""`v2xlab report`: figures, tables and the page from stored results. No simulator runs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import unknown
from v2xlab.experiments import files, terminal
from v2xlab.experiments.report import snapshot
from v2xlab.experiments.report.tables import Table, against, tables
from v2xlab.experiments.results import stored
from v2xlab.experiments.results.merging import merged, same_study
from v2xlab.experiments.results.outcomes import Results
from v2xlab.experiments.results.stored import INDEX, RESULTS
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.sweeps.definition import PUBLISHED
from v2xlab.experiments.texts import value_text

_MOST_PRINTED_ROWS = 60


def report(sources: list[str], out: Path | None, earlier: str | None, as_json: bool) -> None:
    folders = [_find(source) for source in sources]
    parts = [_load(folder) for folder in folders]
    results = merged(parts)
    compared = [against(results, _load(_find(earlier)), earlier)] if earlier else []
    own = same_study(parts) and not folders[0].is_relative_to(PUBLISHED)
    out = out or (folders[0] if own else Path("report"))
    in_place = [part for part, folder in zip(parts, folders, strict=True) if folder.resolve() == out.resolve()]
    if in_place and same_study(parts):
        results.index.store = in_place[0].index.store
    else:
        stored.check_replaceable(out, lambda index: index.store is None and not in_place)
        results.index.store = None
    episode = folders[0] / snapshot.FILE
    with files.locked(out):
        stored.write(results, out)
    drawn = files.read_record(episode, snapshot.Snapshot) if len(parts) == 1 and episode.exists() else None
    finish(results, out, as_json, {}, episode=drawn, more=compared)


def finish(
    results: Results,
    out: Path,
    as_json: bool,
    notes: dict[str, Any],
    draw: bool = True,
    episode: snapshot.Snapshot | None = None,
    more: Iterable[Table] = (),
) -> None:
    """Write the report, and print what it says."""
    shown, page = [*tables(results), *more], None
    if draw:
        from v2xlab.experiments.report.page import write_report

        with files.locked(out):
            page = str(write_report(results, shown, out, episode))
    if as_json:
        counts = {"finished": len(results.outcomes), "missing": results.missing, "quick": results.index.quick}
        terminal.print_json(counts | notes | {"results": str(out / RESULTS), "report": page})
        return
    for table in (table.only(results.index.headline) for table in shown):
        if page and table.name != "differences":
            print(f"\n{table.caption}\n")
            if len(table.rows) <= _MOST_PRINTED_ROWS:
                rows = [
                    [
                        *map(value_text, row.names.values()),
                        *("\n".join(i.texts(table.sign)) for i in row.intervals.values()),
                    ]
                    for row in table.rows
                ]
                terminal.print_table([*table.rows[0].names, *table.rows[0].intervals], rows, len(table.rows[0].names))
            else:
                print(f"{len(table.rows):,} rows, in {out / stored.TABLES / table.name}.csv")
    print(f"\n{len(results.outcomes):,} runs finished, {results.missing:,} missing. Results: {out / RESULTS}")
    if page:
        print(f"Report: {page}")


def _find(source: str) -> Path:
    """A folder with results, or a published study's."""
    folder, published = Path(source), [path.name for path in PUBLISHED.iterdir()]
    if (folder / INDEX).exists():
        return folder
    if RunFolder(folder).exists():
        raise ConfigError(f"{folder} has no results yet. Run: v2xlab train --resume --out {folder}")
    if source in published:
        return PUBLISHED / source
    if folder.exists() or "/" in source:
        raise ConfigError(f"{folder} has no {INDEX}. Name the --out of `v2xlab train` or `v2xlab sweep`.")
    raise unknown("folder or published study", source, published)


def _load(folder: Path) -> Results:
    """Also the runs that ended after the tables were last written, as when a sweep is killed."""
    results = stored.read(folder)
    results.gather(folder)
    return results
