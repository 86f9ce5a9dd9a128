"""The broadcast task's three forms of action. Only the rows that must choose are read."""

import numpy as np

from v2xlab.bridge.contracts import Command, Floats, Ints
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.tasks.broadcast.fleet import Choice
from v2xlab.bridge.tasks.broadcast.model import MIN_POWER_DBM, BroadcastView
from v2xlab.bridge.tasks.commands import first_fault, stacked

CONTROLS = 3
FIELDS = ("offset_slots", "subchannel", "power_dbm")
_CONTROLLED_DB = 20
_LOW = np.array([[0], [0], [MIN_POWER_DBM]])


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
    values = stacked(command, FIELDS, view.shape)[:, sensed.world, sensed.row]
    high = np.array([settings.window_slots - 1, settings.subchannels - 1, settings.power_dbm])[:, None]
    if fault := first_fault(values, _LOW, high, whole=2):
        field, decider = fault
        raise ConfigError(
            f"The vehicle in row {sensed.row[decider]} has {FIELDS[field]}={values[fault]:g}; it must be "
            f"{'a whole number ' * (field < 2)}from {_LOW.item(field):g} to {high.item(field):g}."
        )
    offset, subchannel = values[:2].astype(np.int64)
    return Choice(offset, subchannel, values[2])
