"""Settings that are younger than the first stored runs, each with the value that keeps to what those runs did.

At that value a setting is left out of a run's name, so that a study finds its earlier runs, and a checkpoint its plan.
"""

from collections.abc import Mapping
from typing import Any

ADDITIONS: dict[str, Any] = {
    "tuning_slots": 0,
    "device": "cpu",
    "trace": "",
    "sites": [],
    "stations": 1,
    "link_loss_db": 0.0,
    "link_bits_per_hz": 100.0,
    "link_leak": 0.0,
    "crowding_slope": 20.0,
    "closed_loop": False,
    "duration_s": 20.0,
    "leader_profile": "sinusoidal",
    "sway_mps": 1.0,
    "sway_hz": 0.2,
    "braking_mps2": 8.0,
    "braking_at_s": 2.0,
    "vehicle_length_m": 4.0,
    "actuator_lag_s": 0.5,
    "cam_stale_ms": 300,
    "path_c1": 0.5,
    "path_xi": 1.0,
    "path_omega_per_s": 0.5,
    "control_weight": 0.0,
    "channel.path_loss_fn": "",
    "channel.quick_shadowing": False,
    "channel.site_correlation": 0.0,
    "channel.blockage_m": 50.0,
    "channel.range_m": 0.0,
    "channel.fading_model": "rayleigh",
    "channel.fading_db": 3.0,
    "channel.link": "shannon",
    "channel.half_duplex": False,
    "channel.in_band_emission": False,
    "channel.sensitivity_dbm": -300.0,
    "channel.control_gain_db": 0.0,
    "channel.lte_scheduler": "agent",
    "channel.lte_resource_blocks": 100,
}


def without_additions(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in ADDITIONS or value != ADDITIONS[key]}
