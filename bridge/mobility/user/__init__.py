"""Traffic on a user's own map, or from a user's trace."""

import os
from collections.abc import Sequence
from pathlib import Path

from v2xlab.bridge.contracts import Mobility, Traffic
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import unknown
from v2xlab.sumo_maps import NETWORKS


def user_mobility(
    name: str,
    map: str,
    traffic: Traffic,
    *,
    timeout_s: float,
    sites: Sequence[tuple[float, float]],
    trace: str,
    gui: bool,
) -> Mobility:
    if map not in NETWORKS and not os.path.isfile(os.path.expanduser(map)):  # noqa: PTH111, PTH113
        if not Path(map).suffix and os.sep not in map:
            raise unknown("map", map, NETWORKS)
        raise ConfigError(f"The map file {map!r} does not exist. Check the path, or use one of: {', '.join(NETWORKS)}.")
    raise ConfigError(f"Maps and traces of your own are not supported yet. Use one of: {', '.join(NETWORKS)}.")
