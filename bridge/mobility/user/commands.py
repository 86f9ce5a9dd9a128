"""The TraCI commands with which a user's scenario is watched and added to, and their answers."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from traci import constants as tc

from v2xlab.bridge.contracts import Floats
from v2xlab.bridge.mobility.sumo.traci_bytes import (
    DEFAULT_ARRIVAL,
    FOR_EVER,
    REMOVE_REASON,
    STATUS_BYTES,
    about,
    command,
    compound,
    double,
    string,
    texts,
    watch_vehicles,
)

_NEWS = bytes(
    [
        tc.VAR_TIME,
        tc.VAR_MIN_EXPECTED_VEHICLES,
        tc.VAR_ARRIVED_VEHICLES_IDS,
        tc.VAR_TELEPORT_STARTING_VEHICLES_IDS,
        tc.VAR_PARKING_STARTING_VEHICLES_IDS,
        tc.VAR_PARKING_ENDING_VEHICLES_IDS,
    ]
)
_STATES = bytes([tc.VAR_POSITION, tc.VAR_ANGLE, tc.VAR_SPEED, tc.VAR_LENGTH])
# After a vehicle's id, each value follows its variable's code, a status and a type.
_STATE_BYTES = 52
_VALUE_BYTES = np.concatenate([start + np.arange(8) for start in (3, 11, 22, 33, 44)])
_ID_LENGTH = struct.Struct("!i").unpack_from

WATCH_NEWS = command(tc.CMD_SUBSCRIBE_SIM_VARIABLE, FOR_EVER + len(_NEWS).to_bytes() + _NEWS)
WATCH_VEHICLES = watch_vehicles(_STATES)


class News(NamedTuple):
    """What has happened since the last answer."""

    time_s: float
    expected: int  # vehicles that are on their way or still to come
    arrived: list[str]
    teleporting: list[str]
    parking: list[str]
    unparking: list[str]


class Answer:
    """Reads the results in one answer from front to back."""

    def __init__(self, data: bytes, at: int = STATUS_BYTES) -> None:
        self._data, self._at = data, at

    def result(self) -> Any:
        """Of a question."""
        self._begin(2)
        return self._value()

    def news(self) -> News:
        self._begin(1)
        self._at += 1
        return News(*(self._value(skip=2) for _ in _NEWS))

    def vehicles(self) -> tuple[list[str], Floats]:
        """Their names, and their values as a `Frame` holds them."""
        self._begin(1)
        count = self._take("!BBi")[2]
        data, at, names, starts = self._data, self._at, [], []
        for _ in range(count):
            start = at + 4 + _ID_LENGTH(data, at)[0]
            names.append(data[at + 4 : start].decode(errors="surrogateescape"))
            starts.append(start)
            at = start + _STATE_BYTES
        values = np.frombuffer(data, np.uint8)[np.array(starts, np.int64)[:, None] + _VALUE_BYTES]
        return names, values.view(">f8").astype(np.float64)

    def _begin(self, codes: int) -> None:
        """Pass a result's length, its `codes` and its object's name."""
        self._at += (1 if self._data[self._at] else 5) + codes
        self._text()

    def _take(self, form: str) -> tuple[Any, ...]:
        values = struct.unpack_from(form, self._data, self._at)
        self._at += struct.calcsize(form)
        return values

    def _text(self) -> str:
        return self._take(f"{self._take('!i')[0]}s")[0].decode(errors="surrogateescape")

    def _value(self, skip: int = 0) -> Any:
        kind = self._take(f"{skip}xB")[0]
        if kind == tc.TYPE_STRINGLIST:
            return [self._text() for _ in range(self._take("!i")[0])]
        return self._text() if kind == tc.TYPE_STRING else self._take("!d" if kind == tc.TYPE_DOUBLE else "!i")[0]


def ask_simulation(variable: int) -> bytes:
    return about(tc.CMD_GET_SIM_VARIABLE, variable, "")


def ask_vehicle(variable: int, name: str) -> bytes:
    return about(tc.CMD_GET_VEHICLE_VARIABLE, variable, name)


def add_type(name: str, like: str, vehicle_class: str, length_m: float, speed_mps: float) -> list[bytes]:
    values = {tc.VAR_VEHICLECLASS: texts(vehicle_class), tc.VAR_LENGTH: double(length_m)}
    values[tc.VAR_MAXSPEED] = double(speed_mps)
    changes = [about(tc.CMD_SET_VEHICLETYPE_VARIABLE, variable, name, value) for variable, value in values.items()]
    return [about(tc.CMD_SET_VEHICLETYPE_VARIABLE, tc.COPY, like, texts(name)), *changes]


def add_vehicle(name: str, vehicle_type: str, edges: Sequence[str], lane: str, position: str) -> list[bytes]:
    """SUMO inserts it as soon as there is room, as fast as is safe."""
    route = struct.pack("!Bi", tc.TYPE_STRINGLIST, len(edges)) + b"".join(map(string, edges))
    trip = texts(name, vehicle_type, "now", lane, position, "max")
    return [
        about(tc.CMD_SET_ROUTE_VARIABLE, tc.ADD, name, route),
        about(tc.CMD_SET_VEHICLE_VARIABLE, tc.ADD_FULL, name, compound(14) + trip + DEFAULT_ARRIVAL),
    ]


def remove_vehicle(name: str) -> bytes:
    return about(tc.CMD_SET_VEHICLE_VARIABLE, tc.REMOVE, name, REMOVE_REASON)
