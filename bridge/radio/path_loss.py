"""Path loss of 3GPP TR 36.885, Annex A.1.4. Every result is a positive loss in dB; arguments broadcast.

`variant` is the setting `v2v_loss`: the standard's formulas, or the way in which a line of papers reads them.
"""

import math

import numpy as np

from v2xlab.bridge.contracts import Bools, Floats

MIN_DISTANCE_M = 3.0  # crossing vehicles may overlap, and the formulas diverge at 0
SAME_STREET_M = 7.0
VEHICLE_HEIGHT_M = 1.5
EFFECTIVE_HEIGHT_M = VEHICLE_HEIGHT_M - 1


def v2i_loss_db(distance_m: Floats) -> Floats:
    """128.1 + 37.6 log10(d in km), with d the three-dimensional distance."""
    return 128.1 + 37.6 * np.log10(np.maximum(distance_m, MIN_DISTANCE_M) / 1000)


def los_loss_db(distance_m: Floats, carrier_ghz: float, variant: str = "standard") -> Floats:
    """WINNER+ B1 in line of sight, between two 1.5 m antennas.

    `literature` puts the real antenna height in place of the effective one beyond the breakpoint, as widely copied
    code does, and so gives 34.6 log10(3) = 16.51 dB too little there. `gonzalez-martin` puts it into the breakpoint
    too, and never gives less than free space.
    """
    distance_m = np.maximum(distance_m, MIN_DISTANCE_M)
    log_distance, log_carrier = np.log10(distance_m), math.log10(carrier_ghz / 5)
    height_m = EFFECTIVE_HEIGHT_M if variant == "standard" else VEHICLE_HEIGHT_M
    breakpoint_m = 4 * (EFFECTIVE_HEIGHT_M if variant == "literature" else height_m) ** 2 * carrier_ghz * 1e9 / 3e8
    near = 22.7 * log_distance + (41 + 20 * log_carrier)
    far = 40 * log_distance + (9.45 - 34.6 * math.log10(height_m) + 2.7 * log_carrier)
    loss_db = np.where(distance_m < breakpoint_m, near, far)
    if variant == "gonzalez-martin":
        return np.maximum(loss_db, 20 * log_distance + (46.4 + 20 * log_carrier))
    return loss_db


def corner_loss_db(a_m: Floats, b_m: Floats, carrier_ghz: float, variant: str = "standard") -> Floats:
    """WINNER+ B1 round a corner with legs `a_m` and `b_m`: the smaller loss over both orders of the legs.

    The exponent comes from the line-of-sight leg; `literature` takes it from the other one.
    """
    first_m = np.array(np.broadcast_arrays(a_m, b_m))  # both orders at once
    second_m = first_m[::-1]
    exponent = np.maximum(2.8 - 0.0024 * (second_m if variant == "literature" else first_m), 1.84)
    turn = 20 - 12.5 * exponent + 10 * exponent * np.log10(np.maximum(second_m, MIN_DISTANCE_M))
    return np.minimum(*(los_loss_db(first_m, carrier_ghz, variant) + turn + 3 * math.log10(carrier_ghz / 5)))


def v2v_loss_db(
    dx_m: Floats, dy_m: Floats, hidden: Bools, heading_deg: Floats | None, carrier_ghz: float, variant: str
) -> Floats:
    """WINNER+ B1 for links of shape (P,), of which the `hidden` ones go round a corner.

    Without `heading_deg` the streets are parallel to the axes. With it, (2, P), each end takes the legs along and
    across its own heading, and the loss is the mean of the two results, or that in line of sight if that is more.
    """
    loss_db = los_loss_db(np.sqrt(dx_m**2 + dy_m**2), carrier_ghz, variant)
    if not len(at := np.flatnonzero(hidden)):
        return loss_db
    dx_m, dy_m = dx_m[at], dy_m[at]
    if heading_deg is None:
        loss_db[at] = corner_loss_db(np.abs(dx_m), np.abs(dy_m), carrier_ghz, variant)
        return loss_db
    heading = heading_deg[:, at] * (np.pi / 180)
    east, north = np.sin(heading), np.cos(heading)
    along_m, across_m = np.maximum(np.abs([dx_m * east + dy_m * north, dx_m * north - dy_m * east]), SAME_STREET_M)
    loss_db[at] = np.maximum(loss_db[at], np.add(*corner_loss_db(along_m, across_m, carrier_ghz, variant)) / 2)
    return loss_db
