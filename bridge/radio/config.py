"""The channel's settings, shared by every radio, and the presets that name sets of them."""

from typing import Any, Literal

from pydantic import Field

from v2xlab.bridge.names import Settings


class ChannelConfig(Settings):
    """The Shannon channel of 3GPP TR 36.885's urban case. Users set these as `channel.KEY`."""

    v2v_loss: Literal["standard", "literature"] = Field(
        "standard", description="WINNER+ B1 as specified, or with the literature's 16.5 dB error."
    )
    carrier_ghz: float = Field(2.0, ge=0.1, le=100, description="Carrier frequency.")
    subchannel_hz: float = Field(180e3, ge=1e3, le=1e9, description="Width of one subchannel.")
    noise_dbm: float = Field(-114.0, ge=-200, le=0, description="Noise power in one subchannel.")
    vehicle_gain_dbi: float = Field(3.0, ge=-50, le=50, description="Antenna gain of a vehicle.")
    station_gain_dbi: float = Field(8.0, ge=-50, le=50, description="Antenna gain of a station.")
    vehicle_noise_figure_db: float = Field(9.0, ge=0, le=50, description="Subtracted from what a vehicle receives.")
    station_noise_figure_db: float = Field(5.0, ge=0, le=50, description="Subtracted from what a station receives.")
    v2v_shadowing_db: float = Field(3.0, ge=0, le=20, description="Standard deviation between vehicles.")
    v2i_shadowing_db: float = Field(8.0, ge=0, le=20, description="Standard deviation to and from a station.")
    v2v_decorrelation_m: float = Field(10.0, ge=0.1, description="Summed travel over which correlation falls to 1/e.")
    v2i_decorrelation_m: float = Field(50.0, ge=0.1, description="The same, to and from a station.")
    fading: bool = Field(True, description="Rayleigh fading, independent per link and subchannel.")
    fading_hold_slots: int = Field(1, ge=1, le=10**9, description="Slots for which one fading draw lasts.")
    report_delay_slots: int = Field(0, ge=0, le=100, description="Slots by which each report is late.")
    lte_scheduler: Literal["agent", "proportional-fair", "round-robin"] = Field(
        "agent", description="Who schedules on ns3-lte: the agent, or one of ns-3's own schedulers."
    )
    lte_resource_blocks: Literal[6, 15, 25, 50, 75, 100] = Field(100, description="The carrier's width on ns3-lte.")

    @property
    def noise_mw(self) -> float:
        return 10 ** (self.noise_dbm / 10)


PRESETS: dict[str, dict[str, Any]] = {"standard": {}, "literature": {"v2v_loss": "literature"}}
