"""Slots per second of the platoon task, 7 platoons of 5, under uniformly random actions: `python benchmarks/slots.py`.

With `--predecessor FILE`, also the environment of Parvini et al. (their `Environment_Platoon.py`), in the same run.
"""

import argparse
import runpy
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from timing import FALLBACK

import v2xlab

SLOTS = 100
ACTIONS = np.random.default_rng(0).integers(16, size=(SLOTS, 256, 7, 1))

Episode = Callable[[], None]


@contextmanager
def core(worlds: int, **settings: Any) -> Iterator[Episode]:
    actions = [np.ascontiguousarray(action[:worlds]) for action in ACTIONS]
    with v2xlab.make("platoon", seed=0, worlds=worlds, episodes_per_layout=100, **settings) as env:
        yield lambda: play(env, actions)


@contextmanager
def predecessor(file: str) -> Iterator[Episode]:
    """Its three calls of a slot, without building observations."""
    along_x, along_y = np.array([0, 125, 250]), np.array([0, 216.5, 433])
    near, far = np.array([[0.875], [2.625]]), np.array([[-2.625], [-0.875]])
    lanes = [along_x + 125 + far, along_x + near, along_y + near, along_y + 216.5 + far]
    env = runpy.run_path(file)["Environ"](
        *(lane.T.ravel().tolist() for lane in lanes), 375, 649, 35, 5, 3, 540, 180_000, 32_000, 25
    )
    env.new_random_game()
    actions = np.random.default_rng(0).integers([0, 0, 1], [3, 2, 31], size=(SLOTS, 7, 3))

    def episode() -> None:
        for action in actions:
            env.act_for_training(action)
            env.renew_channels_fastfading()
            env.Compute_Interference(action)

    yield episode


def play(env: Any, actions: list[Any]) -> None:
    env.reset()
    for action in actions:
        env.step(action)


def slots_per_s(episode: Episode, worlds: int, seconds: float) -> list[float]:
    """Five repeats by the wall clock, after one episode that starts the simulators."""
    episode()
    rates = []
    for _ in range(5):
        episodes, started_s = 0, time.perf_counter()
        while (elapsed_s := time.perf_counter() - started_s) < seconds / 5:
            episode()
            episodes += 1
        rates.append(episodes * SLOTS * worlds / elapsed_s)
    return rates


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--predecessor", metavar="FILE")
    parser.add_argument("--seconds", type=float, default=4, help="for each row")
    arguments = parser.parse_args()
    cases = [
        ("SUMO + ns-3, shm", 1, core(1)),
        ("SUMO + ns-3, shm", 64, core(64)),
        ("SUMO + ns-3, zmq", 1, core(1, transport="zmq")),
        ("SUMO + ns-3, zmq", 64, core(64, transport="zmq")),
        ("fallback", 1, core(1, **FALLBACK)),
        ("fallback", 256, core(256, **FALLBACK)),
    ]
    if arguments.predecessor:
        cases.append(("predecessor", 1, predecessor(arguments.predecessor)))
    print(f"{'':22} worlds   slots/s (median, range)")
    for name, worlds, case in cases:
        with case as episode:
            rates = slots_per_s(episode, worlds, arguments.seconds)
        print(f"{name:22} {worlds:6} {statistics.median(rates):9,.0f} ({min(rates):,.0f} to {max(rates):,.0f})")
