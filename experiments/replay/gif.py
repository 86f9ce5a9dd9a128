"""The replay as an animation, for places that take no page."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from v2xlab.bridge.contracts import Floats
from v2xlab.bridge.render.painter import WINDOW_SLOTS, draw_grid
from v2xlab.bridge.render.palette import COLOURS, subchannel_colours
from v2xlab.bridge.render.pen import Pen, stacked, tint
from v2xlab.bridge.render.street import Street
from v2xlab.experiments.quantities import label
from v2xlab.experiments.replay.data import gauge_ranges, opening_view, shown_slots
from v2xlab.experiments.replay.gauges import Gauge
from v2xlab.experiments.replay.page import MARK
from v2xlab.experiments.replay.recording import Recording

_MOST_FRAMES = 100
_FRAME_MS = 200  # in which the eye can take in a slot's links; 20 s then play in real time
_WIDTH_PX, _GAP_PX, _CHART_PX = 880, 16, 76
_LEAST_CHART_PX = 210
_COLOURS = 63  # and one for pixels that stay as they were


def animation(recordings: Sequence[Recording]) -> bytes:
    """A GIF of the page's first view. Two agents stand side by side, or above each other on a long thin map."""
    first, view, slots = recordings[0], opening_view(recordings), shown_slots(recordings)
    across = view.strip_m is None and len(recordings) > 1
    width = (_WIDTH_PX - _GAP_PX) // 2 if across else _WIDTH_PX
    height = 150 if view.strip_m else 300 if across else 400
    colours, streets = (
        subchannel_colours(first.subchannels),
        [Street(first.scenes[0], view, width, height) for _ in recordings],
    )
    limits = gauge_ranges(recordings)
    names = list(limits)[: width // _LEAST_CHART_PX]
    chart_px = width // max(1, len(names))
    charts = [[_Chart(name, one.gauges[name], limits[name], slots, chart_px) for name in names] for one in recordings]

    def frame(slot: int) -> Image.Image:
        panels = []
        for one, street, own in zip(recordings, streets, charts, strict=True):
            head, window = Pen(width, 28), one.links[slot - slot % WINDOW_SLOTS : slot + 1]
            head.text(4, 14, one.agent, size_px=15, colour=COLOURS["ink"])
            window = [links._replace(slot=links.slot - one.first_slot) for links in window]
            parts = [head.image(), street.draw(one.scene_at(one.first_slot + slot), window[-1], colours)]
            parts.append(draw_grid(window, slot, colours, width, 80))
            parts += [stacked([chart.at(slot) for chart in own], across=True)] if own else []
            panels.append(stacked(parts))
        return stacked(panels, across, _GAP_PX if across else 4)

    # One slot more than a round step, or whatever repeats every 100 slots would be caught in one phase alone.
    stride = math.ceil(slots / _MOST_FRAMES)
    frames = [frame(slot) for slot in range(0, slots, stride + (stride % 10 == 0))]
    palette = stacked(frames[:: -max(1, len(frames) // 3)]).quantize(_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=2)
    opening, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in frames)
    content = io.BytesIO()
    opening.save(content, "GIF", save_all=True, append_images=rest, duration=_FRAME_MS, loop=0, comment=MARK)
    return content.getvalue()


class _Chart:
    """A gauge over the whole episode, on which a cursor moves."""

    def __init__(self, name: str, gauge: Gauge, limits: tuple[float, float], slots: int, width_px: int) -> None:
        self._gauge, self._slots, self._width_px = gauge, slots, width_px
        self._left, self._right, self._top, self._bottom = 36, width_px - 8, 20, _CHART_PX - 8
        self._ground = pen = Pen(width_px, _CHART_PX)
        pen.text(4, 8, label(name), colour=COLOURS["ink"])
        for y, value in zip((self._bottom, self._top), limits, strict=True):
            pen.line([(self._left, y), (self._right, y)], COLOURS["rule"])
            pen.text(self._left - 4, y, f"{value:g}", "rm", 10)
        middles = (np.arange(len(gauge.mean)) + 0.5) * gauge.every
        lines = [(line, tint(COLOURS["bystander"], 0.6), 0.5) for line in gauge.lines]
        for line, colour, width in [*lines, (gauge.mean, COLOURS["ink"], 1.5)]:
            points = np.column_stack([self._x(middles), np.interp(line, limits, (self._bottom, self._top))])
            points = points[np.isfinite(line) & (middles < slots)]
            if len(points) > 1:
                pen.line(points, colour, width)

    def at(self, slot: int) -> Image.Image:
        pen, x = Pen(self._width_px, _CHART_PX, self._ground), float(self._x(slot + 0.5))
        pen.line([(x, self._top - 2), (x, self._bottom + 2)], COLOURS["ink"])
        for mean in self._gauge.mean[slot // self._gauge.every :][:1]:
            if np.isfinite(mean):
                pen.text(self._right, 8, f"mean {mean:,.{0 if abs(mean) >= 100 else 1}f}", "rm", 10)
        return pen.image()

    def _x(self, slot: float | Floats) -> Floats:
        return np.asarray(np.interp(slot, (0, self._slots), (self._left, self._right)))
