"""Which links between vehicles have a building in the way, where the map has to be asked.

Nodes are addressed by their place in the flattened (W, N) arrays of a scene, and `ends` are of shape (2, P).
"""

from collections.abc import Callable

import numpy as np

from v2xlab.bridge.contracts import Bools, Ints, Scene

Hidden = Callable[[Ints], Bools]
"""From the ends of links to whether each is blocked."""
_STOP, _NO = np.array([np.iinfo(np.int64).max]), np.zeros(1, bool)  # so that every search finds an entry


def ask_map(scene: Scene, ends: Ints) -> Bools:
    """The map's answers. The end with the lower id goes first, so that no order of rows can change them."""
    assert scene.terrain.blocked is not None
    if not ends.size:
        return np.zeros(0, bool)
    ends = np.where(np.less(*scene.node_id.take(ends)), ends, ends[::-1])
    return np.asarray(scene.terrain.blocked(*scene.position_m.reshape(-1, 3)[ends, :2]), bool)


class Sight:
    """The map's answers for one scene, kept so that it is asked once about each pair."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._codes, self._hidden = _STOP, _NO  # in rising order

    def hidden(self, ends: Ints) -> Bools:
        self.learn(ends)
        return self._hidden[self._codes.searchsorted(self._code(ends))]

    def learn(self, ends: Ints) -> tuple[Ints, Bools]:
        """The ends of the pairs that are new, and the answers for them."""
        codes = np.unique(self._code(ends))
        places = self._codes.searchsorted(codes)
        new = self._codes[places] != codes
        ends = np.array(np.divmod(codes[new], max(self._scene.node_id.size, 1)))
        hidden = ask_map(self._scene, ends)
        self._codes = np.insert(self._codes, places[new], codes[new])
        self._hidden = np.insert(self._hidden, places[new], hidden)
        return ends, hidden

    def _code(self, ends: Ints) -> Ints:
        return np.minimum(*ends) * self._scene.node_id.size + np.maximum(*ends)
