"""Smooth drawing with Pillow, which has none: everything is drawn at twice the size and then halved."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw, ImageFont

from v2xlab.bridge.render.palette import COLOURS

_FINE = 2


class Pen:
    """A picture. Points are (x, y) in its final pixels, from the top left."""

    def __init__(self, width_px: int, height_px: int, ground: "str | Pen" = COLOURS["paper"]) -> None:
        size = _FINE * width_px, _FINE * height_px
        self._image: Image.Image = ground._image.copy() if isinstance(ground, Pen) else Image.new("RGB", size, ground)
        self._draw = ImageDraw.Draw(self._image)

    def line(self, points: ArrayLike, colour: str, width_px: float = 1) -> None:
        width = max(1, round(_FINE * width_px))
        self._draw.line(_fine(points), colour, width, "curve" if width > 4 else None)

    def shape(self, points: ArrayLike, colour: str, edge: str | None = None) -> None:
        self._draw.polygon(_fine(points), colour, edge)

    def box(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        x, y = round(_FINE * left), round(_FINE * top)
        self._draw.rectangle((x, y, max(x, round(_FINE * right) - 1), max(y, round(_FINE * bottom) - 1)), colour)

    def dot(self, x: float, y: float, radius_px: float, colour: str) -> None:
        self._draw.ellipse([_FINE * v for v in (x - radius_px, y - radius_px, x + radius_px, y + radius_px)], colour)

    def cross(self, x: float, y: float, reach_px: float, colour: str = COLOURS["ink"], width_px: float = 1) -> None:
        x, y, reach, width = _FINE * x, _FINE * y, _FINE * reach_px, round(_FINE * width_px)
        self._draw.line((x - reach, y - reach, x + reach, y + reach), colour, width)
        self._draw.line((x - reach, y + reach, x + reach, y - reach), colour, width)

    def text(
        self, x: float, y: float, text: str, anchor: str = "lm", size_px: int = 11, colour: str = COLOURS["faint"]
    ) -> None:
        """`anchor` is Pillow's: l, m or r, and then m for the middle of the line."""
        self._draw.text((_FINE * x, _FINE * y), " ".join(text.split()), colour, _font(_FINE * size_px), anchor)

    def image(self) -> Image.Image:
        return self._image.reduce(_FINE)


@cache
def tint(colour: str, strength: float) -> str:
    """`colour` as it looks on white when only `strength` of it covers."""
    return "#" + bytes(round(255 - strength * (255 - part)) for part in ImageColor.getrgb(colour)).hex()


def stacked(images: list[Image.Image], across: bool = False, gap_px: int = 0) -> Image.Image:
    """From top to bottom, or from left to right."""
    axis = int(not across)
    size = [max(image.size[k] for image in images) for k in range(2)]
    size[axis] = sum(image.size[axis] + gap_px for image in images) - gap_px
    whole, at = Image.new("RGB", (size[0], size[1]), COLOURS["paper"]), 0
    for image in images:
        whole.paste(image, (at, 0) if across else (0, at))
        at += image.size[axis] + gap_px
    return whole


def _fine(points: ArrayLike) -> list[float]:
    return (_FINE * np.asarray(points, np.float64)).ravel().tolist()


@cache
def _font(size_px: int) -> Any:
    return ImageFont.load_default(size_px)
