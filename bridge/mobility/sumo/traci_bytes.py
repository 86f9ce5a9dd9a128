"""How TraCI writes commands and values. Numbers are big-endian.

The traci package makes a round trip for each command and builds Python objects for each value. Written as bytes, any
number of commands go in one message.
"""

import struct

from traci import constants as tc

STATUS_BYTES = 7  # of a command that succeeded: length, command, result and an empty description


def command(code: int, body: bytes = b"") -> bytes:
    return struct.pack("!BiB", 0, len(body) + 6, code) + body  # the long form, which suits any length


def string(text: str) -> bytes:
    return len(data := text.encode()).to_bytes(4) + data


def texts(*texts: str) -> bytes:
    return b"".join(tc.TYPE_STRING.to_bytes() + string(text) for text in texts)


def integer(value: int) -> bytes:
    return struct.pack("!Bi", tc.TYPE_INTEGER, value)


def double(value: float) -> bytes:
    return struct.pack("!Bd", tc.TYPE_DOUBLE, value)


def compound(items: int) -> bytes:
    return struct.pack("!Bi", tc.TYPE_COMPOUND, items)


def about(code: int, variable: int, name: str, value: bytes = b"") -> bytes:
    """The command that gets or sets a `variable` of the object `name`."""
    return command(code, variable.to_bytes() + string(name) + value)


def step_to(time_s: float) -> bytes:
    return command(tc.CMD_SIMSTEP, struct.pack("!d", time_s))


def watch_vehicles(variables: bytes) -> bytes:
    """Subscribe to these of every vehicle."""
    domain = struct.pack("!BdB", tc.CMD_GET_VEHICLE_VARIABLE, 0, len(variables))
    return command(tc.CMD_SUBSCRIBE_SIM_CONTEXT, FOR_EVER + domain + variables)


FOR_EVER = struct.pack("!dd", tc.INVALID_DOUBLE_VALUE, tc.INVALID_DOUBLE_VALUE) + string("")  # opens a subscription
# Arrival lane, position and speed; two districts, a line, and two counts of passengers.
DEFAULT_ARRIVAL = texts("current", "max", "current", "", "", "") + 2 * integer(0)
REMOVE_REASON = struct.pack("!Bb", tc.TYPE_BYTE, tc.REMOVE_VAPORIZED)
