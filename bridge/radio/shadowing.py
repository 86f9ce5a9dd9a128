"""Log-normal shadowing with the standard's exponential correlation, as a function without state.

The standard's update, s <- k s + sqrt(1 - k^2) N(0, 1) with k = exp(-moved / D), samples a Gauss-Markov process.
Levy's construction gives that same process at any point directly: independent values at knots `SPAN` apart, plus,
for each halving of the span, one draw times a tent on the interval that holds the point. Knots 8 D apart would
be correlated by 0.0003, and stopping after ten halvings leaves out 0.26% of the variance.
"""

from functools import cache
from statistics import NormalDist

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Floats

SPAN = 8.0
LEVELS = 10
_WIDTH = SPAN / 2.0 ** np.arange(LEVELS)[:, None]
_PEAK = np.sqrt(np.tanh(_WIDTH / 2)) / np.sinh(_WIDTH / 2)
# A draw's index is 16 times its cell plus a tag: 0 for a knot, so 16 for the next one, and then each level's own.
_LEVEL_OF_DRAW, _TAG = np.array([0, 0, *range(LEVELS)]), np.array([0, 16, *range(1, LEVELS + 1)])[:, None]
QUICK_LEVELS = 6
QUICK_STEPS = 2**QUICK_LEVELS  # from knot to knot


def unit_shadowing(pair_keys: draws.Keys, travel: Floats) -> Floats:
    """N(0, 1) for each pair, correlated by exp(-difference in `travel`).

    Args:
        pair_keys: Shape (pairs,).
        travel: Both ends' summed odometers over the decorrelation distance, shape (pairs,).
    """
    cell = np.floor(travel / _WIDTH)
    into = travel - cell * _WIDTH
    index = cell.astype(np.int64)[_LEVEL_OF_DRAW] << 4
    index += _TAG
    normals = draws.normal(draws.derive(pair_keys, index))
    (left, right), rise = normals[:2], np.exp(np.minimum(into, _WIDTH - into))
    tents = _PEAK / 2 * (rise - 1 / rise) * normals[2:]  # sinh by way of exp, which is three times faster
    value = (left * np.sinh(SPAN - into[0]) + right * np.sinh(into[0])) / np.sinh(SPAN)
    for tent in tents:  # numpy's own sum changes its order, and so the last bit, when there is a single pair
        value += tent
    return value


@cache
def quick_tables() -> tuple[Floats, Floats]:
    """Each draw's weight at each step from a knot (8, 64), and 4,096 evenly spaced quantiles of N(0, 1)."""
    width, travel = _WIDTH[:QUICK_LEVELS], np.arange(QUICK_STEPS) * (SPAN / QUICK_STEPS)
    knots = np.sinh([SPAN - travel, travel]) / np.sinh(SPAN)
    tents = _PEAK[:QUICK_LEVELS] * np.sinh(np.minimum(travel % width, width - travel % width))
    quantiles = np.array([NormalDist().inv_cdf((rank + 0.5) / 4096) for rank in range(4096)])
    return np.concatenate([knots, tents]), quantiles / quantiles.std()


def quick_shadowing(pair_keys: draws.Keys, travel: Floats) -> Floats:
    """`unit_shadowing` with `travel` rounded down to an eighth, where six halvings are exact and all is in tables."""
    (weights, quantiles), count = quick_tables(), 2 + QUICK_LEVELS
    step = np.floor(travel * (QUICK_STEPS / SPAN)).astype(np.int64)
    index = step >> (QUICK_LEVELS - _LEVEL_OF_DRAW[:count, None])
    index <<= 4
    index += _TAG[:count]
    terms = quantiles.take((draws.derive(pair_keys, index) >> 52).view(np.int64))
    terms *= weights.take(step & QUICK_STEPS - 1, 1)
    value: Floats = terms[0]
    for term in terms[1:]:
        value += term
    return value
