"""The platoon task's constants, its settings, and what a leader or an oracle knows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from v2xlab.bridge.contracts import SLOT_S, Band, Bools, Floats, Ints
from v2xlab.bridge.tasks.base import TaskSettings

PERIOD_SLOTS = 100  # from one CAM to the next, which is its deadline; with the loop open, an episode
PACE_SLOTS = 90  # a paced CAM aims to be done by then
MAX_AOI_MS = 100
MAX_GAP_M = 500.0
MAX_POWER_DBM = 30.0
MAX_POWER_MW = 10 ** (MAX_POWER_DBM / 10)
SILENT = -1  # as a subchannel
V2I, V2V = 0, 1

Levels = Annotated[
    tuple[Annotated[float, Field(ge=-50, le=MAX_POWER_DBM)], ...],
    Field(min_length=1, max_length=32),
    BeforeValidator(lambda value: [value] if isinstance(value, int | float) else value),
]


class PlatoonSettings(TaskSettings):
    platoons: int = Field(7, ge=1, le=500, description="Platoons, each with one agent: its leader.")
    platoon_size: int = Field(5, ge=2, le=100, description="Vehicles in a platoon, the leader included.")
    gap_m: float = Field(25.0, ge=1, le=MAX_GAP_M, description="From one antenna to the next.")
    min_speed_mps: float = Field(
        10.0, ge=0, le=70, description="Each platoon draws one constant speed; this is the lowest."
    )
    max_speed_mps: float = Field(15.0, ge=0, le=70, description="The highest such speed.")
    subchannels: int = Field(3, ge=1, le=256, description="Subchannels that the leaders share.")
    stations: int = Field(1, ge=1, le=1000, description="Roadside units; with `sites`, their number.")
    cam_bytes: int = Field(4000, ge=1, le=10**9, description="The message that each leader owes its followers.")
    v2i_bits_per_hz: float = Field(3.0, gt=0, le=50, description="Spectral efficiency that a status update needs.")
    link_loss_db: float = Field(0.0, ge=0, le=30, description="What schedulers expect a link to lose against capacity.")
    link_bits_per_hz: float = Field(100.0, ge=1, le=100, description="The most that they expect a link to carry.")
    link_leak: float = Field(
        0.0, ge=0, le=1, description="The share of its power that they expect on each other subchannel."
    )
    v2i_levels_dbm: Levels = Field((30.0,), description="Powers of the discrete V2I actions.")
    v2v_levels_dbm: Levels = Field((30.0, 20.0, 10.0, 0.0), description="Powers of the discrete V2V actions.")
    fixed_power: bool = Field(False, description="Send everything at 30 dBm, whatever the action says.")
    observation_fn: str | Callable[..., Any] = Field("reuse", description="`reuse`, `turn`, `paper` or your own.")
    reward_fn: str | Callable[..., Any] = Field("urgency", description="`urgency`, `deadline`, `paper` or your own.")
    cam_weight: float = Field(1.0, ge=0, le=1000, description="Scales the CAM's part of `urgency` against the age.")
    crowding_slope: float = Field(50.0, ge=0, le=1000, description="How fast `urgency` raises it in a crowded band.")
    mec_jobs_per_s: float = Field(20.0, ge=0, le=1000, description="Edge jobs per platoon (Poisson); 0 for none.")
    mec_job_bits: int = Field(4000, ge=1, le=10**9, description="What a job uploads.")
    mec_result_bits: int = Field(1000, ge=0, le=10**9, description="What a job gets back.")
    mec_job_cycles: float = Field(1e7, gt=0, le=1e15, description="A job's work.")
    mec_job_blocks: int = Field(2, ge=1, description="Compute blocks that a job runs on.")
    # No longer than the warm-up, or a job that is never uploaded would not be late before a short layout ends.
    mec_deadline_ms: float = Field(100.0, gt=0, le=PERIOD_SLOTS, description="A slower job counts as failed.")
    mec_blocks: int = Field(20, ge=1, description="Compute blocks of the edge node.")
    mec_block_hz: float = Field(1e9, ge=1, description="Speed of one block.")
    mec_storage_bits: int = Field(1_000_000, ge=1, description="A job that finds the node's storage full is dropped.")
    mec_weight: float = Field(0.0, ge=0, description="Cost per slot of a waiting job; above 0 the queue is observed.")
    closed_loop: bool = Field(False, description="Followers drive by the CAMs that reach them.")
    duration_s: float = Field(20.0, ge=0.1, le=600, description="A closed-loop episode, in tenths of a second.")
    leader_profile: Literal["sinusoidal", "braking", "constant"] = Field("sinusoidal", description="How leaders drive.")
    sway_mps: float = Field(
        1.0, gt=0, le=10, description="Amplitude of the sinusoid that a leader asks to add to its speed."
    )
    sway_hz: float = Field(0.2, ge=0.01, le=2, description="That sinusoid's frequency.")
    braking_mps2: float = Field(8.0, gt=0, le=9, description="A leader's emergency braking, to a stop.")
    braking_at_s: float = Field(2.0, ge=0, description="It begins at a random moment in the 0.1 s after this.")
    vehicle_length_m: float = Field(4.0, ge=1, le=30, description="A shorter gap is a collision.")
    actuator_lag_s: float = Field(0.5, ge=0.01, le=5, description="Time constant of engine and brakes.")
    cam_stale_ms: int = Field(
        300, ge=0, le=10**6, description="A follower whose CAM was generated longer ago uses its sensor alone."
    )
    path_c1: float = Field(0.5, ge=0, le=1, description="The controller's weight C of the leader.")
    path_xi: float = Field(1.0, ge=1, le=5, description="The controller's damping ratio.")
    path_omega_per_s: float = Field(0.5, gt=0, le=5, description="The controller's bandwidth.")
    control_weight: float = Field(0.0, ge=0, le=1000, description="Cost per slot of a metre of spacing error.")

    @property
    def periods(self) -> int:
        """In a scored episode."""
        return round(self.duration_s / (PERIOD_SLOTS * SLOT_S)) if self.closed_loop else 1

    def bits_per_hz(self, sinr: Floats) -> Floats:
        """What a link is expected to carry. The radio alone decides what it does carry."""
        return np.minimum(np.log2(1 + sinr / 10 ** (self.link_loss_db / 10)), self.link_bits_per_hz)

    @property
    def cam_bits(self) -> float:
        return 8.0 * self.cam_bytes

    @property
    def mec_execution_ms(self) -> float:
        return 1e3 * self.mec_job_cycles / (self.mec_job_blocks * self.mec_block_hz)

    @model_validator(mode="after")
    def _possible_together(self) -> Self:
        if self.min_speed_mps > self.max_speed_mps:
            raise ValueError(
                f"min_speed_mps={self.min_speed_mps} is above max_speed_mps={self.max_speed_mps}; set both."
            )
        if self.mec_job_blocks > self.mec_blocks:
            raise ValueError(f"mec_job_blocks={self.mec_job_blocks} could never run on mec_blocks={self.mec_blocks}.")
        if self.mec_job_bits > self.mec_storage_bits:
            raise ValueError(f"mec_job_bits={self.mec_job_bits} never fits mec_storage_bits={self.mec_storage_bits}.")
        return self

    @model_validator(mode="after")
    def _possible_loop(self) -> Self:
        if not self.closed_loop:
            if self.leader_profile != "sinusoidal" or self.control_weight:
                raise ValueError("leader_profile and control_weight need closed_loop=true. Set it, or drop them.")
        elif self.gap_m <= self.vehicle_length_m:
            raise ValueError(
                f"gap_m={self.gap_m:g} is from antenna to antenna, so vehicles of vehicle_length_m="
                f"{self.vehicle_length_m:g} would start in a collision. Choose a longer gap."
            )
        elif abs(self.periods * PERIOD_SLOTS * SLOT_S - self.duration_s) > 1e-9:
            raise ValueError(f"duration_s={self.duration_s:g} ends within a CAM period; give a multiple of 0.1.")
        elif self.leader_profile == "braking" and self.braking_at_s + PERIOD_SLOTS * SLOT_S > self.duration_s:
            raise ValueError(f"braking_at_s={self.braking_at_s:g} is too late for duration_s={self.duration_s:g}.")
        return self


@dataclass(slots=True)
class PlatoonView:
    """What each leader knows: row [w, a] of every array is leader a's. Gains are linear.

    It is the argument of `observation_fn`, and of `reward_fn`, where the gains are still those of the slot just played.
    The arrays are read-only.
    """

    settings: PlatoonSettings
    band: Band
    slot: int  # the coming slot, on a clock that all leaders share
    episode_slot: int  # slots played since the CAM was generated
    aoi_ms: Ints  # (W, A)
    cam_bits: Floats  # (W, A) of the CAM, that the worst follower still lacks
    cam_done: Bools  # (W, A)
    position_m: Floats  # (W, A, 2) the leader's, from its roadside unit
    mean_v2i_gain: Floats  # (W, A) path loss and shadowing; the roadside unit tells all leaders all of these
    mean_v2v_gain: Floats  # (W, A) the same, to the worst follower
    mean_v2v_sir: Floats  # (W, A, A) [w, a, b]: a's worst follower's signal over leader b's, at equal power
    v2i_gain: Floats  # (W, A, S) in the coming slot
    v2v_gain: Floats  # (W, A, S) in the coming slot, to each subchannel's worst follower
    # After the slot just played:
    backlog_bits: Floats  # (W, A) of edge jobs, still to upload
    subchannel: Ints  # (W, A)
    mode: Ints  # (W, A)
    power_dbm: Floats  # (W, A)
    cam_bits_before: Floats  # (W, A)
    v2i_success: Bools  # (W, A)
    interference_mw: Floats  # (W, A, S) with noise: at the worst follower after V2V, else at the roadside unit
    mean_station_gain: Floats  # (W, A, A) [w, a, b]: leader b's at a's roadside unit
    spacing_error_m: Floats  # (W, A) for rewards: the followers' mean distance from `gap_m` as the period began

    @property
    def cam_left(self) -> Floats:
        """(W, A) `cam_bits` as a fraction of the CAM."""
        return self.cam_bits / self.settings.cam_bits

    @property
    def turn(self) -> Ints:
        """(A,) each leader's place in a rota that advances by S a slot: place p < S owns subchannel p."""
        platoons = self.settings.platoons
        first = -self.band.subchannels * self.slot
        return np.arange(first, first + platoons) % platoons


