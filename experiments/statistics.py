"""Means with 95% intervals, from independent samples."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from v2xlab.bridge.contracts import Floats
from v2xlab.experiments.quantities import is_ratio, unit

_TAIL = 0.025


class Interval(NamedTuple):
    """An end that the samples cannot bound is infinite; with no sample, the mean is NaN."""

    mean: float
    low: float
    high: float

    def as_json(self) -> dict[str, float | None]:
        return {name: value if math.isfinite(value) else None for name, value in self._asdict().items()}

    def texts(self, sign: str = "") -> tuple[str, str]:
        """The mean and the interval, to the second digit of its half width."""
        if math.isnan(self.mean):
            return "", ""
        half = (self.high - self.low) / 2
        decimals = min(4, max(0, 1 - math.floor(math.log10(half)))) if 0 < half < math.inf else 3
        mean, low, high = (f"{value:{sign}z.{decimals}f}" for value in self)
        return mean, f"[{low}, {high}]" if half < math.inf else "no interval"


def mean(samples: ArrayLike) -> float:
    values = _known(samples)
    return float(values.mean()) if len(values) else math.nan


def student(samples: ArrayLike) -> Interval:
    """Student's t interval."""
    values, middle = _known(samples), mean(samples)
    if len(values) < 2:
        return Interval(middle, -math.inf, math.inf)
    half = float(stdtrit(len(values) - 1, 1 - _TAIL) * values.std(ddof=1)) / math.sqrt(len(values))
    return Interval(middle, middle - half, middle + half)


def interval(samples: ArrayLike, metric: str, share: bool, layouts: int) -> Interval:
    """Student's interval within what `metric` can be. The samples rest on `layouts` layouts in all."""
    found = student(samples)
    return _with_unseen_layouts(found, 0.0, layouts) if share else clipped(found, metric, share)


def clipped(found: Interval, metric: str, share: bool) -> Interval:
    mean, low, high = found
    share = share or (is_ratio(metric) and 0 <= mean <= 1)
    floored = share or (unit(metric).non_negative and mean >= 0)
    return Interval(mean, max(low, 0.0) if floored else low, min(high, 1.0) if share else high)


def paired(first: ArrayLike, second: ArrayLike, share: bool, layouts: int) -> Interval:
    """Of `first` minus `second`, sample by sample."""
    difference = student(np.subtract(first, second))
    return _with_unseen_layouts(difference, -1.0, layouts) if share else difference


def _known(samples: ArrayLike) -> Floats:
    """A NaN is a sample in which the metric had no value, and is left out."""
    values = np.asarray(samples, np.float64)
    return values[~np.isnan(values)]


def _with_unseen_layouts(found: Interval, least: float, layouts: int) -> Interval:
    """Widen the interval of a value between `least` and 1 by what the sample may have missed altogether.

    When every layout scores 100%, Student's interval has no width. Yet layouts as common as 1 - 0.025^(1/n) escape
    n draws 2.5% of the time, and may score anything. With all samples at 1 this is the Clopper-Pearson bound.
    """
    unseen, mean = 1 - _TAIL ** (1 / layouts), found.mean
    low, high = min(found.low, mean - unseen * (mean - least)), max(found.high, mean + unseen * (1 - mean))
    return Interval(mean, max(low, least), min(high, 1.0))
