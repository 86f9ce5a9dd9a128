"""The sidelink carrier: 50 resource blocks at 5.9 GHz, divided into subchannels."""

import math
from collections.abc import Mapping
from typing import Any

from v2xlab.bridge.contracts import CONTROL_BLOCKS, RESOURCE_BLOCK_HZ, Band
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.tasks.broadcast.model import BroadcastSettings

SUBCARRIER_HZ = 15e3
_CARRIER_BLOCKS, _MOST_BITS_PER_BLOCK = 50, 712
_NOISE_FIGURE_DB = 9.0
_DECIDING = ("subchannels", "packet_bytes", "range_m")
_PUBLISHED_BYTES, _PUBLISHED_THRESHOLD_DBM = 190, -90.5


def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """The channel's settings for the user's subchannels and range. The radio's preset goes over them."""
    checked = BroadcastSettings.parse({key: given[key] for key in _DECIDING if key in given})
    width_hz = _CARRIER_BLOCKS // checked.subchannels * RESOURCE_BLOCK_HZ
    values = {
        "channel.carrier_ghz": 5.9,
        "channel.subchannel_hz": width_hz,
        # The noise figure goes into the noise, so that received powers can be held against thresholds in dBm.
        "channel.noise_dbm": round(-174 + 10 * math.log10(width_hz) + _NOISE_FIGURE_DB, 2),
        "channel.vehicle_noise_figure_db": 0.0,
        "channel.half_duplex": True,
        "channel.control_gain_db": 8.0,
        "channel.range_m": max(1500.0 if given.get("preset") == "3gpp" else 1000.0, checked.range_m),
        "channel.quick_shadowing": True,
    }
    if given.get("preset") != "gonzalez-martin":
        return values
    if checked.packet_bytes != _PUBLISHED_BYTES:
        raise ConfigError(
            f"The block errors of the preset gonzalez-martin hold for {_PUBLISHED_BYTES} bytes, not for "
            f"packet_bytes={checked.packet_bytes}. Use --preset 3gpp for other sizes."
        )
    subcarriers = 12 * (12 if checked.subchannels <= 2 else 10)
    return values | {"rsrp_threshold_dbm": round(_PUBLISHED_THRESHOLD_DBM - 10 * math.log10(subcarriers), 2)}


def check_fits(settings: BroadcastSettings, band: Band) -> None:
    most_bytes = max(0, round(band.subchannel_hz / RESOURCE_BLOCK_HZ) - CONTROL_BLOCKS) * _MOST_BITS_PER_BLOCK // 8
    if settings.packet_bytes > most_bytes:
        raise ConfigError(
            f"packet_bytes={settings.packet_bytes} is more than the {most_bytes} that one subchannel carries in a "
            "slot. Lower it, or use fewer subchannels."
        )
