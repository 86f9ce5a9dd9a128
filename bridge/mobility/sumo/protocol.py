"""The TraCI commands that drive a built-in map, and the answers to them. numpy reads all vehicles' states at once."""

import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from traci import constants as tc

from v2xlab.bridge.mobility.sumo.traci_bytes import (
    DEFAULT_ARRIVAL,
    REMOVE_REASON,
    STATUS_BYTES,
    about,
    command,
    compound,
    double,
    integer,
    step_to,
    string,
    texts,
    watch_vehicles,
)

_ID_DIGITS = 7  # ids of one width make records of one size, and SUMO's order of text is then that of the numbers
_TOP_LAYER = 200  # above roads and junctions
_NO_CHECKS = 0b100000  # a speed mode: ignore safe speed, acceleration limits, right of way and red lights

_VARIABLES = {
    "xy_m": (tc.VAR_POSITION, (">f8", 2)),
    "speed_mps": (tc.VAR_SPEED, ">f8"),
    "heading_deg": (tc.VAR_ANGLE, ">f8"),
    "odometer_m": (tc.VAR_DISTANCE, ">f8"),
}
# Each value follows its variable's code, a status and a type.
_STATE = np.dtype(
    [("id", f"V{4 + _ID_DIGITS}")]
    + [field for name, (_, kind) in _VARIABLES.items() for field in ((f"{name} tags", "V3"), (name, kind))]
)
_STATES_HEADER = struct.Struct("!BiBiBBi")  # 0, length, response, the empty id, domain, variables, vehicles


