"""The broadcast task's settings, and what its agents and reward functions are shown.

D counts the vehicles that must choose now, in all worlds together. A resource is a subchannel in one of the L coming
slots: resource (k, s) is subchannel s, k slots after the one that is about to be played.
"""

from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from v2xlab.bridge.contracts import Band, Bools, Floats, Ints, Singles
from v2xlab.bridge.tasks.base import TaskSettings

WARM_UP_SLOTS, EPISODE_SLOTS = 4000, 3000
SENSING_SLOTS = 1000
NEAR_M = 150.0
BIN_M, BINS = 25.0, 21
MAX_AOI_MS = 2000
BUSY_DBM = -94.0  # ETSI TS 103 574
MIN_POWER_DBM = -40.0


class BroadcastSettings(TaskSettings):
    density_per_km: float = Field(100.0, gt=0, le=10_000, description="Vehicles per km of road, all lanes together.")
    road_m: float = Field(5000.0, ge=100, le=1e6, description="The highway's length; times the density, the vehicles.")
    evenly: bool = Field(False, description="Space the vehicles of a built-in map about evenly, and not at random.")
    min_speed_mps: float = Field(70 / 3.6, ge=0, description="The slowest vehicle's speed on a built-in map.")
    max_speed_mps: float = Field(70 / 3.6, ge=0, description="The fastest one's.")
    rate_hz: float = Field(10.0, ge=1, le=50, description="Packets a second, and so the reservation period.")
    generation: Literal["periodic", "etsi"] = Field("periodic", description="Every period, or by the rules for CAMs.")
    packet_bytes: int = Field(190, ge=1, le=10_000, description="Sent once, on one subchannel of one slot.")
    power_dbm: float = Field(23.0, ge=-10, le=40, description="The most that a vehicle may send with.")
    subchannels: int = Field(4, ge=1, le=10, description="Into which the 10 MHz carrier is divided.")
    keep_probability: float = Field(0.0, ge=0, le=0.8, description="Of keeping a resource whose counter runs out.")
    rsrp_threshold_dbm: float = Field(-110.0, ge=-128, le=0, description="The pool's, for excluding reservations.")
    range_m: float = Field(500.0, ge=NEAR_M, le=2000, description="Vehicles within it try to decode a packet.")
    candidates: int = Field(25, ge=2, le=400, description="Resources on a learner's short list.")
    power_steps_db: tuple[Annotated[float, Field(ge=-30, le=0)], ...] = Field(
        (0.0, -6.0), min_length=1, max_length=8, description="A learner's powers, from `power_dbm`."
    )
    age_weight: float = Field(0.0, ge=0, le=1000, description="The reward's charge per 100 ms that a packet waits.")
    harm_weight: float = Field(0.0, ge=0, le=1000, description="Its charge for the delivery that others lose.")

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.period_slots > 100 and self.period_slots % 100:
            raise ValueError(
                f"rate_hz={self.rate_hz:g} is a period of {self.period_slots} ms, and above 100 ms only multiples of "
                "100 can be reserved. Choose 1, 2, 2.5, 5, or from 10 to 50."
            )
        if self.generation == "etsi" and self.period_slots < 100:
            raise ValueError(f"generation='etsi' sends 10 packets a second at most. Lower rate_hz={self.rate_hz:g}.")
        if self.candidates - 1 > self.window_slots * self.subchannels:
            raise ValueError(
                f"candidates={self.candidates} is more than the {self.window_slots * self.subchannels} resources "
                "that a vehicle can choose from. Lower it."
            )
        return self

    @property
    def period_slots(self) -> int:
        return round(1000 / self.rate_hz)

    @property
    def window_slots(self) -> int:
        """L, the selection window."""
        return min(self.period_slots, 100)

    @property
    def counter_range(self) -> tuple[int, int]:
        """The fewest and the most packets of a reservation (TS 36.321, 5.14.1.1)."""
        return round(500 / self.window_slots), round(1500 / self.window_slots)


class Sensed(NamedTuple):
    """What the vehicles that must choose have measured and decoded, and nothing else."""

    world: Ints  # (D,)
    row: Ints  # (D,)
    # (D, J, L, S) all the power on a resource 1 to J windows earlier; 0 if the vehicle was sending, or not yet there
    rssi_mw: Singles
    deaf: Bools  # (D, L) it was sending a period earlier, when this slot's reservations were announced
    reserved_mw: Floats  # (D, L, S) the strongest packet whose control message reserved the resource, or 0
    released_mw: Floats  # (D, L, S) the strongest one a period earlier that reserved nothing, or 0
    # (D, L, S, 4) the reserving vehicle's x and y in m and their rates in m/s, less this one's; NaN unless the packet
    # itself was decoded, as a control message names no sender
    reserver: Floats
    own: Ints  # (D,) the resource that it has held until now, as k x S + s; -1 for a newcomer
    held_ms: Ints  # (D,) since it moved there


class BroadcastView(NamedTuple):
    settings: BroadcastSettings
    band: Band
    slot: int
    shape: tuple[int, int]  # (W, A)
    sensed: Sensed
    short_list: Ints  # (D, candidates) what discrete actions pick from, each as k x S + s


class BroadcastOracle(NamedTuple):
    view: BroadcastView
    position_m: Floats  # (W, A, 2)
    reserved_slot: Ints  # (W, A) a vehicle's reserved slots, modulo the period; -1 if it holds no reservation
    subchannel: Ints  # (W, A)


class Packets(NamedTuple):
    """What became of the last slot's P packets. It is for rewards: a broadcaster gets no acknowledgement."""

    settings: BroadcastSettings
    shape: tuple[int, int]  # (W, A)
    world: Ints  # (P,)
    row: Ints  # (P,)
    delivery: Floats  # (P,) the share of the vehicles within 150 m that decoded it; 1 if there are none
    latency_ms: Ints  # (P,) from its generation to the end of its slot
    harm: Floats  # (P,) the `delivery` that it took from other packets

    def spread(self, values: Floats) -> Floats:
        """(P, ...) as (W, A, ...), with zeros for the vehicles that sent nothing."""
        spread = np.zeros(self.shape + values.shape[1:])
        spread[self.world, self.row] = values
        return spread
