"""A learner's short list of resources, and the features of each."""

import mmap
from math import prod

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Band, Floats, Ints, Singles
from v2xlab.bridge.tasks.broadcast.model import NEAR_M, SENSING_SLOTS, BroadcastSettings, BroadcastView, Sensed

# Each feature with its weight in the prior. The first six are powers, in units of 20 dB over the noise.
FEATURES = {
    "rssi_second": -1.0,
    "rssi_recent": -1.0,
    "rssi_last": 0.0,
    "reserved": -1.0,
    "released": 0.0,
    "rssi_beside": 0.0,
    "reserver_nearness": 0.0,
    "reserver_closing": 0.0,
    "near_in_slot": 0.0,
    "delay": 0.0,
    "own": 0.0,
    "held": 0.0,
    "lot": 0.0,
    "power": 4.0,
}
_POWERS, _RECENT = 6, 3


class ShortList:
    """The vehicle's own resource, and then the quietest one in each of equal stretches of the window.

    So there is always an early one, and vehicles that choose at about the same time have much to differ on.
    """

    def __init__(self, settings: BroadcastSettings, band: Band) -> None:
        window, stretches = settings.window_slots, settings.candidates - 1
        edges = np.arange(stretches + 1) * window * band.subchannels // stretches
        self._first = edges[:-1]
        self._stretches = np.minimum(edges[:-1, None] + np.arange(np.diff(edges).max()), edges[1:, None] - 1)
        self._lot_keys = draws.mix(np.arange(self._stretches.size + settings.candidates))
        self._noise_mw, self._powers = np.array(band.noise_mw), np.divide(settings.power_steps_db, 6)
        # Which of the earlier windows go into each mean. A period of several windows reaches back to its own.
        back, period = np.arange(1, SENSING_SLOTS // window + 1), settings.period_slots // window
        self._spans = np.array([back > 0, (back % period == 0) & (back <= _RECENT * period), back == period], "f")

    def make(self, sensed: Sensed, keys: draws.Keys, slot: int) -> Ints:
        """(D, candidates). The vehicles' `keys` (D,) break ties."""
        history_mw = sensed.rssi_mw.reshape(*sensed.rssi_mw.shape[:2], -1)
        self._means_mw = self._spans @ history_mw / np.maximum(self._spans @ np.sign(history_mw), 1)
        power_mw = np.maximum(self._means_mw[:, 1], self._noise_mw)
        power_mw.reshape(sensed.reserved_mw.shape)[sensed.deaf] = np.inf
        lots = draws.uniform(draws.derive((keys + slot)[:, None], self._lot_keys))
        self._lots = lots[:, self._stretches.size :]
        power_mw = power_mw.take(self._stretches, 1)
        power_mw *= lots[:, : self._stretches.size].reshape(power_mw.shape) + 100
        listed = np.empty(self._lots.shape, np.int64)
        np.add(self._first, power_mw.argmin(2), listed[:, 1:])
        listed[:, 0] = np.where(sensed.own < 0, listed[:, 1], sensed.own)
        return listed

    def features(self, view: BroadcastView) -> Singles:
        """(D, K, F) of the list last made. Choice k is candidate k // powers at the power step k % powers."""
        sensed, listed = view.sensed, view.short_list
        deciders, window, subchannels = sensed.reserved_mw.shape
        decider = np.arange(deciders)[:, None]
        cell = listed + decider * (window * subchannels)
        slot_cell = cell // subchannels

        values = np.empty((len(FEATURES) - 1, *listed.shape))
        values[:3] = self._means_mw[decider, :, listed].transpose(2, 0, 1)
        values[3], values[4] = sensed.reserved_mw.take(cell), sensed.released_mw.take(cell)
        values[5] = (
            np.add.reduce(self._means_mw[:, 2].reshape(-1, subchannels).take(slot_cell, 0), 2, float) - values[2]
        )
        powers = values[:_POWERS]
        np.log10(np.maximum(powers / self._noise_mw, 1), powers)
        powers *= 0.5

        reserver = sensed.reserver.view(np.complex128).reshape(-1, 2)  # offset and velocity, each as x + iy
        offset, velocity = reserver.take(cell, 0).transpose(2, 0, 1)
        distance_m = np.abs(offset) + 1e-9
        values[6] = 1 - distance_m / view.settings.range_m
        values[7] = (offset * velocity.conj()).real / (-40 * distance_m)
        np.copyto(values[6:8], 0, where=np.isnan(distance_m))
        in_slot = reserver.reshape(-1, subchannels, 2).take(slot_cell, 0)[..., 0]
        values[8] = np.add.reduce(np.abs(in_slot) <= NEAR_M, 2)
        values[9] = (listed // subchannels + 1) / 100
        values[10] = listed == sensed.own[:, None]
        values[11] = values[10] * np.minimum(sensed.held_ms / 5000, 4)[:, None]
        values[12] = -np.log(-np.log(self._lots))

        found = np.empty((*listed.shape, len(self._powers), len(FEATURES)), np.float32)
        found[..., :-1], found[..., -1] = values.transpose(1, 2, 0)[:, :, None], self._powers
        return found.reshape(deciders, -1, len(FEATURES))


def prior_weights() -> Floats:
    return np.array(list(FEATURES.values()))


def blank(shape: tuple[int, ...]) -> Singles:
    """Zeros that cost time and memory only where they are written to, which is a few rows among thousands."""
    return np.frombuffer(mmap.mmap(-1, 4 * prod(shape), mmap.MAP_PRIVATE), np.float32).reshape(shape)
