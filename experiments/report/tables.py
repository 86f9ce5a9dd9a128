"""Tables of intervals, and their CSV and LaTeX forms."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments.quantities import label
from v2xlab.experiments.results.comparison import difference, estimate, pairs
from v2xlab.experiments.results.outcomes import Results
from v2xlab.experiments.spreadsheet import csv_text
from v2xlab.experiments.statistics import Interval, student
from v2xlab.experiments.texts import value_text

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


class Row(NamedTuple):
    names: dict[str, Any]
    intervals: dict[str, Interval]


class Table(NamedTuple):
    name: str
    caption: str
    rows: list[Row]
    sign: str = ""  # "+" for differences

    @property
    def header(self) -> list[str]:
        return [*self.rows[0].names, *map(label, self.rows[0].intervals)]

    def only(self, metrics: Sequence[str]) -> Self:
        rows = [Row(names, {name: found[name] for name in metrics if name in found}) for names, found in self.rows]
        return self._replace(rows=rows)

    def csv(self) -> str:
        return csv_text([row.names | _columns(row) for row in self.rows])

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""

        def numbers(interval: Interval) -> str:
            mean, ends = interval.texts(self.sign)
            return (f"${mean}$" if mean else "") + (rf" {{\scriptsize ${ends}$}}" if ends.startswith("[") else "")

        first = self.rows[0]
        body = [
            [
                *(value_text(value).translate(_LATEX) for value in row.names.values()),
                *map(numbers, row.intervals.values()),
            ]
            for row in self.rows
        ]
        head, *lines = (" & ".join(row) + r" \\" for row in [[h.translate(_LATEX) for h in self.header], *body])
        columns = "l" * len(first.names) + "r" * len(first.intervals)
        opening = [f"% {' '.join(self.caption.split())}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head]
        return "\n".join([*opening, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}", ""])


def tables(results: Results) -> list[Table]:
    """The means and the paired differences, whichever have rows."""
    index, unit = results.index, "seeds" if results.over_seeds else "layouts"
    mark = "QUICK RUN, not for publication. " * index.quick
    means, differences = [], []
    for cell in index.cells:
        if finished := results.finished(cell):
            count = len(finished) if results.over_seeds else sum(outcome.layouts for outcome in finished.values())
            names = {"agent": cell.label} | cell.point | {"sees": cell.sees, unit: count}
            means.append(Row(names, {metric: estimate(results, cell, metric) for metric in index.metrics}))
    for first, second in pairs(results):
        point = {key: second.point[key] if value is None else value for key, value in first.point.items()}
        names = {"agent": first.label, "minus": second.label} | point
        differences.append(Row(names, {metric: difference(results, first, second, metric) for metric in index.metrics}))
    found = [
        Table("means", f"{mark}Evaluation without exploration: means with 95% intervals over {unit}.", means),
        Table(
            "differences", f"{mark}Differences on the same layouts and fading, paired over {unit}.", differences, "+"
        ),
    ]
    return [table for table in found if table.rows]


def against(results: Results, earlier: Results, name: str) -> Table:
    """A rerun minus `earlier`, over the runs that both have, matched by entry, point and seed."""
    theirs = {cell.title: earlier.finished(cell) for cell in earlier.index.cells}
    metrics = [metric for metric in results.index.metrics if metric in earlier.index.metrics]
    rows, matched, equal = [], 0, 0
    for cell in results.index.cells:
        other = theirs.get(cell.title, {})
        both = [(own.means, other[seed].means) for seed, own in results.finished(cell).items() if seed in other]
        if both:
            now, before = np.array([[[means[m] for m in metrics] for means in pair] for pair in both]).swapaxes(0, 1)
            same = sum(np.allclose(a, b, rtol=1e-9, atol=0, equal_nan=True) for a, b in zip(now, before, strict=True))
            matched, equal = matched + len(both), equal + same
            names = {"agent": cell.label} | cell.point | {"seeds": len(both), "equal": same}
            rows.append(Row(names, dict(zip(metrics, map(student, (now - before).T), strict=True))))
    if not rows:
        raise ConfigError(f"No run of {name} has the agent, swept settings and seed of one of these. Check --against.")
    caption = f"These results minus those of {name}, paired over seeds: {equal} of {matched} runs are equal."
    return Table("against", caption, rows, "+")


def _columns(row: Row) -> dict[str, float]:
    ends = ("", "_low", "_high")
    return {name + end: value for name, found in row.intervals.items() for end, value in zip(ends, found, strict=True)}
