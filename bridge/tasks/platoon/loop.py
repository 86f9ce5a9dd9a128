"""The closed loop: which follower has its CAM when, what the leaders do, and how safely the platoons drove."""

import math

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import SLOT_S, Bools, Floats, Ints
from v2xlab.bridge.tasks.platoon.control import TICK_S, TICK_SLOTS, TICKS, Strings
from v2xlab.bridge.tasks.platoon.model import MAX_GAP_M, PERIOD_SLOTS, PlatoonSettings

_ONSETS = 2**32  # under the task's keys, clear of the platoons' numbers that the edge jobs use
_RUNGS, _ROUNDS = 8, 3  # of the search for a safe gap: 512 steps of about 1%


class ClosedLoop:
    """The platoons of a batch of layouts, from `cruise_mps` (W, A). They cruise through the first period, the warm-up.

    Attributes:
        gap_m: (W, A, F) every follower's gap at the end of the last period.
    """

    def __init__(self, settings: PlatoonSettings, seed: int, layouts: Ints, cruise_mps: Floats) -> None:
        self._settings, self._shape, self._cruise_mps = settings, cruise_mps.shape, cruise_mps.ravel()
        self._strings = Strings(settings, self._cruise_mps, np.full(cruise_mps.size, settings.gap_m))
        self.gap_m = np.full((*self._shape, settings.platoon_size - 1), settings.gap_m)
        root = draws.layout_keys(seed, layouts, draws.Stream.TASK)
        share = draws.uniform(draws.derive(root[:, None], _ONSETS + np.arange(self._shape[1]))).ravel()
        # An emergency does not wait for the next CAM, so it begins anywhere in a period.
        self._onset_tick = round(settings.braking_at_s / TICK_S) + np.floor(share * TICKS)
        self._arrivals: list[NDArray[np.int8]] = []  # of every period, kept for the search for a safe gap
        self._periods = 0
        self._new_cam()

    def begin_episode(self) -> None:
        followers, platoons = self._settings.platoon_size - 1, self._cruise_mps.size
        self._least_m, self._squared_error = np.full((followers, platoons), np.inf), np.zeros(platoons)
        self._energy = np.zeros((2, platoons))  # of the leader's and the last vehicle's acceleration
        self._ticks = 0

    def hear(self, bits: Floats, sent_cam: Ints, cam_done: Bools) -> None:
        """Take one slot's `bits` (W, A, F) at each follower from the rear forwards, where a leader `sent_cam` (W, A).

        Each follower collects its own, so one near the leader may have the CAM early, or be alone in getting it.
        """
        self._lacking_bits -= bits * sent_cam[..., None]
        # What the worst follower has all have, whatever the rounding.
        self._waited_slots += (self._lacking_bits > 0) & ~cam_done[..., None]

    def drive(self) -> Floats:
        """Play the period that is ending. Returns each vehicle's mean speed over it: (W, A, V)."""
        settings = self._settings
        arrival_tick = (self._waited_slots[..., ::-1] // TICK_SLOTS).reshape(self._cruise_mps.size, -1).T.copy()
        period = self._strings.drive(self._leader_mps2(self._periods), arrival_tick)
        if settings.leader_profile == "braking":
            self._arrivals.append(arrival_tick)
        self._periods += 1
        self._new_cam()

        self.gap_m = period.gap_m[-1].T.reshape(self.gap_m.shape)
        self._least_m = np.minimum(self._least_m, period.gap_m.min(axis=0))
        # Python's sum keeps one order whatever the batch, and numpy's does not.
        self._squared_error += sum(sum(np.square(period.gap_m - settings.gap_m), np.zeros(arrival_tick.shape)))
        scored_from = max(0, self._unscored_ticks() - self._ticks)
        self._energy += sum(np.square(period.acceleration_mps2[scored_from:, [0, -1]]))
        self._ticks += TICKS
        return period.speed_mps.T.reshape(*self._shape, -1)

    def metrics(self) -> dict[str, Floats]:
        settings, by_world = self._settings, self._shape
        samples = self._ticks * (settings.platoon_size - 1)
        leader, last = self._energy
        found = {
            "spacing_error_m": np.sqrt(self._squared_error.reshape(by_world).mean(axis=1) / samples),
            "min_gap_m": self._least_m.min(axis=0).reshape(by_world).min(axis=1),
            "string_gain": np.sqrt(last / np.where(leader > 0, leader, np.nan)).reshape(by_world).mean(axis=1),
            "collisions": 1.0 * (self._least_m < settings.vehicle_length_m).sum(axis=0).reshape(by_world).sum(axis=1),
        }
        if settings.leader_profile == "braking":
            found["safe_gap_m"] = self._safe_gap_m().reshape(by_world).max(axis=1)
        return found

    def _new_cam(self) -> None:
        self._lacking_bits = np.full(self.gap_m.shape, self._settings.cam_bits)
        self._waited_slots = np.zeros(self.gap_m.shape, np.int8)

    def _leader_mps2(self, period: int) -> Floats:
        """(K, W A) what the leaders ask of their actuators. One that has stopped keeps its brakes on."""
        settings = self._settings
        tick = ((period - 1) * TICKS + np.arange(TICKS))[:, None]
        if settings.leader_profile == "braking":
            return np.where(tick >= self._onset_tick, -settings.braking_mps2, 0.0)
        omega = 2 * math.pi * settings.sway_hz
        peak_mps2 = settings.sway_mps * omega * (settings.leader_profile == "sinusoidal" and period > 0)
        return np.broadcast_to(peak_mps2 * np.cos(omega * TICK_S * (tick + 0.5)), (TICKS, self._cruise_mps.size))

    def _unscored_ticks(self) -> int:
        """A sway's gain is taken once it has settled: over the whole cycles that fit the episode's second half."""
        settings = self._settings
        if settings.leader_profile != "sinusoidal":
            return 0
        episode_s = settings.periods * PERIOD_SLOTS * SLOT_S
        cycles = max(1, math.floor(episode_s / 2 * settings.sway_hz + 1e-9))
        return round((episode_s - cycles / settings.sway_hz) / TICK_S)

    def _safe_gap_m(self) -> Floats:
        """(W A,) the shortest set point at which each platoon, given the same CAMs at the same times, has no collision.

        Each round drives a ladder of set points side by side, and goes on above the highest that had a collision.
        """
        settings, platoons = self._settings, self._cruise_mps.size
        low_m, ratio = np.full(platoons, settings.vehicle_length_m), MAX_GAP_M / settings.vehicle_length_m
        rungs = np.arange(1, _RUNGS)[:, None]
        for _ in range(_ROUNDS):
            ratio **= 1 / _RUNGS
            strings = Strings(settings, np.tile(self._cruise_mps, len(rungs)), (low_m * ratio**rungs).ravel())
            least_m = np.full(len(rungs) * platoons, np.inf)
            for period, arrival_tick in enumerate(self._arrivals):
                leader_mps2 = np.tile(self._leader_mps2(period), len(rungs))
                gap_m = strings.drive(leader_mps2, np.tile(arrival_tick, len(rungs))).gap_m
                least_m = np.minimum(least_m, gap_m.min(axis=(0, 1)))
            low_m = low_m * ratio ** (rungs * (least_m.reshape(-1, platoons) < settings.vehicle_length_m)).max(axis=0)
        return low_m * ratio
