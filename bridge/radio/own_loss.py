"""A path-loss model of the user's: the setting `channel.path_loss_fn`, which only the `numpy` radio can call."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from v2xlab.bridge.contracts import Bools, Floats
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import blamed, lookup, reference

SETTING = "channel.path_loss_fn"
# Outside these, the number is a gain, or a ratio and not decibels.
LEAST_DB, MOST_DB = 1.0, 500.0


class Paths(NamedTuple):
    """P paths. A path has one loss for both directions: its first end is the station, or else the lower id."""

    distance_m: Floats  # (P,) between the antennas, and at least 3
    position_m: Floats  # (2, P, 3) of both antennas
    v2i: Bools  # (P,) one end is a station
    hidden: Bools  # (P,) between vehicles, and out of each other's sight
    preset_db: Floats  # (P,) the loss that the preset would give, without shadowing
    carrier_ghz: float
    highway: bool  # else urban


class OwnLoss:
    """The user's function, read from its file once, with every result checked."""

    def __init__(self, chosen: str | Callable[..., Any]) -> None:
        if isinstance(chosen, str) and ".py" not in chosen:
            raise ConfigError(f"{SETTING}={chosen!r} names no function of yours. Give file.py:function.")
        self._function = lookup(SETTING, chosen, {}) if isinstance(chosen, str) else chosen
        self._name = f"{SETTING}={reference(chosen)}"

    def __call__(self, paths: Paths) -> Floats:
        loss_db = np.array(self._function(paths), np.float64)
        if loss_db.shape != (shape := paths.v2i.shape):
            raise ConfigError(f"{self._name} gives shape {loss_db.shape}; return one loss for each path: {shape}.")
        if len(bad := np.flatnonzero(~((loss_db >= LEAST_DB) & (loss_db <= MOST_DB)))):
            raise ConfigError(
                f"{self._name} gives {loss_db[bad[0]]:g} at {paths.distance_m[bad[0]]:.0f} m. Return a loss in dB, "
                f"from {LEAST_DB:g} to {MOST_DB:g}."
            )
        return loss_db

    def try_out(self, carrier_ghz: float) -> None:
        """Refuse now a function that fails, or whose result would depend on how paths are batched."""
        distance_m = np.array([10.0, 50.0, 100.0, 300.0])
        position_m = np.zeros((2, 4, 3)) + 1.5
        position_m[1, :, 0] = distance_m

        def some(part: slice) -> Floats:
            own_m, ends_m = distance_m[part].copy(), position_m[:, part].copy()
            return self(Paths(own_m, ends_m, own_m == 100, own_m == 300, 40 + 25 * np.log10(own_m), carrier_ghz, False))

        with blamed(self._name):
            together, apart = some(slice(None)), np.append(some(slice(1)), some(slice(1, None)))
        if not np.allclose(together, apart, rtol=0, atol=1e-9):
            raise ConfigError(
                f"{self._name} gives one path different losses, so no run could be repeated. Let a loss depend on its "
                "own path alone, and leave randomness to the channel's shadowing and fading."
            )
