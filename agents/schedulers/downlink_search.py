"""Searches for the allocation of one slot with the largest weighted sum of rates.

Arrays here have the worlds last, since numpy is slow along short last axes, and are of single precision. Every sum
adds in an order that does not depend on the number of worlds.
"""

from abc import ABC, abstractmethod
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Bools, Singles
from v2xlab.bridge.tasks.downlink.model import DownlinkView

MOST_EXACT_STATIONS = 5
SWEEPS = 2


class Search(ABC):
    def __init__(self, view: DownlinkView) -> None:
        self._bits_per_hz = view.settings.bits_per_hz
        _, self._stations, self._vehicles, self._blocks = view.blocks.shape
        self._others = ~np.eye(self._stations, dtype=bool)

    def prepare(self, snr: Singles) -> Singles:
        """All the work that does not depend on the weights. `snr` is (A, V, A sending, X, W), and worlds stay last."""
        return snr

    @abstractmethod
    def best(self, channel: Singles, weights: Singles) -> tuple[Bools, Singles]:
        """For `weights` (A, V, W): the blocks (A, V, X, W), and each link's bit/s/Hz summed over them (A, V, W)."""

    def _own(self, snr: Singles) -> Singles:
        """(A, V, X, W) from each vehicle's own station."""
        stations = np.arange(self._stations)
        return snr[stations, :, stations]


class EverySet(Search):
    """Exact. Interference depends only on which stations send, so for each such set every station in it takes its
    best vehicle: 2^A sets stand for all (V + 1)^A patterns of a block.
    """

    def __init__(self, view: DownlinkView) -> None:
        super().__init__(view)
        sending = np.arange(2**self._stations) >> np.arange(self._stations)[:, None] & 1  # (A, sets)
        self._sending = sending.astype(bool)
        self._sets_of = np.nonzero(sending)[1].reshape(self._stations, -1)  # (A, the half of the sets that hold it)
        self._place = (sending.cumsum(axis=1) - 1).clip(0)  # of each set in that half

    def prepare(self, snr: Singles) -> Singles:
        """The rates (A, V, sets that hold the station, X, W)."""
        heard = np.ones((self._stations, self._vehicles, self._sets_of.shape[1], *snr.shape[3:]), np.float32)
        for station, others in enumerate(self._others):
            for bit, other in enumerate(np.flatnonzero(others)):
                sets = heard[station]
                np.add(sets[:, : 1 << bit], snr[station, :, other, None], sets[:, 1 << bit : 2 << bit])
        return self._bits_per_hz(np.divide(self._own(snr)[:, :, None], heard, heard))

    def best(self, channel: Singles, weights: Singles) -> tuple[Bools, Singles]:
        value = np.zeros((2**self._stations, *channel.shape[3:]), np.float32)
        for sets, top in zip(self._sets_of, (channel * weights[:, :, None, None]).max(axis=1), strict=True):
            value[sets] += top
        chosen = value.argmax(axis=0)  # (X, W); the first of equals has no station that gains nothing
        at = self._place.take(chosen, 1) * chosen.size + np.arange(chosen.size).reshape(chosen.shape)
        starts = np.arange(0, channel.size, channel[0, 0].size).reshape(*channel.shape[:2], 1, 1)
        rate = channel.take(starts + at[:, None])
        blocks = _first_best(rate * weights[:, :, None]) & self._sending.take(chosen, 1)[:, None]
        return blocks, _total((rate * blocks).transpose(2, 0, 1, 3))


class ByStation(Search):
    """Coordinate ascent for many cells: each station in turn takes its best choice on every block, given the rest."""

    def best(self, channel: Singles, weights: Singles) -> tuple[Bools, Singles]:
        own, cells = self._own(channel), np.arange(self._stations)
        blocks = np.zeros(own.shape, bool)
        # Of each cell's chosen vehicle on each block; a silent cell has no weight.
        weight, signal = np.zeros((2, self._stations, *own.shape[2:]), np.float32)
        from_station = np.zeros((self._stations, *weight.shape), np.float32)  # (A, A sending, X, W)
        heard = np.ones(weight.shape, np.float64)  # double, as it is added to and taken from
        sending = np.zeros(weight.shape, bool)
        for station in np.tile(cells, SWEEPS):
            mine = from_station[:, station]
            heard -= mine * sending[station]
            quiet = heard.astype(np.float32)
            harm = weight * (self._bits_per_hz(signal / quiet) - self._bits_per_hz(signal / (quiet + mine)))
            sending[station] = False
            at_mine = 1 + _total((channel[station] * sending).swapaxes(0, 1))
            value = self._bits_per_hz(own[station] / at_mine) * weights[station, :, None]
            sending[station] = value.max(axis=0) > _total(harm)
            blocks[station] = chosen = _first_best(value[None])[0] & sending[station]
            heard += mine * sending[station]
            weight[station], signal[station] = (
                (chosen * weights[station, :, None]).max(0),
                (chosen * own[station]).max(0),
            )
            from_station[station] = (chosen[:, None] * channel[station]).max(axis=0)
            from_station[station, station] = 0
            heard[station] = np.maximum((chosen * at_mine).max(axis=0), 1)
        rate = self._bits_per_hz(signal / heard.astype(np.float32))
        return blocks, _total((rate[:, None] * blocks).transpose(2, 0, 1, 3))


class ByVehicle(Search):
    """Coordinate ascent for `per_vehicle`: each vehicle in turn takes its best block, or none, given the rest."""

    def best(self, channel: Singles, weights: Singles) -> tuple[Bools, Singles]:
        own = self._own(channel)
        blocks = np.zeros(own.shape, bool)
        heard = np.ones(own.shape, np.float64)  # from all other links; double, as it is added to and taken from
        for _ in range(SWEEPS):
            for link in np.ndindex(own.shape[:2]):
                mine = channel[:, :, link[0]].copy()
                mine[link] = 0
                heard -= mine * blocks[link]
                blocks[link] = False
                quiet = heard.astype(np.float32)
                rate = self._bits_per_hz(own / quiet)
                harm = (rate - self._bits_per_hz(own / (quiet + mine))) * (blocks * weights[:, :, None])
                gain = rate[link] * weights[link] - _total(harm.reshape(-1, *harm.shape[2:]))
                blocks[link] = _first_best(gain[None])[0] & (gain > 0)
                heard += mine * blocks[link]
        rate = self._bits_per_hz(own / heard.astype(np.float32))
        return blocks, (rate * blocks).max(axis=2)


def search_for(view: DownlinkView) -> Search:
    if view.settings.allocation == "per_vehicle":
        return ByVehicle(view)
    return EverySet(view) if view.settings.stations <= MOST_EXACT_STATIONS else ByStation(view)


def _first_best(value: Singles) -> Bools:
    """One-hot along axis 1."""
    best = value == value.max(axis=1, keepdims=True)
    taken = best[:, 0].copy()
    for place in range(1, best.shape[1]):
        best[:, place] &= ~taken
        taken |= best[:, place]
    return best


def _total(values: NDArray[Any]) -> Singles:
    """The sum along axis 0. numpy's own changes its order, and so the last bit, when the other axes have length 1."""
    return np.add.reduce(values) if values[0].size > 1 and values.flags.c_contiguous else reduce(np.add, values)
