"""The line of sight on a user's map: from its buildings, or else from its roads."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import shapely

from v2xlab.bridge.contracts import Bools, Floats, Terrain
from v2xlab.bridge.mobility.user.network import Area

HIGHWAY_MPS = 25.0  # 90 km/h
# Without buildings, the open ground beside a lane. With 5 m, a street of four lanes is 23 m from wall to wall.
VERGE_M = {False: 5.0, True: 30.0}  # in town, and on a highway


@lru_cache(maxsize=8)
def terrain_of(area: Area) -> Terrain:
    edges = area.roads.edges
    lane_m = np.array([edge.length_m * edge.lanes for edge in edges])
    highway = bool(2 * lane_m[[edge.speed_mps >= HIGHWAY_MPS for edge in edges]].sum() > lane_m.sum())
    if area.buildings:
        return Terrain(highway, "buildings", _Buildings(area.buildings), area.roads.shapes, area.buildings)
    return Terrain(highway, "road graph", _Streets(area, VERGE_M[highway]), area.roads.shapes)


class _Buildings:
    """A link is blocked if it touches a building, seen from above."""

    def __init__(self, outlines: Sequence[Floats]) -> None:
        self._outlines = outlines

    @cached_property
    def _solid(self) -> Any:
        # The union, because GEOS would take the overlap of two outlines for a courtyard.
        polygons = shapely.make_valid([shapely.Polygon(outline) for outline in self._outlines], method="structure")
        solid = shapely.union_all(polygons[shapely.area(polygons) > 0])
        shapely.prepare(solid)
        return solid

    def __call__(self, a_xy: Floats, b_xy: Floats) -> Bools:
        return shapely.intersects(self._solid, _segments(a_xy, b_xy))


class _Streets:
    """A link is blocked if it leaves the roads and their verges, as if all else were built on."""

    def __init__(self, area: Area, verge_m: float) -> None:
        self._roads, self._verge_m = area.roads, verge_m

    @cached_property
    def _open(self) -> Any:
        roads = self._roads
        lanes = [shapely.LineString(shape) for shape in roads.shapes]
        junctions = shapely.convex_hull([shapely.MultiPoint(shape) for shape in roads.junctions])
        reach_m = self._verge_m + np.array(roads.half_width_m + [0] * len(junctions))
        ground = shapely.union_all(shapely.buffer([*lanes, *junctions], reach_m, quad_segs=4))
        shapely.prepare(ground)
        return ground

    def __call__(self, a_xy: Floats, b_xy: Floats) -> Bools:
        return ~shapely.contains_properly(self._open, _segments(a_xy, b_xy))


def _segments(a_xy: Floats, b_xy: Floats) -> Any:
    return shapely.linestrings(np.stack([a_xy, b_xy], axis=1))
