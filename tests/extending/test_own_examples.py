"""Each example, from a user's folder, through every command and view."""

import csv
import shutil
import warnings

import gymnasium
import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import v2xlab
from v2xlab.bridge.tasks import task_class

TASK = "my_task.py:Upload"
SHAPING = "--set reward_fn=my_reward.py:frugal --set observation_fn=my_observation.py:no_fading"
PLATOON_STUDY = """task = "platoon"
agents = ["my_scheduler.py:MostUrgent", "my_learner.py:ActorCritic"]
slots = 200
episodes = 2
figure = { x = "agent", y = "aoi_ms" }
[settings]
radio = "numpy"
mobility = "kinematic"
worlds = 2
reward_fn = "my_reward.py:frugal"
observation_fn = "my_observation.py:no_fading"
channel.path_loss_fn = "my_path_loss.py:dual_slope"
"""
TASK_STUDY = f"""task = "{TASK}"
agents = ["random"]
episodes = 2
figure = {{ x = "vehicles", y = "delivery" }}
settings = {{ radio = "numpy", mobility = "kinematic" }}
sweep = {{ vehicles = [2, 20] }}
"""


def means(result):
    return {name: value["mean"] for name, value in result["metrics"].items()}


def test_the_reward_and_the_observation_are_what_their_formulas_say(platoon):
    env = platoon(platoons=2, reward_fn="my_reward.py:frugal", observation_fn="my_observation.py:no_fading")
    env.reset()
    step = env.step({"subchannel": [[0, -1]], "mode": 0, "power_dbm": 30})
    # The first has sent an update at 1 W, the second is 100 ms old, and both are one slot behind with the CAM.
    cost = np.array([1 / 20 + 0.2, 1]) + 5 / 90
    np.testing.assert_allclose(step.reward[0], -cost - cost.mean())
    np.testing.assert_allclose(step.obs[0, :, 1:3], [[0, 1 / 9], [np.log(10), 1 / 9]], rtol=1e-6)


def test_the_scheduler_beats_round_robin(cli):
    own, turns = (
        means(cli(f"eval platoon --agent {name} --episodes 16 --json"))
        for name in ("my_scheduler.py:MostUrgent", "round-robin")
    )
    assert own["aoi_ms"] < turns["aoi_ms"]
    assert own["cam_delivery"] == 1


@pytest.mark.slow
def test_mappo_beats_random_on_the_task_and_the_run_outlives_the_file(cli, home):
    found = cli(f"train {TASK} --agent mappo --episodes 64 --out run --json")
    assert found["metrics"]["delivery"]["low"] > found["baselines"]["random"]["delivery"]["high"] + 0.03
    (home / "my_task.py").unlink()
    assert cli("eval run --json", radio="")["metrics"] == found["metrics"]
    cli("replay run --beside random", radio="")
    assert "mappo and random on my_task.py:Upload" in (home / "replay.html").read_text()


