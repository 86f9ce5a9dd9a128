"""What the sections of corners.py share: the scenarios, the clock and the tables."""

import itertools
import json
import resource
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

import v2xlab
from v2xlab import agents
from v2xlab.agents.playing import play

FALLBACK = {"radio": "numpy", "mobility": "kinematic"}
SIMULATORS = {"radio": "ns3", "mobility": "sumo"}
SMALL: dict[str, dict[str, Any]] = {
    "platoon": {"platoons": 6, "platoon_size": 4, "subchannels": 4, "gap_m": 18},
    "downlink": {"stations": 4, "vehicles_per_station": 4, "subchannels": 6, "payload_kb": 150},
    "broadcast": {"density_per_km": 40, "road_m": 8000, "subchannels": 3},
}
AGENTS = {"platoon": "platoons", "downlink": "stations", "broadcast": "road_m"}  # the setting that counts them
SETTLING_SLOTS = 200  # of a layout's start, in which every vehicle of `broadcast` chooses at once


def tenfold(task: str, key: str | None = None) -> dict[str, Any]:
    """The small scenario with ten times one setting; by default, ten times the agents."""
    key = key or AGENTS[task]
    return SMALL[task] | {key: 10 * SMALL[task].get(key, 1)}


def as_options(settings: dict[str, Any]) -> list[str]:
    return [word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")]


def header(*names: str) -> None:
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:,.0f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def figure(value: float) -> str:
    """To three digits, which is more than repeats."""
    return f"{float(f'{value:.3g}'):,g}" if value < 1e5 else f"{round(value, -3):,.0f}"


def _random_actions(env: v2xlab.Env, rows: int) -> Iterator[Any]:
    shape = (20, env.worlds, rows, env.spec.choices[0])
    return itertools.cycle(np.random.default_rng(0).integers(env.spec.choices[1], size=shape))


def slots(env: v2xlab.Env, agent_name: str | None = None) -> Iterator[object]:
    """Plays for ever, with resets; without an agent, random actions that were drawn beforehand."""
    agent = agent_name and agents.make_agent(env.config.task, agent_name, env.spec, {}, 0)
    step, rows = env.reset(), 0
    while True:
        if agent:
            yield from play(env, agent, step)
        while not env.done:
            if rows != step.acting.shape[1]:
                actions = _random_actions(env, rows := step.acting.shape[1])
            yield (step := env.step(next(actions)))
        step = env.reset()


@dataclass
class Bench:
    cpu: bool
    seconds: float
    device: str

    def now_s(self) -> float:
        if not self.cpu:
            return time.perf_counter()
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        running_s = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
        return time.process_time() + ended.ru_utime + ended.ru_stime + running_s

    def rate(self, steps: Iterable[object], settle: int = 1) -> float:
        """Steps a second over whole hundreds, which hold one move of the vehicles each."""
        steps, count = iter(steps), 0
        for _ in itertools.islice(steps, settle):
            pass
        started_s, own_clock = self.now_s(), time.process_time if self.cpu else time.perf_counter
        until_s = own_clock() + self.seconds
        while own_clock() < until_s:
            count += sum(1 for _ in itertools.islice(steps, 100))
        return count / (self.now_s() - started_s)

    def slots_per_s(self, task: str, settings: dict[str, Any], agent: str | None = None) -> float:
        """Of the batched core, summed over worlds, without starting the simulators."""
        with v2xlab.make(task, seed=0, **settings) as env:
            return env.worlds * self.rate(slots(env, agent), 1 if env.spec.fixed_team else SETTLING_SLOTS)
