"""The `numpy` radio: the same experiment as ns-3's, with the same draws, and nothing to build."""

import numpy as np

from v2xlab.bridge.contracts import SLOT_S, Floats, Gains, Ints, Radio, Report, Scene, Sent
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.radio.links import PIECE, Links, Pairs

# Up to this many (transmission, listener, subchannel) values, drawing all of them beats picking those in use.
DENSE_LIMIT = 3_000
_LEAST_BITS = np.array(np.finfo(np.float64).smallest_subnormal)
_UNHEARD = -1


class NumpyRadio(Radio):
    """Keeps the links from the last slot's senders to the L listeners: the rows that were ever named as receivers,
    and last the empty receiver, which hears nothing.

    With one world the cost is the number of numpy calls, and broadcasting triples a call's cost. So the arrays of
    a slot are kept of one shape, and what is constant is spread to that shape beforehand.
    """

    def __init__(self, channel: ChannelConfig, subchannels: int, sensing: bool = False) -> None:
        self._channel, self._subchannels, self._sensing = channel, subchannels, sensing
        self._noise_mw = np.array(channel.noise_mw)
        self._bits_per_nat = np.array(channel.subchannel_hz * SLOT_S / np.log(2))
        self._tx = np.empty((0, 0), np.int64)
        self._listener_of = np.empty(0, np.int64)  # by node row, and last for -1

    def reset(self, seed: int, layouts: Ints) -> None:
        self._seed, self._layouts, self._slot = seed, layouts, 0
        self._nodes: bytes | None = None

    def place(self, scene: Scene) -> None:
        if len(self._listener_of) != (rows := scene.node_id.shape[1]) + 1:
            self._listener_of = np.full(rows + 1, _UNHEARD)
            self._listen_at(np.arange(-1, rows * self._sensing))
        if self._nodes != (nodes := scene.node_id.tobytes() + scene.kind.tobytes()):
            self._nodes = nodes
            self._forget_pairs()
        self._scene = scene
        self._asked: dict[bytes, Links] = {}
        self._senders: bytes | None = None

    def gains(self, pairs: Ints) -> Gains:
        links = self._asked.get(key := pairs.tobytes())
        if links is None:
            links = self._asked[key] = self._links_of(pairs[..., 0], pairs[..., 1])
        return Gains(links.mean, links.now(self._slot))

    def transmit(self, sent: Sent) -> Report:
        tx, offered, power_mw, rx, _ = sent
        listener = self._listeners(rx)
        if self._senders != tx.tobytes():
            self._reach_from(tx)
        if self._shape != (shape := rx.shape):
            self._lay_out(shape)
        signal_mw, total_mw = (self._superpose_all if self._dense else self._superpose_used)(power_mw, listener)
        # Total less signal, as ns-3's LteInterference has it, so that the two round alike.
        interference_mw = total_mw.take(self._world_start + listener, 0)
        interference_mw -= signal_mw
        interference_mw += self._noise_mw
        sinr = signal_mw / interference_mw
        # bincount adds each receiver's subchannels in order, whatever the batch.
        capacity = np.bincount(self._receiver_of, np.log1p(sinr).ravel()) * self._bits_per_nat
        offered = offered.take(self._row_of)
        bits = np.minimum(capacity.reshape(shape), offered)
        outcome = (bits >= np.maximum(offered, _LEAST_BITS)).view(np.int8)
        sensed_mw = total_mw.reshape(len(tx), -1, self._subchannels)[:, :-1] + self._noise_mw if self._sensing else None
        self._slot += 1
        return Report(self._slot - 1, bits, outcome, signal_mw, interference_mw, sinr, sensed_mw)

    def _listeners(self, rx: Ints) -> Ints:
        listener = self._listener_of[rx]
        if listener.size and listener.item(listener.argmin()) == _UNHEARD:
            self._listen_at(rx)
            return self._listener_of[rx]
        return listener

    def _listen_at(self, rx: Ints) -> None:
        listening = self._listener_of != _UNHEARD
        listening[rx] = True
        self._listener_of = np.where(listening, np.cumsum(listening) - 1, _UNHEARD)
        self._forget_pairs()

    def _forget_pairs(self) -> None:
        self._paired: tuple[bytes, Pairs] | None = None
        self._senders, self._shape = None, (-1, -1, -1)

    def _links_of(self, tx: Ints, rx: Ints) -> Links:
        """Tasks mostly ask about their usual senders, whose links the next slot needs anyway."""
        (worlds, nodes), listener = self._scene.node_id.shape, self._listeners(rx)
        if len(self._tx) == worlds and self._tx.max(initial=-1) < nodes:
            world, row_of = np.arange(worlds)[:, None], np.full((worlds, nodes + 1), -1)
            row_of[world, self._tx] = np.arange(self._tx.size).reshape(self._tx.shape)
            if (rows := row_of[world, tx]).min(initial=0) >= 0:
                if self._senders is None:
                    self._reach_from(self._tx)
                return self._reach.subset(rows * self._reach.mean.shape[2] + listener)
        return self._pairs(tx, rx).links(self._scene, self._subchannels)

    def _pairs(self, tx: Ints, rx: Ints) -> Pairs:
        return Pairs(self._channel, self._seed, self._layouts, self._scene, tx, rx)

    def _reach_from(self, tx: Ints) -> None:
        self._tx, self._senders = tx, tx.tobytes()
        if self._paired is None or self._paired[0] != self._senders:
            rx = np.append(np.flatnonzero(self._listener_of[:-1] != _UNHEARD), -1)
            self._paired = self._senders, self._pairs(tx[..., None], rx)
        self._reach = self._paired[1].links(self._scene, self._subchannels)

    def _lay_out(self, shape: tuple[int, int, int]) -> None:
        """Indices for receivers of `shape` (W, T, R)."""
        (worlds, rows, receivers), listeners, subchannels = shape, self._reach.mean.shape[2], self._subchannels
        self._shape, self._dense = shape, self._reach.mean.size * subchannels <= DENSE_LIMIT
        self._row_of = np.arange(worlds * rows).repeat(receivers).reshape(shape)
        self._row_start, self._world_start = self._row_of * listeners, self._row_of // max(rows, 1) * listeners
        self._receiver_of = np.arange(worlds * rows * receivers).repeat(subchannels)
        if self._dense:
            cells = np.arange(worlds * rows * subchannels).reshape(worlds, rows, 1, subchannels)
            self._power_of = cells.repeat(listeners, axis=2)
        else:
            totals = np.arange(worlds * listeners * subchannels).reshape(worlds, listeners, subchannels)
            self._total_cells = totals.swapaxes(1, 2).reshape(worlds * subchannels, listeners)

    def _superpose_all(self, power_mw: Floats, listener: Ints) -> tuple[Floats, Floats]:
        """Each receiver's signal (W, T, R, S), and all the power at each listener (W x L, S)."""
        received_mw = power_mw.take(self._power_of) * self._reach.now(self._slot, again=True)
        signal_mw = received_mw.reshape(-1, self._subchannels).take(self._row_start + listener, 0)
        return signal_mw, np.add.reduce(received_mw, 1).reshape(-1, self._subchannels)

    def _superpose_used(self, power_mw: Floats, listener: Ints) -> tuple[Floats, Floats]:
        """The same as `_superpose_all`, to the bit, drawing only for the subchannels that carry power."""
        (worlds, rows, receivers), listeners, subchannels = listener.shape, self._reach.mean.shape[2], self._subchannels
        used = np.flatnonzero(power_mw > 0)
        row, subchannel = np.divmod(used, subchannels)
        used_mw, wanted = power_mw.take(used), listener.reshape(worlds * rows, receivers).take(row, 0)
        band = row // max(rows, 1) * subchannels + subchannel
        time_keys = self._reach.time_keys(self._slot, 1).take(subchannel)
        signal_mw, total_mw = np.zeros((worlds * rows, receivers, subchannels)), np.zeros(self._total_cells.size)
        for start in range(0, len(used), size := max(1, PIECE // listeners)):
            piece = slice(start, start + size)
            received_mw = self._reach.now_on(row[piece], time_keys[piece]).ravel()
            received_mw *= used_mw[piece].repeat(listeners)
            np.add.at(total_mw, self._total_cells.take(band[piece], 0).ravel(), received_mw)
            places = wanted[piece] + np.arange(0, received_mw.size, listeners)[:, None]
            signal_mw[row[piece], :, subchannel[piece]] = received_mw.take(places)
        return signal_mw.reshape(*listener.shape, subchannels), total_mw.reshape(-1, subchannels)
