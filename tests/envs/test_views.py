"""The PettingZoo and Gymnasium views: the libraries' own checks, and agreement with the core."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

import v2xlab

pytestmark = pytest.mark.filterwarnings("error")


CASES = [
    ("platoon", {}),
    ("platoon", {"platoons": 1}),
    ("downlink", {}),
    ("downlink", {"payload_kb": 5, "allocation": "per_vehicle"}),  # all finish early
    ("broadcast", {"density_per_km": 3}),
]


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
@pytest.mark.parametrize(("task", "settings"), CASES)
def test_f21_pettingzoo_accepts_the_parallel_view(fallback, actions, task, settings):
    def make():
        return v2xlab.parallel_env(task, actions=actions, **settings, **fallback)

    parallel_api_test(env := make(), num_cycles=150)
    parallel_seed_test(make, num_cycles=30)
    assert env.state_space.contains(env.state())


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
@pytest.mark.parametrize(("task", "settings"), CASES)
def test_f21_gymnasium_accepts_the_central_view(fallback, actions, task, settings):
    env = gymnasium.make(f"v2xlab/{task.title()}-v0", actions=actions, **settings, **fallback)
    check_env(env.unwrapped)
    assert env.observation_space.contains(env.reset(seed=0)[0])


def test_a_metric_with_nothing_to_measure_is_nan(fallback):
    env = v2xlab.parallel_env("platoon", platoons=1, mec_jobs_per_s=0.01, **fallback)
    env.reset(seed=0)
    while env.agents:
        *_, infos = env.step({"platoon_0": 0})
    assert np.isnan(infos["platoon_0"]["metrics"]["mec_latency_ms"])


def test_there_is_no_frame_before_the_first_reset(fallback):
    with pytest.raises(v2xlab.ConfigError, match="call reset"):
        v2xlab.parallel_env("platoon", render_mode="rgb_array", **fallback).render()


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
@pytest.mark.parametrize(("task", "settings"), [("platoon", {"cam_bytes": 500}), CASES[3], CASES[4]])
def test_what_the_parallel_view_remembers_is_never_stale(fallback, actions, task, settings):
    settings = settings | fallback | {"actions": actions}
    core, env = v2xlab.make(task, **settings), v2xlab.parallel_env(task, **settings)
    step, _, names = core.reset(seed=1), env.reset(seed=1), env.possible_agents
    (space := env.action_space(names[0])).seed(0)
    for _ in range(150):
        joint = np.array([space.sample() for _ in names])
        given = {name: action for name, action, acts in zip(names, joint, step.acting[0], strict=True) if acts}
        step, (*fields, infos) = core.step(joint.reshape(1, len(names), -1)), env.step(given)
        for field, expected in zip(fields, (step.obs, step.reward, step.terminated, step.truncated), strict=True):
            assert np.array_equal([field[name] for name in names], expected[0])
        for row, info in enumerate(infos.values()):
            assert "scribble" not in info and info.get("acting", True) == (core.spec.fixed_team or step.acting[0, row])
            assert actions == "continuous" or np.array_equal(np.ravel(info["action_mask"]), step.mask[0, row].ravel())
            if actions == "discrete" and core.spec.fixed_team:  # a caller may narrow its masks in place
                for mask in info["action_mask"] if task == "downlink" else [info["action_mask"]]:
                    mask[:] = 0
        for written_to in (*fields, *infos.values()):
            written_to["scribble"] = True
        assert all(len(field) == len(names) + 1 for field in fields)
        if not env.agents:
            break


def test_an_episode_ends_once_every_link_has_finished(fallback):
    env = v2xlab.parallel_env("downlink", payload_kb=5, **fallback)
    env.reset(seed=0)
    for slot in range(50):
        *_, terminated, truncated, infos = env.step({name: np.full(8, slot % 3 + 1) for name in env.agents})
        if not env.agents:
            break
    assert all(terminated.values()) and not any(truncated.values())
    assert infos["station_0"]["metrics"]["success_rate"] == 1


@pytest.mark.parametrize("task", ["platoon", "downlink"])
def test_both_views_render_the_same_changing_frames(fallback, task):
    parallel = v2xlab.parallel_env(task, render_mode="rgb_array", **fallback)
    central = gymnasium.make(f"v2xlab/{task.title()}-v0", render_mode="rgb_array", **fallback)
    parallel.reset(seed=0), central.reset(seed=0)
    first, _ = parallel.render(), central.render()
    parallel.step({name: np.ones(parallel.action_space(name).shape, int) for name in parallel.agents})
    central.step(np.ones(central.action_space.shape, int))
    np.testing.assert_array_equal(frame := parallel.render(), central.render())
    assert frame.shape == (480, 640, 3) and frame.dtype == np.uint8 and (frame != first).any()


def test_both_views_are_the_core(platoon, fallback):
    core, parallel = platoon(), v2xlab.parallel_env("platoon", **fallback)
    central = gymnasium.make("v2xlab/Platoon-v0", **fallback)
    core.reset(seed=5), parallel.reset(seed=5), central.reset(seed=5)
    for action in np.random.default_rng(0).integers(16, size=(100, 7)):
        step = core.step(action[None])
        obs, rewards, terminated, truncated, infos = parallel.step(
            dict(zip(parallel.agents, action.tolist(), strict=True))
        )
        joint_obs, reward, *ended, info = central.step(action)
        np.testing.assert_array_equal(list(obs.values()), step.obs[0])
        np.testing.assert_array_equal(joint_obs, step.obs.ravel())
        assert list(rewards.values()) == step.reward[0].tolist()
        assert reward == pytest.approx(step.reward.mean())
    assert ended == [False, True] and all(truncated.values()) and not any(terminated.values())
    assert parallel.agents == []
    assert info["warm_up"] and info["metrics"] == infos["platoon_0"]["metrics"]
    assert info["metrics"]["aoi_ms"] == core.metrics()["aoi_ms"].item()


@pytest.mark.parametrize(
    ("action", "cause"), [(None, "has no action"), ("two", "'two'"), ([1, 2], r"\[1, 2\]"), (99, "99")]
)
def test_a_bad_action_names_its_agent(fallback, action, cause):
    env = v2xlab.parallel_env("platoon", **fallback)
    env.reset(seed=0)
    actions = dict.fromkeys(env.agents, 0) | {"platoon_3": action}
    with pytest.raises(v2xlab.ConfigError, match=f"platoon_3 .*{cause}"):
        env.step({name: value for name, value in actions.items() if value is not None})
