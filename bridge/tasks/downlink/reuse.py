"""The default observation: what a station needs to serve its vehicles in a good order, and to know when to yield."""

import numpy as np

from v2xlab.bridge.contracts import Floats
from v2xlab.bridge.tasks.downlink.model import EPISODE_SLOTS, FADED, DownlinkView
from v2xlab.bridge.tasks.downlink.observations import Observer, Singles

SMOOTHING = 0.3  # the weight of the latest report in a block's running rate
RATE_SCALE = 6.0  # bit/s/Hz
LEAST_RATE = 1e-3


class Reuse(Observer):
    """Uses no coming fading, and nothing of another cell but what is exchanged when an episode starts."""

    features = (
        # Of the station and the block, in all its choices:
        "silence",
        "own_block",
        "harm",
        "relief",
        "time_left",
        "load",
        "v2v",
        # Of an unfinished vehicle:
        "first",
        "left",
        "clear_rate",
        "exposure",
        "clear_need",
        "queued_need",
        # Of an unfinished vehicle on the block:
        "rate",
        "block_advantage",
    )

    def prior_weights(self, view: DownlinkView) -> Floats:
        per_block = view.settings.allocation == "per_rb"
        weights = {"silence": 1.0, "first": 2.5} if per_block else {"own_block": 2.5}
        return np.array([weights.get(name, 0.0) for name in self.features])

    def by_block(self, view: DownlinkView) -> Singles:
        settings, (worlds, stations, vehicles, blocks) = view.settings, view.blocks.shape
        if not view.reported_slots:
            if not view.episode_slot:
                self._begin(view)
        elif view.interference_mw is not self._heard:
            self._heard = view.interference_mw
            self._rate += SMOOTHING * (
                settings.bits_per_hz(self._signal_mw / self._heard.astype(np.float32)) - self._rate
            )

        left = (view.left_bits / settings.payload_bits).astype(np.float32)
        unfinished, time_left = np.sign(left), 1 - view.episode_slot / EPISODE_SLOTS
        mean_rate = np.einsum("wavx->wav", self._rate) / blocks
        # The share of the time left that a vehicle needs at 1 bit/s/Hz, and at its running rate.
        asked = left * (self._payload_rate / max(time_left, 1 / EPISODE_SLOTS))
        need = asked / np.maximum(mean_rate, LEAST_RATE)
        order = need.argsort(axis=2, kind="stable") + self._first_link
        in_order, queued = need.take(order).cumsum(axis=2), np.empty_like(need)
        queued.put(order, in_order)

        own = np.zeros((worlds, stations, 1, vehicles + 1, len(self.features)), np.float32)
        own[..., 4] = 2 * time_left - 1
        own[..., 5] = _around_one(in_order[..., -1:, None] if settings.allocation == "per_rb" else 1)
        link = own[:, :, 0, 1:]
        link[..., 7] = (queued == need) * unfinished
        link[..., 8] = left
        link[..., 9:11] = self._rates * unfinished[..., None]
        link[..., 11] = np.minimum(asked / self._clear_rate, 2)
        link[..., 12] = _around_one(queued if settings.allocation == "per_rb" else need) * unfinished
        obs = self._fixed + own
        links, scale = obs[:, :, :, 1:].swapaxes(2, 3), unfinished[..., None] / RATE_SCALE
        links[..., 13] = self._rate * scale
        links[..., 14] = (self._rate - mean_rate[..., None]) * (2 * scale)
        if settings.v2v_pairs:
            behind = view.v2v_left_bits / (settings.v2v_payload_bits * max(time_left, 1 / EPISODE_SLOTS))
            on_block = view.v2v_block[..., None] == np.arange(blocks)
            obs[..., 6] = np.minimum((behind[..., None] * on_block).sum(axis=2), 2)[..., None]
        return obs

    def _begin(self, view: DownlinkView) -> None:
        settings, (worlds, stations, vehicles, blocks) = view.settings, view.blocks.shape
        per_block = settings.allocation == "per_rb"
        # The bit/s/Hz at which one payload takes a whole episode on all the blocks that a vehicle can have.
        self._payload_rate = settings.payload_bits / (view.block_bits * EPISODE_SLOTS * (blocks if per_block else 1))
        all_on = settings.bits_per_hz(view.mean_sinr)
        clear = np.maximum(view.clear_bits_per_hz, LEAST_RATE)
        self._clear_rate = clear.astype(np.float32)
        self._rates = (np.stack([clear / 2, np.maximum(clear - all_on, 0)], axis=3) / RATE_SCALE).astype(np.float32)
        self._rate = all_on.astype(np.float32)[..., None].repeat(blocks, axis=3)
        self._signal_mw = (view.mean_snr * (view.band.noise_mw * FADED)).astype(np.float32)[..., None].repeat(blocks, 3)
        self._heard = view.interference_mw
        self._first_link = np.arange(worlds * stations).reshape(worlds, stations, 1) * vehicles

        harm, relief = _exchange(view, self._payload_rate)
        self._fixed = fixed = np.zeros((worlds, stations, blocks, vehicles + 1, len(self.features)), np.float32)
        fixed[:, :, :, 0, 0] = 1
        if per_block:
            fixed[..., 1] = (_sides(harm)[..., None] * np.linspace(1, -1, blocks))[..., None]
        else:
            link = np.arange(stations * vehicles).reshape(stations, 1, vehicles)
            fixed[:, :, :, 1:, 1] = link % blocks == np.arange(blocks)[:, None]
        fixed[..., 2] = np.minimum(harm.sum(axis=1) / RATE_SCALE, 3)[..., None, None]
        fixed[..., 3] = np.minimum(relief.sum(axis=1), 2)[..., None, None]


def _exchange(view: DownlinkView, payload_rate: float) -> tuple[Floats, Floats]:
    """What station j tells station k, each (W, j, k), from its vehicles' measurements and with all stations sending.

    Returns:
        The bit/s/Hz that j would gain from k's silence, over the time that j's vehicles need; and by how many
        episodes that would cut the time that j needs beyond its one.
    """
    settings = view.settings
    others = view.mean_gain * (settings.power_mw / view.band.noise_mw) * ~np.eye(settings.stations, dtype=bool)[:, None]
    heard = others.sum(axis=3, keepdims=True)
    snr, present = view.mean_snr[..., None], view.present[..., None]
    all_on, without = settings.bits_per_hz(snr / (1 + heard)), settings.bits_per_hz(snr / (1 + (heard - others)))
    need, need_without = (present * payload_rate / np.maximum(rate, LEAST_RATE) for rate in (all_on, without))
    harm = (need * (without - all_on)).sum(axis=2) / need.sum(axis=2).clip(1e-9)
    return harm, need.sum(axis=2).clip(1, 3) - need_without.sum(axis=2).clip(1, 3)


def _sides(harm: Floats) -> Floats:
    """(W, A) 1 or -1, the end of the band that each station prefers: in turn, away from those it clashes with most."""
    clash, sides = harm + harm.swapaxes(1, 2), np.zeros(harm.shape[:2])
    for station in range(harm.shape[1]):
        sides[:, station] = np.where((clash[:, station] * sides).sum(axis=1) > 0, -1, 1)
    return sides


def _around_one(need: Singles | float) -> Singles:
    """From -1 for nothing, through 0 for all the time that is left, to 1; steepest where the deadline is in doubt."""
    square = np.square(need, dtype=np.float32)
    return 2 * (square - 1) / (square + 1)
