"""Whether straight links are blocked: exactly, as GEOS says, but most of them without asking it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from v2xlab.bridge.contracts import Bools, Floats

CELL_M = 4.0
MAX_CELLS = 4096  # along a side
_FEW = 200  # links, for which GEOS is quicker
# Shares of a link's length at which it is looked at, round after round.
_PROBES = [np.array([0.3, 0.7]), (np.arange(6) + 0.5) / 6, (np.arange(20) + 0.5) / 20]
_OUTLINE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * 1.002 - 0.001  # with a margin for rounding
_UNKNOWN, _SOLID, _OTHER = 0, 1, 2


class Sight:
    """`Terrain.blocked`. In a town most links pass through a square that is wholly built on, which settles them.

    The squares only ever confirm what the exact test would say, so their direction changes no answer.

    Args:
        make_shape: Gives the area that is built on, or else the area that is open. It is called when first needed.
    """

    def __init__(self, make_shape: Callable[[], Any], is_open: bool) -> None:
        self._make_shape, self._is_open = make_shape, is_open

    def __call__(self, a_xy: Floats, b_xy: Floats) -> Bools:
        blocked, left = np.ones(len(a_xy), bool), np.arange(len(a_xy))
        for shares in _PROBES:
            if len(left) > _FEW and not self._shape.is_empty:
                left = left[~self._squares.any_solid(a_xy[left], b_xy[left], shares)]
        links = shapely.linestrings(np.stack([a_xy[left], b_xy[left]], axis=1))
        if self._is_open:
            blocked[left] = ~shapely.contains_properly(self._shape, links)
        else:
            blocked[left] = shapely.intersects(self._shape, links)
        return blocked

    @cached_property
    def _shape(self) -> Any:
        shape = self._make_shape()
        shapely.prepare(shape)
        return shape

    @cached_property
    def _squares(self) -> "_Squares":
        return _Squares(self._shape, shapely.disjoint if self._is_open else shapely.contains_properly)


class _Squares:
    """A grid over `shape`, in which a square is tested when a link first meets it. Its rim stands for all beyond."""

    def __init__(self, shape: Any, is_solid: Callable[[Any, Any], Bools]) -> None:
        self._shape, self._is_solid = shape, is_solid
        low, high = np.reshape(shape.bounds, (2, 2))
        self._cell_m = max(CELL_M, (high - low).max() / MAX_CELLS)
        self._origin = low - 2 * self._cell_m
        self._size = ((high - low) / self._cell_m).astype(np.int64) + 5
        self._state = np.zeros(self._size.prod(), np.int8)

    def any_solid(self, a_xy: Floats, b_xy: Floats, shares: Floats) -> Bools:
        start, along = (a_xy - self._origin) / self._cell_m, (b_xy - a_xy) / self._cell_m
        x, y = (
            (start[:, axis] + shares[:, None] * along[:, axis]).clip(0, self._size[axis] - 1).astype(np.int64)
            for axis in range(2)
        )
        cells = x * self._size[1] + y
        state = self._state.take(cells)
        if not state.all():
            new = np.unique(cells[state == _UNKNOWN])
            corner = self._origin + self._cell_m * np.column_stack(np.divmod(new, self._size[1]))
            # A link that leaves a square crosses its outline, which GEOS tests much faster than an area.
            outlines = shapely.linestrings(corner[:, None] + self._cell_m * _OUTLINE)
            self._state[new] = np.where(self._is_solid(self._shape, outlines), _SOLID, _OTHER)
            state = self._state.take(cells)
        return np.logical_or.reduce(state == _SOLID)
