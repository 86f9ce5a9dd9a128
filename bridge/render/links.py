"""What a picture shows of one slot's transmissions."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Bools, Ints, Kind, Outcome, Report, Scene, Sent

FEW = 8  # receivers of one transmission; more are drawn as a faint fan


class Links(NamedTuple):
    """The U transmissions of the first world that were on the air. Nodes are given by id, since rows change hands."""

    slot: int
    sender: Ints  # (U,)
    uses: Bools  # (U, S)
    lost: Bools  # (U,) as the task judges it
    cellular: Bools  # (U,) from or to a station
    receiver: NDArray[np.int32]  # (U, R) -1 for none; nearest first if R > FEW
    missed: Bools  # (U, R) got nothing, or only part of a packet or of a lost transmission

    @classmethod
    def of(cls, scene: Scene, sent: Sent, report: Report, lost: Bools) -> Self:
        """`scene` is the one in which `sent` was sent, and `lost` is `Task.lost`'s answer."""
        node_id, station, uses = scene.node_id[0], scene.kind[0] == Kind.STATION, sent.power_mw[0] > 0
        if (from_station := np.append(station, False)[sent.tx[0]]).any():
            # A station's stack may schedule otherwise than it was asked to. Receivers in reach tell what it did.
            in_reach = ((sent.rx[0] >= 0) & (report.outcome[0] <= Outcome.OK)).any(axis=1)
            uses = np.where((from_station & in_reach)[:, None], report.signal_mw[0].any(axis=1), uses)
        rows = np.flatnonzero(uses.any(axis=1) & (sent.tx[0] >= 0))
        tx, rx, lost = sent.tx[0, rows], sent.rx[0, rows], lost[0, rows]
        empty_handed = (report.bits[0, rows] == 0) & (sent.bits[0, rows, None] > 0)
        part_is_useless = lost[:, None] | (sent.mcs is not None)
        missed = (report.outcome[0, rows] != Outcome.OK) & (part_is_useless | empty_handed) & (rx >= 0)
        if rx.shape[1] > FEW:
            offset_m = scene.position_m[0, rx, :2] - scene.position_m[0, tx, None, :2]
            order = np.where(rx < 0, np.inf, np.hypot(offset_m[..., 0], offset_m[..., 1])).argsort(axis=1)
            order = order[:, : (rx >= 0).sum(axis=1).max(initial=0)]
            rx, missed = np.take_along_axis(rx, order, 1), np.take_along_axis(missed, order, 1)
        cellular = station[tx] | (station[rx] & (rx >= 0)).any(axis=1)
        receiver = np.where(rx < 0, -1, node_id[rx]).astype(np.int32)
        return cls(report.slot, node_id[tx], uses[rows], lost, cellular, receiver, missed)

    def nearest(self, count: int) -> Self:
        """With at most `count` receivers each, which is `FEW` or more."""
        if self.receiver.shape[1] <= count:
            return self
        return self._replace(receiver=self.receiver[:, :count].copy(), missed=self.missed[:, :count].copy())
