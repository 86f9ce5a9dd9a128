"""How platoons drive when the loop is closed: the PATH cooperative controller, and cruise control by sensor alone.

Both laws are those of SUMO's car-following model CC (`MSCFModel_CC.cpp`), which gives them as Eqs. 7.39 and 6.18 of
Rajamani's book. Axes: V vehicles, F = V - 1 followers, B platoons of a batch, K ticks of a CAM period.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import SLOT_S, Floats
from v2xlab.bridge.tasks.platoon.model import PERIOD_SLOTS, PlatoonSettings

TICK_SLOTS = 10
TICKS = PERIOD_SLOTS // TICK_SLOTS
TICK_S = TICK_SLOTS * SLOT_S
MIN_ACCELERATION_MPS2, MAX_ACCELERATION_MPS2 = -9.0, 2.5
MAX_SPEED_MPS = 99.0
ACC_LAMBDA_PER_S = 0.1
STANDSTILL_M = 2.0  # from bumper to bumper, where sensor-only control comes to rest
MIN_HEADWAY_S, MAX_HEADWAY_S = 0.1, 2.0


class Period(NamedTuple):
    gap_m: Floats  # (K, F, B) to the vehicle ahead, from antenna to antenna, after each tick
    acceleration_mps2: Floats  # (K, V, B)
    speed_mps: Floats  # (V, B) the mean over the period


class Strings:
    """Platoons along a line, which start at `cruise_mps` (B,) with every gap at `set_point_m` (B,) and no CAM yet."""

    def __init__(self, settings: PlatoonSettings, cruise_mps: Floats, set_point_m: Floats) -> None:
        self._settings, vehicles = settings, settings.platoon_size
        self._speed_mps = np.tile(cruise_mps, (vehicles, 1))
        self._gap_m = self._set_point_m = np.tile(set_point_m, (vehicles - 1, 1))
        self._cruise_mps = self._speed_mps[1:]
        # The time headway that has the same gap at cruising speed, so that falling back is no jolt.
        spare_m = self._set_point_m - settings.vehicle_length_m - STANDSTILL_M
        self._headway_s = (spare_m / np.maximum(self._cruise_mps, 1e-9)).clip(MIN_HEADWAY_S, MAX_HEADWAY_S)
        self._command, self._actuator, self._acceleration = np.zeros((3, *self._speed_mps.shape))
        self._cam_speed_mps, self._cam_command = np.zeros((2, *self._gap_m.shape))
        self._cam_slot = np.full(self._gap_m.shape, -np.inf)  # in which each follower's latest CAM was generated
        self._wary = np.zeros(self._gap_m.shape, bool)
        self._slot = 0

    def drive(self, leader_mps2: Floats, arrival_tick: NDArray[np.int8]) -> Period:
        """Play one CAM period.

        Args:
            leader_mps2: (K, B) what each leader asks of its actuator. The CAM holds the first, and the speed now.
            arrival_tick: (F, B) the tick at whose end each follower has that CAM, or K if it never does.
        """
        generated = self._slot, self._speed_mps[0], leader_mps2[0]
        catch_up = -math.expm1(-TICK_S / self._settings.actuator_lag_s)
        gaps_m, accelerations = np.empty((TICKS, *self._gap_m.shape)), np.empty((TICKS, *self._speed_mps.shape))
        speeds_mps = np.zeros(self._speed_mps.shape)
        for tick in range(TICKS):
            self._command[0] = leader_mps2[tick]
            self._command[1:] = np.minimum(np.maximum(self._followers(), MIN_ACCELERATION_MPS2), MAX_ACCELERATION_MPS2)
            self._actuator += catch_up * (self._command - self._actuator)
            before_mps = self._speed_mps
            self._speed_mps = np.minimum(np.maximum(before_mps + TICK_S * self._actuator, 0.0), MAX_SPEED_MPS)
            self._acceleration = np.divide(self._speed_mps - before_mps, TICK_S, accelerations[tick])
            mean_mps = 0.5 * (before_mps + self._speed_mps)
            speeds_mps += mean_mps
            self._gap_m = np.add(self._gap_m, TICK_S * (mean_mps[:-1] - mean_mps[1:]), gaps_m[tick])
            self._slot += TICK_SLOTS
            arrived = arrival_tick == tick
            for held, value in zip((self._cam_slot, self._cam_speed_mps, self._cam_command), generated, strict=True):
                np.copyto(held, value, where=arrived)
        return Period(gaps_m, accelerations, speeds_mps / TICKS)

    def _followers(self) -> Floats:
        """(F, B) the acceleration that each asks for."""
        settings, own_mps = self._settings, self._speed_mps[1:]
        closing_mps, too_close_m = own_mps - self._speed_mps[:-1], self._set_point_m - self._gap_m
        share, omega, xi = settings.path_c1, settings.path_omega_per_s, settings.path_xi
        leader_gain = share * (xi + math.sqrt(xi * xi - 1)) * omega
        cooperative = (
            (1 - share) * self._acceleration[:-1]
            + share * self._cam_command
            - (2 * xi * omega - leader_gain) * closing_mps
            - leader_gain * (own_mps - self._cam_speed_mps)
            - omega * omega * too_close_m
        )
        stale = self._cam_slot < self._slot - settings.cam_stale_ms
        self._wary = stale | (self._wary & (closing_mps > 0))
        if not self._wary.any():
            return cooperative
        too_close_m += self._headway_s * (own_mps - self._cruise_mps)
        alone = (closing_mps + ACC_LAMBDA_PER_S * too_close_m) / -self._headway_s
        # Sensor-only control spends the gap, and the cooperative law is too soft to take over in the middle of that.
        # So until a follower has stopped closing in, it obeys whichever of the two brakes harder.
        return np.where(stale | (self._wary & (alone < cooperative)), alone, cooperative)
