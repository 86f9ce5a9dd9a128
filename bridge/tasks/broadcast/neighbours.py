"""Who is in range of whom during one mobility step, and whose packets count."""

import numpy as np

from v2xlab.bridge.contracts import Bools, Floats, Ints, Scene
from v2xlab.bridge.tasks.broadcast.model import BIN_M, BINS, NEAR_M

EDGE_M = 1000.0  # nearer to a road's end, a sender's receivers have too few interferers


class Neighbours:
    """Tables (V, R) with each vehicle's neighbours.

    Attributes:
        rows: Their rows, and then -1.
        bin: The bin of each one's distance; `BINS` beyond the last bin, and `BINS + 1` for none.
        near: Whether each is within `NEAR_M`.
        scored: (V,) whether the vehicle's packets count in the metrics.
    """

    def __init__(self, scene: Scene, node_id: Ints, range_m: float) -> None:
        (worlds, rows), vehicles = node_id.shape, node_id.size
        found = scene._replace(node_id=node_id).neighbours(range_m) if vehicles else np.empty((worlds, 0, 0), np.int64)
        self.rows = found.reshape(vehicles, -1) if found.size else np.full((vehicles, 1), -1)
        self.world = np.arange(worlds).repeat(rows)
        others, empty = self.rows + self.world[:, None] * rows, self.rows < 0
        x, y = (np.ascontiguousarray(scene.position_m[..., axis]).ravel() for axis in (0, 1))
        distance_m = np.square(x.take(others) - x[:, None])
        distance_m += np.square(y.take(others) - y[:, None])
        np.sqrt(distance_m, distance_m)
        self.near: Bools = (distance_m <= NEAR_M) & ~empty
        self.near_count = self.near.sum(axis=1)
        self.near_share = 1 / np.maximum(self.near_count, 1)
        self.bin = np.minimum(distance_m * (1 / BIN_M) + 0.5, BINS).astype(np.int8)
        self.bin[distance_m > BIN_M * (BINS - 1)] = BINS
        self.bin[empty] = BINS + 1
        self.scored = (node_id.ravel() >= 0) & _inside(x, y, np.reshape(scene.terrain.ends_m, (-1, 2)))

    def pairs(self) -> tuple[Ints, Ints]:
        """Each pair's place in a flattened table, and a rising key that outlasts any growth in rows."""
        places = np.flatnonzero(self.rows >= 0)
        row = np.arange(len(self.world)) - np.searchsorted(self.world, self.world)
        first = (self.world << 44 | row << 22).repeat((self.rows >= 0).sum(axis=1))
        return places, first | self.rows.take(places)


def _inside(x: Floats, y: Floats, ends_m: Floats) -> Bools:
    """Far enough from every end; on a short road, that leaves its middle half."""
    length_m = np.hypot(*np.ptp(ends_m, axis=0)) if len(ends_m) > 1 else np.inf
    distance_m = np.hypot(x[:, None] - ends_m[:, 0], y[:, None] - ends_m[:, 1])
    return np.asarray((distance_m >= min(EDGE_M, length_m / 4)).all(axis=1))
