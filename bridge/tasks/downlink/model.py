"""The downlink task's constants, its settings, and what a station or an oracle knows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from v2xlab.bridge.contracts import SLOT_S, Band, Bools, Floats, Ints
from v2xlab.bridge.tasks.base import TaskSettings

EPISODE_SLOTS = 100  # also the deadline
MAX_STATIONS = MAX_LOAD = 100
MAX_FLUID_STATIONS, MAX_FLUID_VEHICLES = 5, 30
MIN_SPACING_M, MAX_SPACING_M = 100, 5000
FADED = float(np.exp(-np.euler_gamma))  # at a high SNR, Rayleigh fading costs as much rate as this factor does


class DownlinkSettings(TaskSettings):
    stations: int = Field(
        3, ge=1, le=MAX_STATIONS, description="Base stations, each an agent; with `sites`, their number."
    )
    vehicles_per_station: int | tuple[int, ...] = Field(
        3, description="Served in each cell, from 1 to 100; or a list by cell."
    )
    spacing_m: float | tuple[float, ...] = Field(
        500.0, description="Between stations on the highway, from 100 to 5,000; or a list of the gaps."
    )
    subchannels: int = Field(8, ge=1, le=256, description="Resource blocks that the stations share.")
    payload_kb: float = Field(200.0, ge=1e-3, le=1e6, description="Owed to each vehicle in 100 ms; 1 KB is 8,000 bits.")
    power_dbm: float = Field(23.0, ge=-50, le=60, description="A station's power on each block that it uses.")
    speed_mps: float = Field(15.0, ge=0, le=70, description="Of every vehicle on a built-in map.")
    density_per_km: float = Field(0.0, ge=0, le=10_000, description="Of all vehicles; 0 for enough to fill each cell.")
    allocation: Literal["per_rb", "per_vehicle"] = Field(
        "per_rb", description="A station picks a vehicle for each block, or one block for each vehicle."
    )
    observation_fn: str | Callable[..., Any] = Field(
        "reuse", description="`reuse`, `cqi`, `gain`, `paper`, `none` or your own."
    )
    reward_fn: str | Callable[..., Any] = Field("paper", description="`paper`, `recurring`, `airtime` or your own.")
    bits_weight: float = Field(2.8, ge=0, le=1000, description="The reward for the bits of one whole payload.")
    finish_weight: float = Field(1.2, ge=0, le=1000, description="The reward for finishing, and the cost of failing.")
    v2v_pairs: int = Field(0, ge=0, le=MAX_LOAD, description="V2V pairs in each cell, which share the blocks.")
    v2v_payload_kb: float = Field(50.0, ge=1e-3, le=1e6, description="What each pair must deliver in 100 ms.")
    v2v_power_dbm: float = Field(23.0, ge=-50, le=60, description="A pair's power.")
    v2v_weight: float = Field(1.0, ge=0, le=1000, description="A pair's reward, against that of a served vehicle.")
    expected_share: float = Field(1.0, gt=0, le=1, description="The share of Shannon's rate that stations expect.")
    expected_max_bits_per_hz: float = Field(
        100.0, gt=0, le=100, description="The most that stations expect of a block."
    )
    fluid_bound: bool = Field(False, description="Add the metric fluid_bound, at one integer programme an episode.")

    @property
    def loads(self) -> Ints:
        """(A,) vehicles to serve in each cell."""
        return np.broadcast_to(self.vehicles_per_station, self.stations)

    @property
    def first_links(self) -> Ints:
        """(A, 1, 1) how many vehicles the cells before each one serve."""
        return (self.loads.cumsum() - self.loads)[:, None, None]

    @property
    def payload_bits(self) -> float:
        return 8000 * self.payload_kb

    @property
    def v2v_payload_bits(self) -> float:
        return 8000 * self.v2v_payload_kb

    @property
    def power_mw(self) -> float:
        return 10 ** (self.power_dbm / 10)

    def bits_per_hz(self, sinr: NDArray[Any]) -> NDArray[Any]:
        """The spectral efficiency that a station expects at a linear `sinr`. What arrives is up to the radio."""
        return self.expected(np.log2(sinr + 1))

    def expected(self, rate: NDArray[Any]) -> NDArray[Any]:
        """The same from Shannon's `rate`."""
        if (self.expected_share, self.expected_max_bits_per_hz) == (1, 100):
            return rate
        return np.minimum(self.expected_share * rate, self.expected_max_bits_per_hz)

    @field_validator("vehicles_per_station", "spacing_m", mode="before")
    @classmethod
    def _numbers(cls, value: Any) -> Any:
        if any(isinstance(item, bool) for item in (value if isinstance(value, list | tuple) else [value])):
            raise ValueError("input should be a number or a list of numbers")
        return value

    @model_validator(mode="after")
    def _possible_together(self) -> Self:
        for name, count, low, high in [
            ("vehicles_per_station", self.stations, 1, MAX_LOAD),
            ("spacing_m", self.stations - 1, MIN_SPACING_M, MAX_SPACING_M),
        ]:
            value = getattr(self, name)
            if isinstance(value, tuple) and len(value) != count:
                raise ValueError(
                    f"{name}={list(value)} does not fit stations={self.stations}; give one number or a list of {count}."
                )
            if not all(low <= item <= high for item in (value if isinstance(value, tuple) else [value])):
                raise ValueError(f"{name}={value} is not possible: give values from {low} to {high}.")
        if self.fluid_bound and (self.stations > MAX_FLUID_STATIONS or self.loads.sum() > MAX_FLUID_VEHICLES):
            raise ValueError(
                f"fluid_bound would take too long: it allows at most {MAX_FLUID_STATIONS} stations and "
                f"{MAX_FLUID_VEHICLES} served vehicles. Use fewer, or turn it off."
            )
        return self


