"""The map's lines of sight for ns-3, which cannot ask: each message brings those that it is the first to need."""

import numpy as np

from v2xlab.bridge.contracts import Bools, Ints, Kind, Scene
from v2xlab.bridge.radio.neighbourhood import Neighbourhood
from v2xlab.bridge.radio.sight import Sight, ask_map
from v2xlab.bridge.transport.layout import Arrays


class Briefing:
    """For one scene. Both methods return the arrays to add to the message, which are mostly none."""

    def __init__(self, scene: Scene, range_m: float, sensing: bool) -> None:
        self._scene, self._sight = scene, Sight(scene)
        self._vehicle = (scene.node_id >= 0) & (scene.kind != int(Kind.STATION))
        self._near = Neighbourhood(scene, range_m) if range_m else None
        self._sending, self._listening = np.zeros_like(self._vehicle), self._vehicle & sensing

    def for_pairs(self, pairs: Ints) -> Arrays:
        """For gains between `pairs` (W, Q, 2)."""
        if self._near is not None:
            return self._around(self._near, pairs[..., 0])
        ends = np.array([self._vehicles(pairs[..., 0]), self._vehicles(pairs[..., 1])]).reshape(2, -1)
        return self._told(*self._sight.learn(ends[:, (ends >= 0).all(axis=0) & (ends[0] != ends[1])]))

    def for_slot(self, tx: Ints, rx: Ints) -> Arrays:
        if self._near is not None:
            return self._around(self._near, tx)
        senders, listeners = self._join(self._sending, tx), self._join(self._listening, rx)
        if not len(senders) + len(listeners):
            return {}
        ends = np.hstack([self._with_all(senders, self._listening), self._with_all(listeners, self._sending)])
        return self._told(*self._sight.learn(ends[:, ends[0] != ends[1]]))

    def _around(self, near: Neighbourhood, tx: Ints) -> Arrays:
        """Between new senders and their neighbours. A pair whose other end has sent before is known."""
        senders = self._join(self._sending, tx)
        links, counts = near.from_senders(senders)
        ends = np.array([senders.repeat(counts), near.listener.take(links)])
        both_new = np.isin(ends[1], senders, kind="table") if len(senders) else False
        wanted = self._vehicle.take(ends[1]) & np.where(both_new, ends[0] < ends[1], ~self._sending.take(ends[1]))
        ends = ends.compress(wanted, 1)
        return self._told(ends, ask_map(self._scene, ends))

    def _vehicles(self, rows: Ints) -> Ints:
        """(W, any) the places of `rows` in the flattened scene, or -1 for no vehicle. ns-3 refuses a bad row."""
        worlds, nodes = self._vehicle.shape
        rows = rows.reshape(worlds, -1)
        places = np.where((rows >= 0) & (rows < nodes), rows + np.arange(worlds)[:, None] * nodes, -1)
        return np.where(np.append(self._vehicle, False).take(places), places, -1)

    def _join(self, group: Bools, rows: Ints) -> Ints:
        """Add the vehicles of `rows` to `group` (W, N), and return the places of those that are new to it."""
        places = self._vehicles(rows)
        places = places[places >= 0]
        new = np.unique(places[~group.take(places)])
        group.put(new, True)
        return new

    def _with_all(self, places: Ints, group: Bools) -> Ints:
        """(2, P) each of `places` with every member of `group` in its world."""
        world = places // max(group.shape[1], 1)
        which, row = np.nonzero(group[world])
        return np.array([places[which], world[which] * group.shape[1] + row])

    @staticmethod
    def _told(ends: Ints, hidden: Bools) -> Arrays:
        return {"seen": ends, "hidden": hidden.view(np.uint8)} if len(hidden) else {}
