"""What each vehicle has measured in the last second, and the reservations that it has decoded in the last period."""

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, Ints, Outcome, Report
from v2xlab.bridge.tasks.broadcast.fleet import Fleet, grown
from v2xlab.bridge.tasks.broadcast.model import BUSY_DBM, SENSING_SLOTS, BroadcastSettings, Sensed

_NAME_BITS, _POWER_BITS = np.array(2**24 - 1), np.array(-(2**24))
_DECODED_BITS = np.array([{Outcome.OK: -1, Outcome.HEADER_ONLY: _POWER_BITS}.get(kind, 0) for kind in Outcome])
_BUSY_MW = np.float32(10 ** (BUSY_DBM / 10))


class Senses:
    """Two rings over time, with a row for each of the V vehicles.

    A claim is a decoded control message in one integer. The upper bits are those of the packet's power, so that the
    largest claim is the strongest. The lower ones hold 1 + the sender's row, if the packet's data was decoded too.
    """

    def __init__(self, settings: BroadcastSettings, fleet: Fleet) -> None:
        self._fleet, self._period, self._subchannels = fleet, settings.period_slots, settings.subchannels
        self._rssi_mw = np.zeros((SENSING_SLOTS, 0, settings.subchannels), np.float32)
        self._claims = np.zeros((self._period, 0, 2, settings.subchannels), np.int64)  # reserving, and releasing
        window = settings.window_slots
        self._ahead = np.arange(window)
        self._earlier = (self._ahead - window * np.arange(1, SENSING_SLOTS // window + 1)[:, None]) % SENSING_SLOTS
        self._cells = np.array(2 * settings.subchannels)
        self._kind = np.array([settings.subchannels, 0])  # by the sender's counter
        self.move(np.empty(0, np.int64))

    def move(self, changed: Ints) -> None:
        """After the fleet's move, in which the rows `changed` got other vehicles."""
        fleet, first = self._fleet, not self._rssi_mw.size
        vehicles = fleet.worlds * fleet.rows
        if self._rssi_mw.shape[1] != vehicles:
            self._rssi_mw = grown(self._rssi_mw, fleet.worlds, fleet.rows, 0, axis=1)
            self._claims = grown(self._claims, fleet.worlds, fleet.rows, 0, axis=1)
        if not first:
            self._rssi_mw[:, changed] = self._claims[:, changed] = 0
        self._name, self._first_cell = fleet.row[:, None] + 1, fleet.world * fleet.rows * self._cells
        # Where each slot starts in a ring, for two turns of it.
        self._rssi_row, self._claim_row = (np.arange(2 * n) % n * vehicles for n in (SENSING_SLOTS, self._period))

    def record(self, senders: Ints, places: Ints, receivers: Ints, outcome: NDArray[np.int8], report: Report) -> None:
        """One slot's P packets: their vehicles, their `places` in the flattened (W, T), and their (P, R) links."""
        assert report.sensed_mw is not None
        fleet, slot = self._fleet, report.slot
        rssi_mw, claims = self._rssi_mw[slot % SENSING_SLOTS], self._claims[slot % self._period]
        rssi_mw[:] = report.sensed_mw.reshape(rssi_mw.shape)
        rssi_mw[senders] = 0
        claims.fill(0)
        subchannel = fleet.subchannel[senders]
        claim = report.signal_mw.reshape(-1, *report.signal_mw.shape[2:])[places, :, subchannel].view(np.int64)
        claim &= _POWER_BITS
        claim |= self._name.take(senders, 0)
        claim &= _DECODED_BITS.take(outcome)
        # An empty receiver claims 0, which changes nothing wherever it lands.
        cell = receivers * self._cells
        cell += (self._first_cell[senders] + self._kind.take(fleet.counter[senders], mode="clip") + subchannel)[:, None]
        np.maximum.at(claims.ravel(), cell.ravel(), claim.ravel())

    def sensed(self, vehicles: Ints, slot: int) -> Sensed:
        """For a choice in `slot`."""
        fleet, own, subchannels = self._fleet, vehicles[:, None], self._subchannels
        measured = self._rssi_row[slot % SENSING_SLOTS :][:SENSING_SLOTS].take(self._earlier)
        rssi_mw = self._rssi_mw.reshape(-1, subchannels).take(measured + own[..., None], 0)
        announced = self._claim_row[slot % self._period :][: len(self._ahead)]
        claims = self._claims.reshape(-1, 2, subchannels).take(announced + own, 0)
        power_mw, name = (claims & _POWER_BITS).view(np.float64), claims[:, :, 0] & _NAME_BITS
        world, row = fleet.world[vehicles], fleet.row[vehicles]
        sender = name + (vehicles - row - 1)[:, None, None]
        reserver = fleet.told.take(sender, 0)
        reserver -= fleet.motion.take(own[..., None], 0)
        reserver[name == 0] = np.nan
        if self._period > MOBILITY_STEP_SLOTS:  # long enough for a newcomer to have sent from a leaver's row
            reserver[fleet.last_sent.take(sender) > (slot - self._period + self._ahead)[:, None]] = np.nan
        deaf = fleet.last_sent[own] - (slot - self._period) == self._ahead
        held = fleet.resource[vehicles], slot - fleet.since[vehicles]
        return Sensed(world, row, rssi_mw, deaf, power_mw[:, :, 0], power_mw[:, :, 1], reserver, *held)

    def busy(self, slot: int) -> tuple[Ints, Ints]:
        """Of each vehicle's subchannels in the mobility step that ends at `slot`: those busy, and those measured."""
        start = (slot - MOBILITY_STEP_SLOTS) % SENSING_SLOTS
        rssi_mw = self._rssi_mw[start : start + MOBILITY_STEP_SLOTS]
        busy, measured = ((rssi_mw > least).view(np.uint8).sum(0, np.uint8).sum(1, np.int64) for least in (_BUSY_MW, 0))
        return busy, measured
