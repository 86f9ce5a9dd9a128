"""Who is within range of whom in one scene. Nodes are addressed by their place in its flattened (W, N) arrays."""

from functools import cached_property

import numpy as np

from v2xlab.bridge.contracts import Ints, Scene


class Neighbourhood:
    """Every link within `range_m` on the ground, ordered by sender and then by listener.

    Attributes:
        ends: (2, P) the pairs of nodes. Each has two links.
        listener: (2 P,) each link's far end.
        pair: (2 P,) each link's pair.
    """

    def __init__(self, scene: Scene, range_m: float) -> None:
        self._nodes, ends = scene.node_id.size, scene.pairs_within(range_m * 1.000001)
        x_m, y_m = scene.position_m[..., 0].ravel(), scene.position_m[..., 1].ravel()
        # That search only proposes: what decides is the sum that ns-3 works out too.
        within = np.subtract(*x_m.take(ends)) ** 2 + np.subtract(*y_m.take(ends)) ** 2 <= range_m * range_m
        codes = np.sort((ends[0] << 32 | ends[1])[within])
        self.ends = ends = np.array([codes >> 32, codes & 0xFFFFFFFF])
        # The links down to lower nodes come first, so a stable sort by sender, which is fast, orders the listeners too.
        order = ends[::-1].astype(np.min_scalar_type(self._nodes)).argsort(axis=None, kind="stable")
        self.listener = ends.take(order)
        self.pair = np.subtract(order, len(codes) * (order >= len(codes)), order)
        self._counts = np.bincount(ends.ravel(), minlength=self._nodes + 1)  # last for the node -1, which has none
        self._firsts = self._counts.cumsum() - self._counts

    def from_senders(self, senders: Ints) -> tuple[Ints, Ints]:
        """The links of all `senders` (U,), one sender's after the other's, and how many each has."""
        counts = self._counts.take(senders)
        links = (self._firsts.take(senders) + counts - counts.cumsum()).repeat(counts)
        links += np.arange(len(links))
        return links, counts

    def between(self, senders: Ints, listeners: Ints) -> Ints:
        """The link from each sender to its listener; -1 if either is -1, or if they are out of range."""
        links = self._codes.searchsorted(codes := senders << 32 | listeners)
        return np.where(self._codes.take(links) == codes, links, -1)

    @cached_property
    def _codes(self) -> Ints:
        """Each link's two ends in one number, in rising order; then a stop."""
        senders = np.arange(self._nodes + 1).repeat(self._counts)
        return np.append(senders << 32 | self.listener, np.iinfo(np.int64).max)
