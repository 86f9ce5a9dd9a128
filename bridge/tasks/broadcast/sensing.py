"""What each vehicle has measured in the last second, and the reservations that it has decoded in the last period."""

import numpy as np

from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, Ints, Outcome, Report, Sent
from v2xlab.bridge.tasks.broadcast.fleet import Fleet, grown
from v2xlab.bridge.tasks.broadcast.model import BUSY_DBM, SENSING_SLOTS, BroadcastSettings, Sensed

_HEADER_DECODED = np.isin(np.arange(len(Outcome)), [Outcome.OK, Outcome.HEADER_ONLY])
_BUSY_MW = np.float32(10 ** (BUSY_DBM / 10))


class Senses:
    """Two rings over time, with a row for each of the V vehicles.

    A claim is a decoded control message: the packet's power as a float32 in the upper half of an integer, so that the
    largest claim is the strongest, and below it 1 + the sender's row if the packet's data was decoded too.
    """

    def __init__(self, settings: BroadcastSettings, fleet: Fleet) -> None:
        self._fleet, self._period, self._subchannels = fleet, settings.period_slots, settings.subchannels
        self._rssi_mw = np.zeros((SENSING_SLOTS, 0, settings.subchannels), np.float32)
        self._claims = np.zeros((self._period, 0, 2, settings.subchannels), np.int64)  # reserving, and releasing
        window = settings.window_slots
        self._ahead = np.arange(window)
        self._earlier = self._ahead - window * np.arange(1, SENSING_SLOTS // window + 1)[:, None]

    def move(self, changed: Ints) -> None:
        """After the fleet's move, in which the rows `changed` got other vehicles."""
        worlds, rows = self._fleet.worlds, self._fleet.rows
        first = not self._rssi_mw.size
        if self._rssi_mw.shape[1] != worlds * rows:
            self._rssi_mw, self._claims = (grown(ring, worlds, rows, 0, 1) for ring in (self._rssi_mw, self._claims))
        if not first:
            self._rssi_mw[:, changed] = self._claims[:, changed] = 0

    def record(self, senders: Ints, places: Ints, sent: Sent, report: Report) -> None:
        """One slot, in which the vehicles `senders` sent the transmissions at `places` of the flattened (W, T)."""
        assert report.sensed_mw is not None
        fleet, subchannels, receivers = self._fleet, self._subchannels, sent.rx.shape[2]
        rssi_mw, claims = self._rssi_mw[report.slot % SENSING_SLOTS], self._claims[report.slot % self._period].ravel()
        rssi_mw[:] = report.sensed_mw.reshape(rssi_mw.shape)
        rssi_mw[senders] = 0
        claims.fill(0)

        outcome = report.outcome.ravel()
        (links,) = _HEADER_DECODED.take(outcome).nonzero()
        # By transmission, then by link: its subchannel, its sender, and its cell among the claims of its world's row 0.
        row, subchannel = senders % fleet.rows, fleet.subchannel[senders]
        table = np.zeros((3, sent.tx.size), np.int64)
        table[:, places] = subchannel, row + 1, (2 * (senders - row) + (fleet.counter[senders] == 0)) * subchannels
        subchannel, claim, cell = table.take(links // receivers, 1)
        claim *= outcome.take(links) == int(Outcome.OK)
        power_mw = report.signal_mw.take(links * subchannels + subchannel).astype(np.float32)
        claim |= power_mw.view(np.int32).astype(np.int64) << 32
        np.maximum.at(claims, sent.rx.take(links) * (2 * subchannels) + cell + subchannel, claim)

    def sensed(self, vehicles: Ints, slot: int) -> Sensed:
        """For a choice in `slot`."""
        fleet, everyone, subchannels = self._fleet, self._rssi_mw.shape[1], self._subchannels
        world, row = np.divmod(vehicles, max(1, fleet.rows))
        own, announced = vehicles[:, None], self._ahead + (slot - self._period)
        measured = (self._earlier + slot) % SENSING_SLOTS * everyone
        rssi_mw = self._rssi_mw.reshape(-1, subchannels).take(measured + own[..., None], 0)
        claims = self._claims.reshape(-1, 2, subchannels).take(announced % self._period * everyone + own, 0)
        power_mw = (claims >> 32).astype(np.int32).view(np.float32)
        named = claims[:, :, 0].astype(np.int32)
        (known,) = named.ravel().nonzero()
        by = known // (len(announced) * subchannels)
        reserver = np.full((named.size, 4), np.nan)
        reserver[known] = fleet.told.take((vehicles - row - 1)[by] + named.take(known), 0)
        reserver[known] -= fleet.motion.take(vehicles[by], 0)
        deaf = fleet.last_sent[own] == announced
        return Sensed(
            world, row, rssi_mw, deaf, power_mw[:, :, 0], power_mw[:, :, 1], reserver.reshape(*named.shape, 4)
        )

    def busy(self, slot: int) -> tuple[Ints, Ints]:
        """Of each vehicle's subchannels in the mobility step that ends at `slot`: those busy, and those measured."""
        start = (slot - MOBILITY_STEP_SLOTS) % SENSING_SLOTS
        rssi_mw = self._rssi_mw[start : start + MOBILITY_STEP_SLOTS]
        busy, measured = ((rssi_mw > least).view(np.uint8).sum(0, np.uint8).sum(1, np.int64) for least in (_BUSY_MW, 0))
        return busy, measured
