"""The Gymnasium vector view, against Gymnasium's own batching of single worlds and against the core."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

import v2xlab
from v2xlab.bridge.envs.vector import VectorView

pytestmark = pytest.mark.filterwarnings("error")


class FromLayout(gymnasium.Wrapper):
    def __init__(self, env, layout):
        super().__init__(env)
        self.layout = layout

    def reset(self, *, seed=None, options=None):
        return self.env.reset() if seed is None else self.env.reset(seed=3, options={"layout": self.layout})


@pytest.mark.parametrize(("mode", "actions"), [("NextStep", "discrete"), ("SameStep", "continuous")])
def test_it_gives_what_gymnasium_gives_for_single_worlds(fallback, mode, actions):
    settings, mode = fallback | {"actions": actions, "platoons": 2}, AutoresetMode(mode)
    ours = gymnasium.make_vec("v2xlab/Platoon-v0", 2, autoreset_mode=mode, **settings)
    singles = [lambda k=k: FromLayout(gymnasium.make("v2xlab/Platoon-v0", **settings), k) for k in range(2)]
    theirs = SyncVectorEnv(singles, autoreset_mode=mode)
    assert isinstance(ours, VectorView) and ours.core.worlds == 2
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    ours, theirs = DictInfoToList(ours), DictInfoToList(theirs)
    np.testing.assert_equal(ours.reset(seed=3), theirs.reset(seed=3))
    ours.action_space.seed(0)
    truncations = 0
    for _ in range(205):
        action = ours.action_space.sample()
        np.testing.assert_equal(found := ours.step(action), theirs.step(action))
        truncations += found[3].sum()
    assert truncations == 4


@examples(max_examples=8, deadline=None, derandomize=True)
@given(
    case=st.sampled_from([("platoon", {}), ("downlink", {}), ("broadcast", {"density_per_km": 3})]),
    actions=st.sampled_from(["discrete", "continuous"]),
    worlds=st.integers(1, 3),
    seed=st.integers(0, 2**63 - 1),
)
def test_each_agent_of_each_world_is_a_row(fallback, case, actions, worlds, seed):
    task, settings = case[0], case[1] | fallback | {"actions": actions}
    core = v2xlab.make(task, worlds=worlds, **settings)
    env = gymnasium.make_vec("v2xlab/Task-v0", worlds * core.spec.agents, task=task, per_agent=True, **settings)
    env.reset(seed=seed), core.reset(seed=seed), env.action_space.seed(0)
    for _ in range(20):
        obs, reward, *_ = env.step(action := env.action_space.sample())
        step = core.step(action.reshape(worlds, core.spec.agents, -1))
        assert obs in env.observation_space and obs.flags.writeable
        assert np.array_equal(obs.ravel(), step.obs.ravel()) and np.array_equal(reward, step.reward.ravel())
        masks = env.action_masks().reshape(step.mask.shape)
        assert np.array_equal(masks[step.acting], step.mask[step.acting]) and (masks[~step.acting].sum(-1) == 1).all()


def test_a_world_that_finishes_early_keeps_its_return_and_terminates_with_the_clock(fallback):
    settings = fallback | {"payload_kb": 5}
    env = RecordEpisodeStatistics(gymnasium.make_vec("v2xlab/Downlink-v0", 2, **settings))
    single = gymnasium.make("v2xlab/Downlink-v0", **settings)
    env.reset(seed=0), single.reset(seed=0)
    total, over, size = 0, False, single.action_space.shape
    for slot in range(100):
        serving = np.full(size, slot % 3 + 1)
        _, _, terminated, truncated, info = env.step([serving, np.zeros(size, int)])  # the second stays silent
        assert slot == 99 or not (terminated | truncated).any()
        if not over:
            _, reward, over, _, _ = single.step(serving)
            total, slots = total + reward, slot + 1
    assert slots < 50 and info["episode"]["r"][0] == pytest.approx(total)
    assert (terminated.tolist(), truncated.tolist()) == ([True, False], [False, True])
    assert info["metrics"]["success_rate"].tolist() == [1, 0]


def test_without_autoreset_only_all_worlds_can_be_reset(fallback):
    env = gymnasium.make_vec("v2xlab/Platoon-v0", 2, autoreset_mode="Disabled", platoons=1, **fallback)
    env.reset(seed=0)
    for _ in range(100):
        *_, truncated, _ = env.step([0, 0])
    with pytest.raises(v2xlab.ConfigError, match="call reset"):
        env.step([0, 0])
    with pytest.raises(v2xlab.ConfigError, match="one clock"):
        env.reset(options={"reset_mask": np.array([True, False])})
    assert not env.reset(options={"reset_mask": truncated})[1]["warm_up"].any()
    with pytest.raises(v2xlab.ConfigError, match=r"give the shape \(2,\)"):
        env.step([0, 0, 0])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"num_envs": 64, "per_agent": True}, "multiple of the 7 agents"),
        ({"num_envs": 0}, "from 1"),
        ({"worlds": 4}, "Leave worlds out"),
        ({"task": f"{Path(__file__).parents[2]}/examples/my_task.py:Upload", "actions": "continuous"}, "no continuous"),
        ({"render_mode": "rgb_array"}, "no pictures"),
    ],
)
def test_an_impossible_batch_is_refused(fallback, given, cause):
    with pytest.raises(v2xlab.ConfigError, match=cause):
        gymnasium.make_vec("v2xlab/Platoon-v0", **given, **fallback)
