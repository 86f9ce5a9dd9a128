"""One slot's packets, laid out as the radio takes them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from v2xlab.bridge.contracts import Floats, Ints, Sent
from v2xlab.bridge.tasks.broadcast.fleet import Fleet
from v2xlab.bridge.tasks.broadcast.model import BroadcastSettings
from v2xlab.bridge.tasks.broadcast.neighbours import Neighbours

_SCHEME_THAT_FITS = -1


class Burst(NamedTuple):
    """The P packets of all worlds."""

    senders: Ints  # (P,) among the fleet's V vehicles
    world: Ints  # (P,)
    row: Ints  # (P,)
    places: Ints  # (P,) in the flattened (W, T) of `sent`
    receivers: Ints  # (P, R)
    sent: Sent


def burst(fleet: Fleet, senders: Ints, neighbours: Neighbours, settings: BroadcastSettings) -> Burst:
    """A packet from each of `senders` to all its neighbours."""
    worlds, world, row, places = fleet.worlds, fleet.world[senders], fleet.row[senders], np.arange(len(senders))
    receivers = neighbours.rows.take(senders, 0)
    if worlds == 1 and len(senders):  # nothing to pad
        tx, rx = row[None], receivers[None]
    else:
        places -= world.searchsorted(world)
        most = int(places.max(initial=0)) + 1
        places += world * most
        tx, rx = np.full((worlds, most), -1), np.full((worlds, most, receivers.shape[1]), -1)
        tx.ravel()[places], rx.reshape(tx.size, -1)[places] = row, receivers
    power_mw = np.zeros((tx.size, settings.subchannels))
    power_mw[places, fleet.subchannel[senders]] = fleet.power_mw[senders]
    bits, mcs = _packet_arrays(tx.shape, settings.packet_bytes)
    return Burst(senders, world, row, places, receivers, Sent(tx, bits, power_mw.reshape(*tx.shape, -1), rx, mcs))


@lru_cache(maxsize=256)
def _packet_arrays(shape: tuple[int, ...], packet_bytes: int) -> tuple[Floats, Ints]:
    """`Sent.bits` and `Sent.mcs`."""
    return np.full(shape, 8.0 * packet_bytes), np.full(shape, _SCHEME_THAT_FITS)
