"""The line of sight on a user's map: from its buildings, or else from its roads."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import shapely

from v2xlab.bridge.contracts import Floats, Terrain
from v2xlab.bridge.mobility.user.network import Area, Roads
from v2xlab.bridge.mobility.user.sight import Sight

HIGHWAY_MPS = 25.0  # 90 km/h
# Without buildings, the open ground beside a lane. With 5 m, a street of four lanes is 23 m from wall to wall.
VERGE_M = {False: 5.0, True: 30.0}  # in town, and on a highway


@lru_cache(maxsize=8)
def terrain_of(area: Area) -> Terrain:
    edges = area.roads.edges
    lane_m = np.array([edge.length_m * edge.lanes for edge in edges])
    highway = bool(2 * lane_m[[edge.speed_mps >= HIGHWAY_MPS for edge in edges]].sum() > lane_m.sum())
    roads, buildings = area.roads, area.buildings
    if buildings:
        return Terrain(highway, "buildings", Sight(partial(_built_on, buildings), False), roads.shapes, buildings)
    return Terrain(highway, "road graph", Sight(partial(_streets, roads, VERGE_M[highway]), True), roads.shapes)


def _built_on(outlines: Sequence[Floats]) -> Any:
    # The union, because GEOS would take the overlap of two outlines for a courtyard.
    polygons = [shapely.Polygon(outline) for outline in outlines]
    return shapely.union_all(shapely.make_valid(polygons, method="structure", keep_collapsed=False))


def _streets(roads: Roads, verge_m: float) -> Any:
    """The roads with their verges. All else is taken to be built on."""
    lanes = [shapely.LineString(shape) for shape in roads.shapes]
    junctions = [shapely.MultiPoint(shape).convex_hull for shape in roads.junctions]
    reach_m = verge_m + np.array(roads.half_width_m + [0] * len(junctions))
    return shapely.union_all(shapely.buffer(lanes + junctions, reach_m, quad_segs=4))
