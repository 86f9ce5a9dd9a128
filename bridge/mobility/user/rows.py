"""The rows of vehicles that come and go."""

import numpy as np

from v2xlab.bridge.contracts import Floats, Ints
from v2xlab.bridge.mobility.user.timeline import Sample


class Rows:
    """A newcomer takes its world's lowest row that was empty in the last scene too, whatever the other worlds hold."""

    def __init__(self, worlds: int) -> None:
        self.count, self._worlds = 0, worlds
        self._keys = self._rows = np.zeros(0, np.int64)
        self._entry_m = np.zeros(0)

    def assign(self, sample: Sample) -> tuple[Ints, Floats]:
        """Each vehicle's row, and the distance that it has driven since it got it."""
        keys = sample.world << 32 | sample.track
        if not np.array_equal(keys, self._keys):
            place = self._keys.searchsorted(keys)
            new = np.append(self._keys, -1)[place] != keys
            rows, entry_m = np.append(self._rows, 0)[place], np.append(self._entry_m, 0)[place]
            rows[new], entry_m[new] = self._free_rows(sample.world[new]), sample.odometer_m[new]
            self._keys, self._rows, self._entry_m = keys, rows, entry_m
            self.count = max(self.count, int(rows.max(initial=-1)) + 1)
        return self._rows, sample.odometer_m - self._entry_m

    def _free_rows(self, world: Ints) -> Ints:
        """One for each entry of `world`, which is sorted."""
        rank = np.arange(len(world)) - world.searchsorted(world)
        free = np.ones((self._worlds, self.count + rank.max(initial=0) + 1), bool)
        free[self._keys >> 32, self._rows] = False
        free_world, free_row = free.nonzero()
        return free_row[free_world.searchsorted(world) + rank]
