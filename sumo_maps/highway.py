"""The freeway of 3GPP TR 36.885: straight, with three lanes each way."""

from functools import lru_cache
from itertools import product

from v2xlab.sumo_maps.network import EAST, RIGHT, WEST, Link, Network, Start

LANES = 3
LANE_WIDTH_M = 4.0
STATION_Y_M = -(LANES * LANE_WIDTH_M + 35.0)
START_WITHIN_M = 400.0
QUEUE_GAP_M = 100.0


@lru_cache(maxsize=16)
def highway(road_m: float = 5000.0) -> Network:
    """From x = 0 to `road_m` along y = 0. At its end, a lane crosses over to its mirror image and so leads back.

    Platoons fill the inner lanes first, and start on their way to the middle.
    """
    middle, half_m = complex(road_m / 2), road_m / 2
    roads: list[Link] = []
    starts = []
    for lane, heading in product(range(LANES), (EAST, WEST)):
        offset = (lane + 0.5) * LANE_WIDTH_M * RIGHT * heading
        end = middle + half_m * heading
        roads += [Link((middle + offset, end + offset, end - offset)), Link((end - offset, middle - offset))]
        starts.append(Start(middle + offset - min(START_WITHIN_M, half_m) * heading, (middle + offset,)))
    station, ends = middle + STATION_Y_M * 1j, (0j, complex(road_m))
    return Network("highway", tuple(roads), tuple(starts), station, LANE_WIDTH_M, ends, QUEUE_GAP_M)
