"""Slots per second of the broadcast task under `sps`, with SUMO live: `python benchmarks/broadcast.py`.

With `--city MAP`, the peak memory on that map instead; `grid` gets 5,000 vehicles.
"""

import argparse
import itertools
import resource
import time
from typing import Any

import v2xlab
from v2xlab.agents import make_agent
from v2xlab.agents.playing import play
from v2xlab.agents.schedulers.sps import Sps

SETTLING_SLOTS = 300  # at first every vehicle chooses at once


def measure(slots: int, **settings: Any) -> str:
    with v2xlab.make("broadcast", seed=0, **Sps.spares, **settings) as env:
        playing = play(env, make_agent("broadcast", "sps", env.spec, {}, 0), env.reset())
        for _ in itertools.islice(playing, SETTLING_SLOTS):
            pass
        started_s = time.perf_counter()
        played = sum(1 for _ in itertools.islice(playing, slots))
        slots_per_s, vehicles = played / (time.perf_counter() - started_s), (env.scene.node_id >= 0).sum()
    return f"{vehicles:,} vehicles, {slots_per_s:,.0f} slots/s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--city", metavar="MAP", help="grid, or a .net.xml file")
    parser.add_argument("--density", type=float, default=100, help="per km of the city")
    parser.add_argument("--radio", choices=["numpy", "ns3"], help="both by default")
    arguments = parser.parse_args()
    for radio in [arguments.radio] if arguments.radio else ["numpy", "ns3"]:
        if arguments.city:
            city = {"map": arguments.city, "road_m": 50_000, "density_per_km": arguments.density}
            print(f"{radio}: {measure(100, radio=radio, **city)}")
            for name, who in [("Python", resource.RUSAGE_SELF), ("largest simulator", resource.RUSAGE_CHILDREN)]:
                print(f"  peak so far, {name}: {resource.getrusage(who).ru_maxrss / 1e6:.2f} GB")  # Linux counts kB
        else:
            for preset in ("standard", "3gpp", "gonzalez-martin"):
                print(f"{radio}, {preset}: {measure(3000, radio=radio, preset=preset)}", flush=True)


if __name__ == "__main__":
    main()
