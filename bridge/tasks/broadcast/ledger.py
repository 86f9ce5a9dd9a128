"""The metrics. Slots only log their packets, and a mobility step's are worked through together."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, Bools, Floats, Ints, Profile
from v2xlab.bridge.tasks.broadcast.model import BIN_M, BINS, MAX_AOI_MS
from v2xlab.bridge.tasks.broadcast.neighbours import Neighbours

AWARE_MS = 1000
_NOTHING = -1
# The sum of the ages from 1 ms up to the index.
_AGES = np.arange(MAX_AOI_MS + MOBILITY_STEP_SLOTS + 1).clip(max=MAX_AOI_MS).cumsum()
_RATIOS = ("reward", "prr_150m", "aoi_ms", "prr", "pir_ms", "latency_ms", "nar", "cbr", "vehicles")


class Ledger:
    """Keeps, for each pair of a sender and a neighbour (V, R), when the newest packet that arrived was generated and
    when it arrived. Every metric is a total over a count, both of them by world.
    """

    def __init__(self, worlds: int) -> None:
        self._worlds, self._settled = worlds, 0
        self._log: list[tuple[int, Ints, Ints, Bools]] = []
        self._born: NDArray[np.int32] = np.empty((0, 1), np.int32)
        self._arrived: NDArray[np.int32] = self._born
        self._keys = np.empty(0, np.int64)
        self._neighbours: Neighbours
        self.begin_episode()

    def begin_episode(self) -> None:
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros((2, self._worlds)))
        self._by_bin = np.zeros((self._worlds, BINS + 2, 2))  # lost, and delivered

    def move(self, neighbours: Neighbours, slot: int) -> None:
        """A pair that has just come into range has the age 0."""
        keys = neighbours.keys()
        born = np.full(neighbours.near.shape, slot, np.int32)
        arrived = np.full(neighbours.near.shape, _NOTHING, np.int32)
        if len(self._keys):
            old, had = self._keys[:-1].searchsorted(keys), self._neighbours.real
            stayed = self._keys.take(old) == keys
            born[neighbours.real] = np.where(stayed, self._born[had].take(old), slot)
            arrived[neighbours.real] = np.where(stayed, self._arrived[had].take(old), _NOTHING)
        self._neighbours, self._keys, self._born, self._arrived = neighbours, keys, born, arrived
        self._watched = neighbours.near & neighbours.scored[:, None]

    def log(self, slot: int, senders: Ints, latency_ms: Ints, delivered: Bools) -> None:
        """P packets, and which neighbours (P, R) decoded each."""
        self._log.append((slot, senders, latency_ms, delivered))

    def close_step(self, slot: int, earned: Floats, busy: Ints, measured: Ints, present: Ints) -> None:
        """End a mobility step, with each vehicle's (V,) reward, and its subchannels that were busy and measured."""
        self._settle(slot)
        world, scored = self._neighbours.world, self._neighbours.scored
        self._add("reward", world, earned * scored, 0)
        self._add("cbr", world, busy * scored, measured * scored)
        aware = self._watched & (self._arrived >= max(0, slot - AWARE_MS))
        self._add("nar", world, aware.sum(axis=1), self._neighbours.near_count * scored)
        self._add("vehicles", np.arange(self._worlds), present, 1)

    def ages_ms(self, slot: int) -> Floats:
        """(V,) how old each vehicle's state is at those within 150 m, on average; NaN if there are none."""
        self._settle(slot)
        total = (np.minimum(slot - self._born, MAX_AOI_MS) * self._neighbours.near).sum(axis=1)
        return _ratio(total, self._neighbours.near_count)

    def metrics(self) -> dict[str, Floats]:
        counted = self._by_bin[:, : BINS + 1].sum(axis=1)
        sums = self._sums | {"prr": np.array([counted[:, 1], counted.sum(axis=1)])}
        return {name: _ratio(*sums[name]) for name in _RATIOS}

    def by_distance(self) -> Profile:
        counted = self._by_bin[:, :BINS]
        return Profile(
            "distance_m", "pdr", BIN_M * np.arange(BINS, dtype=float), counted[..., 1].copy(), counted.sum(axis=2)
        )

    def _settle(self, end: int) -> None:
        """Account for the slots up to `end`: first as if nothing had arrived, then for what each packet changed."""
        start, self._settled, log, self._log = self._settled, end, self._log, []
        neighbours, receivers = self._neighbours, self._born.shape[1]
        watched = np.flatnonzero(self._watched)
        ages = _summed_ages(self._born.take(watched), start, end)
        self._add("aoi_ms", neighbours.world[watched // receivers], ages, end - start)
        if not log:
            return
        slots, *columns = zip(*log, strict=True)
        senders, latency_ms, delivered = map(np.concatenate, columns)
        slot = np.repeat(slots, [len(some) for some in columns[0]])
        born, world, scored = slot + 1 - latency_ms, neighbours.world[senders], neighbours.scored[senders]
        self._add("reward", world, 0, scored)
        self._add("latency_ms", world, latency_ms * scored, scored)
        near = self._watched[senders]
        self._add("prr_150m", world, (near & delivered).sum(axis=1), near.sum(axis=1))
        cell = (world[scored, None] * (BINS + 2) + neighbours.bin[senders[scored]]) * 2 + delivered[scored]
        self._by_bin += np.bincount(cell.ravel(), minlength=self._by_bin.size).reshape(self._by_bin.shape)

        waiting = np.arange(len(senders))
        while len(waiting):  # a sender's packets one after the other
            first = np.unique(senders[waiting], return_index=True)[1]
            now, waiting = waiting[first], np.delete(waiting, first)
            own, got = senders[now], delivered[now]
            old_born, old_arrived = self._born[own], self._arrived[own]
            links = np.flatnonzero(got & near[now])
            packet, since = now[links // receivers], old_arrived.take(links)
            at = slot[packet]
            change = _summed_ages(born[packet], at, end) - _summed_ages(old_born.take(links), at, end)
            self._add("aoi_ms", world[packet], change, 0)
            self._add("pir_ms", world[packet], (at - since) * (since != _NOTHING), since != _NOTHING)
            self._born[own] = np.where(got, born[now, None], old_born)
            self._arrived[own] = np.where(got, slot[now, None], old_arrived)

    def _add(self, name: str, world: Ints, *total_and_count: Any) -> None:
        for sums, values in zip(self._sums[name], total_and_count, strict=True):
            if np.ndim(values):
                sums += np.bincount(world, values, self._worlds)
            elif values:
                sums += np.bincount(world, minlength=self._worlds) * values


def _summed_ages(born: NDArray[Any], start: Ints | int, end: int) -> Ints:
    """Over the slots from `start` to before `end`, each taken at its end."""
    before = np.minimum(start - born, MAX_AOI_MS)
    summed: Ints = _AGES.take(before + (end - start)) - _AGES.take(before)
    return summed


def _ratio(total: NDArray[Any], count: NDArray[Any]) -> Floats:
    return total / np.where(count > 0, count, np.nan)
