"""The platoon task's three forms of action, each decoded to the same command."""

from functools import cache
from typing import NamedTuple

import numpy as np

from v2xlab.bridge.contracts import Bools, Command, Floats, Ints
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.tasks.commands import first_fault, stacked
from v2xlab.bridge.tasks.platoon.model import MAX_POWER_DBM, SILENT, V2I, V2V, PlatoonSettings

CONTROLS = 3
_SILENT, _TEN = np.array(SILENT), np.array(10.0)


class Decision(NamedTuple):
    """A command in the forms that a slot needs; arrays are (W, A) unless noted."""

    subchannel: Ints
    mode: Ints  # V2I when silent: a silent leader listens to the roadside unit
    power_dbm: Floats
    power_mw: Floats  # (W, A, S)


def decide(command: Command, settings: PlatoonSettings) -> Decision:
    subchannel = command["subchannel"]
    mode = np.minimum(command["mode"], subchannel - _SILENT)  # 0, so V2I, for a silent leader
    power_dbm = np.full(subchannel.shape, MAX_POWER_DBM) if settings.fixed_power else command["power_dbm"]
    power_mw = _one_hot(settings.subchannels).take(subchannel, 0) * np.power(_TEN, power_dbm / _TEN)[..., None]
    return Decision(subchannel, mode, power_dbm, power_mw)


@cache
def _one_hot(subchannels: int) -> Floats:
    """By subchannel; `SILENT` finds a row of zeros."""
    return np.eye(subchannels + 1, subchannels)


class Choices:
    """The discrete actions: silence, then V2I and then V2V at each power level, on each subchannel in turn."""

    def __init__(self, settings: PlatoonSettings) -> None:
        levels = [(V2I, dbm) for dbm in settings.v2i_levels_dbm] + [(V2V, dbm) for dbm in settings.v2v_levels_dbm]
        rows = [(SILENT, V2I, 0.0), *((s, mode, dbm) for mode, dbm in levels for s in range(settings.subchannels))]
        columns = map(np.array, zip(*rows, strict=True))
        self.table = decide(dict(zip(Commands.FIELDS, columns, strict=True)), settings)
        self._masks = np.stack([np.ones(len(rows), bool), self.table.mode == V2I])[:, None]

    def decision(self, action: Ints) -> Decision:
        """From `action` (W, A, 1)."""
        choice = action.reshape(action.shape[:2])
        subchannel, mode, power_dbm, power_mw = self.table
        return Decision(subchannel[choice], mode[choice], power_dbm[choice], power_mw.take(choice, 0))

    def mask(self, cam_done: Bools) -> Bools:
        """(W, A, 1, K): V2V is of no use once the CAM is delivered."""
        return self._masks.take(cam_done, 0)


def from_controls(action: Floats, subchannels: int) -> Command:
    """The paper's decoding of (W, A, 3) values in [-1, 1]; a power under 1 dBm means silence."""
    x = np.minimum((action + 1) * 0.5, 1 - 1e-9)
    power_dbm = MAX_POWER_DBM * x[..., 2]
    return {
        "subchannel": np.where(power_dbm < 1, SILENT, (subchannels * x[..., 0]).astype(np.int64)),
        "mode": (2 * x[..., 1]).astype(np.int64),
        "power_dbm": np.rint(power_dbm),
    }


class Commands:
    """Checks schedulers' commands."""

    FIELDS = ("subchannel", "mode", "power_dbm")

    def __init__(self, shape: tuple[int, int], subchannels: int) -> None:
        self._shape = shape
        limits = np.array([[SILENT, V2I, -200], [subchannels - 1, V2V, MAX_POWER_DBM]])
        self._low, self._high = np.broadcast_to(limits[..., None, None], (2, 3, *shape)).copy()
        self._wanted = (
            f"a whole number from -1 (silent) to {subchannels - 1}",
            "0 (V2I) or 1 (V2V)",
            f"from -200 to {MAX_POWER_DBM:g}",
        )

    def checked(self, command: Command) -> Command:
        """As arrays of shape (W, A), or a ConfigError naming the leader at fault."""
        values = stacked(command, self.FIELDS, self._shape)
        if fault := first_fault(values, self._low, self._high, whole=2):
            row, _, leader = fault
            raise ConfigError(
                f"platoon_{leader} has {self.FIELDS[row]}={values[fault]:g}; it must be {self._wanted[row]}."
            )
        subchannel, mode = values[:2].astype(np.int64)
        return {"subchannel": subchannel, "mode": mode, "power_dbm": values[2]}
