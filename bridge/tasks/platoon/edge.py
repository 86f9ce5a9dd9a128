"""Edge computing: jobs that vehicles send through their leader to a node at the roadside unit.

A job is relayed along the platoon, uploaded, executed, and answered back along the platoon. Only the upload uses the
shared subchannels, so only it needs the slot loop; the other stages are worked out when a period begins and ends.
"""

import bisect
import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import SLOT_S, Band, Floats, Ints
from v2xlab.bridge.tasks.platoon.model import MAX_POWER_MW, PERIOD_SLOTS, PlatoonSettings

# The edge node answers at 46 dBm. Its 18 dBi antenna and a vehicle's noise figure leave the downlink 6 dB above the
# uplink, which has the roadside unit's 8 dBi and noise figure.
_DOWNLINK_MW = 10 ** ((46 + 6) / 10)

_Job = tuple[int, int, float]  # the slots in which it reaches the leader and in which it was born; its response, ms


class Latency(NamedTuple):
    relay_ms: Any
    upload_ms: Any
    execution_ms: Any
    response_ms: Any


def closed_form(settings: PlatoonSettings, hops: Any, v2v_bps: Any, v2i_bps: Any, down_bps: Any) -> Latency:
    """One job's latency without queueing (the paper's Eqs. 6 to 12), `hops` places behind its leader.

    The arguments are numbers, or arrays that broadcast. The result comes back over the same hops.
    """
    hop_ms_per_bit = 1e3 * hops / v2v_bps
    return Latency(
        settings.mec_job_bits * hop_ms_per_bit,
        1e3 * settings.mec_job_bits / v2i_bps,
        settings.mec_execution_ms,
        settings.mec_result_bits * (1e3 / down_bps + hop_ms_per_bit),
    )


def clear_rate_bps(settings: PlatoonSettings, band: Band, received_mw: Floats) -> Floats:
    """On one subchannel, without interference."""
    snr = received_mw / (band.noise_mw * 10 ** (settings.link_loss_db / 10))
    return np.minimum(band.subchannel_hz / np.log(2) * np.log1p(snr), band.subchannel_hz * settings.link_bits_per_hz)


def clear_rates_bps(settings: PlatoonSettings, band: Band, one_gap_gain: Floats, v2i_gain: Floats) -> Floats:
    """(2, ...) from a vehicle to the next, and from the edge node to a leader."""
    return clear_rate_bps(settings, band, np.array([one_gap_gain * MAX_POWER_MW, v2i_gain * _DOWNLINK_MW]))


def jobs_waiting(backlog_bits: Floats, settings: PlatoonSettings) -> Floats:
    """Jobs with any bit still to upload."""
    return np.ceil(backlog_bits / settings.mec_job_bits - 1e-9)


