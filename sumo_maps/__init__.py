"""The built-in maps, described once for SUMO and for the kinematic mobility."""

from collections.abc import Callable, Mapping

from v2xlab.sumo_maps.crossroads import crossroads
from v2xlab.sumo_maps.grid import grid
from v2xlab.sumo_maps.highway import highway
from v2xlab.sumo_maps.network import Network

NETWORKS: Mapping[str, Callable[[], Network]] = {"crossroads": crossroads, "grid": grid, "highway": highway}


def network_named(name: str, road_m: float) -> Network:
    """Only the highway has a length to choose."""
    return highway(road_m) if name == "highway" else NETWORKS[name]()
