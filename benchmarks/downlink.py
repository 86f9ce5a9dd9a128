"""The downlink task's CPU time for one world's slot on the fallback, as the network grows.

    python benchmarks/downlink.py

The last column should not rise: the cost may grow as stations x served vehicles, and no faster. Resets are included.
"""

import time

from v2xlab.agents import make_agent
from v2xlab.agents.evaluation import evaluate
from v2xlab.bridge.envs.config import EnvConfig

CASES = [  # the agent, stations, vehicles of each, payload in KB, worlds, episodes
    ("random", 3, 3, 200, 1, 10),
    ("random", 3, 3, 200, 64, 256),
    ("random", 7, 5, 120, 64, 64),
    ("random", 19, 10, 60, 16, 16),
    ("proportional-fair", 3, 3, 200, 128, 256),
    ("proportional-fair", 19, 10, 60, 16, 16),
    ("greedy", 3, 3, 200, 128, 256),
    ("greedy", 3, 3, 350, 128, 256),
    ("greedy", 19, 10, 60, 16, 16),
]


def main() -> None:
    print(f"{'agent':18} {'cells':>7} {'KB':>4} {'worlds':>6} {'success':>7} {'us a slot':>9} {'ns a link':>9}")
    for name, stations, vehicles, payload_kb, worlds, episodes in CASES:
        values = {"stations": stations, "vehicles_per_station": vehicles, "payload_kb": payload_kb, "worlds": worlds}
        config = EnvConfig.resolve("downlink", {"radio": "numpy", "mobility": "kinematic", **values})
        agent = make_agent("downlink", name, config.spec, {}, 0)
        started_s = time.process_time()
        success = evaluate(config, agent, 0, episodes).by_layout["success_rate"].mean()
        slot_us = 1e6 * (time.process_time() - started_s) / (episodes * config.spec.episode_slots)
        link_ns = 1000 * slot_us / (stations**2 * vehicles)
        cells = f"{stations} x {vehicles}"
        print(
            f"{name:18} {cells:>7} {payload_kb:4} {worlds:6} {success:7.3f} {slot_us:9.1f} {link_ns:9.0f}", flush=True
        )


if __name__ == "__main__":
    main()
