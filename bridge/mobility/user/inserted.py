"""Platoons in a user's traffic. Each is one long vehicle to SUMO, so no signal or other driver can split it."""

import random
from collections.abc import Callable
from typing import Any

from traci import constants as tc

from v2xlab.bridge.contracts import Traffic
from v2xlab.bridge.mobility.user import commands
from v2xlab.bridge.mobility.user.fcd import Frame
from v2xlab.bridge.mobility.user.generated import Walks
from v2xlab.bridge.mobility.user.members import length_m
from v2xlab.bridge.mobility.user.network import Roads
from v2xlab.bridge.mobility.user.timeline import PREFIX

# It keeps its lane unless its route says otherwise, and does not wait for its whole length to be free past a junction.
TYPES = f"""<additional><vType id="{PREFIX}" sigma="0" speedDev="0" lcSpeedGain="0" lcKeepRight="0" lcCooperative="0"
lcStrategic="10" lcAssertive="5" jmIgnoreKeepClearTime="0"/></additional>"""
_PATIENCE_MS = 3000  # for room to enter; meanwhile it may hold up those behind it
_ROUND_MS = 1000
_SHORT_ROUNDS = 30
_CAR_CLASSES = ("passenger", "private", "taxi", "hov", "evehicle", "delivery", "truck", "trailer")


class Inserter:
    """Keeps a few more platoons on the road than a layout needs, since some are just entering or about to leave.

    Given the `roads`, it is for a map on which the traffic's own routes have too little room: platoons take random
    ones, and those that get stuck while entering make way for others.
    """

    def __init__(self, traffic: Traffic, span_s: float, seed: int, roads: Roads | None = None) -> None:
        life_s = span_s + 2 * length_m(traffic) / traffic.min_speed_mps  # with time to enter; then another takes over
        self._traffic, self._life_ms, self._random = traffic, 1000 * life_s, random.Random(f"platoons {seed}")
        self._wanted = traffic.platoons + 2 + traffic.platoons // 2
        self._walks = Walks(roads, self._random) if roads and roads.edges else None
        self._entry_ms = 1500 * length_m(traffic) / traffic.min_speed_mps + _PATIENCE_MS if roads else self._life_ms
        self._added_ms: dict[str, int] = {}
        self._entered: set[str] = set()
        self._whole: set[str] = set()  # have driven their own length
        self._count, self._next_ms, self._short_rounds = 0, -(2**62), 0

    def commands(self, frame: Frame, ask: Callable[[bytes], Any]) -> list[bytes]:
        if frame.time_ms < self._next_ms:
            return []
        self._next_ms, orders, present = frame.time_ms + _ROUND_MS, [], set(frame.names)
        for name, added_ms in list(self._added_ms.items()):
            age_ms = frame.time_ms - added_ms
            if name in present:
                self._entered.add(name)
            life_ms = self._life_ms if name in self._whole else self._entry_ms
            if age_ms >= (life_ms if name in present else 0 if name in self._entered else _PATIENCE_MS):
                del self._added_ms[name]
                if name in present or name in ask(commands.ask_simulation(tc.VAR_PENDING_VEHICLES)):
                    orders.append(commands.remove_vehicle(name))
        if hosts := [name for name in frame.names if not name.startswith(PREFIX)]:
            self._adapt([name for name in self._added_ms if name in present], ask)
            for _ in range(self._wanted - len(self._added_ms)):
                orders += self._add(hosts, frame.time_ms, ask)
        return orders

    def _adapt(self, on_road: list[str], ask: Callable[[bytes], Any]) -> None:
        """On short routes most platoons are still entering, so more are needed."""
        for name in on_road:
            if name not in self._whole and ask(commands.ask_vehicle(tc.VAR_DISTANCE, name)) > length_m(self._traffic):
                self._whole.add(name)
        platoons = self._traffic.platoons
        self._short_rounds = self._short_rounds + 1 if len(self._whole.intersection(on_road)) < platoons else 0
        if self._short_rounds == _SHORT_ROUNDS:
            self._wanted, self._short_rounds = min(self._wanted + 1 + platoons // 3, 3 * platoons + 2), 0

    def _add(self, hosts: list[str], time_ms: int, ask: Callable[[bytes], Any]) -> list[bytes]:
        vehicle_class, edges = (self._walks.car_class, self._walks.draw()[0]) if self._walks else self._like(hosts, ask)
        name, self._count, traffic = f"{PREFIX}.{self._count}", self._count + 1, self._traffic
        self._added_ms[name] = time_ms
        speed_mps = self._random.uniform(traffic.min_speed_mps, traffic.max_speed_mps)
        kind = commands.add_type(name, PREFIX, vehicle_class, length_m(traffic), speed_mps)
        return kind + commands.add_vehicle(name, name, edges, "best", "0")

    def _like(self, hosts: list[str], ask: Callable[[bytes], Any]) -> tuple[str, list[str]]:
        """The class of one of the `hosts`, a car if one is found, and its route from somewhere in the first half."""
        for host in self._random.choices(hosts, k=8):
            if (vehicle_class := ask(commands.ask_vehicle(tc.VAR_VEHICLECLASS, host))) in _CAR_CLASSES:
                break
        edges = ask(commands.ask_vehicle(tc.VAR_EDGES, host))
        return vehicle_class, edges[self._random.randrange(max(1, len(edges) // 2)) :]
