"""Frames of a world, for `render_mode="rgb_array"` and for animations."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, Bools, Report, Scene, Sent
from v2xlab.bridge.render.links import Links
from v2xlab.bridge.render.palette import COLOURS, subchannel_colours
from v2xlab.bridge.render.pen import Pen, stacked, tint
from v2xlab.bridge.render.street import Street
from v2xlab.bridge.render.view import first_view

WINDOW_SLOTS = 100  # of the grid
_WIDTH_PX, _STREET_PX, _GRID_PX = 640, 384, 96  # video codecs want multiples of 16


class Painter:
    """Draws the first world of a batch: the map with the latest links, above a grid of the slots shown so far."""

    def __init__(self, subchannels: int, episode_slots: int) -> None:
        self._colours, self._episode_slots = subchannel_colours(subchannels), episode_slots
        self._scene: Scene | None = None
        self._shown: dict[int, Links] = {}

    def frame(self, scene: Scene, last: tuple[Sent, Report] | None, lost: Bools | None) -> NDArray[np.uint8]:
        """(480, 640, 3) from `Env.scene`, `Env.last` and `Task.lost(*last)`; the last two are None after a reset."""
        before = self._scene
        if before is None or (scene is not before and (scene.slot <= before.slot or last is None)):
            before, self._shown = scene, {}
            self._look_at(scene)
        elif scene is not before and self._share_seen(scene) < self._seen_at_first / 2:
            self._look_at(scene)
        if scene is not self._scene:
            self._earlier, self._scene = before, scene
        links, slot = None, scene.slot
        if last is not None and lost is not None:
            slot = last[1].slot
            # A report from before the vehicles moved names the rows of the scene before, if that one was shown.
            earlier = self._earlier.slot <= slot < scene.slot == self._earlier.slot + MOBILITY_STEP_SLOTS
            fits = max(last[0].tx.max(initial=0), last[0].rx.max(initial=0)) < self._earlier.node_id.shape[1]
            links = Links.of(self._earlier if earlier and fits else scene, *last, lost)
            self._shown = {k: v for k, v in self._shown.items() if slot - slot % WINDOW_SLOTS <= k < slot}
            self._shown[slot] = links
        grid = draw_grid(self._shown.values(), slot, self._colours, _WIDTH_PX, _GRID_PX)
        return np.array(stacked([self._street.draw(scene, links, self._colours), grid]))

    def _look_at(self, scene: Scene) -> None:
        self._street = Street(scene, first_view(scene, self._episode_slots), _WIDTH_PX, _STREET_PX)
        self._seen_at_first = self._share_seen(scene)

    def _share_seen(self, scene: Scene) -> float:
        return self._street.share_seen(scene.position_m[0, scene.node_id[0] >= 0, :2])


def draw_grid(shown: Iterable[Links], slot: int, colours: Sequence[str], width_px: int, height_px: int) -> Image.Image:
    """Subchannels by slots, for the window that holds `slot`. A cell is divided among those who sent in it."""
    pen, first = Pen(width_px, height_px), slot - slot % WINDOW_SLOTS
    left, top, bottom = 4, 5, height_px - 18
    column, row = (width_px - 2 * left) / WINDOW_SLOTS, (bottom - top) / len(colours)
    gap = 1.0 if row > 5 else 0.0
    for subchannel in range(len(colours)):
        pen.box(left, top + subchannel * row, width_px - left, top + (subchannel + 1) * row - gap, COLOURS["ground"])
    for links in shown:
        x, lost, cellular = left + (links.slot - first) * column, links.lost.tolist(), links.cellular.tolist()
        sharing: dict[int, list[int]] = {}
        for user, subchannel in np.argwhere(links.uses).tolist():
            sharing.setdefault(subchannel, []).append(user)
        for subchannel, users in sharing.items():
            part = (row - gap) / len(users)
            for place, user in enumerate(users):
                y, strength = top + subchannel * row + place * part, 1.0 if cellular[user] else 0.5
                colour = tint(colours[subchannel], 0.15 if lost[user] else strength)
                pen.box(x, y, x + column - 0.5, y + part - gap / 2, colour)
                if lost[user]:
                    pen.cross(x + column / 2 - 0.5, y + part / 2 - 0.5, min(column, part) * 0.3)
    now = left + (slot + 1 - first) * column
    pen.line([(now, top - 2), (now, bottom + 1)], COLOURS["ink"])
    pen.text(left, height_px - 9, "Subchannels by slots; pale between vehicles, x lost", size_px=10)
    pen.text(width_px - left, height_px - 9, f"slot {slot:,}", "rm", 10)
    return pen.image()
