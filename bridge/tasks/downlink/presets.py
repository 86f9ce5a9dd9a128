"""The settings that the downlink task puts in place of the general defaults."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from v2xlab.bridge.contracts import RESOURCE_BLOCK_HZ
from v2xlab.bridge.tasks.base import stations_at_sites

PRESETS: dict[str, dict[str, Any]] = {
    "standard": {},
    "literal": {"allocation": "per_vehicle", "channel.subchannel_hz": 4e6},
    # Transport blocks on the same cellular channel. A block is 11 of LTE's, so that ten still fit its widest carrier.
    "3gpp": {
        "channel.carrier_ghz": 2.0,
        "channel.fading_model": "rayleigh",
        "channel.in_band_emission": False,
        "channel.half_duplex": False,
        "channel.subchannel_hz": 11 * RESOURCE_BLOCK_HZ,
        "channel.noise_dbm": -111.0,
        "expected_share": 0.36,  # as measured: a link's blocks fade apart, yet share one scheme
        "expected_max_bits_per_hz": 4.0,
    },
}


def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` is unchecked."""
    found = {"map": "highway", "episodes_per_layout": 1, "channel.subchannel_hz": 1e6, "channel.site_correlation": 0.5}
    found |= stations_at_sites(given)
    if Path(str(given.get("map", ""))).suffix:  # a user's roads, which may be a whole town's
        found["density_per_km"] = 20.0
    return found
