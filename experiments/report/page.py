"""Writing a report: one self-contained page, with its figures and tables also as files for a paper."""

import base64
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure as Canvas

from v2xlab.experiments import files
from v2xlab.experiments.report import episode, figures, style
from v2xlab.experiments.report.snapshot import Snapshot
from v2xlab.experiments.report.tables import Table
from v2xlab.experiments.results.comparison import scenario
from v2xlab.experiments.results.outcomes import Results
from v2xlab.experiments.results.stored import FIGURES, PAGE, TABLES
from v2xlab.experiments.texts import SIGHTS, own_path_loss, value_text

_MOST_COLUMNS = 6
_MOST_ROWS = 400  # on the page; the files hold all


class Picture(NamedTuple):
    name: str
    png_base64: str
    caption: str


def write_report(results: Results, tables: list[Table], out: Path, snapshot: Snapshot | None = None) -> Path:
    """Into `out`; gives the page's path."""

    def picture(name: str, canvas: Canvas, caption: str = "") -> Picture:
        png = style.rendered(canvas, "png")
        files.write(out / FIGURES / f"{name}.png", png)
        files.write(out / FIGURES / f"{name}.pdf", style.rendered(canvas, "pdf"))
        return Picture(name, base64.b64encode(png).decode(), caption)

    index = results.index
    pictures: dict[str, list[Picture]] = {"evaluation": [], "training": [], "episode": []}
    with style.styled():
        for figure in index.figures or figures.default_figures(results):
            shown = [run for cell in filter(figure.shows, index.cells) for run in results.finished(cell).values()]
            if not any(run.curve or figure.x != "training" for run in shown):
                continue
            where = ", ".join(f"{key} = {value_text(value)}" for key, value in figure.where.items())
            drawn = picture(figure.name, figures.draw(results, figure), figure.caption or where)
            pictures["training" if figure.x == "training" else "evaluation"].append(drawn)
        if snapshot:
            pictures["episode"] += [
                picture("map", episode.map_figure(snapshot)),
                picture("subchannels", episode.subchannel_figure(snapshot)),
            ]
    for table in tables:
        files.write(out / TABLES / f"{table.name}.csv", table.csv())
        files.write(out / TABLES / f"{table.name}.tex", table.only(index.headline).latex())

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["value"] = value_text
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    versions = {name: _distinct(one.get(name) for one in index.versions) for found in index.versions for name in found}
    others = [name for name in index.metrics if name not in index.headline]
    columns = [
        index.headline,
        *(others[start : start + _MOST_COLUMNS] for start in range(0, len(others), _MOST_COLUMNS)),
    ]
    page = template.render(
        index=index,
        missing=results.missing,
        unit="seeds" if results.over_seeds else "layouts",
        facts=facts(results),
        tables=[[table.only(metrics) for metrics in columns] for table in tables],
        most_rows=_MOST_ROWS,
        pictures=pictures,
        versions=versions,
        mixed=len({one["source"] for one in index.versions}) > 1,
        settings=_settings(results),
    )
    files.write(out / PAGE, page)
    return out / PAGE


def facts(results: Results) -> dict[str, str]:
    """What every reader of a number needs to know about it."""
    index = results.index
    every = [index.settings(cell) for cell in index.cells]
    trained = [one for one in every if "slots" in one]
    places = (" + ".join(one.get(f"train.{key}", one[key]) for key in ("radio", "mobility")) for one in trained)
    found = {"task": value_text(index.task)}
    found |= {key: _distinct(one[key] for one in every) for key in ("radio", "mobility", "map", "preset")}
    found |= {"path loss": _distinct(map(own_path_loss, every))}
    found |= {"line of sight": _distinct(SIGHTS.get(cell.sight) for cell in index.cells)}
    found |= {"recipe": _distinct(one.get("agent.recipe") for one in every), "trained on": _distinct(places)}
    found |= {"training slots": _distinct(f"{one['slots']:,}" for one in trained)}
    found |= {"episodes": _distinct(one["episodes"] for one in every)}
    found |= {"seed": _distinct(seed for cell in index.cells for seed in cell.runs)}
    return {name: text for name, text in found.items() if text}


def _settings(results: Results) -> dict[str, dict[str, str]]:
    """The scenario's settings and each entry's own, with all the values that they take."""
    index = results.index
    groups: dict[str, list[dict[str, Any]]] = {"Scenario": []}
    for cell in index.cells:
        shared = scenario(settings := index.settings(cell))
        groups["Scenario"].append(shared)
        own = {key: value for key, value in settings.items() if key not in shared}
        groups.setdefault(f"Agent {cell.label}", []).append({"algorithm": cell.algorithm, "sees": cell.sees} | own)
    return {
        title: {key: _distinct(one.get(key) for one in group) for key in {k: 0 for one in group for k in one}}
        for title, group in groups.items()
    }


def _distinct(values: Iterable[Any], most: int = 12) -> str:
    texts = list(dict.fromkeys(value_text(value) for value in values if value is not None))
    return ", ".join(texts if len(texts) <= most else [*texts[:3], f"... {texts[-1]} ({len(texts):,} in all)"])
