"""The sections of corners.py on starting, on sharing cores and on memory."""

import itertools
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil
from timing import FALLBACK, SIMULATORS, SMALL, Bench, as_options, header, row, slots

import v2xlab

COMMAND = [sys.executable, "-m", "v2xlab"]
WHERE = {"the fallback": FALLBACK, "SUMO + ns-3": SIMULATORS}
MILLION = 1_000_000
# Either program ends at once after its first slot, with its simulators closed.
STOP = """
import os, v2xlab
def step(env, *arguments, step=v2xlab.Env.step):
    step(env, *arguments), env.close(), os._exit(0)
v2xlab.Env.step = step
"""
BY_PYTHON = "env = v2xlab.make({task!r}, **{where}); env.step(env.reset().mask.argmax(-1))"
BY_COMMAND = "from v2xlab.experiments.cli import main; main({words})"


def start(bench: Bench) -> None:
    def seconds(*command: str) -> str:
        times_s = []
        for _ in range(3):
            started_s = bench.now_s()
            subprocess.run(command, check=True, capture_output=True)
            times_s.append(bench.now_s() - started_s)
        return f"{statistics.median(times_s):.2f}"

    header("Start", "Seconds")
    row("`import v2xlab`", seconds(sys.executable, "-c", "import v2xlab"))
    row("`import torch`, which every learner needs", seconds(sys.executable, "-c", "import torch"))
    row("`v2xlab --help`", seconds(*COMMAND, "--help"))
    print()
    header("Seconds to the first slot", *(f"{way}, {name}" for name in WHERE for way in ("Python", "`eval`")))
    for task in SMALL:
        programs = []
        for where in WHERE.values():
            words = ["eval", task, "--agent", "random", *as_options(where)]
            programs += [BY_PYTHON.format(task=task, where=where), BY_COMMAND.format(words=words)]
        row(f"`{task}`", *(seconds(sys.executable, "-c", STOP + program) for program in programs))
    pretrained = (["eval", "platoon", "--agent", "cmaddpg", *as_options(where)] for where in WHERE.values())
    found = [seconds(sys.executable, "-c", STOP + BY_COMMAND.format(words=words)) for words in pretrained]
    row("`platoon` under a trained policy", "", found[0], "", found[1])


def cores(bench: Bench) -> None:
    """By the wall clock, whatever the bench's."""

    def seconds(runs: int, words: list[str]) -> float:
        with tempfile.TemporaryDirectory() as folder:
            started_s, quiet = time.perf_counter(), subprocess.DEVNULL
            homes = [tempfile.mkdtemp(dir=folder) for _ in range(runs)]
            running = [subprocess.Popen([*COMMAND, *words], cwd=home, stdout=quiet, stderr=quiet) for home in homes]
            assert [process.wait() for process in running] == [0] * runs
            return time.perf_counter() - started_s

    header("Command", "One, s", "Two at once, s", "Speed of two over one")
    train = ["train", "platoon", "--agent", "mappo", "--slots", "12800", "--episodes", "2"]
    evaluate = ["eval", "platoon", "--agent", "round-robin", "--episodes", "256"]
    for name, words in [("the fallback", train), ("SUMO + ns-3", evaluate)]:
        one_s, two_s = (seconds(runs, [*words, *as_options(SMALL["platoon"] | WHERE[name])]) for runs in (1, 2))
        row(f"`{words[0]}` on {name}", f"{one_s:.1f}", f"{two_s:.1f}", f"{2 * one_s / two_s:.2f}")


def memory(bench: Bench) -> None:
    header(
        "MB over a million slots",
        "Python, second quarter",
        "Last quarter",
        "Simulators, second quarter",
        "Last quarter",
    )
    for name, *case in [
        (
            "`platoon`, SUMO + ns-3",
            _playing,
            "platoon",
            SMALL["platoon"] | SIMULATORS | {"worlds": 64, "episodes_per_layout": 10},
        ),
        (
            "`downlink`, fallback",
            _playing,
            "downlink",
            SMALL["downlink"] | FALLBACK | {"worlds": 64, "observation_fn": "none"},
        ),
        ("`broadcast`, fallback", _playing, "broadcast", SMALL["broadcast"] | FALLBACK | {"worlds": 64, "road_m": 200}),
        ("Training `cmaddpg`", _training, "platoon", SMALL["platoon"] | FALLBACK | {"worlds": 256}),
    ]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            samples = fresh.submit(*case).result()
        quarters = [[sample for sample in samples if low < sample[0] <= low + 0.25] for low in (0.25, 0.75)]
        row(name, *(max(sample[who] for sample in quarter) / 1e6 for who in (1, 2) for quarter in quarters))


def _sample(done: float) -> tuple[float, int, int]:
    """With the resident bytes of this process, and of its children."""
    own = psutil.Process()
    return done, own.memory_info().rss, sum(child.memory_info().rss for child in own.children(recursive=True))


def _playing(task: str, settings: dict[str, Any]) -> list[tuple[float, int, int]]:
    with v2xlab.make(task, seed=0, **settings) as env:
        steps = MILLION // env.worlds
        return [_sample(n / steps) for n, _ in enumerate(itertools.islice(slots(env), steps)) if n % 100 == 50]


def _training(task: str, settings: dict[str, Any]) -> list[tuple[float, int, int]]:
    """A run with its curve, events and checkpoints. It updates rarely, to be quick, and its replay fills early."""
    from v2xlab.experiments.runs import folder, plan, training

    own = {"slots": MILLION, "agent.slots_per_update": 4096, "agent.head_start": 0, "agent.replay_slots": 50_000}
    samples = []
    with tempfile.TemporaryDirectory() as path:
        (run := folder.RunFolder(Path(path))).fill(plan.Plan.resolve(task, "cmaddpg", settings | own), {})
        training.train(run, checkpoint_s=0, advance=lambda done: samples.append(_sample(done)))
    return samples
