"""A task's gauges over an episode, thinned to what a chart can show."""

from itertools import count
from typing import NamedTuple

import numpy as np

from v2xlab.bridge.contracts import Floats

MOST_LINES = 48  # of more values than this, only the mean and the spread are kept
_MOST_POINTS = 300


class Gauge(NamedTuple):
    """At P points in time, each the mean over `every` slots. NaN where there was no value."""

    every: int
    mean: Floats  # (P,) of all the gauge's values
    lines: Floats  # (L, P) each value; or if `band`, their 5th and 95th percentiles
    band: bool


class GaugeLog:
    def __init__(self, slots: int) -> None:
        # Round spans hold whole periods of whatever repeats every 100 slots, or divide them, so no false beat shows.
        spans = (step * 10**power for power in count() for step in (1, 2, 5))
        self._every = next(span for span in spans if span * _MOST_POINTS >= slots)
        self._open: list[Floats] = []
        self._summaries: list[Floats] = []
        self._points: list[Floats] = []
        self._band = False

    def add(self, values: Floats) -> None:
        """One slot's values, of any number."""
        self._open.append(np.array(values, np.float64).ravel())
        if len(self._open) == self._every:
            self._close()

    def gauge(self) -> Gauge:
        if self._open:
            self._close()
        summaries = np.array(self._summaries).T
        return Gauge(self._every, summaries[0], summaries[1:] if self._band else _table(self._points).T, self._band)

    def _close(self) -> None:
        table, self._open = _table(self._open), []
        known = np.isfinite(table)
        counts = known.sum(axis=0)
        point = np.where(known, table, 0).sum(axis=0) / np.where(counts, counts, np.nan)
        values = point[counts > 0]
        summary = [values.mean(), *np.percentile(values, (5, 95))] if len(values) else [np.nan] * 3
        self._summaries.append(np.array(summary))
        self._band |= len(point) > MOST_LINES
        if not self._band:
            self._points.append(point)


def value_range(gauges: list[Gauge]) -> tuple[float, float]:
    """One axis for them all. It starts at 0 unless that would hide how they vary."""
    values = np.concatenate([part.ravel() for gauge in gauges for part in (gauge.mean, gauge.lines)])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if 0 < low <= high / 2 or 0 < low == high:
        low = 0.0
    step = 10.0 ** np.floor(np.log10((high - low) / 2 if high > low else 1))
    low, high = np.floor(low / step) * step, np.ceil(high / step) * step
    return float(low), float(high if high > low else low + step)


def _table(rows: list[Floats]) -> Floats:
    """Rows of any lengths, filled up with NaN."""
    table = np.full((len(rows), max(map(len, rows))), np.nan)
    for into, row in zip(table, rows, strict=True):
        into[: len(row)] = row
    return table
