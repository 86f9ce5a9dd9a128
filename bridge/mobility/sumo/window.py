"""What sumo-gui shows of a built-in map: the first world, with a colour for each platoon."""

import colorsys
from collections.abc import Iterator

import numpy as np

from v2xlab.bridge.contracts import Floats, Traffic
from v2xlab.bridge.mobility.sumo import protocol

OPTIONS = ("--delay", "100", "--window-size", "1280,720")  # no faster than real time
_MARGIN_M = 60.0
_GREY, _UNSEEN, _RED = (170, 170, 170, 255), (0, 0, 0, 0), (220, 0, 0, 255)


def stations(stations_m: Floats) -> Iterator[bytes]:
    """The commands that mark them, once for each SUMO."""
    return (protocol.add_point(f"station {k}", x_m, y_m, _RED) for k, (x_m, y_m) in enumerate(stations_m.tolist()))


def layout(traffic: Traffic, xy_m: Floats) -> list[bytes]:
    """The commands that colour new vehicles at `xy_m` (W M, 2) and bring them into view."""
    colours = np.full((len(xy_m), 4), _UNSEEN, np.uint8)
    colours[: traffic.vehicles] = _GREY
    for platoon, rows in enumerate(
        np.arange(traffic.platoons * traffic.platoon_size).reshape(-1, traffic.platoon_size)
    ):
        colours[rows] = [round(255 * part) for part in (*colorsys.hsv_to_rgb((0.15 + 0.38 * platoon) % 1, 0.7, 1), 1)]
    # Where platoons are driven, the gaps are what there is to see.
    shown_m = xy_m[: traffic.platoon_size if traffic.driven else traffic.vehicles]
    return [
        *protocol.set_colours(colours),
        protocol.show(shown_m.min(axis=0) - _MARGIN_M, shown_m.max(axis=0) + _MARGIN_M),
        *([protocol.follow(traffic.platoon_size // 2)] if traffic.driven else []),
    ]
