"""A learner's short list of resources, and the features of each."""

import mmap
from math import prod

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Band, Floats, Ints
from v2xlab.bridge.tasks.broadcast.fleet import LOTS
from v2xlab.bridge.tasks.broadcast.model import NEAR_M, BroadcastSettings, BroadcastView, Sensed, Singles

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
_POWERS, _RECENT = 7, 3
_POWER, _LOT = (list(FEATURES).index(name) for name in ("power", "lot"))
_DEAF_MW = 1e-3


def expected_mw(sensed: Sensed, settings: BroadcastSettings, band: Band) -> Floats:
    """(D, L, S) the power to come: that of a period earlier, less a packet that gave the resource up."""
    last_mw = sensed.rssi_mw[:, settings.period_slots // settings.window_slots - 1]
    expected: Floats = np.maximum(last_mw - sensed.released_mw, band.noise_mw)
    expected[sensed.deaf] = _DEAF_MW
    return expected


class ShortList:
    """Divides the window into as many stretches as there are candidates, and takes the quietest resource of each.

    So there is always an early one, and vehicles that choose at about the same time have much to differ on.
    """

    def __init__(self, settings: BroadcastSettings, band: Band) -> None:
        self._settings, self._band = settings, band
        edges = np.arange(settings.candidates + 1) * settings.window_slots * band.subchannels // settings.candidates
        self._first = edges[:-1]
        self._stretches = np.minimum(edges[:-1, None] + np.arange(np.diff(edges).max()), edges[1:, None] - 1)

    def __call__(self, sensed: Sensed, keys: draws.Keys) -> Ints:
        """(D, candidates). The vehicles' `keys` (D,) break ties."""
        power_mw = expected_mw(sensed, self._settings, self._band).reshape(len(keys), self._stretches[-1, -1] + 1)
        lots = draws.uniform(draws.derive(keys[:, None, None], self._stretches))
        best: Ints = (power_mw.take(self._stretches, 1) * (1 + 0.01 * lots)).argmin(axis=2)
        return self._first + best


class Listed:
    """One slot's short lists, worked out only if someone asks: a scheduler does not."""

    def __init__(self, short_list: ShortList, sensed: Sensed, vehicle_keys: draws.Keys, slot: int) -> None:
        self._short_list, self._sensed, self._vehicle_keys, self._slot = short_list, sensed, vehicle_keys, slot
        self._found: Ints | None = None

    def __call__(self) -> Ints:
        if self._found is None:
            self.keys = draws.derive(self._vehicle_keys, self._slot << 2 | LOTS)
            self._found = self._short_list(self._sensed, self.keys)
            self._found.setflags(False)
        return self._found


def features(view: BroadcastView, listed: Listed) -> Singles:
    """(D, K, F). Choice k is candidate k // powers at the power step k % powers."""
    settings, band, sensed, short_list = view.settings, view.band, view.sensed, listed()
    (deciders, candidates), subchannels = short_list.shape, band.subchannels
    _, windows, window, _ = sensed.rssi_mw.shape
    own = np.arange(deciders)[:, None]
    slot = short_list // subchannels
    cell, slot_cell = short_list + own * (window * subchannels), slot + own * window

    history_mw = sensed.rssi_mw.reshape(deciders, windows, -1)[own, :, short_list]
    measured = np.maximum((history_mw > 0).cumsum(axis=2), 1)
    mean_mw = history_mw.cumsum(axis=2) / measured
    expected = expected_mw(sensed, settings, band).reshape(-1, subchannels)
    values = np.empty((len(FEATURES), deciders, candidates))
    values[0], values[1], values[2] = expected.take(cell), mean_mw[..., -1], mean_mw[..., _RECENT - 1]
    values[3], values[4], values[5] = history_mw[..., 0], sensed.reserved_mw.take(cell), sensed.released_mw.take(cell)
    values[6] = expected.take(slot_cell, 0).sum(axis=2) - values[0]
    values[:_POWERS] = 0.5 * np.log10(np.maximum(values[:_POWERS] / band.noise_mw, 1))

    x, y, vx, vy = sensed.reserver.reshape(-1, 4).take(cell, 0).transpose(2, 0, 1)
    distance_m = np.hypot(x, y) + 1e-9
    values[7] = np.fmax(1 - distance_m / settings.range_m, 0)
    values[8] = np.where(distance_m > 0, (x * vx + y * vy) / (-40 * distance_m), 0)
    in_slot = sensed.reserver.reshape(-1, subchannels, 4).take(slot_cell, 0)
    values[9] = (np.hypot(in_slot[..., 0], in_slot[..., 1]) <= NEAR_M).sum(axis=2)
    values[10] = (slot + 1) / 100
    values[_POWER] = 0
    values[_LOT] = -np.log(-np.log(draws.uniform(draws.derive(listed.keys[:, None], -1 - short_list))))

    steps_db = settings.power_steps_db
    found = np.empty((deciders, candidates, len(steps_db), len(FEATURES)), np.float32)
    found[:] = values.transpose(1, 2, 0)[:, :, None]
    found[..., _POWER] = np.divide(steps_db, 6)
    return found.reshape(deciders, -1, len(FEATURES))


def prior_weights() -> Floats:
    return np.array(list(FEATURES.values()))


def blank(shape: tuple[int, ...]) -> Singles:
    """Zeros that cost time and memory only where they are written to, which is a few rows among thousands."""
    return np.frombuffer(mmap.mmap(-1, 4 * prod(shape), mmap.MAP_PRIVATE), np.float32).reshape(shape)
