"""Where a run trains, what it may change when it is resumed, and how much memory it may take."""

import json
import tracemalloc

import numpy as np
import pytest

import v2xlab
from v2xlab import ConfigError
from v2xlab.bridge import linux
from v2xlab.bridge.envs import limits
from v2xlab.experiments import files
from v2xlab.experiments.runs import resources
from v2xlab.experiments.runs.folder import POLICY, RunFolder, pack
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.sweeps.definition import read_definition
from v2xlab.experiments.sweeps.jobs import execute
from v2xlab.experiments.sweeps.study import plan_study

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


def test_a_study_needs_its_gpu_only_while_it_has_policies_to_train(study, tmp_path):
    planned = plan_study(read_definition(str(study('agents = ["mappo", "random"]', f'device = "{ABSENT}"'))))
    learning, ruled = planned.jobs()
    with pytest.raises(ConfigError, match="--device cpu"):
        resources.check_machine(planned.plans_left([learning, ruled], tmp_path))
    resources.check_machine(planned.plans_left([ruled], tmp_path))
    files.write(tmp_path / learning.name / POLICY, b"")
    resources.check_machine(plans := planned.plans_left([learning, ruled], tmp_path))
    assert [plan.agent for plan in plans] == ["mappo", "random"]


def test_a_studys_run_goes_on_with_the_gpu_that_is_named_now(study, tmp_path):
    paths = (study('agents = ["mappo"]', f'device = "{name}"') for name in ("cuda:98", ABSENT))
    (begun,), (job,) = (plan_study(read_definition(str(path))).jobs() for path in paths)
    RunFolder(tmp_path / begun.name).fill(begun.plan, {})
    assert job.name == begun.name and ABSENT in execute(job, tmp_path).cause


@pytest.mark.slow
def test_a_closed_loop_of_a_gpu_with_a_window_resumes_without_either_and_shows_its_control(
    cli, refused, tiny, tmp_path
):
    plan = Plan.resolve("platoon", tiny, BRIEF | {"device": ABSENT, "closed_loop": True, "duration_s": 0.1}).shown(True)
    RunFolder(out := tmp_path / "run").fill(*pack(plan))
    assert "--mobility sumo" in refused("train", "--resume", "--out", out, "--gui")
    assert "--device cpu" in refused("train", "--resume", "--out", out)
    ended = cli("train", "--resume", "--out", out, "--device", "cpu")
    assert all(name in ended.out for name in ("aoi_ms", "spacing_error_m", "min_gap_m")), ended.err
    assert json.loads((out / "run.json").read_text())["versions"]["resumed on"] == "cpu"
    assert cli("eval", out, "--json").json()["settings"]["device"] == ABSENT


@pytest.mark.parametrize(
    ("task", "agent", "values", "cause"),
    [
        ("platoon", "random", {"platoons": 500, "evaluate.worlds": 64}, "worlds x links x subchannels"),
        (
            "downlink",
            "random",
            {"stations": 100, "v2v_pairs": 100, "evaluate.worlds": 8, "subchannels": 1},
            "The worlds would",
        ),
        ("platoon", "maddpg", {"platoons": 100, "agent.actor_widths": [8192] * 8}, "The learner maddpg would"),
        ("platoon", "qmix", {"platoons": 500, "agent.batch": 65_536}, "The learner qmix would"),
        ("downlink", "mappo", {"stations": 20, "vehicles_per_station": 100, "subchannels": 64}, "rollout_slots"),
        ("broadcast", "mappo", {"agent.rollout_slots": 10**9}, "rollout_slots"),
    ],
)
def test_what_no_machine_holds_is_refused_when_it_is_planned(task, agent, values, cause):
    with pytest.raises(ConfigError, match=cause):
        Plan.resolve(task, agent, {"radio": "numpy", "mobility": "kinematic"} | values)


def test_an_evaluation_takes_fewer_worlds_where_the_usual_number_is_too_large():
    usual, large = (Plan.resolve("platoon", "random", BRIEF | {"platoons": n, "subchannels": 1}) for n in (50, 500))
    assert usual.trial.settings["worlds"] == 128 and large.trial.settings["worlds"] == 2


def test_a_small_machine_gets_a_warning_and_fewer_workers(monkeypatch, caplog):
    plan = Plan.resolve("platoon", "cmaddpg", BRIEF)
    needed = resources.memory_bytes(plan)
    for machine, insisted, workers, warning in [
        (3, False, 3, ""),
        (3, True, 8, "--jobs"),
        (1, False, 1, "fewer worlds"),
    ]:
        monkeypatch.setattr(limits, "machine_bytes", lambda machine=machine: machine * needed)
        limits.warn_if_tight.cache_clear(), caplog.clear()
        assert resources.workers_that_fit([plan], 8, insisted) == workers
        assert warning in caplog.text and bool(warning) == bool(caplog.text)


def test_the_tightest_limit_of_the_groups_above_a_process_counts(tmp_path):
    assert linux.allowed_memory_bytes(tmp_path) is None
    limited = {"job/step/task": "max", "job/step": "900", "job": "700"}
    texts = {f"sys/fs/cgroup/{group}/memory.max": text for group, text in limited.items()}
    for name, text in (texts | {"proc/self/cgroup": "0::/job/step/task"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert linux.allowed_memory_bytes(tmp_path) == 700


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "values"),
    [("platoon", {"worlds": 16, "platoons": 70}), ("downlink", {"worlds": 800}), ("broadcast", {"road_m": 30_000})],
)
def test_the_estimate_of_memory_is_near_what_numpy_allocates(task, values):
    with v2xlab.make(task, 0, radio="numpy", mobility="kinematic", **values) as env:
        tracemalloc.start()
        try:
            env.step(env.reset().mask.shape[3] - 1 + np.zeros((env.worlds, env.spec.agents, env.spec.choices[0]), int))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak / 2 < env.config.memory_bytes < 6 * peak
