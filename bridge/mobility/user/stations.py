"""Where the stations stand on a user's map."""

from collections.abc import Sequence

import numpy as np

from v2xlab.bridge.contracts import Floats
from v2xlab.bridge.errors import ConfigError

MAX_AWAY_M = 10_000.0  # from all traffic
_ROUNDS, _TRIES = 20, 4


def place_stations(traffic_xy: Floats, count: int) -> Floats:
    """(count, 2): the k-means centres of places where vehicles were (points, 2), each moved to the nearest of them.

    Only distances enter, so the stations turn and move with the map.
    """
    from scipy.spatial import KDTree

    random, best = np.random.default_rng(0), (np.inf, traffic_xy[:0])
    for _ in range(_TRIES):
        centres = _far_apart(traffic_xy, count, random)
        for _ in range(_ROUNDS):
            distance_m, nearest = KDTree(centres).query(traffic_xy)
            members = np.bincount(nearest, minlength=count)[:, None]
            sums = np.column_stack([np.bincount(nearest, axis, count) for axis in traffic_xy.T])
            centres = np.where(members, sums / np.maximum(members, 1), centres)
        if (cost := np.square(distance_m).sum()) < 0.999 * best[0]:  # no rounding decides between equals
            best = cost, centres
    return traffic_xy[KDTree(traffic_xy).query(best[1])[1]]


def check_sites(sites: Sequence[tuple[float, float]], traffic_xy: Floats) -> None:
    low, high = traffic_xy.min(axis=0), traffic_xy.max(axis=0)
    for site in sites:
        if np.hypot(*(np.clip(site, low, high) - site)) > MAX_AWAY_M:
            raise ConfigError(
                f"The site {list(site)} is over {MAX_AWAY_M / 1000:g} km from the traffic, which has x from "
                f"{low[0]:.0f} to {high[0]:.0f} and y from {low[1]:.0f} to {high[1]:.0f}. Give sites in those metres."
            )


def _far_apart(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """The start of k-means++: each next point is drawn by its squared distance from those before."""
    chosen, weight = [], np.ones(len(points))
    for k in range(count):
        total = weight.cumsum()
        chosen.append(points[total.searchsorted(random.random() * total[-1])])
        squared = np.square(points - chosen[-1]).sum(axis=1)
        weight = np.minimum(weight, squared) if k else squared
    return np.array(chosen)
