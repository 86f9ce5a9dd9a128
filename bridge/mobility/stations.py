"""Where the stations of a built-in map stand."""

from collections.abc import Sequence

import numpy as np

from v2xlab.bridge.contracts import Floats, Traffic
from v2xlab.bridge.errors import ConfigError
from v2xlab.sumo_maps.network import Network

MAX_STATIONS = 1_000
MAX_COORDINATE_M = 1e7
_SAMPLE_M = 2.0  # fine enough that each of the most stations has road points of its own


def place_stations(network: Network, traffic: Traffic, sites: Sequence[tuple[float, float]]) -> Floats:
    """(stations, 2): at `sites` if there are any, else beside the highway or spread over the streets."""
    count = traffic.stations
    if not 0 <= count <= MAX_STATIONS:
        raise ConfigError(f"stations={count} is not possible. Choose from 0 to {MAX_STATIONS:,}.")
    if sites:
        if len(sites) != count:
            remedy = "Give one [x, y] for each, or change `stations`." if count else "Leave `sites` out."
            raise ConfigError(f"sites has {len(sites)} places, but the task has {count} stations. {remedy}")
        if not np.abs(sites).max() <= MAX_COORDINATE_M:
            raise ConfigError(f"sites is far off the map. Give coordinates in metres, within {MAX_COORDINATE_M:,.0f}.")
        return np.array(sites, np.float64)
    if network.ends:
        if len(traffic.stations_m) not in (0, count):
            raise ConfigError(f"stations_m has {len(traffic.stations_m)} places for {count} stations. Give one each.")
        along_m = traffic.stations_m or (np.arange(count) + 0.5) * traffic.road_m / max(count, 1)
        return np.column_stack([along_m, np.full(count, network.station.imag)])
    if count <= 1:
        return np.tile([network.station.real, network.station.imag], (count, 1))
    return _spread(network, count)


def _spread(network: Network, count: int) -> Floats:
    """Each station at the centre of the roads nearest to it: k-means, from points that are far apart."""
    from scipy.cluster.vq import kmeans2

    points = np.concatenate([np.linspace(s.begin, s.end, int(s.length_m / _SAMPLE_M)) for s in network.stretches])
    chosen, distance_m = [], np.abs(points - points.mean())
    for _ in range(count):
        chosen.append(distance_m.argmax())
        from_last_m = np.abs(points - points[chosen[-1]])
        distance_m = np.minimum(distance_m, from_last_m) if len(chosen) > 1 else from_last_m
    xy_m = np.column_stack([points.real, points.imag])
    return kmeans2(xy_m, xy_m[chosen], iter=20, minit="matrix")[0]
