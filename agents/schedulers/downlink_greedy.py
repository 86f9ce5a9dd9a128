"""The central downlink scheduler, which knows the coming fading of every link. It is no proven optimum."""

import numpy as np

from v2xlab.agents.base import Agent
from v2xlab.agents.schedulers.downlink_search import Singles, search_for
from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Bools, Command, Step
from v2xlab.bridge.tasks.downlink.model import EPISODE_SLOTS, DownlinkOracle, DownlinkView

MOST_WEIGHT, LEAST_WEIGHT = 1e4, 1e-4
HOPELESS = 1.4  # times the mean rate without interference: more than a link can get from picking its best blocks
REHEARSED_GAINS = 200_000  # for one world: a large network goes through fewer slots' fading several times
MOST_REHEARSALS = 9


class Greedy(Agent):
    """Maximises a weighted sum of rates in each slot, with weights that keep the admitted links on pace.

    When an episode starts it rehearses on fading of its own, turns away the link with most left, and repeats until
    all that remain finish. It admits the set with which most finished. V2V pairs count only as interference.
    """

    sees, form = "oracle", "command"

    def act(self, step: Step, seen: DownlinkOracle, explore: bool) -> Command:
        view = seen.view
        if not view.episode_slot:
            self._search = search_for(view)
            # Worlds last, as the search takes them.
            left = (view.left_bits / view.settings.payload_bits).transpose(1, 2, 0).astype(np.float32)
            self._payloads = view.block_bits / view.settings.payload_bits  # of a block at 1 bit/s/Hz
            reach = view.clear_bits_per_hz * (HOPELESS / (view.payload_bits_per_hz * EPISODE_SLOTS))
            self._reach = reach.transpose(1, 2, 0).astype(np.float32)
            self._admitted = self._admit(left, self._rehearsed(step, view))
        left = (view.left_bits / view.settings.payload_bits).transpose(1, 2, 0).astype(np.float32, order="C")
        snr = seen.gain * (view.settings.power_mw / seen.noise_mw)[:, :, :, None]
        channel = self._search.prepare(snr.transpose(1, 2, 3, 4, 0).astype(np.float32, order="C"))
        blocks, _ = self._search.best(channel, _weights(left, view.episode_slot, self._admitted, self._reach))
        return {"blocks": blocks.transpose(3, 0, 1, 2)}

    def _rehearsed(self, step: Step, view: DownlinkView) -> list[Singles]:
        """Prepared channels with fading that depends on the seed, the layout and the slot alone."""
        snr = (view.mean_gain * (-view.settings.power_mw / view.band.noise_mw)).transpose(1, 2, 3, 0)[:, :, :, None]
        shape = (*snr.shape[:3], view.band.subchannels, 1)
        links = draws.mix(np.arange(np.prod(shape))).reshape(shape)
        keys = draws.derive(draws.layout_keys(self.seed, step.layout, draws.Stream.AGENT), step.slot)
        slots = np.clip(REHEARSED_GAINS // links.size, 1, EPISODE_SLOTS)
        faded = (draws.minus_exponential(draws.derive(keys, slot) ^ links) * snr for slot in range(slots))
        return [self._search.prepare(value.astype(np.float32, order="C")) for value in faded]

    def _admit(self, left: Singles, channels: list[Singles]) -> Bools:
        """(A, V, W). Where one link at a time would take too many rehearsals, it turns away several."""
        trying, links = left > 0, left[..., 0].size
        best, most = trying.copy(), np.full(left.shape[2], -1)
        worlds = np.arange(left.shape[2])
        while len(worlds):
            admitted = trying[..., worlds]
            unsent = self._rehearse(left[..., worlds], admitted, self._reach[..., worlds], channels)
            finished = (unsent == 0).sum(axis=(0, 1))
            better = finished > most[worlds]
            best[..., worlds[better]], most[worlds[better]] = admitted[..., better], finished[better]
            missed = (unsent * admitted).reshape(links, -1)
            worst = (-missed).argsort(axis=0, kind="stable")[: -(-links // MOST_REHEARSALS)]
            rank, column = np.nonzero(np.take_along_axis(missed, worst, 0))
            trying[*np.divmod(worst[rank, column], left.shape[1]), worlds[column]] = False
            if not (again := missed.any(axis=0)).all():
                worlds, channels = worlds[again], [channel.compress(again, -1) for channel in channels]
        return best

    def _rehearse(self, left: Singles, admitted: Bools, reach: Singles, channels: list[Singles]) -> Singles:
        left, admitted, reach = map(np.ascontiguousarray, (left, admitted, reach))
        for slot in range(EPISODE_SLOTS):
            _, rate = self._search.best(channels[slot % len(channels)], _weights(left, slot, admitted, reach))
            left = np.maximum(left - rate * self._payloads, 0)
        return left


def _weights(left: Singles, slot: int, admitted: Bools, reach: Singles) -> Singles:
    """The fourth power of how far each link is behind an even pace, from the share of its payload that is `left`."""
    pace = left / (EPISODE_SLOTS - slot)
    behind = np.square(np.square(pace * EPISODE_SLOTS)).clip(1e-20, MOST_WEIGHT)
    return np.where(admitted & (pace <= reach), behind, LEAST_WEIGHT) * (left > 0)