class PlatoonOracle(NamedTuple):
    """Every leader's view, and the coming slot's gain from every leader to every receiver."""

    view: PlatoonView
    to_station: Floats  # (W, A, S) to its own roadside unit
    to_followers: Floats  # (W, A sending, A platoon, followers, S)
    to_stations: Floats  # (W, A sending, A, S) to each leader's roadside unit


def opening_view(settings: PlatoonSettings, band: Band, worlds: int) -> PlatoonView:
    """Nothing sent yet. Positions and gains are only plausible, until the task has been given a scene."""
    shape = worlds, settings.platoons
    by_subchannel, by_leader, none = (*shape, band.subchannels), (*shape, shape[1]), np.broadcast_to(False, shape)
    return PlatoonView(
        settings,
        band,
        slot=0,
        episode_slot=0,
        aoi_ms=np.full(shape, MAX_AOI_MS),
        cam_bits=np.full(shape, settings.cam_bits),
        cam_done=none,
        position_m=np.ones((*shape, 2)),
        mean_v2i_gain=np.full(shape, 1e-10),
        mean_v2v_gain=np.full(shape, 1e-10),
        mean_v2v_sir=np.ones(by_leader),
        v2i_gain=np.full(by_subchannel, 1e-10),
        v2v_gain=np.full(by_subchannel, 1e-10),
        backlog_bits=np.zeros(shape),
        subchannel=np.full(shape, SILENT),
        mode=np.zeros(shape, np.int64),
        power_dbm=np.zeros(shape),
        cam_bits_before=np.full(shape, settings.cam_bits),
        v2i_success=none,
        interference_mw=np.full(by_subchannel, band.noise_mw),
        mean_station_gain=np.broadcast_to(1e-10, by_leader),
        spacing_error_m=np.zeros(shape),
    )


def paced_cam_left(slots_played: int) -> float:
    """The fraction of a CAM that is left after `slots_played` if it is sent evenly; negative once it is overdue."""
    return 1 - slots_played / PACE_SLOTS
