"""Who is in range of whom during one mobility step, and whose packets count."""

import numpy as np

from v2xlab.bridge.contracts import Bools, Floats, Ints, Scene
from v2xlab.bridge.tasks.broadcast.model import BIN_M, BINS, NEAR_M

EDGE_M = 1000.0  # nearer to a road's end, a sender's receivers have too few interferers


class Neighbours:
    """Tables (V, R) with each vehicle's neighbours.

    Attributes:
        rows: Their rows, and then -1.
        real: Whether there is one in that place.
        bin: The bin of each one's distance; `BINS` beyond the last bin, and `BINS + 1` for none.
        near: Whether each is within `NEAR_M`.
        scored: (V,) whether the vehicle's packets count in the metrics.
    """

    def __init__(self, scene: Scene, node_id: Ints, range_m: float) -> None:
        (worlds, rows), vehicles = node_id.shape, node_id.size
        found = scene._replace(node_id=node_id).neighbours(range_m) if vehicles else np.empty((worlds, 0, 0), np.int64)
        self.rows = found.reshape(vehicles, -1) if found.size else np.full((vehicles, 1), -1)
        self.world = np.arange(worlds).repeat(rows)
        self.real: Bools = self.rows >= 0
        x, y = (np.ascontiguousarray(scene.position_m[..., axis]).ravel() for axis in (0, 1))
        distance_m = _squared_gaps(x, self.rows, self.world * rows)
        distance_m += _squared_gaps(y, self.rows, self.world * rows)
        np.sqrt(distance_m, distance_m)
        self.near: Bools = (distance_m <= NEAR_M) & self.real
        self.near_count = self.near.sum(axis=1)
        self.near_share = 1 / np.maximum(self.near_count, 1)
        self.bin = np.minimum(distance_m * (1 / BIN_M) + 0.5, BINS).astype(np.int8)
        self.bin[distance_m > BIN_M * (BINS - 1)] = BINS
        self.bin[~self.real] = BINS + 1
        self.scored = (node_id.ravel() >= 0) & _inside(x, y, np.reshape(scene.terrain.ends_m, (-1, 2)))

    def keys(self) -> Ints:
        """For each of the `real` pairs in turn, a rising key that outlasts any growth in rows."""
        row = np.arange(len(self.world)) - np.searchsorted(self.world, self.world)
        keys = self.rows[self.real]
        keys |= (self.world << 44 | row << 22).repeat(self.real.sum(axis=1))
        return keys


def _squared_gaps(values: Floats, rows: Ints, first_row: Ints) -> Floats:
    """In place, as a city's tables are hundreds of megabytes."""
    gaps = values.take(rows + first_row[:, None])
    gaps -= values[:, None]
    gaps *= gaps
    return gaps


def _inside(x: Floats, y: Floats, ends_m: Floats) -> Bools:
    """Far enough from every end; on a short road, that leaves its middle half."""
    length_m = np.hypot(*np.ptp(ends_m, axis=0)) if len(ends_m) > 1 else np.inf
    distance_m = np.hypot(x[:, None] - ends_m[:, 0], y[:, None] - ends_m[:, 1])
    return np.asarray((distance_m >= min(EDGE_M, length_m / 4)).all(axis=1))
