"""The channel's settings, shared by every radio, and the presets that name sets of them."""

import math
from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field

from v2xlab.bridge.contracts import RESOURCE_BLOCK_HZ
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import Settings

MAX_RESOURCE_BLOCKS = 110  # in an LTE carrier
NO_THRESHOLD_DBM = -300.0


class ChannelConfig(Settings):
    """By default, the Shannon channel of 3GPP TR 36.885's urban case. Users set these as `channel.KEY`."""

    v2v_loss: Literal["standard", "literature", "gonzalez-martin", "tr37885"] = Field(
        "standard", description="The path loss between vehicles. Only a preset can choose it."
    )
    # Excluded from dumps, which are what ns-3 is sent.
    path_loss_fn: str | Callable[..., Any] = Field(
        "", exclude=True, description="Your own path loss in place of the preset's, as file.py:function; numpy only."
    )
    carrier_ghz: float = Field(2.0, ge=0.1, le=100, description="Carrier frequency.")
    subchannel_hz: float = Field(180e3, ge=1e3, le=1e9, description="Width of one subchannel.")
    noise_dbm: float = Field(-114.0, ge=-200, le=0, description="Noise power in one subchannel.")
    vehicle_gain_dbi: float = Field(3.0, ge=-50, le=50, description="Antenna gain of a vehicle.")
    station_gain_dbi: float = Field(8.0, ge=-50, le=50, description="Antenna gain of a station.")
    vehicle_noise_figure_db: float = Field(9.0, ge=0, le=50, description="Subtracted from what a vehicle receives.")
    station_noise_figure_db: float = Field(5.0, ge=0, le=50, description="Subtracted from what a station receives.")
    v2v_shadowing_db: float = Field(
        3.0, ge=0, le=20, description="Standard deviation of the shadowing between vehicles."
    )
    v2i_shadowing_db: float = Field(8.0, ge=0, le=20, description="Standard deviation of the shadowing to a station.")
    v2v_decorrelation_m: float = Field(
        10.0, ge=0.1, description="Summed travel in which V2V shadowing's correlation falls to 1/e."
    )
    v2i_decorrelation_m: float = Field(50.0, ge=0.1, description="The same for the shadowing to a station.")
    quick_shadowing: bool = Field(False, description="Between vehicles, shadowing on a grid, which is faster.")
    site_correlation: float = Field(
        0.0, ge=0, le=1, description="Correlation of one vehicle's shadowing to any two stations."
    )
    blockage_m: float = Field(50.0, ge=0.1, description="Summed travel for which TR 37.885's blocking vehicle stays.")
    range_m: float = Field(0.0, ge=0, le=1e6, description="Nothing arrives from farther away; 0 for no limit.")
    fading: bool = Field(True, description="Whether gains vary from slot to slot.")
    fading_model: Literal["rayleigh", "jakes", "log-normal"] = Field(
        "rayleigh", description="Independent in time, correlated by the nodes' speeds, or shadowing drawn per packet."
    )
    fading_db: float = Field(3.0, ge=0, le=20, description="Standard deviation of log-normal fading.")
    fading_hold_slots: int = Field(1, ge=1, le=10**9, description="Slots for which one fading draw lasts.")
    link: Literal["shannon", "blocks", "r1-160284"] = Field(
        "shannon", description="What turns SINR into bits: capacity, LTE transport blocks, or a table for 190 bytes."
    )
    half_duplex: bool = Field(False, description="A node neither receives nor senses in a slot in which it sends.")
    in_band_emission: bool = Field(False, description="Senders leak into the subchannels that they do not use.")
    sensitivity_dbm: float = Field(
        NO_THRESHOLD_DBM, ge=NO_THRESHOLD_DBM, le=0, description="A weaker signal is lost; -300 for no threshold."
    )
    control_gain_db: float = Field(
        0.0, ge=0, le=50, description="How much more robust a packet's control message is; blocks have their own."
    )
    report_delay_slots: int = Field(0, ge=0, le=100, description="Slots by which each report is late.")
    lte_scheduler: Literal["agent", "proportional-fair", "round-robin"] = Field(
        "agent", description="Who schedules on ns3-lte: the agent, or one of ns-3's own schedulers."
    )
    lte_resource_blocks: Literal[6, 15, 25, 50, 75, 100] = Field(100, description="The carrier's width on ns3-lte.")

    @property
    def noise_mw(self) -> float:
        return 10 ** (self.noise_dbm / 10)

    @property
    def sensitivity_mw(self) -> float:
        return 10 ** (self.sensitivity_dbm / 10) if self.sensitivity_dbm > NO_THRESHOLD_DBM else 0.0

    @property
    def sends_as_asked(self) -> bool:
        """Whether `Sent` goes on the air as it is, and not as a stack's own scheduler decides."""
        return self.lte_scheduler == "agent"

    @property
    def resource_blocks(self) -> int:
        """In one subchannel."""
        return round(self.subchannel_hz / RESOURCE_BLOCK_HZ)

    def fitted(self, subchannels: int) -> Self:
        """These settings as they apply to a band of `subchannels`, or a `ConfigError` if they cannot.

        R1-160284's packet takes 12 resource blocks where the carrier has one or two subchannels, and otherwise 10.
        The width and the noise of a subchannel are then those of the packet.
        """
        if self.v2v_loss == "tr37885" and self.carrier_ghz < 0.5:
            raise ConfigError(f"TR 37.885 does not hold at channel.carrier_ghz={self.carrier_ghz:g}; give 0.5 or more.")
        if self.link == "r1-160284":
            if subchannels > 5:
                raise ConfigError(
                    f"The packets of channel.link=r1-160284 take 10 of 50 resource blocks, so subchannels={subchannels}"
                    " does not fit. Give at most 5; the published curves have 2 and 4."
                )
            width_hz = (12 if subchannels <= 2 else 10) * RESOURCE_BLOCK_HZ
            noise_dbm = self.noise_dbm + 10 * math.log10(width_hz / self.subchannel_hz)
            return self.model_copy(update={"subchannel_hz": width_hz, "noise_dbm": noise_dbm})
        if self.link == "blocks" or self.in_band_emission:
            blocks = max(self.resource_blocks, 1)
            if not math.isclose(blocks * RESOURCE_BLOCK_HZ, self.subchannel_hz):
                raise ConfigError(
                    "Transport blocks and in-band emission need subchannels of whole 180 kHz resource blocks, and "
                    f"channel.subchannel_hz={self.subchannel_hz:.0f} is not. The nearest is {blocks * 180_000}."
                )
            if blocks * subchannels > MAX_RESOURCE_BLOCKS:
                raise ConfigError(
                    f"{subchannels} subchannels of {blocks} resource blocks are more than the {MAX_RESOURCE_BLOCKS} of "
                    "an LTE carrier. Use fewer subchannels, or a smaller channel.subchannel_hz."
                )
        return self


