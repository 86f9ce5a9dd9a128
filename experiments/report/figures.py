"""Figures of results: a metric by agent, against a swept setting or over training, or one that is itself a curve."""

import math
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from v2xlab.experiments import statistics
from v2xlab.experiments.quantities import is_ratio, label
from v2xlab.experiments.report.style import COLUMN_IN, GREY, look
from v2xlab.experiments.results import profiles
from v2xlab.experiments.results.comparison import estimate
from v2xlab.experiments.results.index import Cell, Figure
from v2xlab.experiments.results.outcomes import Results
from v2xlab.experiments.texts import value_text

_MOST_LINES = 16  # of a figure that nobody asked for


def default_figures(results: Results) -> list[Figure]:
    """Each headline metric against each swept setting, or by agent if there is none; and each one's learning curve;
    and each metric that is a curve.
    """
    index = results.index
    axes = [key for key in index.swept if len({value_text(cell.point[key]) for cell in index.cells} - {""}) > 1]
    axes = (axes or ["agent"]) + ["training"] * any(outcome.curve for outcome in results.outcomes.values())
    figures = []
    for x in axes:
        if len(_lines(results, index.cells, x)) <= _MOST_LINES:
            for y in index.headline:
                figures.append(Figure(name=_file_name(f"{y}-by-{x}"), x=x, y=y, yscale=_scale(results, x, y)))
    if len(_lines(results, index.cells, "agent")) <= _MOST_LINES:
        figures += [Figure(name=_file_name(name), x="agent", y=name) for name in index.profiles]
    return figures


def _file_name(text: str) -> str:
    return "".join(c if c.isalnum() or c in "_-" else "_" for c in text)[-100:].lstrip("-")


def draw(results: Results, figure: Figure) -> Canvas:
    cells = [cell for cell in results.index.cells if figure.shows(cell) and results.finished(cell)]
    is_profile = figure.y in results.index.profiles
    lines = _lines(results, cells, "agent" if is_profile else figure.x)
    canvas = Canvas((COLUMN_IN, 2.3))
    axes = canvas.subplots()
    if figure.x == "agent" and not is_profile:
        _by_agent(axes, results, lines, figure)
        canvas.set_figheight(0.7 + 0.22 * len(lines))
    else:
        plot = _profile if is_profile else _over_training if figure.x == "training" else _against_setting
        plot(axes, results, lines, figure)
        axes.set_ylabel(figure.ylabel or label(results.index.profiles[figure.y][1] if is_profile else figure.y))
        axes.grid(axis="y")
        _set_scale(axes.set_yscale, axes.yaxis, figure)
        axes.set_ylim(figure.ymin, figure.ymax)
        _legend(canvas, axes)
    if results.index.quick:
        axes.set_title("QUICK RUN: not for publication", color="#B00020", fontsize=7)
    return canvas


def _lines(results: Results, cells: list[Cell], x: str) -> dict[str, list[Cell]]:
    """Cells by the name of their line. Whatever else varies within an entry divides it: nothing is averaged away."""
    lines: dict[str, list[Cell]] = {}
    one_each = len({(cell.label, value_text(cell.point.get(x))) for cell in cells}) == len(cells)
    keys = [key for key in results.index.swept if key != x and not (key == "slots" and one_each)]
    varying = [key for key in keys if len({value_text(cell.point[key]) for cell in cells} - {""}) > 1]
    for first, *others in _by_training(cells) if x == "training" else ([cell] for cell in cells):
        keys = [key for key in varying if all(other.point[key] == first.point[key] for other in others)]
        own = [f"{key}={value_text(first.point[key])}" for key in keys if first.point[key] is not None]
        lines.setdefault(", ".join([first.label, *own]), []).extend([first, *others])
    return lines


def _by_training(cells: list[Cell]) -> Iterable[list[Cell]]:
    """A learner's cells that evaluate the same policies have one learning curve."""
    groups: dict[tuple[str, ...], list[Cell]] = {}
    for cell in cells:
        trained = [cell.label, *(run.partition("/")[0] for run in cell.runs.values())]
        groups.setdefault(tuple(trained) if cell.learner else (cell.title,), []).append(cell)
    return groups.values()


