"""The fluid bound: the most vehicles that any sharing of time between sets of sending stations can finish.

Every link runs at its mean rate over Rayleigh fading, so this is about the ceiling of a policy that is blind to the
coming fading. It is no strict bound: luck can beat it, and so can a scheduler that sees the fading.
"""

from typing import Any

import numpy as np

from v2xlab.bridge.contracts import Floats
from v2xlab.bridge.tasks.downlink.model import EPISODE_SLOTS, DownlinkSettings, DownlinkView

_SINR_EDGES = np.append(0, np.geomspace(1e-4, 1e13, 400))
_SINR = (_SINR_EDGES[:-1] + _SINR_EDGES[1:]) / 2


def mean_bits_per_hz(settings: DownlinkSettings, signal: Floats, interferers: Floats) -> Floats:
    """The mean rate when every power fades, from mean powers over the noise: `signal` (...), `interferers` (..., I).

    It integrates P(SINR > s) = exp(-s / signal) / product of (1 + s interferer / signal) against the rate's growth.
    """
    scaled = _SINR / signal[..., None]
    above = np.exp(-scaled) / (1 + interferers[..., None] * scaled[..., None, :]).prod(axis=-2)
    return (above * np.diff(settings.bits_per_hz(_SINR_EDGES))).sum(axis=-1)


def fluid_bound(view: DownlinkView) -> Floats:
    """(W,) as a share of the served vehicles; NaN where there are none. V2V pairs are left out."""
    return np.array([_finished(view, world) for world in range(len(view.present))])


def _finished(view: DownlinkView, world: int) -> float:
    from scipy import sparse

    settings, blocks = view.settings, view.band.subchannels
    cell, place = np.nonzero(view.present[world])
    if not (links := len(cell)):
        return np.nan
    stations = np.arange(settings.stations)
    sending = np.arange(1, 2**settings.stations)[:, None] >> stations & 1  # (sets, A)
    # One variable for the share of the band that each link gets while each set that holds its station is sending.
    of_set, link = np.nonzero(sending[:, cell])
    snr = view.mean_gain[world, cell, place][link] * (settings.power_mw / view.band.noise_mw)
    own = cell[link, None] == stations
    rate = mean_bits_per_hz(settings, snr[own], snr * sending[of_set] * ~own)
    payloads = rate * (view.block_bits * blocks * EPISODE_SLOTS / settings.payload_bits)

    # The other variables are each set's share, and whether each link finishes.
    shares, sets = np.arange(len(link)), len(sending)
    ones, stations_of_sets = np.ones(len(link)), sets * len(stations)
    by_station = sparse.coo_array((ones, (of_set * len(stations) + cell[link], shares)), (stations_of_sets, len(link)))
    by_link = sparse.coo_array((ones, (link, shares)))
    rows = [
        [by_station, -sparse.kron(sparse.eye(sets), np.ones((len(stations), 1))), None],
        [None, sparse.coo_array(np.ones((1, sets))), None],
        [-by_link * payloads, None, sparse.eye(links)],
        [by_link, None, None],
    ]
    widest = 1 if settings.allocation == "per_rb" else 1 / blocks
    limits = np.repeat([0, 1, 0, widest], [stations_of_sets, 1, links, links])
    return _most_whole(sparse.bmat(rows, "csc"), limits, links) / links


def _most_whole(matrix: Any, limits: Floats, count: int) -> int:
    """How many of the last `count` variables can be 1, with all from 0 to 1 and `matrix` x <= `limits`.

    It branches on linear programmes, since HiGHS's own integer search prints to the standard output now and then.
    """
    from scipy.optimize import milp

    size = matrix.shape[1]
    cost, best = np.repeat([0, -1], [size - count, count]), 0
    branches = [np.array([np.zeros(size), np.ones(size)])]
    while branches:
        bounds = branches.pop()
        if (found := milp(cost, bounds=tuple(bounds), constraints=(matrix, -np.inf, limits))).x is None:
            continue
        whole = found.x[-count:] > 1 - 1e-6
        best = max(best, int(whole.sum()))  # rounding down breaks no limit
        if 1e-4 - found.fun >= best + 1:
            for value in (0, 1):
                branches.append(bounds.copy())
                branches[-1][:, size - count + (found.x[-count:] * ~whole).argmax()] = value
    return best
