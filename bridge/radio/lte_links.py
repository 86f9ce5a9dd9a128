"""The links that an episode on the LTE stack keeps from its first slot to its last."""

import numpy as np

from v2xlab.bridge.contracts import Ints, Kind, Scene, Sent
from v2xlab.bridge.errors import ConfigError

MAX_CELLS = 64
MAX_CELL_VEHICLES = 64


class Attachment:
    """Which vehicle belongs to which cell, in every world: U vehicles and C cells, both padded with -1.

    Attributes:
        cell: (W, T) the cell of each row of `Sent`; -1 if it lacks either end.
        stations: (W, C) node rows.
        vehicles: (W, U) node rows, in the order of the links.
        own: For each world, its part of an array (W, U, C, ...).
    """

    def __init__(self, sent: Sent, scene: Scene) -> None:
        self.tx, self.rx = tx, rx = np.asarray(sent.tx, np.int64), np.asarray(sent.rx, np.int64)
        worlds, rows = scene.node_id.shape
        if rx.shape != (*tx.shape, 1) or tx.shape[:-1] != (worlds,):
            raise _unfit(f"each transmission has one receiver, but tx has the shape {tx.shape} and rx {rx.shape}")
        ends = np.stack([tx, rx[..., 0]])
        if ((ends < -1) | (ends >= rows)).any():
            raise _unfit(f"tx and rx name rows of the scene, from -1 to {rows - 1}")
        world = np.arange(worlds)[:, None]
        present = (ends >= 0) & (scene.node_id[world, ends] >= 0)
        if (present & (scene.kind[world, ends] != np.array([Kind.STATION, Kind.VEHICLE])[:, None, None])).any():
            raise _unfit("only stations send, and only to vehicles")
        real = present[0] & present[1]
        stations = [np.unique(tx[w, present[0, w]]) for w in range(worlds)]
        vehicles = [rx[w, real[w], 0] for w in range(worlds)]
        self.cell = np.where(real, list(map(np.searchsorted, stations, tx)), -1)
        if any(len(np.unique(served)) < len(served) for served in vehicles):
            raise _unfit("a vehicle has one link")
        if max(map(len, stations)) > MAX_CELLS or any(
            np.bincount(cell[cell >= 0]).max(initial=0) > MAX_CELL_VEHICLES for cell in self.cell
        ):
            raise _unfit(f"there are at most {MAX_CELLS} cells of {MAX_CELL_VEHICLES} vehicles")
        self.stations, self.vehicles = _padded(stations), _padded(vehicles)
        self.own = [np.s_[w, : len(vehicles[w]), : len(stations[w])] for w in range(worlds)]
        self.pairs_content = np.stack([tx, rx[..., 0]], axis=2).tobytes()  # of a request for just these links' gains
        self._content = tx.tobytes() + rx.tobytes()

    def require_fit(self, sent: Sent) -> None:
        if sent.mcs is not None:
            raise _unfit("link adaptation chooses the modulation, so mcs is None")
        if sent.tx is self.tx and sent.rx is self.rx:
            return
        if np.asarray(sent.tx, np.int64).tobytes() + np.asarray(sent.rx, np.int64).tobytes() != self._content:
            raise _unfit("tx and rx stay the same for an episode, as nobody attaches or hands over within one")

    def links_of(self, pairs: Ints) -> Ints:
        """(W, Q) each pair's place among all worlds' links, flattened; -1 if it is no link."""
        same = (pairs[:, :, None] == np.stack([self.tx, self.rx[..., 0]], axis=2)[:, None]).all(axis=3)
        same &= self.cell[:, None] >= 0
        first = np.arange(len(pairs))[:, None] * self.tx.shape[1]
        return np.where(same.any(axis=2), first + same.argmax(axis=2), -1)


def _padded(lists: list[Ints]) -> Ints:
    found = np.full((len(lists), max(1, *map(len, lists))), -1)
    for row, values in zip(found, lists, strict=True):
        row[: len(values)] = values
    return found


def _unfit(rule: str) -> ConfigError:
    return ConfigError(f"On ns3-lte {rule}. Change the task, or use --radio ns3 or numpy.")
