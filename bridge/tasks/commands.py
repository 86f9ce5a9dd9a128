"""Checks on the commands that schedulers give. Each task words what its own fields may hold."""

from collections.abc import Sequence

import numpy as np

from v2xlab.bridge.contracts import Command, Floats
from v2xlab.bridge.errors import ConfigError


def require_fields(command: Command, fields: Sequence[str]) -> None:
    if command.keys() != set(fields):
        raise ConfigError(f"The command has {sorted(command)}; give exactly {sorted(fields)}.")


def stacked(command: Command, fields: Sequence[str], shape: tuple[int, int]) -> Floats:
    """(fields, W, A), so that each check is one call."""
    require_fields(command, fields)
    values = np.empty((len(fields), *shape))
    for row, name in enumerate(fields):
        try:
            values[row] = command[name]
        except (TypeError, ValueError) as error:
            raise ConfigError(f"The command's {name} must be numbers of shape {shape}: {error}") from None
    return values


def first_fault(values: Floats, low: Floats, high: Floats, whole: int) -> tuple[int, ...] | None:
    """The index of a value outside `low` to `high`, or of one in the first `whole` fields that is no whole number."""
    nearest = np.minimum(np.maximum(values, low), high)
    np.rint(rounded := nearest[:whole], rounded)
    if (faulty := nearest != values).item(first := faulty.argmax()):
        return tuple(map(int, np.unravel_index(first, values.shape)))
    return None
