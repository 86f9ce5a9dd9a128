"""The map from above, with its nodes and one slot's links."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image

from v2xlab.bridge.contracts import Bools, Floats, Kind, Scene
from v2xlab.bridge.render.links import FEW, Links
from v2xlab.bridge.render.palette import COLOURS
from v2xlab.bridge.render.pen import Pen, tint
from v2xlab.bridge.render.view import View

_LANE_M = 4.0
_CAR = np.array([-0.5 - 0.5j, 0.25 - 0.5j, 0.5 - 0.2j, 0.5 + 0.2j, 0.25 + 0.5j, -0.5 + 0.5j])  # pointing right
_MAST = np.array([(0, -8), (7, 5), (-7, 5)])
_GAP_LABEL_PX = 22


class Street:
    """Draws one layout through one view."""

    def __init__(self, scene: Scene, view: View, width_px: int, height_px: int) -> None:
        self._view, self._size, self._terrain = view, (width_px, height_px), scene.terrain
        self._bounds_m = [_bounds(shapes) for shapes in (scene.terrain.buildings, scene.terrain.roads)]
        self._aim(scene)

    def share_seen(self, points_m: Floats) -> float:
        return float(self._seen(self._pixels(points_m)).mean()) if len(points_m) else 1.0

    def draw(self, scene: Scene, links: Links | None, colours: Sequence[str]) -> Image.Image:
        if self._view.platoon >= 0 and scene is not self._aimed_at:
            self._aim(scene)
        pen = Pen(*self._size, self._ground)
        rows = np.flatnonzero(scene.node_id[0] >= 0)
        at = self._pixels(scene.position_m[0, rows, :2])
        where = dict(zip(scene.node_id[0, rows].tolist(), (at[:, 0] + 1j * at[:, 1]).tolist(), strict=True))
        crosses = self._links(pen, links, where, colours) if links else []
        seen = self._seen(at)
        self._nodes(pen, scene, rows[seen].tolist(), at[seen])
        for point, reach_px in crosses:
            pen.cross(point.real, point.imag, reach_px + 0.5, COLOURS["paper"], reach_px / 2.5 + 2)
            pen.cross(point.real, point.imag, reach_px, width_px=reach_px / 2.5)
        return pen.image()

    def _pixels(self, points_m: Floats) -> Floats:
        return (points_m - self._centre_m) * self._scale * (1, -1) + np.divide(self._size, 2)

    def _seen(self, points: Floats) -> Bools:
        return np.logical_and.reduce((points > -10) & (points < np.add(self._size, 10)), axis=1)

    def _inside(self, point: complex) -> bool:
        return 0 <= point.real <= self._size[0] and 0 <= point.imag <= self._size[1]

    def _aim(self, scene: Scene) -> None:
        """Point the view, and draw all that stands still."""
        (width, height), self._aimed_at = self._size, scene
        self._centre_m, self._scale = self._view.placed(scene, width, height)
        self._ground = pen = Pen(width, height, COLOURS["ground"])
        reach_m = np.divide(self._size, 2) / self._scale + _LANE_M
        buildings, roads = (
            np.flatnonzero(((low < self._centre_m + reach_m) & (high > self._centre_m - reach_m)).all(axis=1))
            for low, high in self._bounds_m
        )
        for index in buildings.tolist():
            pen.shape(self._pixels(self._terrain.buildings[index]), COLOURS["building"])
        lane_px = _LANE_M * self._scale[1]
        lane_px = lane_px - 1 if lane_px > 10 else max(2.5, lane_px + 0.5)  # wide lanes show a seam
        for index in roads.tolist():
            pen.line(self._pixels(self._terrain.roads[index]), COLOURS["road"], lane_px)
        if self._view.platoon >= 0:
            # Posts every 10 m, or nothing would show that a followed platoon moves.
            first_m = np.ceil((self._centre_m[0] - reach_m[0]) / 10) * 10
            for x in (np.arange(first_m, first_m + 2 * reach_m[0], 10) - self._centre_m[0]) * self._scale[0]:
                pen.line([(x + width / 2, 0), (x + width / 2, 5)], COLOURS["bystander"])
        bar_m = round_down(100 / self._scale[0])
        stretch = self._scale[1] / self._scale[0]
        pen.line([(10, height - 11), (10 + bar_m * self._scale[0], height - 11)], COLOURS["faint"], 1.5)
        note = f"{bar_m:g} m" + (f", widths x{stretch:.0f}" if stretch >= 1.5 else "")
        pen.text(16 + bar_m * self._scale[0], height - 11, note, size_px=10)

    def _links(
        self, pen: Pen, links: Links, where: dict[int, complex], colours: Sequence[str]
    ) -> list[tuple[complex, float]]:
        """Gives the crosses, which go on top of the nodes."""
        crosses = []
        for sender, uses, receivers, missed in zip(
            links.sender.tolist(), links.uses, links.receiver.tolist(), links.missed.tolist(), strict=True
        ):
            if (start := where.get(sender)) is None:
                continue
            ends = [(where[node], miss) for node, miss in zip(receivers, missed, strict=True) if node in where]
            subchannels, fan = np.flatnonzero(uses).tolist(), len(ends) > FEW
            for end, miss in ends:
                if not self._inside(end) and (fan or not self._inside(start)):
                    continue
                for subchannel in () if fan and miss else subchannels[: 1 if fan else FEW]:
                    arc, colour = self._arc(start, end, 0 if fan else subchannel / len(colours)), colours[subchannel]
                    for piece in arc.reshape(-1, 2, 2) if miss else [arc]:
                        pen.line(piece, colour, 0.5 if fan else 1.5)
                if miss and fan:
                    crosses.append((end, 2.5))
                elif miss:
                    crosses.append((complex(*arc[len(arc) // 2]), 4.0))
            ring_px = max(7.5, 2.3 * self._scale[0])
            pen.dot(start.real, start.imag, ring_px + 1.5, colours[subchannels[0]])
            pen.dot(start.real, start.imag, ring_px - 0.5, tint(colours[subchannels[0]], 0.3))
        return crosses

    def _arc(self, start: complex, end: complex, level: float) -> Floats:
        """Links bend, each subchannel's by its own `level`, or those along a road would hide each other."""
        chord = end - start
        rise = min(0.25, 0.2 * self._size[1] / (abs(chord) + 1)) * (0.5 + level)
        bend = chord * rise * (-1j if chord.real >= 0 else 1j)
        if (start + chord / 2 + bend).imag < 0:  # it would leave the picture
            bend = -bend
        along = np.linspace(0, 1, 2 * min(200, 5 + int(abs(chord) / 14)))  # in pairs, which make the dashes
        points = start + chord * along + 4 * bend * along * (1 - along)
        return points.view(np.float64).reshape(-1, 2)

    def _nodes(self, pen: Pen, scene: Scene, rows: list[int], at: Floats) -> None:
        length = max(8.0, 4 * self._scale[0])
        outline = _CAR.real * length + 1j * _CAR.imag * max(4.5, 1.8 * self._scale[0])
        turns = np.exp(1j * np.radians(scene.heading_deg[0, rows] - 90))
        cars = (outline * turns[:, None]).view(np.float64).reshape(len(rows), len(_CAR), 2) + at[:, None]
        groups, plain = scene.group[0, rows], "bystander" if (scene.group[0] >= 0).any() else "faint"
        for row, group, car, point in zip(rows, groups, cars, at, strict=True):
            if scene.kind[0, row] == Kind.STATION:
                pen.shape(point + 1.35 * _MAST, COLOURS["paper"])
                pen.shape(point + _MAST, COLOURS["ink"])
            else:
                pen.shape(
                    car, COLOURS["ink" if group >= 0 and self._view.platoon in (-1, group) else plain], COLOURS["paper"]
                )
        for ahead, behind in pairwise(np.flatnonzero((groups == self._view.platoon) & (groups >= 0))):
            if np.hypot(*(at[ahead] - at[behind])) > _GAP_LABEL_PX:
                gap_m = np.hypot(*((at[ahead] - at[behind]) / self._scale))
                x, y = (at[ahead] + at[behind]) / 2
                pen.text(x, y + 1.2 * self._scale[0] + 9, f"{gap_m:.1f} m", "mm", 10, COLOURS["ink"])


def round_down(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** np.floor(np.log10(value))
    return float(power * max(step for step in (1, 2, 5) if step == 1 or step * power <= value))


def _bounds(shapes: Sequence[Floats]) -> Floats:
    """(2, shapes, 2): the lowest and the highest corner of each."""
    return np.reshape([(shape.min(axis=0), shape.max(axis=0)) for shape in shapes], (-1, 2, 2)).swapaxes(0, 1)
