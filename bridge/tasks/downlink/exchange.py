"""What stations tell each other once, when an episode starts, from their vehicles' measurements of mean gains."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from v2xlab.bridge.contracts import Floats, Ints
from v2xlab.bridge.tasks.downlink.model import EPISODE_SLOTS, DownlinkView

LEAST_RATE = 1e-3  # bit/s/Hz
_TIMES = (np.arange(EPISODE_SLOTS + 1)[:, None] + 0.5) / EPISODE_SLOTS
_POOLS = ThreadpoolController()


class Exchange(NamedTuple):
    """Forecasts for each station, on the assumption that all others send on every block."""

    harm: Floats  # (W, slots + 1, A) the bit/s/Hz that the other cells gain on a block that it leaves silent
    relief: Floats  # (W, A) by how many episodes its silence cuts the time that they need beyond their one
    side: Floats  # (W, A) 1 or -1: the end of the band that it should prefer


def exchange(view: DownlinkView) -> Exchange:
    settings = view.settings
    others = view.mean_gain * (settings.power_mw / view.band.noise_mw) * ~np.eye(settings.stations, dtype=bool)[:, None]
    heard, snr = others.sum(axis=3, keepdims=True), view.mean_snr[..., None]
    # (W, A, V, 1) and (W, A, V, A silent)
    all_on, without = settings.bits_per_hz(snr / (1 + heard)), settings.bits_per_hz(snr / (1 + (heard - others)))
    need, need_without = (
        view.present[..., None] * view.payload_bits_per_hz / np.maximum(rate, LEAST_RATE) for rate in (all_on, without)
    )
    load = need.sum(axis=2)
    relief = (load.clip(1, 3) - need_without.sum(axis=2).clip(1, 3)).sum(axis=1)

    # Whom is a cell serving? On average, each vehicle for the time that it needs. At a given time, the next in the
    # order of earliest finish, with blurred ends. Each guess is wrong in its own way, and their mean does best.
    share, gain, worlds = need / load.clip(1e-9)[..., None], without - all_on, len(need)
    ends = queued(need[..., 0]).reshape(worlds, 1, -1)
    turn = _before(ends) - _before(ends - need.reshape(ends.shape))
    with _POOLS.limit(limits=1, user_api="blas"):  # once woken, its threads would spin on every core all episode
        harm = (turn + share.reshape(ends.shape)) / 2 @ gain.reshape(worlds, -1, settings.stations)
    return Exchange(harm, relief, _sides((share * gain).sum(axis=2)))


def queued(need: Floats) -> Floats:
    """(W, A, V) each vehicle's `need` plus that of those in its cell who need less."""
    order = need.argsort(2, "stable")
    order += _cell_starts(need.shape)
    found = np.empty(need.shape, need.dtype)
    found.put(order, np.add.accumulate(need.take(order), 2))
    return found


@lru_cache(maxsize=4)
def _cell_starts(shape: tuple[int, ...]) -> Ints:
    """For each place of (W, A, V), where its cell starts in the flattened array."""
    return np.arange(shape[0] * shape[1] * shape[2]).reshape(shape) // shape[2] * shape[2]


def _before(time: Floats) -> Floats:
    """(W, slots + 1, links) from 1 down to 0 as the episode passes `time` (W, 1, links), in episodes."""
    return 1 - _TIMES**4 / (_TIMES**4 + np.square(np.square(time)))


def _sides(harm: Floats) -> Floats:
    """Stations choose in turn, away from those they clash with most. `harm` is (W, A harmed, A sending)."""
    clash, sides = harm + harm.swapaxes(1, 2), np.zeros(harm.shape[:2])
    for station in range(harm.shape[1]):
        sides[:, station] = np.where((clash[:, station] * sides).sum(axis=1) > 0, -1, 1)
    return sides
