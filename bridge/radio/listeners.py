"""The medium without a limit on range: every sender reaches every node that listens."""

import numpy as np

from v2xlab.bridge.contracts import Bools, Floats, Ints, Scene
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.radio.links import PIECE, Links, Pairs
from v2xlab.bridge.radio.medium import Medium
from v2xlab.bridge.radio.sight import Sight

# Up to this many (transmission, listener, subchannel) values, drawing all of them beats picking those in use.
DENSE_LIMIT = 3_000
_ABSENT = -1


class Roll:
    """Some of each world's node rows, numbered in rising order; the last of the `width` numbers is the row -1's."""

    def __init__(self, named: Bools) -> None:
        """`named` is (N + 1, W): with the worlds last, the row -1 needs no case of its own."""
        named[-1], worlds = False, named.shape[1]
        counts = named.cumsum(0)
        self.named, self.width = named, int(counts[-1].max()) + 1
        self.places = np.where(named, counts - 1, _ABSENT)
        self.places[-1] = self.width - 1
        np.add(self.places, np.arange(worlds) * self.width, self.places, where=self.places != _ABSENT)
        self.rows = np.full((worlds, self.width), -1)
        self.rows.put(self.places[named], np.nonzero(named)[0])

    def find(self, rows: Ints) -> Ints:
        """The places of `rows` (W, Q) in `self.rows`, flattened, or -1."""
        return self.places[rows, np.arange(len(rows))[:, None]]

    def adding(self, rows: Ints, afresh: bool = False) -> "Roll":
        """With `rows` (W, ...) too, or with those alone."""
        named = np.zeros_like(self.named) if afresh else self.named.copy()
        named[rows.reshape(len(rows), -1), np.arange(len(rows))[:, None]] = True
        return Roll(named)


