"""The loss between vehicles of 3GPP TR 37.885, 6.2 and 6.2.1. Arrays are of shape (P,), and losses positive dB."""

import math

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Bools, Floats
from v2xlab.bridge.radio.path_loss import MIN_DISTANCE_M

HIDDEN_SHADOWING = 4 / 3  # the spread behind a building over that in the open
BLOCKER_HEIGHT_M = 1.6  # a car
# Tags of a pair's draws that its shadowing leaves free.
_OFFSET, _STATE, _DEPTH = 11, 12, 13


def path_loss_db(distance_m: Floats, hidden: Bools, highway: bool, carrier_ghz: float) -> Floats:
    """Table 6.2.1-1, for the three-dimensional `distance_m`. `hidden` links have a building in the way."""
    log_distance, log_carrier = np.log10(np.maximum(distance_m, MIN_DISTANCE_M)), math.log10(carrier_ghz)
    constant, per_distance, per_carrier = (32.4, 20, 20) if highway else (38.77, 16.7, 18.2)
    return np.where(
        hidden,
        30 * log_distance + (36.85 + 18.9 * log_carrier),
        per_distance * log_distance + (constant + per_carrier * log_carrier),
    )


def clear_probability(ground_m: Floats, highway: bool) -> Floats:
    """That no vehicle is in the way (Table 6.2-1), not yet cut off at 0 and 1."""
    if highway:
        return np.where(ground_m <= 475, 2.1013e-6 * ground_m**2 - 0.002 * ground_m + 1.0193, 1.015 - 0.001 * ground_m)
    return 1.05 * np.exp(-0.0114 * ground_m)


def blockage_db(
    pair_keys: draws.Keys, travel: Floats, ground_m: Floats, distance_m: Floats, heights_m: Floats, highway: bool
) -> Floats:
    """What a car in the way adds, or 0 where there is none.

    Each pair draws afresh once for each unit of `travel`, at a point of its own. `heights_m` is (2, P).
    """
    index = np.floor(travel + draws.uniform(draws.derive(pair_keys, _OFFSET))).astype(np.int64) << 4
    blocked = draws.uniform(draws.derive(pair_keys, index | _STATE)) > clear_probability(ground_m, highway)
    at = np.flatnonzero(blocked & (np.minimum(*heights_m) <= BLOCKER_HEIGHT_M))
    both_below = np.maximum(*heights_m)[at] < BLOCKER_HEIGHT_M
    mean_db = np.where(both_below, 9.0, 5.0) + np.maximum(15 * np.log10(np.maximum(distance_m[at], 1)) - 41, 0)
    normal = draws.normal(draws.derive(pair_keys[at], index[at] | _DEPTH))
    loss_db = np.zeros(len(pair_keys))
    loss_db[at] = np.maximum(mean_db + np.where(both_below, 4.5, 4.0) * normal, 0)
    return loss_db
