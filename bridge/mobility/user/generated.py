"""Traffic for a map that has none: a steady number of cars on random walks."""

import random
from itertools import accumulate

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.user import commands
from v2xlab.bridge.mobility.user.network import CAR_M, Area, Roads

DENSITY_PER_KM = 10.0  # if the task asks for none
FEWEST = 20  # cars at that density, if they fit
MAX_VEHICLES = 50_000
LANE_M = 12.0  # that a car needs to get in and move
TRIP_M = 3000.0
_TYPE, _TOP_SPEED_MPS = "v2xlab-car", 55.0


def vehicles_for(area: Area, density_per_km: float) -> int:
    """How many cars make `density_per_km`. A street counts once, whatever its lanes and directions."""
    edges = area.roads.edges
    if not edges:
        raise ConfigError(f"{area.path} has no traffic, and no road on which to put cars. Give a .sumocfg with routes.")
    directions = {edge.ends for edge in edges}
    road_km = sum(edge.length_m / (1 + (edge.ends[::-1] in directions)) for edge in edges) / 1000
    most = min(MAX_VEHICLES, int(sum(edge.length_m * edge.lanes for edge in edges) / LANE_M))
    vehicles = round(density_per_km * road_km) if density_per_km else min(most, max(FEWEST, DENSITY_PER_KM * road_km))
    if not 2 <= vehicles <= most:
        raise ConfigError(
            f"A density of {density_per_km:g} per km makes {vehicles:,.0f} vehicles on the {road_km:,.1f} km of road "
            f"in {area.path}, which takes 2 to {most:,}. Choose a density_per_km from {2 / road_km:.3g} to "
            f"{most / road_km:.0f}."
        )
    return int(vehicles)


class Walks:
    """Random routes, which turn more often into wide and fast roads."""

    def __init__(self, roads: Roads, lots: random.Random) -> None:
        self._edges, self._random, self.car_class = roads.edges, lots, roads.car_class
        number = {edge.name: k for k, edge in enumerate(self._edges)}
        self._next: list[dict[int, float]] = [{} for _ in self._edges]  # each turn's weight
        for origin, target, turns_round in roads.turns:
            edge = self._edges[number[target]]
            self._next[number[origin]][number[target]] = edge.lanes * edge.speed_mps * (0.01 if turns_round else 1)
        self.entries = sorted(set(number.values()).difference(*self._next))
        self._lane_m = list(accumulate(edge.length_m * edge.lanes for edge in self._edges))

    def draw(self, at_entry: bool = False) -> tuple[list[str], bool]:
        """The edges of one, and whether it ends by leaving the map."""
        choices = self._random.choices
        if at_entry:
            route = choices(self.entries, [self._edges[k].lanes * self._edges[k].speed_mps for k in self.entries])
        else:
            route = choices(range(len(self._edges)), cum_weights=self._lane_m)
        left_m = TRIP_M * (0.5 + self._random.random())
        while (turns := self._next[route[-1]]) and left_m > 0:
            route += choices(list(turns), list(turns.values()))
            left_m -= max(self._edges[route[-1]].length_m, 1)
        return [self._edges[k].name for k in route], not turns


class Generator:
    """Puts `vehicles` cars on the roads, and another for each that arrives."""

    def __init__(self, area: Area, vehicles: int, seed: int) -> None:
        self._walks, self._vehicles, self._count = Walks(area.roads, random.Random(seed)), vehicles, 0
        self._leaves_map: dict[str, bool] = {}  # of each car on its way

    def commands(self, arrived: list[str]) -> list[bytes]:
        if not self._count:
            kind = commands.add_type(_TYPE, "DEFAULT_VEHTYPE", self._walks.car_class, CAR_M, _TOP_SPEED_MPS)
            return kind + [command for _ in range(self._vehicles) for command in self._add(at_entry=False)]
        gone = [self._leaves_map.pop(name) for name in arrived if name in self._leaves_map]
        return [command for left_map in gone for command in self._add(left_map and bool(self._walks.entries))]

    def _add(self, at_entry: bool) -> list[bytes]:
        name, self._count = f"car{self._count}", self._count + 1
        edges, self._leaves_map[name] = self._walks.draw(at_entry)
        return commands.add_vehicle(name, _TYPE, edges, "free", "base" if at_entry else "random_free")