class Listeners(Medium):
    """Keeps the links from each world's U senders to its L listeners: the nodes lately named as receivers.

    With one world the cost is the number of numpy calls, and broadcasting triples a call's cost. So the arrays of
    a slot are kept of one shape, and what is constant is spread to that shape beforehand.
    """

    def __init__(self, channel: ChannelConfig, subchannels: int, sensing: bool) -> None:
        super().__init__(channel, subchannels, sensing)
        self._tx = np.empty((0, 0), np.int64)  # the last slot's, which also hints at the next layout's
        self._most_listeners = 0  # that are worth keeping: a little more than one slot can name
        self._rx_shape: tuple[int, ...] = ()

    def reset(self, seed: int, layouts: Ints) -> None:
        self._seed, self._layouts, self._worlds = seed, layouts, np.array(len(layouts))
        self._rows, self._nodes = -1, b""

    def place(self, scene: Scene) -> None:
        if self._rows != (rows := scene.node_id.shape[1]):
            self._rows = rows
            self._listen(Roll(np.full((rows + 1, len(self._layouts)), self._sensing)))
        if self._nodes != (nodes := scene.node_id.tobytes() + scene.kind.tobytes()):
            self._nodes = nodes
            self._listen(self._listeners)
        self._scene, self._sight = scene, Sight(scene)
        self._reached: bytes | None = None
        self._asked_rx: list[Ints] = []

    def links(self, tx: Ints, rx: Ints) -> Links:
        """Tasks mostly ask about their usual senders and receivers, whose links the next slot needs anyway."""
        self._asked_rx.append(rx)
        if len(self._tx) == len(tx) and self._tx.max(initial=-1) < self._rows and self._admit(rx):
            self._pair_up(self._tx)
            if (sender := self._senders.find(tx)).min(initial=0) != _ABSENT:
                if self._reached is None:
                    self._reach_from(self._tx)
                width = self._listeners.width
                return self._reach.subset(sender * width + self._listeners.find(rx) % width)
        return self._links(Pairs(self._channel, self._seed, self._layouts, self._scene, tx, rx))

    def superpose(self, slot: int | None, tx: Ints, power_mw: Floats, rx: Ints) -> tuple[Floats, Floats, Floats | None]:
        if self._rx_shape != rx.shape:
            self._rx_shape, self._most_listeners, self._laid_out = rx.shape, rx[0].size + rx.shape[1], False
            self._world_of = np.arange(len(rx)).repeat(rx[0].size).reshape(rx.shape)
        index = rx if len(rx) == 1 else rx * self._worlds + self._world_of
        listener = self._listeners.places.take(index)
        if listener.size and listener.item(listener.argmin()) == _ABSENT:
            self._listen_at(rx)
            listener = self._listeners.places.take(index)
        if self._reached != tx.tobytes():
            self._reach_from(tx)
        if not self._laid_out:
            self._lay_out()
        if (by_row := self._by_row) is not None:
            received_mw = power_mw.take(self._power_of)
            received_mw *= by_row.mean[..., None] if slot is None else by_row.now(slot, True)
            signal_mw = received_mw.reshape(-1, self._subchannels).take(self._row_start + listener, 0)
            total_mw = np.add.reduce(received_mw, 1).reshape(-1, self._subchannels)
        else:
            signal_mw, total_mw = self._superpose_used(slot, power_mw, listener)
        sensed_mw = total_mw.reshape(len(tx), -1, self._subchannels)[:, :-1] if self._sensing else None
        return signal_mw, total_mw.take(listener, 0), sensed_mw

    def _listen(self, listeners: Roll) -> None:
        self._listeners, self._reached, self._laid_out = listeners, None, False
        self._paired: bytes | None = None

    def _admit(self, rx: Ints) -> bool:
        """Let `rx` (W, Q) listen too, unless that makes too many, as a survey of all the nodes would."""
        if self._listeners.find(rx).min(initial=0) == _ABSENT:
            if (more := self._listeners.adding(rx)).width - 1 > self._most_listeners:
                return False
            self._listen(more)
        return True

    def _listen_at(self, rx: Ints) -> None:
        if not self._admit(rx.reshape(len(rx), -1)):
            self._listen(self._listeners.adding(rx, afresh=True))
        for asked in self._asked_rx:  # they are likely to be named next, and each change costs all the links
            self._admit(asked)

    def _links(self, pairs: Pairs) -> Links:
        return pairs.links(self._scene, self._subchannels, self._sight)

    def _pair_up(self, tx: Ints) -> None:
        if self._paired != (paired := tx.tobytes()):
            self._tx, self._paired = tx, paired
            self._senders = self._listeners.adding(tx, afresh=True)
            self._sender_of = self._senders.find(tx)
            ends = self._senders.rows[:, :, None], self._listeners.rows[:, None]
            self._pairs = Pairs(self._channel, self._seed, self._layouts, self._scene, *ends)

    def _reach_from(self, tx: Ints) -> None:
        self._pair_up(tx)
        self._reached, self._reach, width = self._paired, self._links(self._pairs), self._listeners.width
        dense = tx.size * width * self._subchannels <= DENSE_LIMIT
        self._by_row = self._reach.subset(self._sender_of[..., None] * width + np.arange(width)) if dense else None

    def _lay_out(self) -> None:
        """Indices for the present numbers of rows, receivers and listeners."""
        (worlds, rows, receivers), listeners, subchannels = self._rx_shape, self._listeners.width, self._subchannels
        self._laid_out = True
        totals = np.arange(worlds * listeners * subchannels).reshape(worlds, listeners, subchannels)
        self._total_cells = totals.swapaxes(1, 2).reshape(worlds * subchannels, listeners)
        self._world_start = self._world_of * listeners
        if self._by_row is not None:
            row_of = np.arange(worlds * rows).repeat(receivers).reshape(self._rx_shape)
            self._row_start = row_of * listeners - self._world_start
            cells = np.arange(worlds * rows * subchannels).reshape(worlds, rows, 1, subchannels)
            self._power_of = cells.repeat(listeners, axis=2)

    def _superpose_used(self, slot: int | None, power_mw: Floats, listener: Ints) -> tuple[Floats, Floats]:
        """Each receiver's signal, and the total at each listener (W x L, S), from the subchannels that carry power."""
        (worlds, rows, receivers), listeners, subchannels = listener.shape, self._listeners.width, self._subchannels
        used = np.flatnonzero(power_mw > 0)
        row, subchannel = np.divmod(used, subchannels)
        used_mw, sender = power_mw.take(used), self._sender_of.take(row)
        wanted = (listener - self._world_start).reshape(worlds * rows, receivers).take(row, 0)
        band = row // max(rows, 1) * subchannels + subchannel
        time_keys = self._reach.fading.time_keys(slot or 0, 1).take(subchannel)
        signal_mw, total_mw = np.zeros((worlds * rows, receivers, subchannels)), np.zeros(self._total_cells.size)
        for start in range(0, len(used), size := max(1, PIECE // listeners)):
            piece = slice(start, start + size)
            if slot is None:
                received_mw = self._reach.mean.reshape(-1, listeners).take(sender[piece], 0).ravel()
            else:
                received_mw = self._reach.now_on(slot, sender[piece], time_keys[piece]).ravel()
            received_mw *= used_mw[piece].repeat(listeners)
            np.add.at(total_mw, self._total_cells.take(band[piece], 0).ravel(), received_mw)
            places = wanted[piece] + np.arange(0, received_mw.size, listeners)[:, None]
            signal_mw[row[piece], :, subchannel[piece]] = received_mw.take(places)
        return signal_mw.reshape(*listener.shape, subchannels), total_mw.reshape(-1, subchannels)
