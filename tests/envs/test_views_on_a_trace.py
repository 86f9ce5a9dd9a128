"""The PettingZoo and Gymnasium views, with agents that come and go far from the origin."""

import gymnasium
import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import v2xlab
from v2xlab.bridge.tasks.broadcast import task

# From and until which tenth of a second each is there. The road is empty from 0.4 to 0.6 s and after 1.5 s.
STAYS = [(0, 3), (0, 2), *[(7, 14)] * 8, (7, 11), (7, 13), *[(10, 14)] * 13, (10, 12), (13, 13), (80, 80)]


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("V2XLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(task, "WARM_UP_SLOTS", 1600)
    monkeypatch.setattr(task.BroadcastTask, "warm_up_slots", 1600)
    lines = ["timestep_time;vehicle_id;vehicle_x;vehicle_y"]
    for tenth in range(81):
        there = [k for k, (first, last) in enumerate(STAYS) if first <= tenth <= last]
        lines += [f"{tenth / 10};{k};{645_000 + 10 * k + tenth};5493000" for k in there] or [f"{tenth / 10};;;"]
    (trace := tmp_path / "trace.csv").write_text("\n".join(lines))
    return {"mobility": "trace", "trace": str(trace), "radio": "numpy", "subchannels": 1, "candidates": 101}


def test_an_episode_outlasts_an_empty_road_and_nobody_returns(settings):
    env = v2xlab.parallel_env("broadcast", max_agents=30, **settings)
    env.reset(seed=0)
    finished, steps = set(), 0
    while live := set(env.agents):
        obs, rewards, terminated, _, infos = env.step(dict.fromkeys(live, 2))
        assert live <= obs.keys() <= set(env.possible_agents) - finished
        assert not any(rewards[name] or terminated[name] for name in obs.keys() - live)
        # A reservation outlasts its sender, whose position must not become the origin's.
        assert max(np.abs(value).max() for value in obs.values()) < 20
        assert steps % 100 or env.state_space.contains(env.state())
        finished, steps = finished | {name for name in obs if terminated[name]}, steps + 1
    assert (len(finished), steps) == (len(STAYS) - 1, 400 + 800)
    assert all(info["metrics"]["prr"] > 0 for info in infos.values())


@pytest.mark.filterwarnings("error")
def test_pettingzoo_accepts_agents_that_come_and_go(settings):
    env = v2xlab.parallel_env("broadcast", **settings | {"candidates": 2, "density_per_km": 0.4})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(env.core, "reset", lambda *_, reset=env.core.reset: reset(0))
        parallel_api_test(env, num_cycles=550)


def test_one_controller_gets_a_fixed_number_of_rows(settings):
    env, core = gymnasium.make("v2xlab/Broadcast-v0", max_agents=10, **settings), v2xlab.make("broadcast", **settings)
    env.reset(seed=0), core.reset(seed=0)
    for _ in range(999):
        obs, *_ = env.step(np.full(10, 2))
        step = core.step(np.full(core.scene.node_id.shape, 2))
        np.testing.assert_array_equal(obs[: step.obs.size], step.obs.ravel())
        assert not obs[step.obs.size :].any() and env.unwrapped.acting().sum() == step.acting.sum()
    assert len(obs) == env.observation_space.shape[0] and env.unwrapped.action_masks().shape == (10 * 202,)
    with pytest.raises(v2xlab.ConfigError, match=r"24 rows .* hold 10.*max_agents"):
        env.step(np.full(10, 2))


def test_in_a_batch_a_row_is_a_seat_that_outlasts_its_agent(settings):
    env = gymnasium.make_vec("v2xlab/Broadcast-v0", 30, per_agent=True, max_agents=30, **settings)
    core, seen, decisions = v2xlab.make("broadcast", **settings), set(), 0
    env.reset(seed=0), core.reset(seed=0)
    while not core.done:
        _, reward, terminated, truncated, info = env.step(np.full(30, 2))
        step = core.step(np.full(core.scene.node_id.shape, 2))
        rows = step.reward.size
        assert reward[:rows].tolist() == step.reward[0].tolist() and not reward[rows:].any()
        assert info["agent_id"].tolist() == step.agent_id[0].tolist() + [-1] * (30 - rows)
        assert not terminated.any() and (truncated == core.done).all()
        assert core.done or (env.action_masks().sum(axis=1) == np.where(info["acting"], 202, 1)).all()
        seen, decisions = seen | set(info["agent_id"].tolist()), decisions + info["acting"].sum()
    assert len(seen - {-1}) == len(STAYS) - 1 and decisions > 20


@pytest.mark.parametrize(("name", "most", "cause"), [("platoon", 9, "neither come"), ("broadcast", 0, "from 1 to")])
def test_an_impossible_number_of_rows_is_refused(fallback, name, most, cause):
    with pytest.raises(v2xlab.ConfigError, match=cause):
        v2xlab.parallel_env(name, max_agents=most, **fallback)
