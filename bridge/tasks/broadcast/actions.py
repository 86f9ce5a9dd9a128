"""The broadcast task's three forms of action. Only the rows that must choose are read."""

import numpy as np

from v2xlab.bridge.contracts import Command, Floats, Ints
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.tasks.broadcast.fleet import Choice
from v2xlab.bridge.tasks.broadcast.model import MIN_POWER_DBM, BroadcastView

CONTROLS = 3
FIELDS = ("offset_slots", "subchannel", "power_dbm")
_CONTROLLED_DB = 20
_LOW = np.array([0, 0, MIN_POWER_DBM])


def from_choices(action: Ints, view: BroadcastView) -> Choice:
    settings, sensed = view.settings, view.sensed
    candidate, step = np.divmod(action[sensed.world, sensed.row, 0], len(settings.power_steps_db))
    offset, subchannel = np.divmod(view.short_list[np.arange(len(candidate)), candidate], settings.subchannels)
    return Choice(offset, subchannel, settings.power_dbm + np.take(settings.power_steps_db, step))


def from_controls(action: Floats, view: BroadcastView) -> Choice:
    """Three values in [-1, 1] span the window, the subchannels and the 20 dB up to `power_dbm`."""
    settings, share = view.settings, (action[view.sensed.world, view.sensed.row] + 1) / 2
    counts = np.array([settings.window_slots, settings.subchannels])
    offset, subchannel = np.minimum(share[:, :2] * counts, counts - 1).astype(np.int64).T
    return Choice(offset, subchannel, settings.power_dbm - _CONTROLLED_DB * (1 - share[:, 2]))


def from_command(command: Command, view: BroadcastView) -> Choice:
    settings, sensed = view.settings, view.sensed
    if command.keys() != set(FIELDS):
        raise ConfigError(f"The command has {sorted(command)}; give exactly {sorted(FIELDS)}.")
    values, deciding = np.empty((len(sensed.row), 3)), (sensed.world, sensed.row)
    for place, name in enumerate(FIELDS):
        try:
            given = np.asarray(command[name])
            if given.ndim:
                given = (given if given.shape == view.shape else np.broadcast_to(given, view.shape))[deciding]
            values[:, place] = given
        except (TypeError, ValueError) as error:
            raise ConfigError(f"The command's {name} must be numbers of shape {view.shape}: {error}") from None
    high = np.array([settings.window_slots - 1, settings.subchannels - 1, settings.power_dbm])
    nearest = np.minimum(np.maximum(values, _LOW), high)
    np.rint(whole := nearest[:, :2], whole)
    if (faulty := nearest != values).item(first := faulty.argmax()):
        decider, place = divmod(int(first), 3)
        raise ConfigError(
            f"The vehicle in row {sensed.row[decider]} has {FIELDS[place]}={values[decider, place]:g}; it must be "
            f"{'a whole number ' * (place < 2)}from {_LOW[place]:g} to {high[place]:g}."
        )
    offset, subchannel = whole.astype(np.int64).T
    return Choice(offset, subchannel, values[:, 2])
