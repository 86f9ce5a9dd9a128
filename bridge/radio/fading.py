"""How a link's gain varies from slot to slot, as functions without state. docs/channel.md explains the models."""

from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, SLOT_S, Floats, Ints, Scene
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.radio.losses import linear

LIGHT_MPS = 299_792_458.0


@lru_cache(maxsize=256)
def _time_keys(step: int, hold_slots: int, subchannels: int) -> draws.Keys:
    slots = np.arange(step * MOBILITY_STEP_SLOTS, (step + 1) * MOBILITY_STEP_SLOTS)[:, None]
    return draws.mix((slots // hold_slots) << 16 | np.arange(subchannels))


class Fading:
    """No fading, and the interface of the models. One serves all the links of a scene."""

    follows_nodes = False  # whether `minus` needs the ends of the links

    def __init__(self, channel: ChannelConfig, subchannels: int, roots: draws.Keys, scene: Scene) -> None:
        self._channel, self.subchannels, self._roots, self._scene = channel, subchannels, roots, scene

    def time_keys(self, slot: int, slots: int) -> draws.Keys:
        """(slots, S) from `slot` on, within one mobility step."""
        step, into = divmod(slot, MOBILITY_STEP_SLOTS)
        return _time_keys(step, self._channel.fading_hold_slots, self.subchannels)[into : into + slots]

    def minus(self, seeds: draws.Keys, slot: int, ends: Ints | None) -> Floats:
        """Minus the power gains, as a new array: the caller's next factor restores the sign, which saves a pass.

        Args:
            seeds: Each link's key xor a time key; they may be overwritten.
            ends: (2, ...) the sender and the receiver in the flattened (W, N) arrays; each broadcasts to `seeds`.
        """
        return np.full(seeds.shape, -1.0)


class Rayleigh(Fading):
    def minus(self, seeds: draws.Keys, slot: int, ends: Ints | None) -> Floats:
        return draws.minus_exponential(seeds)


class LogNormal(Fading):
    """Shadowing that is drawn for each packet, and so is the same on all subchannels."""

    def time_keys(self, slot: int, slots: int) -> draws.Keys:
        return super().time_keys(slot, slots)[:, :1].repeat(self.subchannels, 1)

    def minus(self, seeds: draws.Keys, slot: int, ends: Ints | None) -> Floats:
        return -linear(self._channel.fading_db * draws.normal(draws.mix(seeds)))


class Jakes(Fading):
    """Sixteen waves of equal strength, whose phases turn as the two ends move.

    A phase is one byte, so a hash draws eight and one addition turns them all; its carries are a jitter of 1/256
    of a turn. The sums are whole numbers, so both radios get the same bits.
    """

    follows_nodes = True
    AMPLITUDE = 1000
    _turned: tuple[int, draws.Keys] | None = None

    def time_keys(self, slot: int, slots: int) -> draws.Keys:
        return super().time_keys(0, 1)

    def minus(self, seeds: draws.Keys, slot: int, ends: Ints | None) -> Floats:
        assert ends is not None
        halves = []
        for half, (sending, receiving) in enumerate(self._turns(slot).swapaxes(0, 1)):
            phases = draws.derive(seeds, half)
            phases += sending.take(ends[0]) + receiving.take(ends[1])
            halves.append(_two_waves().take(phases.view(np.uint16)))
        sums = np.add(*halves).view(np.int64)
        sums = sums[..., ::2] + sums[..., 1::2]
        sums += sums >> 32
        middle = 16 * self.AMPLITUDE - 0.5  # the half keeps a gain from being exactly 0
        real, imaginary = (sums & 0xFFFF) - middle, (sums >> 16 & 0xFFFF) - middle
        gains: Floats = (real * real + imaginary * imaginary) / (-16.0 * self.AMPLITUDE**2)
        return gains

    @cached_property
    def _cosines(self) -> NDArray[np.uint32]:
        """(2 roles, 2 halves, W x N x 8) of the angle between each wave and the node's course, times 2**24."""
        ids = self._scene.node_id
        keys = draws.derive(draws.derive(self._roots[:, None], ids << 32 | ids).ravel(), np.arange(4).reshape(2, 2, 1))
        cosines = np.rint(np.cos((np.arange(256) + 0.5) * (np.pi / 256)) * 2**24).astype(np.int64).astype(np.uint32)
        return cosines.take(keys.view(np.uint8))

    def _turns(self, slot: int) -> draws.Keys:
        """(2 roles, 2 halves, W x N + 1) how far each node's travel has turned eight waves; last for no node."""
        slot -= slot % self._channel.fading_hold_slots
        if self._turned is None or self._turned[0] != slot:
            scene = self._scene
            travel_m = np.where(
                scene.node_id >= 0, scene.odometer_m + scene.speed_mps * ((slot - scene.slot) * SLOT_S), 0
            )
            steps = np.floor(travel_m * (256e9 * self._channel.carrier_ghz / LIGHT_MPS)).astype(np.int64)
            turns = self._cosines * steps.astype(np.uint32).repeat(8)
            turns >>= 24
            self._turned = slot, np.append(turns.astype(np.uint8).view(np.uint64), np.zeros((2, 2, 1), np.uint64), 2)
        return self._turned[1]


@cache
def _two_waves() -> NDArray[np.uint32]:
    """For each two phases, the sum of their waves: the real part in the low 16 bits. All is shifted to be positive."""
    angle = np.arange(256) * (np.pi / 128)
    real, imaginary = np.rint(Jakes.AMPLITUDE * np.array([np.cos(angle), np.sin(angle)])) + Jakes.AMPLITUDE
    wave = real.astype(np.uint32) | imaginary.astype(np.uint32) << 16
    table: NDArray[np.uint32] = (wave[:, None] + wave).ravel()
    return table


def make_fading(channel: ChannelConfig, subchannels: int, roots: draws.Keys, scene: Scene) -> Fading:
    """The channel's model. `roots` (W,) are the layouts' fading keys."""
    models = {"rayleigh": Rayleigh, "jakes": Jakes, "log-normal": LogNormal}
    return (models[channel.fading_model] if channel.fading else Fading)(channel, subchannels, roots, scene)
