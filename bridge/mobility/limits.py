"""What the mobilities can run, checked before anything starts."""

import math

from v2xlab.bridge.contracts import SLOT_S, Traffic
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.layouts import setbacks_m
from v2xlab.sumo_maps.network import LEAD_IN_M, SPEED_LIMIT_MPS, Network

MIN_ROAD_M, MAX_ROAD_M = 100.0, 1e6
MAX_SLOTS = 100_000_000  # of one layout: 28 hours
# The rest are summed over a batch of worlds, and keep a mobility within a gigabyte or two.
MAX_ROUTES_KM = 1_000_000
MAX_VEHICLES = {"sumo": 400_000, "kinematic": 10_000_000, "trace": 10_000_000}


def check_traffic(name: str, traffic: Traffic) -> None:
    """Raise `ConfigError` if the mobility `name` cannot lay `traffic` out."""
    if not MIN_ROAD_M <= traffic.road_m <= MAX_ROAD_M:
        raise ConfigError(
            f"road_m={traffic.road_m:g} is not possible. Choose from {MIN_ROAD_M:g} to {MAX_ROAD_M:,.0f} m."
        )
    if not 0 <= traffic.density_per_km < 1e9:
        raise ConfigError(f"density_per_km={traffic.density_per_km:g} is not possible. Choose a number from 0 up.")
    if traffic.platoons < 0 or traffic.platoon_size < 1 or traffic.vehicles < 1:
        raise ConfigError(
            f"platoons={traffic.platoons}, platoon_size={traffic.platoon_size} and density_per_km="
            f"{traffic.density_per_km:g} on {traffic.road_m:g} m make no vehicle. Ask for at least 1."
        )
    if not 0 < traffic.gap_m < math.inf:
        raise ConfigError(f"gap_m={traffic.gap_m} is not possible. Choose a gap above 0 m.")
    if traffic.gap_m * (traffic.platoon_size - 1) > LEAD_IN_M:
        raise ConfigError(
            f"A platoon of {traffic.platoon_size} at gap_m={traffic.gap_m:g} is longer than the {LEAD_IN_M:,.0f} m "
            "that the maps hold. Lower gap_m or platoon_size."
        )
    if not 0 <= traffic.min_speed_mps <= traffic.max_speed_mps <= SPEED_LIMIT_MPS:
        raise ConfigError(
            f"Speeds from {traffic.min_speed_mps:g} to {traffic.max_speed_mps:g} m/s are not possible. "
            f"Choose 0 <= min_speed_mps <= max_speed_mps <= {SPEED_LIMIT_MPS:g}."
        )
    check_stretch(name, traffic, worlds=1, slots=0)


def check_queues(network: Network, traffic: Traffic) -> None:
    """Raise `ConfigError` if the platoons that queue up in one lane of `network` do not fit it."""
    queue_m = setbacks_m(network, traffic).max(initial=0) + traffic.gap_m * (traffic.platoon_size - 1)
    if queue_m > LEAD_IN_M:
        raise ConfigError(
            f"The platoons of one lane make a queue of {queue_m:,.0f} m, and the {network.name} holds "
            f"{LEAD_IN_M:,.0f} m. Lower platoons, gap_m or platoon_size."
        )


def check_stretch(name: str, traffic: Traffic, worlds: int, slots: int) -> None:
    """Raise `ConfigError` if the mobility `name` cannot run `worlds` layouts of `slots` slots side by side."""
    if not 0 <= slots <= MAX_SLOTS:
        raise ConfigError(
            f"A layout of {slots:,} slots is outside the limit of 0 to {MAX_SLOTS:,}. Lower episodes_per_layout."
        )
    vehicles = worlds * traffic.vehicles
    if vehicles > MAX_VEHICLES[name]:
        count = "density_per_km" if traffic.lone_vehicles else "platoons or platoon_size"
        raise ConfigError(
            f"{vehicles:,} vehicles at worlds={worlds} are over the {name} mobility's limit of "
            f"{MAX_VEHICLES[name]:,}. Lower worlds, or {count}."
        )
    platoons_mps = traffic.platoons * (SPEED_LIMIT_MPS if traffic.driven else traffic.max_speed_mps)
    routes_km = worlds * (platoons_mps + traffic.lone_vehicles * traffic.max_speed_mps) * slots * SLOT_S / 1000
    if routes_km > MAX_ROUTES_KM:
        raise ConfigError(
            f"At worlds={worlds}, the traffic could drive {routes_km:,.0f} km in layouts of {slots:,} slots, over "
            f"the limit of {MAX_ROUTES_KM:,} km. Lower episodes_per_layout or worlds."
        )
