"""The examples themselves, on a small budget, and their policies in `eval` and in a study."""

import csv
import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from v2xlab import agents
from v2xlab.experiments.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples" / "libraries"
FALLBACK = ["--radio", "numpy", "--mobility", "kinematic"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `v2xlab ... --json` in a copy of the examples' folder."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def command(*words, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([*words, "--json"])
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return err if status else json.loads(out)

    return command


def train(library, slots, monkeypatch):
    import torch

    monkeypatch.setattr(sys, "argv", [f"train_{library}.py", str(slots)])
    threads = torch.get_num_threads()
    try:
        return runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        torch.set_num_threads(threads)


def evaluate(command, agent, *more):
    return command("eval", "platoon", "--agent", agent, "--episodes", "32", *FALLBACK, *more)["metrics"]


def played(weights, env):
    """A first step, and what policy.py chooses in it."""
    step = env.reset()
    agent = agents.make_agent("platoon", "policy.py:Policy", env.spec, {"weights": weights}, 0)
    return step, agent.act(step, step.obs, False)[..., 0]


@pytest.mark.slow
def test_f21_the_stable_baselines_example_learns_and_its_export_is_the_policy(command, monkeypatch, platoon):
    model = train("sb3", 16_000, monkeypatch)["model"]
    step, ours = played("sb3.safetensors", platoon(worlds=8))
    theirs, _ = model.predict(step.obs.reshape(56, -1), action_masks=step.mask.reshape(56, -1), deterministic=True)
    assert ours.ravel().tolist() == theirs.tolist() and len(set(theirs)) > 1
    learnt = evaluate(command, "policy.py:Policy", "--set", "agent.weights=sb3.safetensors")
    assert learnt["reward"]["mean"] > evaluate(command, "random")["reward"]["mean"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")  # BenchMARL's own use of TorchRL
def test_f21_the_benchmarl_example_trains_and_its_export_is_the_policy(command, monkeypatch, platoon, fallback):
    from torchrl.envs import ExplorationType, set_exploration_type

    import v2xlab

    experiment = train("benchmarl", 6400, monkeypatch)["experiment"]
    _, ours = played("benchmarl.safetensors", platoon(worlds=8))
    with set_exploration_type(ExplorationType.DETERMINISTIC):
        theirs = experiment.policy(v2xlab.torchrl_env("platoon", worlds=8, seed=0, **fallback).reset())
    assert experiment.total_frames == 6400 and ours.tolist() == theirs["agents", "action"].tolist()


def save_constant(choice):
    layer = {"0.weight": np.zeros((16, 28), np.float32), "0.bias": np.eye(16, dtype=np.float32)[choice]}
    safetensors.numpy.save_file(layer, "sb3.safetensors")


@pytest.mark.slow
def test_a_study_takes_the_weights_to_its_workers_and_knows_when_they_change(command):
    study = Path("study.toml").read_text().replace('"mappo", "round-robin", ', "").replace("[0, 1, 2]", "[0]")
    Path("study.toml").write_text(study.replace("episodes = 200", "episodes = 2").replace("[train]", "[settings]"))
    ages_ms = []
    for choice, jobs in [(0, "2"), (1, "1")]:  # silence, and then updates
        save_constant(choice)
        command("sweep", "study.toml", "--out", "out", "--jobs", jobs)
        with Path("out/results.csv").open(encoding="utf-8-sig") as table:
            ages_ms += [float(row["aoi_ms"]) for row in csv.DictReader(table) if row["agent"] == "sb3"]
    assert ages_ms[0] == 100 > ages_ms[1]
    assert len(list(Path("out").rglob("sb3.safetensors"))) == 2


def test_weights_of_another_size_are_refused(command):
    save_constant(0)
    words = ["--agent", "policy.py:Policy", "--set", "agent.weights=sb3.safetensors", "--set", "platoons=3"]
    assert "do not fit" in command("eval", "platoon", *words, *FALLBACK, status=2)
