"""Which part of the map a picture shows."""

from typing import NamedTuple

import numpy as np

from v2xlab.bridge.contracts import Bools, Floats, Kind, Scene

_MOST_NODES = 120  # more cannot be told apart in one picture
_FOLLOW_SLOTS = 2000  # in a longer episode the driving matters, and it shows only from close by
_MARGIN_M = 15.0
STRIP_SHARE = 0.6  # of the picture's height, which a long thin map is stretched to fill


class View(NamedTuple):
    centre_m: Floats  # (2,)
    span_m: Floats  # (2,) the least that must be seen
    strip_m: tuple[float, float] | None  # the southern and northern edge of a map that is long and thin
    platoon: int  # which the view follows, or -1

    def placed(self, scene: Scene, width_px: int, height_px: int) -> tuple[Floats, Floats]:
        """The point (2,) at the picture's centre, and the pixels per metre (2,) along each axis."""
        centre_m, members = self.centre_m, _members(scene, self.platoon)
        if members.any():
            centre_m = scene.position_m[0, members, :2].mean(axis=0)
        if self.strip_m is None:
            return centre_m, np.full(2, min(width_px / self.span_m[0], height_px / self.span_m[1]))
        (south_m, north_m), along = self.strip_m, width_px / self.span_m[0]
        across = max(along, STRIP_SHARE * height_px / (north_m - south_m))
        if across * (north_m - south_m) <= height_px:
            centre_m = np.array([centre_m[0], (south_m + north_m) / 2])
        return centre_m, np.array([along, across])


def first_view(scene: Scene, episode_slots: int, active: Bools | None = None) -> View:
    """Of the first world: its first platoon if the episode is long, and else the nodes that matter.

    Args:
        active: (N,) the nodes that send or receive, if that is known.
    """
    present, xy_m = scene.node_id[0] >= 0, scene.position_m[0, :, :2]
    station, grouped = present & (scene.kind[0] == Kind.STATION), present & (scene.group[0] >= 0)
    strip_m = _strip(scene, xy_m[station])
    if grouped.any() and episode_slots >= _FOLLOW_SLOTS:
        platoon = int(scene.group[0, grouped].min())
        points_m = xy_m[_members(scene, platoon)]
        length_m = np.hypot(*np.diff(points_m, axis=0).T).sum()
        return View(points_m.mean(axis=0), np.full(2, 1.6 * length_m + 4 * _MARGIN_M), strip_m, platoon)
    if active is None or not (active & present).any():
        active = grouped | station if grouped.any() else present
    points_m = xy_m[active & present]
    if not len(points_m):
        points_m = np.concatenate([*scene.terrain.roads] or [np.zeros((1, 2))])
    elif len(points_m) > _MOST_NODES and not grouped.any():
        middle_m = points_m[np.hypot(*(points_m - np.median(points_m, axis=0)).T).argmin()]
        points_m = points_m[np.hypot(*(points_m - middle_m).T).argsort()[:_MOST_NODES]]
    low_m, high_m = points_m.min(axis=0), points_m.max(axis=0)
    return View((low_m + high_m) / 2, 1.08 * (high_m - low_m) + 2 * _MARGIN_M, strip_m, -1)


def _members(scene: Scene, platoon: int) -> Bools:
    return (scene.group[0] == platoon) & (scene.node_id[0] >= 0) & (platoon >= 0)


def _strip(scene: Scene, stations_m: Floats) -> tuple[float, float] | None:
    if not len(scene.terrain.roads):
        return None
    points_m = np.concatenate([*scene.terrain.roads, stations_m])
    (west_m, south_m), (east_m, north_m) = points_m.min(axis=0), points_m.max(axis=0)
    return (float(south_m) - 2, float(north_m) + 2) if east_m - west_m > 8 * (north_m - south_m) else None