def _looks(results: Results, lines: dict[str, list[Cell]]) -> Iterable[tuple[str, list[Cell], dict[str, Any]]]:
    """An entry keeps its colour from figure to figure, unless it is divided. Schedulers are dashed."""
    labels = list(dict.fromkeys(cell.label for cell in results.index.cells))
    undivided = len({cells[0].label for cells in lines.values()}) == len(lines)
    for place, (name, cells) in enumerate(lines.items()):
        style = look(labels.index(cells[0].label) if undivided else place)
        yield textwrap.fill(name, 50), cells, style | {"linestyle": "-" if cells[0].learner else (0, (4, 2))}


def _by_agent(axes: Axes, results: Results, lines: dict[str, list[Cell]], figure: Figure) -> None:
    for place, (_, (cell, *_), style) in enumerate(_looks(results, lines)):
        mean, errors = _bars([estimate(results, cell, figure.y)])
        style["linestyle"] = ""
        axes.errorbar(mean, place, xerr=errors, capsize=2, elinewidth=0.8, **style)
    if (bound := _one_bound(lines, figure.y)) is not None:
        axes.axvline(bound, color=GREY, linestyle=":", label="bound")
        axes.annotate("bound", (bound, 1), xycoords=("data", "axes fraction"), ha="center", va="bottom", fontsize=7)
    axes.set_yticks(range(len(lines)), [textwrap.fill(name, 30) for name in lines])
    axes.set(ylim=(max(1, len(lines)) - 0.5, -0.5), xlabel=figure.ylabel or label(figure.y))
    axes.grid(axis="x")
    _set_scale(axes.set_xscale, axes.xaxis, figure)
    axes.set_xlim(figure.ymin, figure.ymax)


def _against_setting(axes: Axes, results: Results, lines: dict[str, list[Cell]], figure: Figure) -> None:
    placed = [cell for cells in lines.values() for cell in cells if cell.point[figure.x] is not None]
    values = {value_text(cell.point[figure.x]): cell.point[figure.x] for cell in placed}
    numeric = all(type(value) in (int, float) for value in values.values())
    places = values if numeric else {text: place for place, text in enumerate(values)}

    def x_of(cell: Cell) -> float:
        return places[value_text(cell.point[figure.x])]

    for name, cells, style in _looks(results, lines):
        if cells[0].point[figure.x] is None:
            _level(axes, estimate(results, cells[0], figure.y), name, style)
            continue
        cells = sorted(cells, key=x_of)
        means, errors = _bars([estimate(results, cell, figure.y) for cell in cells])
        style |= {} if numeric else {"linestyle": ""}
        axes.errorbar(list(map(x_of, cells)), means, errors, capsize=2, elinewidth=0.7, label=name, **style)
    bounds = sorted({(x_of(cell), cell.bounds[figure.y]) for cell in placed if figure.y in cell.bounds})
    if bounds and len(dict(bounds)) == len(bounds):  # with several at one place, none would be the bound
        axes.plot(*zip(*bounds, strict=True), color=GREY, linestyle=":", marker="_", label="bound")
    if len(places) <= 10 or not numeric:
        axes.set_xticks(list(places.values()), list(places))
    axes.set_xlabel(figure.xlabel or label(figure.x))


