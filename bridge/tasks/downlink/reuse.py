"""The default observation: what a station needs to serve its vehicles in a good order, and to know when to yield."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Floats, Singles
from v2xlab.bridge.tasks.downlink.exchange import LEAST_RATE, exchange, queued
from v2xlab.bridge.tasks.downlink.model import EPISODE_SLOTS, FADED, DownlinkView
from v2xlab.bridge.tasks.downlink.observations import Observer

SMOOTHING = np.array(0.5, np.float32)  # the weight of the latest report in a block's running rate
RATE_SCALE = 6.0  # bit/s/Hz
# Numpy takes these faster than Python's numbers.
_ZERO, _ONE, _STEEPNESS, _TWO, _FOUR, _FIVE, _LEAST_RATE = (
    np.array(x, np.float32) for x in (0, 1, 1.5, 2, 4, 5, LEAST_RATE)
)
_OF_STATION = 7  # the features that silence has too


class Reuse(Observer):
    """Uses no coming fading, and nothing of another cell but what is exchanged when an episode starts."""

    features: ClassVar[tuple[str, ...]] = (
        # Of the station and the block, in all its choices:
        "silence",
        "own_block",
        "relief",
        "harm",
        "time_left",
        "load",
        "v2v",
        # Of an unfinished vehicle:
        "first",
        "left",
        "clear_rate",
        "exposure",
        "hopeless",
        "queued_need",
        # Of an unfinished vehicle on the block:
        "rate",
        "net_rate",
    )

    def prior_weights(self, view: DownlinkView) -> Floats:
        per_block = view.settings.allocation == "per_rb"
        weights = {"silence": 1.0, "first": 2.5, "hopeless": -3.0} if per_block else {"own_block": 2.5}
        return np.array([weights.get(name, 0.0) for name in self.features])

    def _begin(self, view: DownlinkView) -> None:
        settings, (worlds, stations, vehicles, blocks) = view.settings, view.blocks.shape
        all_on, clear = settings.bits_per_hz(view.mean_sinr), np.maximum(view.clear_bits_per_hz, LEAST_RATE)
        self._clear_rate = clear.astype(np.float32)
        self._rates = (np.stack([clear / 2, np.maximum(clear - all_on, 0)], axis=3) / RATE_SCALE).astype(np.float32)
        self._rate = all_on.astype(np.float32)[..., None].repeat(blocks, axis=3)
        self._signal_mw = (view.mean_snr * (view.band.noise_mw * FADED)).astype(np.float32)[..., None].repeat(blocks, 3)

        harm, relief, side = exchange(view)
        self._harm = (harm.swapaxes(0, 1) / RATE_SCALE).astype(np.float32, order="C")[..., None, None]
        self._fixed = fixed = np.zeros((worlds, stations, blocks, vehicles + 1, len(self.features)), np.float32)
        fixed[:, :, :, 0, 0] = 1
        if settings.allocation == "per_rb":
            fixed[..., 1] = (side[..., None] * np.linspace(1, -1, blocks))[..., None]
        else:
            link = settings.first_links + np.arange(vehicles)
            fixed[:, :, :, 1:, 1] = link % blocks == np.arange(blocks)[:, None]
        fixed[..., 2] = np.minimum(relief, 2)[..., None, None]

        # What is the same on every block, filled in place through views made once.
        self._own, self._open = np.zeros_like(fixed[:, :, :1]), b""
        self._columns = {
            name: self._own[:, :, 0, int(at >= _OF_STATION) :, at] for at, name in enumerate(self.features)
        }
        self._shown_harm, self._blocks = np.minimum(self._harm[..., 0], 3), np.array(blocks, np.float32)
        self._payload_bits, self._payload_bits_per_hz = np.array(settings.payload_bits), view.payload_bits_per_hz

    def by_block(self, view: DownlinkView) -> Singles:
        settings, slot = view.settings, view.episode_slot
        if not slot:
            self._begin(view)
        elif view.reported_slots:
            shannon = self._signal_mw / view.interference_mw.astype(np.float32)
            shannon += _ONE
            self._follow(view, np.log2(shannon, shannon))

        left, own = (view.left_bits / self._payload_bits).astype(np.float32), self._columns
        unfinished, time_left = np.sign(left), max(EPISODE_SLOTS - slot, 1) / EPISODE_SLOTS
        if self._open != (content := unfinished.tobytes()):  # what changes only when a vehicle finishes
            self._open, self._on_block = content, unfinished[..., None].repeat(view.band.subchannels, 3)
            self._rate_scale = self._on_block / RATE_SCALE
            self._own[:, :, 0, 1:, 9:11] = self._rates * unfinished[..., None]
        # The share of the time left that a vehicle needs at 1 bit/s/Hz, at its running rate, and after those before it.
        asked = left * (self._payload_bits_per_hz / time_left)
        need = asked / np.maximum(np.einsum("wavx->wav", self._rate) / self._blocks, _LEAST_RATE)
        in_turn = queued(need)
        own["harm"][...], own["time_left"][...] = self._shown_harm[slot], 2 * time_left - 1
        own["load"][...] = _around_one(np.einsum("wav->wa", need))[..., None]
        own["first"][...], own["left"][...] = np.where(in_turn == need, unfinished, _ZERO), left
        own["hopeless"][...] = np.minimum(np.maximum(_FIVE * asked / self._clear_rate - _FOUR, _ZERO), _ONE)
        own["queued_need"][...] = _around_one(in_turn if settings.allocation == "per_rb" else need) * unfinished
        obs = self._fixed + self._own
        links, rate = obs[:, :, :, 1:].swapaxes(2, 3), self._rate * self._rate_scale
        links[..., 13] = rate
        rate -= self._harm[slot] * self._on_block
        rate *= _STEEPNESS
        links[..., 14] = _TWO * np.tanh(rate, rate)
        if settings.v2v_pairs:
            behind = view.v2v_left_bits / (settings.v2v_payload_bits * time_left)
            on_block = view.v2v_block[..., None] == np.arange(view.band.subchannels)
            obs[..., 6] = np.minimum((behind[..., None] * on_block).sum(axis=2), 2)[..., None]
        return obs

    def _follow(self, view: DownlinkView, shannon: Singles) -> None:
        """Take Shannon's rate (W, A, V, X) at the mean signal and the latest interference."""
        self._rate += SMOOTHING * (view.settings.expected(shannon) - self._rate)


