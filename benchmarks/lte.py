"""The radio ns3-lte with a round-robin in Python, beside ns-3's own round-robin with no bridge.

The stand-alone program reads the same layouts from a file, in a process that talks to nobody. Both sides' figures hold
each episode's attachment, and leave out the start of the processes. Needs two idle cores: ns-3 and Python overlap.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from v2xlab import agents
from v2xlab.agents.playing import play
from v2xlab.bridge.envs.config import EnvConfig
from v2xlab.bridge.radio import programs
from v2xlab.bridge.transport.layout import Arrays, Layout
from v2xlab.bridge.transport.peer import Peer
from v2xlab.ns3_scenarios import build


class Run(NamedTuple):
    wall_s: float
    python_s: float  # CPU time
    ns3_s: float  # CPU time, with the processes' start
    megabits: float


def children_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def bridged(name: str, layouts: int, worlds: int = 1, transport: str = "shm") -> Run:
    cls = agents.agent_class("downlink", name)
    values = {"radio": "ns3-lte", "mobility": "kinematic", "worlds": worlds, "transport": transport}
    config = EnvConfig.resolve("downlink", {**values, **cls.imposes, **cls.spares})
    agent, megabits = cls(config.spec, cls.settings_for(config.spec, {}), 0), 0.0
    with config.open(0) as env:
        env.reset()
        before_s, wall_s, python_s = children_s(), time.perf_counter(), time.process_time()
        for first in range(0, layouts, worlds):
            for _ in play(env, agent, env.reset(layout=first)):
                pass
            megabits += env.metrics()["throughput_mbps"].sum() * env.spec.episode_slots / 1000
        wall_s, python_s = time.perf_counter() - wall_s, time.process_time() - python_s
    return Run(wall_s, python_s, children_s() - before_s, megabits)


def recorded(layouts: int) -> list[bytes]:
    """The requests of a run with ns-3's round-robin, as the stand-alone program reads them."""
    requests, ask = [], Peer.ask

    def recording(peer: Peer, verb: str, arrays: Arrays) -> Arrays:
        data = (array.tobytes() + bytes(-array.nbytes % 8) for array in arrays.values())
        requests.append(b"".join([Layout.of(verb, arrays).text, b"\0", *data]))
        return ask(peer, verb, arrays)

    with mock.patch.object(Peer, "ask", recording):
        bridged("ns3-round-robin", layouts)
    return requests


def alone(requests: list[bytes]) -> Run:
    program = programs.program(build.LTE, zmq=False)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "requests")).write_bytes(b"".join([*requests, b"close\0"]))
        before_s, wall_s = children_s(), time.perf_counter()
        bits = subprocess.run([program, file], capture_output=True, check=True, text=True).stdout
        return Run(time.perf_counter() - wall_s, 0.0, children_s() - before_s, int(bits) / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=5, help="of 8 layouts")
    layouts = 8 * parser.parse_args().batches
    requests = recorded(layouts)
    start, own = min(alone(requests[:1]) for _ in range(3)), alone(requests)
    own = own._replace(wall_s=own.wall_s - start.wall_s)
    print(f"{'':28}  TTI/s  of alone  Python us  ns-3 us  (CPU, a TTI)  Mbit a layout")

    def show(name: str, run: Run, processes: int = 1) -> None:
        ttis, ns3_s = 100 * layouts, run.ns3_s - processes * start.ns3_s
        print(
            f"{name:28} {ttis / run.wall_s:6.0f} {own.wall_s / run.wall_s:9.0%} {run.python_s / ttis * 1e6:10.0f} "
            f"{ns3_s / ttis * 1e6:8.0f} {run.megabits / layouts:28.3f}"
        )

    show("ns-3's round-robin, alone", own)
    for transport, worlds in [("shm", 1), ("zmq", 1), ("shm", 8)]:
        show(f"Python's, {transport}, {worlds} at once", bridged("round-robin", layouts, worlds, transport), worlds)


if __name__ == "__main__":
    main()
