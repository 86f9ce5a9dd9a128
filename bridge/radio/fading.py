"""How a link's gain varies from slot to slot, as functions without state. docs/channel.md explains the models."""

from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, SLOT_S, Floats, Ints, Scene
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.radio.losses import linear

LIGHT_MPS = 299_792_458.0
_HALVES, _TOP_BYTE = np.arange(2, dtype=np.uint64).reshape(2, 1, 1, 1), np.array(24, np.uint32)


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

    def draws_ahead(self, values: int) -> bool:
        """Whether it pays to draw several slots at once, for so many values a slot."""
        return True

    def minus(self, seeds: draws.Keys, slot: int, ends: Ints | None) -> Floats:
        """Minus the power gains, as a new array: the caller's next factor restores the sign, which saves a pass.

        Args:
            seeds: (slots, any, links) each link's key xor a time key, from `slot` on; they may be overwritten.
            ends: (2, links) the sender and the receiver in the flattened (W, N) arrays.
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
    _MIDDLE = np.array(16 * AMPLITUDE - 0.5)  # the half keeps a gain from being exactly 0
    _MINUS_MEAN = np.array(-16.0 * AMPLITUDE**2)
    _turned: tuple[tuple[int, int], draws.Keys] | None = None

    def time_keys(self, slot: int, slots: int) -> draws.Keys:
        return super().time_keys(0, 1).repeat(slots, 0)

    def draws_ahead(self, values: int) -> bool:
        return self._scene.node_id.size <= values  # each slot turns the waves of every node

    def minus(self, seeds: draws.Keys, slot: int, ends: Ints | None) -> Floats:
        assert ends is not None
        sending, receiving = self._turns(slot, len(seeds))
        turns = sending.take(ends[0], 2)
        turns += receiving.take(ends[1], 2)
        phases = draws.mix_in_place(seeds[:1] ^ _HALVES) + turns[:, :, None]
        first, second = _two_waves().take(phases.view(np.uint16), mode="wrap").view(np.uint64)
        first += second
        pairs = (first[..., ::2] + first[..., 1::2]).view(np.uint32)
        parts = (pairs[..., ::2] + pairs[..., 1::2]).view(np.uint16) - self._MIDDLE  # real and imaginary, in turn
        parts *= parts
        gains: Floats = parts[..., ::2] + parts[..., 1::2]
        gains /= self._MINUS_MEAN
        return gains

    @cached_property
    def _cosines(self) -> NDArray[np.uint32]:
        """(2 roles, 2 halves, 1, nodes x 8) of the angle between each wave and the node's course, times 2**24."""
        ids = self._scene.node_id
        keys = np.append(draws.derive(self._roots[:, None], ids << 32 | ids), np.uint64(0))
        keys = draws.derive(keys, np.arange(4).reshape(2, 2, 1, 1))
        cosines = np.rint(np.cos((np.arange(256) + 0.5) * (np.pi / 256)) * 2**24).astype(np.int64).astype(np.uint32)
        return cosines.take(keys.view(np.uint8))

    @cached_property
    def _motion(self) -> list[Floats]:
        """The odometers and the speeds of the W x N nodes, and last of no node."""
        scene = self._scene
        return [np.append(np.where(scene.node_id >= 0, values, 0), 0) for values in (scene.odometer_m, scene.speed_mps)]

    def _turns(self, slot: int, slots: int) -> draws.Keys:
        """(2 roles, 2 halves, slots, nodes) how far each node's travel has turned eight waves."""
        hold, (odometer_m, speed_mps) = self._channel.fading_hold_slots, self._motion
        wanted = (slot - slot % hold if slots == 1 else slot), slots
        if self._turned is None or self._turned[0] != wanted:
            since_s = [[(one - one % hold - self._scene.slot) * SLOT_S] for one in range(slot, slot + slots)]
            steps = odometer_m + speed_mps * np.array(since_s)
            steps *= 256e9 * self._channel.carrier_ghz / LIGHT_MPS
            turns = self._cosines * np.floor(steps, steps).astype(np.int64).astype(np.uint32).repeat(8, 1)
            turns >>= _TOP_BYTE
            self._turned = wanted, turns.astype(np.uint8).view(np.uint64)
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
