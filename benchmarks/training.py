"""How fast CMADDPG trains on the fallback, on one thread: `python benchmarks/training.py`.

With `--predecessor FILE`, also the training script of Parvini et al. (their `Main.py`, set to 7 platoons of 5).
"""

import argparse
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from timing import FALLBACK

import v2xlab
from v2xlab.agents import make_agent
from v2xlab.agents.evaluation import evaluate
from v2xlab.agents.training import Trainer, own_torch_state


def trainer(seed: int, slots: int, agent: dict[str, Any], **settings: Any) -> Trainer:
    env = v2xlab.make("platoon", seed=seed, **FALLBACK, **settings)
    learner = make_agent("platoon", "cmaddpg", env.spec, agent, seed)
    assert isinstance(learner, v2xlab.Learner)
    return Trainer(env, learner, slots)


def steady_slots_per_s(agent: dict[str, Any], **settings: Any) -> float:
    """Over the second episode, when every update has begun."""
    training = trainer(0, 10**9, {"head_start": 0, **agent}, **settings)
    training.episode()
    slots, started_s = training.slots, time.perf_counter()
    return (training.episode().slots - slots) / (time.perf_counter() - started_s)


def papers_slots_per_s(bfloat16: bool) -> float:
    return steady_slots_per_s({"recipe": "paper", "bfloat16": bfloat16}, observation_fn="paper", reward_fn="paper")


def seconds_to_the_papers_result(seed: int) -> float:
    """Of a default run's training, until 128 unseen layouts give at most 10 ms at 99%. The checks are not counted."""
    training, spent_s = trainer(seed, 512_000, {}, worlds=64), 0.0
    config = training.env.config.replace({"worlds": 128, "episodes_per_layout": 1})
    while not training.finished:
        started_s = time.perf_counter()
        training.episode()
        spent_s += time.perf_counter() - started_s
        with own_torch_state(seed):
            found = evaluate(config, training.learner, seed, 128).by_layout
        if found["aoi_ms"].mean() <= 10 and found["cam_delivery"].mean() >= 0.99:
            return spent_s
    return float("inf")


def predecessor_slots_per_s(script: Path) -> float:
    """From the lines that it prints for slots 70 and 98; its updates begin in slot 63."""
    command, times_s = [sys.executable, "-u", script.name], {}
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, cwd=script.parent, env=environment, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        for line in process.stdout:
            times_s[line.strip()] = time.perf_counter()
            if "iteration: 98" in times_s:
                process.kill()
                break
    return 28 / (times_s["iteration: 98"] - times_s["iteration: 70"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--predecessor", metavar="FILE", type=Path)
    parser.add_argument("--bfloat16", action="store_true", help="also in half precision, on a processor that has it")
    arguments = parser.parse_args()
    cases = {"the paper's recipe": partial(papers_slots_per_s, False)}
    if arguments.bfloat16:
        cases["the paper's recipe in bfloat16"] = partial(papers_slots_per_s, True)
    if arguments.predecessor:
        cases["predecessor"] = partial(predecessor_slots_per_s, arguments.predecessor)
    rounds = [[case() for case in cases.values()] for _ in range(5)]  # in turns, since a machine's speed drifts
    for name, speeds in zip(cases, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {median(speeds):.1f} ({min(speeds):.1f} to {max(speeds):.1f}) slots/s")
    print(f"tuned: {steady_slots_per_s({}, worlds=64):,.0f} slots/s")
    large = steady_slots_per_s({"warm_up_slots": 0}, worlds=16, platoons=50, subchannels=20)
    print(f"tuned, 50 platoons on 20 subchannels: {large:,.0f} slots/s")
    print("seconds to 10 ms at 99%, seeds 0 to 2:", *(f"{seconds_to_the_papers_result(seed):.1f}" for seed in range(3)))