def test_the_tasks_scores_follow_from_its_links(fallback):
    """With a report in every frame, the table of links alone gives the metrics."""
    env = v2xlab.make(TASK, seed=0, worlds=3, activity=1, **fallback)
    log, rng = v2xlab.LinkLog(env), np.random.default_rng(0)
    for _ in range(2):  # the second episode runs on in the same layouts
        env.reset()
        while not env.done:
            env.step(rng.integers(3, size=(3, 12)))
        links, found = log.take(), env.metrics()
        arrived = links[links.outcome == "ok"].assign(frame=links.slot // 10, delay_ms=links.slot % 10 + 1)
        assert not arrived.duplicated(["layout", "tx", "frame"]).any()
        assert (arrived.sinr_db > 10 * np.log10(2 ** (1200 / 180) - 1)).all()
        count, tries = arrived.groupby("layout").size(), links.groupby("layout").size()
        np.testing.assert_allclose(found["delivery"], count / 120)
        np.testing.assert_allclose(found["delay_ms"], arrived.groupby("layout").delay_ms.mean())
        np.testing.assert_allclose(found["reward"], (count - 0.3 * (tries - count)) / 1200)


def test_the_tasks_results_do_not_depend_on_the_batch(cli):
    one, many = (cli(f"eval {TASK} --agent random --episodes 3 --worlds {n} --json")["metrics"] for n in (1, 3))
    assert one == many


def test_a_task_draws_afresh_for_each_name_slot_and_layout(fallback):
    env = v2xlab.make(TASK, seed=0, worlds=2, frame_ms=1, **fallback)
    drawn = []
    for _ in range(2):
        env.reset()
        while not env.done:
            drawn += [env.task.uniform(name, 50) for name in "ab"]
            env.step(np.zeros((2, 12), int))
    assert len(np.unique(drawn)) == np.size(drawn) == 4000
    assert np.mean(drawn) == pytest.approx(0.5, abs=0.02)  # four standard errors


@pytest.mark.ns3
@pytest.mark.parametrize("what", [f"{TASK} --agent random", f"platoon --agent my_scheduler.py:MostUrgent {SHAPING}"])
def test_ns3_gives_what_numpy_does(cli, what):
    ns3, numpy = (means(cli(f"eval {what} --episodes 3 --json", radio=radio)) for radio in ("ns3", "numpy"))
    assert ns3 == pytest.approx(numpy, rel=1e-9)


def test_the_task_serves_pettingzoo_and_gymnasium_by_name_or_as_a_class(fallback):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parallel_api_test(v2xlab.parallel_env(TASK, frame_ms=2, **fallback), 30)
    env = gymnasium.make("v2xlab/Task-v0", task=task_class(TASK), frame_ms=1, **fallback)
    env.reset(seed=0)
    *_, truncated, info = [env.step(env.action_space.sample()) for _ in range(10)][-1]
    assert truncated
    assert list(info["metrics"]) == ["reward", "delivery", "delay_ms"]


def test_a_task_of_ones_own_takes_another_reward_and_observation(fallback):
    shaping = {"reward_fn": lambda view: 2.0 * view.tried, "observation_fn": lambda view: view.fading}
    env = v2xlab.make(TASK, seed=0, activity=1, **shaping, **fallback)
    env.reset()
    step = env.step(np.ones((1, 12), int))
    assert (step.reward == 2).all()
    assert step.obs.shape[2:] == env.spec.obs_shape == (2,)


def test_a_task_may_offer_the_3gpp_preset(cli, edit):
    presets = '{"standard": {}, "3gpp": {"channel.subchannel_hz": 1.8e6, "channel.noise_dbm": -104}}'
    edit("my_task.py", "    shares =", f"    presets = {presets}\n    shares =")
    found = cli(f"eval {TASK} --agent random --episodes 2 --preset 3gpp --json")
    assert found["settings"]["channel.link"] == "blocks"
    assert 0 < means(found)["delivery"] <= 1


@pytest.fixture(scope="module")
def dask():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster.scheduler_address


@pytest.mark.slow
@pytest.mark.parametrize(("study", "own_loss"), [(PLATOON_STUDY, "my_path_loss.py:dual_slope"), (TASK_STUDY, None)])
def test_the_files_reach_local_and_dask_workers(cli, home, dask, monkeypatch, study, own_loss):
    (home / "study.toml").write_text(study)
    shutil.move(home, home.parent / "idea")
    monkeypatch.chdir(home.parent)
    cli("sweep idea/study.toml --out local --jobs 1", radio="")
    cli(f"sweep idea/study.toml --out dask --cluster {dask}", radio="")
    local, remote = ((home.parent / name / "results.csv").read_text() for name in ("local", "dask"))
    assert local == remote
    assert [row.get("path_loss") for row in csv.DictReader(local.splitlines())] == [own_loss] * 2
