"""Time the mobilities alone, for 7 platoons of 5 and for lone vehicles: `python benchmarks/mobility.py`."""

import time
from contextlib import closing

import numpy as np

from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, Traffic
from v2xlab.bridge.mobility import make_mobility

PLATOONS = Traffic(platoons=7, platoon_size=5, gap_m=25, min_speed_mps=10, max_speed_mps=15)
SIZES = [(1, 10_100), (64, 10_100), (256, 10_100), (1, 200), (32, 200), (32, 500), (1_000, 200)]  # worlds, slots
CASES = [
    *(("crossroads", PLATOONS, worlds, slots) for worlds, slots in SIZES),
    ("highway", Traffic(density_per_km=100, road_m=2000), 64, 100),
    ("highway", Traffic(density_per_km=100), 1, 7_000),
    ("grid", Traffic(density_per_km=1000), 1, 7_000),
]
AT_LEAST_S = 1.0


def seconds_per_layout(name: str, map: str, traffic: Traffic, worlds: int, slots: int) -> float:
    """Wall time, resets included. With nothing to do between steps, we wait out all of SUMO's work."""
    with closing(make_mobility(name, map, traffic)) as mobility:
        mobility.reset(0, np.arange(worlds), 0)
        layouts, begin_s = 0, time.perf_counter()
        while (elapsed_s := time.perf_counter() - begin_s) < AT_LEAST_S:
            mobility.reset(0, layouts + np.arange(worlds), slots)
            for _ in range(slots // MOBILITY_STEP_SLOTS):
                mobility.step()
            layouts += worlds
    return elapsed_s / layouts


if __name__ == "__main__":
    print("mobility   map        vehicles worlds   slots  ms/layout  us/world-slot")
    for name in ("sumo", "kinematic"):
        for map, traffic, worlds, slots in CASES:
            layout_s = seconds_per_layout(name, map, traffic, worlds, slots)
            case = f"{name:10} {map:10} {traffic.vehicles:8} {worlds:6} {slots:7}"
            print(f"{case} {layout_s * 1e3:10.3f} {layout_s / slots * 1e6:14.3f}")