def _set_vehicles(variable: int, vehicles: NDArray[np.int64], value: bytes, *more: NDArray[Any]) -> list[bytes]:
    """A command for each vehicle, all of one length. It ends with `value` and the vehicle's item of each of `more`."""
    digits = (vehicles[:, None] // 10 ** np.arange(_ID_DIGITS)[::-1] % 10 + ord("0")).astype(np.uint8)
    tails = [np.ascontiguousarray(items).view(np.uint8).reshape(len(vehicles), items.itemsize) for items in more]
    rest = value + bytes(sum(items.itemsize for items in more))
    blank = about(tc.CMD_SET_VEHICLE_VARIABLE, variable, "0" * _ID_DIGITS, rest)
    commands = np.tile(np.frombuffer(blank, np.uint8), (len(vehicles), 1))
    id_end = len(blank) - len(rest)
    commands[:, id_end - _ID_DIGITS : id_end] = digits
    if tails:
        commands[:, id_end + len(value) :] = np.hstack(tails)
    return commands.view(f"V{len(blank)}").ravel().tolist()


def _set_vehicle(variable: int, vehicle: int, value: bytes) -> bytes:
    return about(tc.CMD_SET_VEHICLE_VARIABLE, variable, vehicle_id(vehicle), value)


def vehicle_id(vehicle: int) -> str:
    return str(vehicle).zfill(_ID_DIGITS)


def _set_route(variable: int, route: int, value: bytes = b"") -> bytes:
    return about(tc.CMD_SET_ROUTE_VARIABLE, variable, str(route), value)


GET_VERSION = command(tc.CMD_GETVERSION)
CLOSE = command(tc.CMD_CLOSE)
STEP = step_to(0)  # one step
WATCH_VEHICLES = watch_vehicles(bytes(code for code, _ in _VARIABLES.values()))
"""Its answer, and that of every later step, ends with the state of all vehicles. Repeating it is harmless."""

_UNCHECKED, _MOVE_REASON = integer(_NO_CHECKS), integer(tc.MOVE_AUTOMATIC)


@cache
def _edge(number: int) -> bytes:
    return string(str(number))


def add_route(route: int, edges: Sequence[int]) -> bytes:
    return _set_route(tc.ADD, route, struct.pack("!Bi", tc.TYPE_STRINGLIST, len(edges)) + b"".join(map(_edge, edges)))


def remove_route(route: int) -> bytes:
    return _set_route(tc.REMOVE, route)


def add_vehicles(
    vehicles: NDArray[np.int64],
    vehicle_type: str,
    routes: NDArray[np.int64],
    lanes: Sequence[str],
    starts_m: NDArray[np.float64],
    speeds_mps: NDArray[np.float64],
) -> list[bytes]:
    """Put the numbered vehicles on their lanes at once, in this order, to hold their speeds whatever is in their way.

    Left to SUMO's own insertion, they would appear a step later, at a cost that grows with the square of their number.
    """
    on_lane = {lane: compound(3) + texts(lane) for lane in set(lanes)}
    on_route = {
        route: compound(14) + texts(str(route), vehicle_type, "now", "0", "base") + tc.TYPE_STRING.to_bytes()
        for route in set(routes.tolist())
    }
    values = (column.tolist() for column in (vehicles, routes, starts_m, speeds_mps))
    unchecked, speeds = _set_vehicles(tc.VAR_SPEEDSETMODE, vehicles, _UNCHECKED), set_speeds(vehicles, speeds_mps)
    commands = []
    for vehicle, route, start_m, speed_mps, lane, *held in zip(*values, lanes, unchecked, speeds, strict=True):
        commands += [
            _set_vehicle(tc.ADD_FULL, vehicle, on_route[route] + string(repr(speed_mps)) + DEFAULT_ARRIVAL),
            _set_vehicle(tc.VAR_MOVE_TO, vehicle, on_lane[lane] + double(start_m) + _MOVE_REASON),
            *held,
        ]
    return commands


def set_speeds(vehicles: NDArray[np.int64], speeds_mps: NDArray[np.float64]) -> list[bytes]:
    return _set_vehicles(tc.VAR_SPEED, vehicles, tc.TYPE_DOUBLE.to_bytes(), speeds_mps.astype(">f8"))


def remove_vehicles(vehicles: NDArray[np.int64]) -> list[bytes]:
    return _set_vehicles(tc.REMOVE, vehicles, REMOVE_REASON)


def set_colours(rgba: NDArray[np.uint8]) -> list[bytes]:
    """Of the vehicles numbered like the rows of `rgba` (vehicles, 4)."""
    return _set_vehicles(tc.VAR_COLOR, np.arange(len(rgba)), tc.TYPE_COLOR.to_bytes(), rgba.view("V4").ravel())


def add_point(name: str, x_m: float, y_m: float, rgba: Sequence[int]) -> bytes:
    """A mark on the map."""
    colour, position = bytes([tc.TYPE_COLOR, *rgba]), struct.pack("!Bdd", tc.POSITION_2D, x_m, y_m)
    point = compound(4) + texts("") + colour + integer(_TOP_LAYER) + position
    return about(tc.CMD_SET_POI_VARIABLE, tc.ADD, name, point)


def show(low_m: NDArray[np.float64], high_m: NDArray[np.float64]) -> bytes:
    """Fit sumo-gui's view to the box between two corners."""
    return _set_view(tc.VAR_VIEW_BOUNDARY, struct.pack("!BBdddd", tc.TYPE_POLYGON, 2, *low_m, *high_m))


def follow(vehicle: int) -> bytes:
    return _set_view(tc.VAR_TRACK_VEHICLE, texts(vehicle_id(vehicle)))


def _set_view(variable: int, value: bytes) -> bytes:
    return about(tc.CMD_SET_GUI_VARIABLE, variable, "View #0", value)


def succeeded(answer: bytes, commands: int) -> bool:
    """Whether each of the `commands` commands of a message did. Only the last may have a result."""
    end = commands * STATUS_BYTES
    lengths, results = answer[0:end:STATUS_BYTES], answer[2:end:STATUS_BYTES]
    return lengths.count(STATUS_BYTES) == results.count(tc.RTYPE_OK) == commands


def read_version(answer: bytes) -> str:
    """The release, from the answer to `GET_VERSION`."""
    return answer[STATUS_BYTES + struct.calcsize("!BBii") :].decode(errors="replace").removeprefix("SUMO ")


def read_states(answer: bytes, vehicles: int) -> dict[str, NDArray[np.float64]] | None:
    """The fields of `Motion` from the end of `answer`; None unless it lists exactly `vehicles` vehicles."""
    size = _STATES_HEADER.size + vehicles * _STATE.itemsize
    header = _STATES_HEADER.pack(
        0, size, tc.RESPONSE_SUBSCRIBE_SIM_CONTEXT, 0, tc.CMD_GET_VEHICLE_VARIABLE, len(_VARIABLES), vehicles
    )
    if not answer.startswith(header, -size):
        return None
    states = np.frombuffer(answer, _STATE, vehicles, len(answer) - size + len(header))
    return {name: states[name].astype(np.float64) for name in _VARIABLES}
