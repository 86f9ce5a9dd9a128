"""What we need of a scenario's files: the roads, the buildings and the vehicles' lengths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from v2xlab.bridge.contracts import Floats
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.user import xml_files
from v2xlab.bridge.mobility.user.osm import converted, projected
from v2xlab.bridge.mobility.user.scenario import Scenario, read_scenario

CAR_M = 5.0
# SUMO's defaults, for a vehicle type that gives its class and no length.
LENGTHS_M = {
    **{"bicycle": 1.6, "moped": 2.1, "motorcycle": 2.2, "scooter": 1.2, "delivery": 6.5, "emergency": 6.5},
    **{"truck": 7.1, "bus": 12.0, "coach": 14.0, "trailer": 16.5, "tram": 22.0, "rail_urban": 109.5, "rail": 135.0},
}
_CLASSES = ("passenger", "vip", "delivery", "truck", "bus")  # generated cars are of the first that any road allows
_DEMAND = {"vehicle", "trip", "flow", "interval", "calibrator"}


class Edge(NamedTuple):
    """A road in one direction, as far as cars may use it."""

    name: str
    ends: tuple[str, str]
    length_m: float
    lanes: int
    speed_mps: float


class Roads(NamedTuple):
    car_class: str
    shapes: list[Floats]  # of every lane for vehicles, those across junctions too
    half_width_m: list[float]  # of each
    junctions: list[Floats]
    edges: list[Edge]
    turns: list[tuple[str, str, bool]]  # from edge, to edge, and whether it turns round


@dataclass(frozen=True, eq=False)
class Area:
    """A user's map. Each part is read when it is first asked for."""

    path: Path  # as the user named it
    scenario: Scenario  # as SUMO runs it

    @cached_property
    def roads(self) -> Roads:
        for car_class in _CLASSES:
            if (roads := self._roads_for(car_class)).edges:
                break
        return roads

    def _roads_for(self, car_class: str) -> Roads:
        file = self.scenario.originals("net-file")[0]
        roads, car_lanes = Roads(car_class, [], [], [], [], []), set()
        with xml_files.opened(file) as stream:
            for element in xml_files.children(stream):
                at = element.attrib
                if element.tag == "edge":
                    car_lanes |= _add_edge(element, roads)
                elif element.tag == "junction" and at.get("shape"):
                    roads.junctions.append(_points(at["shape"]))
                elif element.tag == "connection":
                    ends = [f"{at[end]}_{at[end + 'Lane']}" for end in ("from", "to")]
                    if at["from"][0] != ":" and car_lanes.issuperset([*ends, at.get("via", ends[0])]):
                        roads.turns.append((at["from"], at["to"], at.get("dir", "") in ("t", "T")))
        if not roads.shapes:
            raise ConfigError(f"{self.path} holds no road for vehicles. Give a map that does.")
        return roads

    @cached_property
    def buildings(self) -> list[Floats]:
        """The outlines of the polygons whose type is `building` or `building.KIND`."""
        outlines, in_degrees = [], []
        for file in self.scenario.originals("additional-files"):
            with xml_files.readable(file):
                for element in filter(_is_building, _elements([file])):
                    if element.get("geo", "").lower() in ("1", "true", "yes", "on", "x"):
                        in_degrees.append(element.attrib["shape"])
                    else:
                        outlines.append(_points(element.attrib["shape"]))
        if in_degrees:
            polygons = filter(_is_building, _elements([projected(in_degrees, self.scenario)]))
            outlines += [_points(element.attrib["shape"]) for element in polygons]
        return [outline for outline in outlines if len(outline) >= 3]

    @cached_property
    def has_traffic(self) -> bool:
        inputs = self.scenario.inputs
        if any(inputs.get(option) for option in ("route-files", "load-state", "device.fcd-replay.files")):
            return True
        return any(element.tag in _DEMAND for element in _elements(self.scenario.originals("additional-files")))

    @cached_property
    def lengths_m(self) -> dict[str, float]:
        """Of the vehicle types that the scenario defines."""
        lengths = {}
        for file in self.scenario.originals("route-files", "additional-files"):
            with xml_files.readable(file):
                for at in (kind.attrib for element in _elements([file]) for kind in element.iter("vType")):
                    lengths[at.get("id", "")] = float(at.get("length") or LENGTHS_M.get(at.get("vClass", ""), CAR_M))
        return lengths


def area_of(scenario: Scenario) -> Area:
    """The same object for as long as the files are unchanged. An extract is converted now."""
    return _area(scenario.path, scenario.digest())


@lru_cache(maxsize=8)
def _area(path: Path, _digest: str) -> Area:
    return Area(path, converted(read_scenario(str(path))))


def _elements(files: Sequence[Path]) -> Iterator[Element]:
    for file in files:
        with xml_files.opened(file) as stream:
            yield from xml_files.children(stream)


def _is_building(element: Element) -> bool:
    family, _, kind = element.get("type", "").lower().partition(".")
    return element.tag == "poly" and family == "building" and kind != "no"


def _add_edge(edge: Element, roads: Roads) -> set[str]:
    """Returns the lanes that cars may use."""
    function = edge.get("function", "normal")
    if function not in ("normal", "internal"):
        return set()
    for_cars = []
    for lane in edge.iter("lane"):
        allowed, barred = set(lane.get("allow", "all").split()), set(lane.get("disallow", "").split())
        if allowed != {"pedestrian"} and len(shape := _points(lane.attrib["shape"])) > 1:
            roads.shapes.append(shape)
            roads.half_width_m.append(float(lane.get("width", 3.2)) / 2)
        if allowed & {"all", roads.car_class} and not barred & {"all", roads.car_class}:
            for_cars.append(lane.attrib)
    if for_cars and function == "normal":
        length_m, speed_mps = (float(for_cars[0][name]) for name in ("length", "speed"))
        ends = edge.attrib["from"], edge.attrib["to"]
        roads.edges.append(Edge(edge.attrib["id"], ends, length_m, len(for_cars), speed_mps))
    return {lane["id"] for lane in for_cars}


def _points(shape: str) -> Floats:
    """(points, 2) from "x,y x,y,z ..."."""
    points = np.array([point.split(",")[:2] for point in shape.split()], np.float64).reshape(-1, 2)
    if not np.isfinite(points).all():
        raise ValueError(f"the shape {shape[:60]!r}")
    return points
