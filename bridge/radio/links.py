"""The channel between given nodes: mean gains scene by scene, and fading slot by slot."""

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, Floats, Ints, Scene
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.radio.fading import Fading, make_fading
from v2xlab.bridge.radio.losses import Losses, antennas_db, linear
from v2xlab.bridge.radio.sight import Sight

# Work goes in pieces of about this many values, so that numpy's temporaries stay in the processor's cache.
PIECE = 32_000
AHEAD = 24_000  # values drawn for coming slots: few enough to leave a slot's own work in the cache


def node_places(scene: Scene) -> Ints:
    """(W, N + 1) each row's place in the flattened (W, N) arrays; -1 for an empty row, and last for the row -1."""
    places = np.full((len(scene.node_id), scene.node_id.shape[1] + 1), -1)
    places[:, :-1] = np.where(scene.node_id >= 0, np.arange(scene.node_id.size).reshape(scene.node_id.shape), -1)
    return places


class Links:
    """Links of any shape (W, ...) in one scene, each with its mean gain, the key of its fading and its two ends."""

    def __init__(self, fading: Fading, mean: Floats, keys: draws.Keys, ends: Ints | None) -> None:
        self.fading, self.mean, self._keys = fading, mean, keys
        self._ends = ends.reshape(2, -1) if ends is not None and fading.follows_nodes else None
        self._minus_mean = -mean
        self._block = np.empty(0)
        self._block_start = 0

    def subset(self, index: Ints) -> "Links":
        """The links at these flattened places."""
        ends = None if self._ends is None else self._ends.take(index, 1)
        return Links(self.fading, self.mean.take(index), self._keys.take(index), ends)

    def now(self, slot: int, again: bool = False) -> Floats:
        """Gains in `slot` on every subchannel, shape (W, ..., S). `again` says that the next slots will be wanted."""
        if not 0 <= slot - self._block_start < len(self._block):
            keys, minus_mean, fading, ends = self._keys.ravel(), self._minus_mean.ravel(), self.fading, self._ends
            subchannels = fading.subchannels
            # Few links that are asked for again are drawn for many slots at once.
            values = max(1, keys.size * subchannels)
            ahead = AHEAD // values if (again or len(self._block)) and fading.draws_ahead(values) else 1
            slots = max(1, min(ahead, MOBILITY_STEP_SLOTS - slot % MOBILITY_STEP_SLOTS))
            time_keys = fading.time_keys(slot, slots)[..., None]
            block = np.empty((slots, keys.size, subchannels))
            for start in range(0, keys.size, size := max(1, PIECE // subchannels)):
                piece = slice(start, start + size)
                minus = fading.minus(keys[piece] ^ time_keys, slot, None if ends is None else ends[:, piece])
                np.multiply(minus, minus_mean[piece], block[:, piece].swapaxes(1, 2))
            self._block, self._block_start = block.reshape(slots, *self.mean.shape, subchannels), slot
        return self._block[slot - self._block_start]

    def now_on(self, slot: int, rows: Ints, time_keys: draws.Keys) -> Floats:
        """`now` for `rows` (E,) of the flattened leading axes, each at one of its `time_keys`; shape (E, last axis)."""
        width = self.mean.shape[-1]
        keys = self._keys.reshape(-1, width).take(rows, 0)
        keys ^= time_keys.repeat(width).reshape(keys.shape)
        ends = None if self._ends is None else self._ends.reshape(2, -1, width).take(rows, 1).reshape(2, -1)
        gains = self.fading.minus(keys.reshape(1, 1, -1), slot, ends).reshape(keys.shape)
        gains *= self._minus_mean.reshape(-1, width).take(rows, 0)
        return gains


class Pairs:
    """From the rows `tx` to the rows `rx`, which broadcast to (W, ...): all that lasts while rows keep their nodes."""

    def __init__(self, channel: ChannelConfig, seed: int, layouts: Ints, scene: Scene, tx: Ints, rx: Ints) -> None:
        self._channel = channel
        world, places = np.arange(len(layouts)).reshape(-1, *[1] * (tx.ndim - 1)), node_places(scene)
        self._ends = ends = np.array(np.broadcast_arrays(places[world, tx], places[world, rx]))
        self._real = (ends[0] >= 0) & (ends[1] >= 0) & (ends[0] != ends[1])
        self._roots = draws.layout_keys(seed, layouts, draws.Stream.FADING)
        tx_id, rx_id = np.append(scene.node_id, -1).take(ends)
        self._keys = draws.derive(self._roots[world], tx_id << 32 | rx_id)

        ends = ends.reshape(2, -1).compress(self._real.ravel(), 1)
        self._losses = Losses(channel, draws.layout_keys(seed, layouts, draws.Stream.SHADOWING), scene, ends)
        sending_db, receiving_db = antennas_db(channel, scene)
        self._antennas_db = sending_db.take(ends[0]) + receiving_db.take(ends[1])

    def links(self, scene: Scene, subchannels: int, sight: Sight | None = None) -> Links:
        """The links in `scene`. Its `sight`, if shared between calls, saves asking the map twice."""
        mean = np.zeros(self._real.shape)
        mean[self._real] = linear(self._antennas_db - self._losses.db(scene, (sight or Sight(scene)).hidden))
        return Links(make_fading(self._channel, subchannels, self._roots, scene), mean, self._keys, self._ends)