class ReuseCqi(Reuse):
    """Also uses the coming fading of the station's own links, as the schedulers max-rate and proportional-fair do."""

    features = (*Reuse.features, "fading_gain", "net_rate_now")

    def by_block(self, view: DownlinkView) -> Singles:
        obs = super().by_block(view)
        links, unfinished = obs[:, :, :, 1:].swapaxes(2, 3), view.unfinished[..., None]
        fading = (view.gain * view.settings.power_mw).astype(np.float32) / np.maximum(self._signal_mw, 1e-30)
        now = view.settings.bits_per_hz((np.exp2(self._shannon) - 1) * fading) * (unfinished / np.float32(RATE_SCALE))
        links[..., 15] = 3 * (now - links[..., 13])
        links[..., 16] = 2 * np.tanh(1.5 * (now - self._harm[view.episode_slot] * unfinished))
        return obs

    def _follow(self, view: DownlinkView, shannon: Singles) -> None:
        super()._follow(view, shannon)
        self._shannon += SMOOTHING * (shannon - self._shannon)

    def _begin(self, view: DownlinkView) -> None:
        super()._begin(view)
        # The expected rate has a cap, and so cannot tell the SINR that the fading scales.
        self._shannon = np.log2(view.mean_sinr + 1).astype(np.float32)[..., None].repeat(view.band.subchannels, axis=3)


def _around_one(need: NDArray[Any]) -> NDArray[Any]:
    """From -2 for nothing, through 0 for all the time that is left, to 2; steep where the deadline is in doubt."""
    return _TWO - _FOUR / (need * need + _ONE)
