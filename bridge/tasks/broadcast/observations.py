"""A learner's short list of resources, and the features of each."""

import mmap
from math import prod

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Band, Floats, Ints
from v2xlab.bridge.tasks.broadcast.model import NEAR_M, SENSING_SLOTS, BroadcastSettings, BroadcastView, Sensed, Singles

# Each feature with its weight in the prior. The first seven are powers, in units of 20 dB over the noise.
FEATURES = {
    "expected": -2.0,
    "rssi_second": -2.0,
    "rssi_recent": 0.0,
    "rssi_last": 0.0,
    "reserved": -2.0,
    "released": 0.0,
    "rssi_beside": 0.0,
    "reserver_nearness": 0.0,
    "reserver_closing": 0.0,
    "near_in_slot": 0.0,
    "delay": 0.0,
    "power": 4.0,
    "lot": 0.5,
}
_POWERS, _RECENT, _POWER = 7, 3, list(FEATURES).index("power")
_DEAF_MW = 1e-3


class ShortList:
    """Divides the window into as many stretches as there are candidates, and takes the quietest resource of each.

    So there is always an early one, and vehicles that choose at about the same time have much to differ on.
    """

    def __init__(self, settings: BroadcastSettings, band: Band) -> None:
        window, subchannels = settings.window_slots, band.subchannels
        edges = np.arange(settings.candidates + 1) * window * subchannels // settings.candidates
        self._first = edges[:-1]
        self._stretches = np.minimum(edges[:-1, None] + np.arange(np.diff(edges).max()), edges[1:, None] - 1)
        self._lot_keys = draws.mix(np.arange(self._stretches.size + settings.candidates))
        self._noise_mw, self._a_period_ago = np.array(band.noise_mw), settings.period_slots // window - 1
        age = np.arange(SENSING_SLOTS // window)
        self._spans = np.array([age >= 0, age < _RECENT, age < 1], np.float32).T
        self._powers = np.divide(settings.power_steps_db, 6)

    def make(self, sensed: Sensed, keys: draws.Keys, slot: int) -> Ints:
        """(D, candidates). The vehicles' `keys` (D,) break ties."""
        # The power to come is that of a period earlier, less a packet that gave the resource up.
        self._expected_mw = np.maximum(sensed.rssi_mw[:, self._a_period_ago] - sensed.released_mw, self._noise_mw)
        self._expected_mw[sensed.deaf] = _DEAF_MW
        lots = draws.uniform(draws.derive((keys + slot)[:, None], self._lot_keys))
        self._lots = lots[:, self._stretches.size :]
        power_mw = self._expected_mw.reshape(len(keys), -1).take(self._stretches, 1)
        power_mw *= lots[:, : self._stretches.size].reshape(power_mw.shape) + 100
        best: Ints = power_mw.argmin(2)
        return self._first + best

    def features(self, view: BroadcastView) -> Singles:
        """(D, K, F) of the list last made. Choice k is candidate k // powers at the power step k % powers."""
        sensed, listed = view.sensed, view.short_list
        deciders, windows, window, subchannels = sensed.rssi_mw.shape
        own = np.arange(deciders)[:, None]
        cell = listed + own * (window * subchannels)
        slot_cell = cell // subchannels

        history_mw = sensed.rssi_mw.reshape(deciders, windows, -1)[own, :, listed]
        values = np.empty((len(FEATURES), *listed.shape))
        values[0], values[4] = self._expected_mw.take(cell), sensed.reserved_mw.take(cell)
        values[1:4] = (history_mw @ self._spans / np.maximum(np.sign(history_mw) @ self._spans, 1)).transpose(2, 0, 1)
        values[5] = sensed.released_mw.take(cell)
        values[6] = np.add.reduce(self._expected_mw.reshape(-1, subchannels).take(slot_cell, 0), 2) - values[0]
        powers = values[:_POWERS]
        np.log10(np.maximum(powers / self._noise_mw, 1), powers)
        powers *= 0.5

        reserver = sensed.reserver.view(np.complex128).reshape(-1, 2)  # offset and velocity, each as x + iy
        offset, velocity = reserver.take(cell, 0).transpose(2, 0, 1)
        distance_m = np.abs(offset) + 1e-9
        values[7] = 1 - distance_m / view.settings.range_m
        values[8] = (offset * velocity.conj()).real / (-40 * distance_m)
        np.copyto(values[7:9], 0, where=np.isnan(distance_m))
        in_slot = reserver.reshape(-1, subchannels, 2).take(slot_cell, 0)[..., 0]
        values[9] = np.add.reduce(np.abs(in_slot) <= NEAR_M, 2)
        values[10] = (listed // subchannels + 1) / 100
        values[11], values[12] = 0, -np.log(-np.log(self._lots))

        found = np.empty((*listed.shape, len(self._powers), len(FEATURES)), np.float32)
        found[:] = values.transpose(1, 2, 0)[:, :, None]
        found[..., _POWER] = self._powers
        return found.reshape(deciders, -1, len(FEATURES))


def prior_weights() -> Floats:
    return np.array(list(FEATURES.values()))


def blank(shape: tuple[int, ...]) -> Singles:
    """Zeros that cost time and memory only where they are written to, which is a few rows among thousands."""
    return np.frombuffer(mmap.mmap(-1, 4 * prod(shape), mmap.MAP_PRIVATE), np.float32).reshape(shape)
