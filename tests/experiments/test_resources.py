"""Where a run trains, what it may change when it is resumed, and how much memory it may take."""

import json

import pytest

from v2xlab.experiments.runs.folder import RunFolder, pack
from v2xlab.experiments.runs.plan import Plan

ABSENT = "cuda:99"
BRIEF = {"radio": "numpy", "mobility": "kinematic", "slots": 10, "worlds": 1, "episodes": 1, "platoons": 2}


def test_a_gpu_gives_a_run_another_name_whatever_its_number():
    plans = [Plan.resolve("platoon", "mappo", BRIEF | {"device": name}) for name in ("cpu", "cuda", "cuda:1")]
    cpu, cuda, second = (plan.policy_id() for plan in plans)
    stored = plans[0].model_dump()
    del stored["training"]["device"]
    assert Plan.model_validate(stored).policy_id() == cpu != cuda == second
    assert plans[2].flat()["device"] == "cuda:1"


def test_a_device_that_is_not_there_is_refused_before_any_work(refused, fallback, study, tmp_path):
    train = ["train", "platoon", "--agent", "mappo", "--out", tmp_path / "run", *fallback, "--device"]
    assert "--device cpu" in refused(*train, ABSENT)
    assert "cuda:N" in refused(*train, "gpu")
    path = study('agents = ["random", "mappo"]', f'device = "{ABSENT}"')
    assert "--device cpu" in refused("sweep", path, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert "setting of training" in refused("eval", "platoon", "--agent", "random", *fallback, "--set", "device=cuda")


def test_a_run_of_a_gpu_with_a_window_resumes_without_either(cli, refused, tiny, tmp_path):
    plan = Plan.resolve("platoon", tiny, BRIEF | {"device": ABSENT}).shown(True)
    RunFolder(out := tmp_path / "run").fill(*pack(plan))
    assert "--mobility sumo" in refused("train", "--resume", "--out", out, "--gui")
    assert "--device cpu" in refused("train", "--resume", "--out", out)
    assert cli("train", "--resume", "--out", out, "--device", "cpu", "--json").json()["settings"]["device"] == ABSENT
    assert json.loads((out / "run.json").read_text())["versions"]["resumed on"] == "cpu"
    assert "aoi_ms" in cli("eval", out, "--json").json()["metrics"]


@pytest.mark.slow
def test_a_closed_loops_training_shows_its_control_metrics(cli, fallback, tiny, tmp_path):
    options = ["--slots", 10, "--worlds", 1, "--episodes", 1, "--set", "closed_loop=true", "--set", "duration_s=0.1"]
    ended = cli("train", "platoon", "--agent", tiny, "--out", tmp_path / "run", *fallback, *options)
    assert all(name in ended.out for name in ("aoi_ms", "spacing_error_m", "min_gap_m")), ended.err