def _over_training(axes: Axes, results: Results, lines: dict[str, list[Cell]], figure: Figure) -> None:
    share = figure.y in results.index.shares
    for name, (cell, *_), style in _looks(results, lines):
        if not cell.learner:
            if figure.y in results.index.metrics:
                _level(axes, estimate(results, cell, figure.y), name, style)
            continue
        by_slots: dict[float, list[float]] = {}
        for outcome in results.finished(cell).values():
            for row in outcome.curve:
                by_slots.setdefault(row["slots"], []).append(row.get(figure.y, math.nan))
        found = [statistics.clipped(statistics.student(seeds), figure.y, share) for seeds in by_slots.values()]
        mean, low, high = np.reshape(found, (-1, 3)).T
        axes.plot(list(by_slots), mean, label=name, markevery=max(1, len(mean) // 6), **style)
        if len(results.finished(cell)) > 1:
            axes.fill_between(list(by_slots), low, high, color=style["color"], alpha=0.18, linewidth=0)
    if (bound := _one_bound(lines, figure.y)) is not None:
        axes.axhline(bound, color=GREY, linestyle=":", label="bound")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set(xlabel=figure.xlabel or "Training slots, with exploration", xlim=(0, None))


def _profile(axes: Axes, results: Results, lines: dict[str, list[Cell]], figure: Figure) -> None:
    """The pooled curve, in a band as wide as the 95% interval of its seeds' or layouts' own curves."""
    x_name, y_name = results.index.profiles[figure.y]
    for name, (cell, *_), style in _looks(results, lines):
        runs = [run.profiles[figure.y] for run in results.finished(cell).values() if figure.y in run.profiles]
        if not runs:
            continue
        runs = list(map(profiles.summed, runs)) if results.over_seeds else runs
        total, count = np.concatenate([[run.total, run.counted] for run in runs], axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            pooled, samples = total.sum(axis=0) / count.sum(axis=0), total / count
        halves = [(found.high - found.low) / 2 for found in map(statistics.student, samples.T)]
        bands = [
            statistics.clipped(statistics.Interval(y, y - half, y + half), y_name, False)[1:]
            if half < math.inf
            else (math.nan, math.nan)
            for y, half in zip(pooled, halves, strict=True)
        ]
        axes.plot(runs[0].x, pooled, label=name, markevery=max(1, len(pooled) // 6), **style)
        axes.fill_between(runs[0].x, *np.transpose(bands), color=style["color"], alpha=0.18, linewidth=0)
    axes.set_xlabel(figure.xlabel or label(x_name))


def _level(axes: Axes, found: statistics.Interval, name: str, style: dict[str, Any]) -> None:
    """An entry that does not depend on x."""
    axes.axhline(found.mean, label=name, linewidth=0.9, color=style["color"], linestyle=style["linestyle"])
    if math.isfinite(found.high - found.low):
        axes.axhspan(found.low, found.high, color=style["color"], alpha=0.12, linewidth=0)


def _bars(intervals: list[statistics.Interval]) -> tuple[Any, Any]:
    mean, low, high = np.array(intervals).T
    errors = np.array([mean - low, high - mean])
    return mean, np.where(np.isfinite(errors).all(axis=0), errors, np.nan).clip(min=0)


def _one_bound(lines: dict[str, list[Cell]], metric: str) -> float | None:
    bounds = {cell.bounds.get(metric) for cells in lines.values() for cell in cells}
    return bounds.pop() if len(bounds) == 1 else None


def _scale(results: Results, x: str, metric: str) -> Any:
    """Logarithmic where one poor agent would press all the good ones into a line."""
    values = [outcome.means.get(metric, math.nan) for outcome in results.outcomes.values()]
    if x == "training":
        values += [row.get(metric, math.nan) for outcome in results.outcomes.values() for row in outcome.curve]
    values = [value for value in values if math.isfinite(value)]
    wide = values and min(values) > 0 and max(values) > 4 * min(values)
    return "log" if wide and metric not in results.index.shares and not is_ratio(metric) else "linear"


def _set_scale(set_scale: Callable[[str], None], axis: Any, figure: Figure) -> None:
    if figure.yscale == "log":
        set_scale("log")
        low, high = sorted(axis.get_view_interval())
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def _legend(canvas: Canvas, axes: Axes) -> None:
    """Below the axes, where it covers no data; the figure grows to hold it."""
    handles: list[Any] = [*axes.containers, *(line for line in axes.lines if not str(line.get_label()).startswith("_"))]
    names = [str(handle.get_label()) for handle in handles]
    if names:
        columns = max(1, min(4, 72 // (max(map(len, names)) + 8)))
        canvas.legend(handles, names, loc="outside lower center", ncols=columns)
        canvas.set_figheight(canvas.get_figheight() + 0.15 * math.ceil(len(names) / columns))
