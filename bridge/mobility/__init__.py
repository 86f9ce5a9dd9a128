"""What moves the vehicles: SUMO, or the same layouts computed without it."""

import threading
from collections.abc import Sequence

from v2xlab.bridge.contracts import Traffic
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.base import Mobility
from v2xlab.bridge.mobility.kinematic import KinematicMobility
from v2xlab.bridge.mobility.limits import check_stretch, check_traffic
from v2xlab.bridge.names import unknown
from v2xlab.sumo_maps import NETWORKS, network_named

__all__ = ["MAPS", "MOBILITIES", "check_stretch", "make_mobility"]

MOBILITIES = ("sumo", "trace", "kinematic")
MAPS = tuple(NETWORKS)


def make_mobility(
    name: str,
    map: str,
    traffic: Traffic,
    *,
    timeout_s: float = 60.0,
    sites: Sequence[tuple[float, float]] = (),
    trace: str = "",
    gui: bool = False,
) -> Mobility:
    """The mobility `name` with `traffic` on `map`. Nothing starts before its first `reset`.

    Args:
        timeout_s: How long to wait for an answer from SUMO.
        sites: Where the stations stand, in the map's own coordinates; by default the mobility places them.
        trace: The file of floating car data that the mobility `trace` replays.
        gui: Show the traffic in sumo-gui.

    Raises:
        ConfigError: For an unknown name or map, or traffic that cannot be laid out.
        SimulatorError: For `sumo`, if the traci package is missing.
    """
    if name not in MOBILITIES:
        raise unknown("mobility", name, MOBILITIES)
    if not 0 < timeout_s <= threading.TIMEOUT_MAX:
        raise ConfigError(f"timeout_s={timeout_s} is not possible. Choose a finite time above 0 s.")
    if gui:
        if name != "sumo":
            raise ConfigError(f"gui shows SUMO's own window, which the mobility {name} lacks. Use --mobility sumo.")
        from v2xlab.bridge.mobility.sumo.install import require_display

        require_display()
    if map not in MAPS and not any(mark in map for mark in "./~"):  # no file's name, so a mistyped map's
        raise unknown("map", map, MAPS)
    if name == "trace" or trace or map not in MAPS:
        from v2xlab.bridge.mobility.user import user_mobility

        return user_mobility(name, map, traffic, timeout_s=timeout_s, sites=sites, trace=trace, gui=gui)
    check_traffic(name, traffic)
    network = network_named(map, traffic.road_m)
    if name == "kinematic":
        return KinematicMobility(network, traffic, sites)

    from v2xlab.bridge.mobility.sumo.install import require_traci

    require_traci()
    from v2xlab.bridge.mobility.sumo.driver import SumoMobility

    return SumoMobility(network, traffic, timeout_s, sites=sites, gui=gui)