@dataclass(slots=True)
class DownlinkView:
    """What each station knows: row [w, a] of every array is station a's. Gains are linear.

    V is the most vehicles that a cell serves, X the blocks and P a cell's V2V pairs. An empty place has no bits left
    and no gain. It is the argument of `observation_fn`, and of `reward_fn`, which is called once for each report.
    The arrays are read-only.
    """

    settings: DownlinkSettings
    band: Band
    slot: int  # the coming slot, on a clock that all stations share
    episode_slot: int  # slots played since the payloads arrived
    reported_slots: int  # of those, the ones whose results are in: fewer on a radio that reports late
    # Fixed for an episode:
    present: Bools  # (W, A, V)
    mean_gain: Floats  # (W, A, V, A) path loss and shadowing from every station, as the vehicles measure it
    mean_snr: Floats  # (W, A, V)
    mean_sinr: Floats  # (W, A, V) of mean powers, with all other stations sending
    v2v_present: Bools  # (W, A, P)
    v2v_block: Ints  # (W, A, P)
    # From the own station in the coming slot; on ns3-lte, what the last channel reports imply:
    gain: Floats  # (W, A, V, X)
    # After the last slot reported:
    left_bits: Floats  # (W, A, V)
    delivered_bits: Floats  # (W, A, V) in that slot
    v2v_left_bits: Floats  # (W, A, P)
    v2v_delivered_bits: Floats  # (W, A, P)
    blocks: Bools  # (W, A, V, X) what each vehicle had in that slot
    interference_mw: Floats  # (W, A, V, X) noise, other cells and V2V pairs, on every block

    @property
    def unfinished(self) -> Bools:
        """(W, A, V)"""
        return self.left_bits > 0

    @property
    def block_bits(self) -> float:
        """What one block carries in one slot at 1 bit/s/Hz."""
        return self.band.subchannel_hz * SLOT_S

    @property
    def payload_bits_per_hz(self) -> float:
        """The rate at which one payload takes a whole episode, on all the blocks that a vehicle can have."""
        blocks = self.band.subchannels if self.settings.allocation == "per_rb" else 1
        return self.settings.payload_bits / (self.block_bits * blocks * EPISODE_SLOTS)

    @property
    def clear_bits_per_hz(self) -> Floats:
        """(W, A, V) about the mean over fading, without interference."""
        return self.settings.bits_per_hz(self.mean_snr * FADED)


class DownlinkOracle(NamedTuple):
    """Every station's view, and what reaches every served vehicle in the coming slot."""

    view: DownlinkView
    gain: Floats  # (W, A, V, A sending, X)
    noise_mw: Floats  # (W, A, V, X) with the interference of the V2V pairs


def opening_view(
    settings: DownlinkSettings,
    band: Band,
    slot: int,
    present: Bools,
    left_bits: Floats,
    mean_gain: Floats,
    v2v_block: Ints,
) -> DownlinkView:
    """Nothing sent yet. `present` and `left_bits` are (W, A, V + P): the served vehicles, and then the V2V pairs."""
    vehicles, shape = mean_gain.shape[2], (*mean_gain.shape[:3], band.subchannels)
    served, v2v = np.s_[:, :, :vehicles], np.s_[:, :, vehicles:]
    snr, own = mean_gain * (settings.power_mw / band.noise_mw), np.eye(settings.stations, dtype=bool)[:, None]
    mean_snr, nothing = (snr * own).sum(axis=3), np.zeros(present.shape)
    return DownlinkView(
        settings,
        band,
        slot=slot,
        episode_slot=0,
        reported_slots=0,
        present=present[served],
        mean_gain=mean_gain,
        mean_snr=mean_snr,
        mean_sinr=mean_snr / (1 + (snr * ~own).sum(axis=3)),
        v2v_present=present[v2v],
        v2v_block=np.broadcast_to(v2v_block, present[v2v].shape),
        gain=np.broadcast_to((mean_gain * own).sum(axis=3, keepdims=True), shape),
        left_bits=left_bits[served],
        delivered_bits=nothing[served],
        v2v_left_bits=left_bits[v2v],
        v2v_delivered_bits=nothing[v2v],
        blocks=np.broadcast_to(False, shape),
        interference_mw=np.broadcast_to(band.noise_mw, shape),
    )
