"""The `numpy` radio: the same experiment as ns-3's, with the same draws, and nothing to build."""

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import SLOT_S, Floats, Gains, Ints, Report, Scene, Sent
from v2xlab.bridge.radio.base import Radio
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.radio.decoding import Arrivals, decode
from v2xlab.bridge.radio.emission import Emission
from v2xlab.bridge.radio.links import Links
from v2xlab.bridge.radio.listeners import Listeners
from v2xlab.bridge.radio.nearby import Nearby
from v2xlab.bridge.radio.own_loss import OwnLoss

_LEAST_BITS = np.array(np.finfo(np.float64).smallest_subnormal)


class NumpyRadio(Radio):
    def __init__(self, channel: ChannelConfig, subchannels: int, sensing: bool = False) -> None:
        if channel.path_loss_fn:  # read now, so that an edit of the file cannot change the channel midway
            channel = channel.model_copy(update={"path_loss_fn": OwnLoss(channel.path_loss_fn)})
        self._channel = channel = channel.fitted(subchannels)
        self._medium = (Nearby if channel.range_m else Listeners)(channel, subchannels, sensing)
        self._emission = Emission(subchannels, channel.resource_blocks) if channel.in_band_emission else None
        self._ideal = channel.link == "shannon" and not (
            self._emission or channel.half_duplex or channel.sensitivity_mw
        )
        self._noise_mw = np.array(channel.noise_mw)
        self._bits_per_nat = np.array(channel.subchannel_hz * SLOT_S / np.log(2))
        self._shape: tuple[int, ...] = ()

    def reset(self, seed: int, layouts: Ints) -> None:
        self._medium.reset(seed, layouts)
        self._slot = 0
        self._error_roots = draws.layout_keys(seed, layouts, draws.Stream.ERRORS)[:, None, None]

    def place(self, scene: Scene) -> None:
        self._medium.place(scene)
        self._node_id, self._ids = scene.node_id, np.empty((0, 0), np.int64)
        self._asked: dict[bytes, Links] = {}

    def gains(self, pairs: Ints) -> Gains:
        links = self._asked.get(key := pairs.tobytes())
        if links is None:
            links = self._asked[key] = self._medium.links(pairs[..., 0], pairs[..., 1])
        return Gains(links.mean, links.now(self._slot))

    def transmit(self, sent: Sent) -> Report:
        tx, offered, power_mw, rx, mcs = sent
        radiated_mw = power_mw if self._emission is None else self._emission.radiated_mw(power_mw)
        signal_mw, interference_mw, sensed_mw = self._medium.superpose(self._slot, tx, radiated_mw, rx)
        # Total less signal, as ns-3's LteInterference has it, so that the two round alike.
        interference_mw -= signal_mw
        interference_mw += self._noise_mw
        if sensed_mw is not None:
            sensed_mw = sensed_mw + self._noise_mw
        if self._ideal and mcs is None:  # the usual case, in as few calls as can be
            sinr = signal_mw / interference_mw
            if self._shape != (shape := rx.shape):
                self._shape, self._row_of = shape, np.arange(tx.size).repeat(shape[2]).reshape(shape)
                self._receiver_of = np.arange(rx.size).repeat(power_mw.shape[2])
            # bincount adds each receiver's subchannels in order, whatever the batch.
            capacity = np.bincount(self._receiver_of, np.log1p(sinr).ravel()) * self._bits_per_nat
            offered = offered.take(self._row_of)
            bits = np.minimum(capacity.reshape(shape), offered)
            outcome = (bits >= np.maximum(offered, _LEAST_BITS)).view(np.int8)
        else:
            arrivals = self._arrivals(sent, radiated_mw, signal_mw, interference_mw, sensed_mw)
            (bits, outcome), sinr = decode(self._channel, sent, arrivals), signal_mw / interference_mw
        self._slot += 1
        return Report(self._slot - 1, bits, outcome, signal_mw, interference_mw, sinr, sensed_mw)

    def _arrivals(
        self, sent: Sent, radiated_mw: Floats, signal_mw: Floats, interference_mw: Floats, sensed_mw: Floats | None
    ) -> Arrivals:
        """Takes out of the last three what a receiver cannot use: a row's own leakage, and all while it sends."""
        channel, used = self._channel, sent.power_mw > 0
        if not self._ids.size:  # left until now, as the ideal channel never needs them
            self._ids = np.hstack([np.full((len(used), 1), -1), self._node_id])  # first for the row -1
            self._row_zero = np.arange(1, self._ids.size + 1, self._ids.shape[1])[:, None]
        tx, rx = sent.tx + self._row_zero, sent.rx + self._row_zero[..., None]
        tx_id, rx_id, count = self._ids.take(tx)[..., None], self._ids.take(rx), used.sum(axis=2)
        sends = (count > 0) & (tx_id[..., 0] >= 0)
        link = sends[..., None] & (rx_id >= 0) & (rx_id != tx_id)
        others_mw = deaf = keys = None
        if self._emission is not None:
            signal_mw *= used[:, :, None]
        if channel.half_duplex:
            senders, sending = tx[sends], np.zeros(self._ids.size, bool)
            sending[senders] = True
            at = np.nonzero(deaf := sending.take(rx))
            signal_mw[at], interference_mw[at] = 0, self._noise_mw
            if sensed_mw is not None:
                sensed_mw[np.divmod(senders - 1, self._ids.shape[1])] = self._noise_mw
        ranks = np.arange(count.max(initial=1))[:, None, None, None]
        subchannel = (~used).argsort(axis=2, kind="stable")[..., : len(ranks), None].transpose(2, 0, 1, 3)
        cells = np.arange(0, signal_mw.size, used.shape[2]).reshape(rx.shape) + subchannel
        if channel.link == "blocks" and sent.mcs is None:
            own_mw, all_mw, _ = self._medium.superpose(None, sent.tx, radiated_mw, sent.rx)
            others_mw = (all_mw - own_mw).take(cells)
        if channel.link != "shannon":
            # A node's rows on different subchannels have errors of their own.
            keys = draws.derive(draws.derive(self._error_roots, self._slot << 16 | subchannel[0]), tx_id << 32 | rx_id)
        powers = signal_mw.take(cells), interference_mw.take(cells), others_mw
        return Arrivals(ranks < count[..., None], *powers, link, deaf, keys)