PRESETS: dict[str, dict[str, Any]] = {
    "standard": {},
    "literature": {"v2v_loss": "literature"},
    # Each task adds the width of its subchannels, and their noise.
    "3gpp": {
        "v2v_loss": "tr37885",
        "carrier_ghz": 5.9,
        "quick_shadowing": True,
        "fading_model": "jakes",
        "link": "blocks",
        "half_duplex": True,
        "in_band_emission": True,
    },
    # M. Gonzalez-Martin, M. Sepulcre, R. Molina-Masegosa and J. Gozalvez, IEEE Trans. Veh. Technol. 68(2), 2019.
    "gonzalez-martin": {
        "v2v_loss": "gonzalez-martin",
        "carrier_ghz": 5.91,
        "subchannel_hz": 10 * RESOURCE_BLOCK_HZ,
        "noise_dbm": -101.99,  # -95 dBm in 50 resource blocks
        "vehicle_gain_dbi": 0.0,
        "vehicle_noise_figure_db": 0.0,
        "v2v_shadowing_db": 0.0,  # theirs is drawn for each packet, which is what the fading does here
        "fading": True,
        "fading_model": "log-normal",
        "fading_db": 3.0,
        "link": "r1-160284",
        "half_duplex": True,
        "in_band_emission": False,
        "sensitivity_dbm": -90.5,
        "control_gain_db": 8.0,
        "range_m": 1500.0,
    },
}
