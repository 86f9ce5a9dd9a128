"""Downlink schedulers in which each station uses only what it knows itself."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from v2xlab.agents.base import Agent
from v2xlab.agents.lots import slot_uniforms
from v2xlab.bridge.contracts import Command, Floats, Ints, Step
from v2xlab.bridge.tasks.downlink.model import DownlinkView

_LEAST = 1e-30


class Scheduler(Agent):
    """It never reads `step.obs`, which takes longer to build than the rest of the task's slot."""

    spares: ClassVar[Mapping[str, Any]] = {"observation_fn": "none"}


class Random(Scheduler):
    """Uniform over all choices. One that is a finished vehicle, or an empty place, leaves the block silent."""

    def act(self, step: Step, seen: object, explore: bool) -> Ints:
        heads, choices = self.spec.choices
        return (slot_uniforms(self.seed, step, (self.spec.agents, heads)) * choices).astype(np.int64)


class RoundRobin(Scheduler):
    """Deals the blocks in turn to the unfinished vehicles; who is first advances each slot.

    With one block for each vehicle, the vehicles of all cells take successive blocks, one further on each slot.
    """

    sees, form = "view", "command"

    def act(self, step: Step, seen: DownlinkView, explore: bool) -> Command:
        unfinished, blocks = seen.unfinished, np.arange(seen.band.subchannels)
        place = unfinished.cumsum(axis=2)[..., None] - 1
        if seen.settings.allocation == "per_rb":
            turn = (blocks + seen.slot) % np.maximum(place[:, :, -1:] + 1, 1)
            return {"blocks": (turn == place) & unfinished[..., None]}
        return {"blocks": (seen.settings.first_links + place + seen.slot) % len(blocks) == blocks}


class Ranking(Scheduler):
    """Gives each block to the unfinished vehicle with the highest score, if that is above 0.

    With one block for each vehicle, it matches vehicles and blocks from the highest score down.
    """

    sees, form = "view", "command"

    @abstractmethod
    def score(self, view: DownlinkView) -> Floats:
        """(W, A, V, X), or (W, A, V, 1) if all blocks are alike."""

    def act(self, step: Step, seen: DownlinkView, explore: bool) -> Command:
        score = self.score(seen) * seen.unfinished[..., None]
        vehicles, blocks = seen.blocks.shape[2:]
        if seen.settings.allocation == "per_rb":
            return {"blocks": (score.argmax(axis=2, keepdims=True) == np.arange(vehicles)[:, None]) & (score > 0)}
        # Between equal blocks each cell starts at a different one.
        score = score * (1 - 1e-12 * ((np.arange(blocks) - seen.settings.first_links) % blocks))
        given = np.zeros(score.shape, bool)
        for _ in range(min(vehicles, blocks)):
            best = score.reshape(*score.shape[:2], -1).argmax(axis=2)[..., None, None]
            vehicle, block = best // blocks == np.arange(vehicles)[:, None], best % blocks == np.arange(blocks)
            given |= vehicle & block & (score > 0)
            score = score * ~(vehicle | block)
        return {"blocks": given}


class LeastRemaining(Ranking):
    """The vehicle with the fewest bits left."""

    def score(self, view: DownlinkView) -> Floats:
        return _per_bit_left(np.ones(1), view)


class EarliestFinish(Ranking):
    """The vehicle that would finish first, at its mean SINR with all stations sending."""

    def score(self, view: DownlinkView) -> Floats:
        return _per_bit_left(view.settings.bits_per_hz(view.mean_sinr), view)


class ReuseThree(Ranking):
    """Each station keeps to a third of the blocks, which rotates, for the vehicle that would finish first alone."""

    def score(self, view: DownlinkView) -> Floats:
        station = np.arange(view.settings.stations)[:, None, None]
        return _per_bit_left(view.clear_bits_per_hz, view) * (
            (np.arange(view.band.subchannels) + view.slot) % 3 == station % 3
        )


class MaxRate(Ranking):
    """The vehicle with the highest rate, at the coming slot's gain and the last interference reported."""

    def score(self, view: DownlinkView) -> Floats:
        return view.settings.bits_per_hz(view.gain * view.settings.power_mw / view.interference_mw)


class ProportionalFair(MaxRate):
    """That rate over a running mean of what the vehicle has received."""

    SMOOTHING = 0.1

    def score(self, view: DownlinkView) -> Floats:
        if not view.reported_slots:
            self._mean_rate = np.ones(view.left_bits.shape)
        else:
            self._mean_rate += self.SMOOTHING * (view.delivered_bits / view.block_bits - self._mean_rate)
        return super().score(view) / self._mean_rate[..., None]


def _per_bit_left(rate: Floats, view: DownlinkView) -> Floats:
    return (rate / np.maximum(view.left_bits, _LEAST))[..., None]
