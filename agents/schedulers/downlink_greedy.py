"""The central downlink scheduler, which knows the coming fading of every link. It is no proven optimum."""

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from v2xlab.agents.schedulers.downlink import Scheduler
from v2xlab.agents.schedulers.downlink_search import search_for
from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Bools, Command, Floats, Ints, Singles, Step
from v2xlab.bridge.tasks.downlink.model import EPISODE_SLOTS, DownlinkOracle, DownlinkView

MOST_WEIGHT, LEAST_WEIGHT = 1e4, 1e-4
HOPELESS = 1.4  # times the mean rate without interference: more than a link can get from picking its best blocks
REHEARSED_GAINS = 200_000  # for one world: a large network goes through fewer slots' fading several times
MOST_REHEARSALS = 9
MISJUDGED = 0.005  # of a payload, between what a link was expected to get and what it got


class Greedy(Scheduler):
    """Maximises a weighted sum of rates in each slot, with weights that keep the admitted links on pace.

    When an episode starts it rehearses on fading of its own, turns away the link with most left, and repeats until
    all that remain finish. It admits the set with which most finished. V2V pairs count only as interference.

    Pacing at wrong rates would have every link just miss the deadline. So where the radio does not deliver what was
    expected, as with transport blocks, it gives that up and finishes the links one after another. So it does
    in a large network, whose admission is coarse, if that finishes more links in a rehearsal.

    Its arrays have the worlds last, (A, V, W), as the search takes them. Amounts are shares of a payload.
    """

    sees, form = "oracle", "command"

    def act(self, step: Step, seen: DownlinkOracle, explore: bool) -> Command:
        view, slot = seen.view, seen.view.episode_slot
        left = _worlds_last(view.left_bits / view.settings.payload_bits)
        if not slot:
            self._search, self._scale = search_for(view), view.block_bits / view.settings.payload_bits
            self._reach = _worlds_last(view.clear_bits_per_hz * (HOPELESS / (view.payload_bits_per_hz * EPISODE_SLOTS)))
            self._awaited: deque[Singles] = deque()
            self._expected = np.zeros_like(left)  # of the slots reported
            self._admitted, self._unpaced = self._plan(self._rehearsed(step, view), left)
        while len(self._awaited) > slot - view.reported_slots:
            self._expected += self._awaited.popleft()
        self._unpaced |= (abs(1 - left - self._expected) * (left > 0) > MISJUDGED).any(axis=(0, 1))
        if self._awaited:  # on a late radio
            left = np.maximum(left - sum(self._awaited), 1e-6) * (left > 0)
        weights = _weights(left, slot, self._admitted, self._reach)
        if self._unpaced.any():
            weights = np.where(self._unpaced, _in_turn(left, slot, self._reach), weights)
        snr = _worlds_last(seen.gain * (view.settings.power_mw / seen.noise_mw)[:, :, :, None])
        blocks, rate = self._search.best(self._search.prepare(snr), weights)
        self._awaited.append(rate * self._scale)
        return {"blocks": blocks.transpose(3, 0, 1, 2)}

    def _plan(self, channels: list[Singles], left: Singles) -> tuple[Bools, Bools]:
        """The links to admit, and (W,) the worlds that do better to finish theirs in turn."""
        admitted, paced = self._admit(channels, left)
        if left[..., 0].size <= MOST_REHEARSALS:
            return admitted, np.zeros(len(paced), bool)
        unsent = self._rehearse(channels, left, partial(_in_turn, reach=self._reach))
        return admitted, (unsent == 0).sum(axis=(0, 1)) > paced

    def _rehearse(self, channels: list[Singles], unsent: Singles, weigh: Callable[[Singles, int], Singles]) -> Singles:
        """What is left at the deadline."""
        for slot in range(EPISODE_SLOTS):
            _, rate = self._search.best(channels[slot % len(channels)], weigh(unsent, slot))
            unsent = np.maximum(unsent - rate * self._scale, 0)
        return unsent

    def _admit(self, channels: list[Singles], left: Singles) -> tuple[Bools, Ints]:
        """The best set, and (W,) how many finish with it. In a large network it turns several links away at a time."""
        links, trying = left[..., 0].size, left > 0
        best, most, worlds = trying.copy(), np.full(left.shape[2], -1), np.arange(left.shape[2])
        while len(worlds):
            admitted, reach = trying.take(worlds, 2), self._reach.take(worlds, 2)
            unsent = self._rehearse(channels, left.take(worlds, 2), partial(_weights, admitted=admitted, reach=reach))
            finished = (unsent == 0).sum(axis=(0, 1))
            better = finished > most[worlds]
            best[..., worlds[better]], most[worlds[better]] = admitted[..., better], finished[better]

            missed = (unsent * admitted).reshape(links, -1)
            worst = (-missed).argsort(axis=0, kind="stable")[: -(-links // MOST_REHEARSALS)]
            rank, column = np.nonzero(np.take_along_axis(missed, worst, 0))
            trying[*np.divmod(worst[rank, column], left.shape[1]), worlds[column]] = False
            if not (again := missed.any(axis=0)).all():
                worlds, channels = worlds[again], [channel.compress(again, -1) for channel in channels]
        return best, most

    def _rehearsed(self, step: Step, view: DownlinkView) -> list[Singles]:
        """Prepared channels with fading that depends on the seed, the layout and the slot alone."""
        snr = _worlds_last(view.mean_gain[..., None] * (view.settings.power_mw / view.band.noise_mw))
        shape = (*snr.shape[:3], view.band.subchannels, 1)
        links = draws.mix(np.arange(np.prod(shape))).reshape(shape)
        keys = draws.derive(draws.layout_keys(self.seed, step.layout, draws.Stream.AGENT), step.slot)
        slots = np.clip(REHEARSED_GAINS // links.size, 1, EPISODE_SLOTS)
        fading = (draws.minus_exponential(draws.derive(keys, slot) ^ links) for slot in range(slots))
        return [self._search.prepare(minus.astype(np.float32) * -snr) for minus in fading]


def _weights(left: Singles, slot: int, admitted: Bools, reach: Singles) -> Singles:
    """The fourth power of how far each link is behind an even pace."""
    pace = left / (EPISODE_SLOTS - slot)
    behind = np.square(np.square(pace * EPISODE_SLOTS)).clip(1e-20, MOST_WEIGHT)
    return np.where(admitted & (pace <= reach), behind, LEAST_WEIGHT) * (left > 0)


def _in_turn(left: Singles, slot: int, reach: Singles) -> Singles:
    """Weights that favour the links nearest to finishing, among those that still can."""
    in_reach = left * HOPELESS <= reach * (EPISODE_SLOTS - slot)
    return np.where(in_reach, 1 / (left + 0.3), LEAST_WEIGHT) * (left > 0)


def _worlds_last(values: Floats) -> Singles:
    return values.transpose(*range(1, values.ndim), 0).astype(np.float32, order="C")
