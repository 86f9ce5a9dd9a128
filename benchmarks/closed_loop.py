"""Time closed-loop episodes of 7 platoons of 5 under `round-robin`: `python benchmarks/closed_loop.py`."""

import time

import v2xlab
from v2xlab import agents
from v2xlab.agents.playing import play
from v2xlab.bridge.contracts import SLOT_S

CASES = [("sumo", "ns3", 1), ("sumo", "ns3", 16), ("kinematic", "numpy", 1), ("kinematic", "numpy", 64)]


def times_real_time(mobility: str, radio: str, worlds: int) -> float:
    """Simulated over wall time for one layout, with its reset and metrics but without starting the simulators."""
    with v2xlab.make("platoon", seed=0, closed_loop=True, mobility=mobility, radio=radio, worlds=worlds) as env:
        agent = agents.make_agent("platoon", "round-robin", env.spec, {}, seed=0)
        env.start()
        begin_s = time.perf_counter()
        slots = sum(1 for _ in range(2) for _ in play(env, agent, env.reset()))
        env.metrics()
        return slots * SLOT_S / (time.perf_counter() - begin_s)


if __name__ == "__main__":
    print("mobility   radio  worlds  x real time  slots/s of all worlds")
    for mobility, radio, worlds in CASES:
        speed = times_real_time(mobility, radio, worlds)
        print(f"{mobility:10} {radio:6} {worlds:6} {speed:12.1f} {speed * worlds / SLOT_S:22,.0f}")