class EdgeQueues:
    """Every platoon's upload queue, and every world's edge node. Slots are 1 ms, so both count time here."""

    def __init__(self, settings: PlatoonSettings, seed: int, layouts: Ints) -> None:
        self._settings, self._worlds = settings, len(layouts)
        root = draws.layout_keys(seed, layouts, draws.Stream.TASK)
        self._keys = draws.derive(root[:, None], np.arange(settings.platoons)).reshape(-1, 1)
        mean = settings.mec_jobs_per_s * SLOT_S * PERIOD_SLOTS
        self._numbers = numbers = np.arange(int(mean + 8 * mean**0.5) + 8)  # more jobs than these never come
        log_factorials = np.cumsum(np.log(np.maximum(numbers, 1)))
        self._poisson_cdf = np.cumsum(np.exp(numbers * math.log(mean) - mean - log_factorials))
        self._queues: list[list[_Job]] = [[] for _ in self._keys]  # in the order in which they reach the leader
        self._waiting = np.zeros((1, len(self._keys)))
        self._finishes_ms: list[deque[float]] = [deque() for _ in layouts]  # of the jobs that each node holds
        self._settled: list[Floats] = []  # of each period of the episode: a job's world and its `Latency`

    def begin(self, slot: int, v2v_bps: Floats, down_bps: Floats, same_episode: bool = False) -> Floats:
        """Draw the period's jobs. Returns how many reach each leader in each of its slots: (slots, W x A)."""
        self._start, numbers = slot, self._numbers
        if not same_episode:
            self._settled = []
        values = draws.uniform(draws.derive(self._keys, slot << 16 | np.arange(2 * len(numbers) + 1)))
        queue, number = np.nonzero(self._poisson_cdf < values[:, -1:])
        born = slot + (values[queue, number] * PERIOD_SLOTS).astype(np.int64)
        hops = (values[queue, number + len(numbers)] * self._settings.platoon_size).astype(np.int64)
        relay_ms, _, _, response_ms = closed_form(self._settings, hops, v2v_bps.take(queue), 1, down_bps.take(queue))
        ready = born + np.ceil(np.minimum(relay_ms, 1e12)).astype(np.int64)
        jobs = zip(ready.tolist(), born.tolist(), response_ms.tolist(), strict=True)
        for index, job in zip(queue.tolist(), jobs, strict=True):
            bisect.insort(self._queues[index], job)

        self._arriving = np.zeros((PERIOD_SLOTS, len(self._queues)))
        for index, in_queue in enumerate(self._queues):
            for job in reversed(in_queue):
                if job[0] < slot:
                    break
                if job[0] < slot + PERIOD_SLOTS:
                    self._arriving[job[0] - slot, index] += 1
        return self._arriving

    def end(self, backlog_bits: Floats) -> None:
        """Settle the period's jobs, given the bits left after each of its slots (slots, W x A).

        A job that is still waiting past its deadline is settled now, with its wait so far: left out, a starved
        platoon would improve the mean.
        """
        settings, start = self._settings, self._start
        platoons, execution_ms, end = settings.platoons, settings.mec_execution_ms, start + PERIOD_SLOTS
        settled_before, settled_now = start - settings.mec_deadline_ms, end - settings.mec_deadline_ms
        waiting = jobs_waiting(backlog_bits, settings)
        uploaded = (np.concatenate([self._waiting, waiting[:-1]]) + self._arriving - waiting).astype(np.int64).ravel()
        self._waiting = waiting[-1:]
        settled: list[tuple[float, ...]] = []
        places = np.flatnonzero(uploaded > 0)
        for place in places.repeat(uploaded[places]).tolist():
            slot, index = divmod(place, len(self._queues))
            ready, born, response_ms = self._queues[index].pop(0)
            world, now_ms = index // platoons, start + slot + 1
            at_node_ms = self._execute(self._finishes_ms[world], now_ms, execution_ms)
            if born >= settled_before:
                settled.append((world, ready - born, now_ms - ready, at_node_ms, response_ms))
        for index, in_queue in enumerate(self._queues):
            for ready, born, response_ms in in_queue:
                if settled_before <= born < settled_now:
                    waited_ms = max(0, end - ready)
                    settled.append((index // platoons, ready - born, waited_ms, execution_ms, response_ms))
        self._settled.append(np.array(settled).reshape(-1, 5))

    def metrics(self) -> dict[str, Floats]:
        """Of the jobs settled in the last episode; NaN for a world that has none."""
        columns = np.concatenate(self._settled).T
        world, parts = columns[0].astype(np.int64), columns[1:]
        latency_ms = parts[0] + parts[1] + parts[2] + parts[3]
        served = ~np.isnan(latency_ms)

        def mean(values: Floats, among: Any) -> Floats:
            count = np.bincount(world[among], minlength=self._worlds)
            return np.bincount(world[among], values[among], self._worlds) / np.where(count, count, np.nan)

        count = np.bincount(world[served], minlength=self._worlds)
        in_order = np.append(latency_ms[served][np.lexsort((latency_ms[served], world[served]))], np.nan)
        p95_place = np.where(count, np.cumsum(count) - count + np.ceil(0.95 * count).astype(np.int64) - 1, -1)
        return {
            "mec_latency_ms": mean(latency_ms, served),
            **{f"mec_{name}": mean(part, served) for name, part in zip(Latency._fields, parts, strict=True)},
            "mec_p95_ms": in_order[p95_place],
            "mec_total_ms": np.bincount(world[served], latency_ms[served], self._worlds).astype(np.float64),
            "mec_failed": mean(1.0 - (latency_ms <= self._settings.mec_deadline_ms), slice(None)),
        }

    def _execute(self, finishes_ms: deque[float], now_ms: int, execution_ms: float) -> float:
        """Waiting and running time of a job that reaches a node now; NaN if storage is full and it is dropped."""
        settings = self._settings
        while finishes_ms and finishes_ms[0] <= now_ms:
            finishes_ms.popleft()
        if (len(finishes_ms) + 1) * settings.mec_job_bits > settings.mec_storage_bits:
            return math.nan
        at_once = settings.mec_blocks // settings.mec_job_blocks
        finishes_ms.append((finishes_ms[-at_once] if len(finishes_ms) >= at_once else now_ms) + execution_ms)
        return finishes_ms[-1] - now_ms
