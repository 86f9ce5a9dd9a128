"""Stable-Baselines3, TorchRL and BenchMARL: their own checks, and agreement with the core."""

import sys

import gymnasium
import numpy as np
import pytest

import v2xlab

pytestmark = pytest.mark.slow  # the tests import the libraries themselves, so that collecting stays quick
# The exception is torch's complaint about a library's code, as that loads.
strictly = pytest.mark.filterwarnings("error", "ignore:`torch.jit.script.*deprecated:DeprecationWarning")
every_task = pytest.mark.parametrize(
    ("task", "settings"), [("platoon", {}), ("downlink", {}), ("broadcast", {"density_per_km": 3})]
)
every_form = pytest.mark.parametrize("actions", ["discrete", "continuous"])


@every_task
@every_form
@strictly
def test_f21_stable_baselines_accepts_the_central_view_and_trains_on_a_batch(fallback, task, settings, actions):
    from sb3_contrib import MaskablePPO
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_checker import check_env

    settings = settings | fallback | {"actions": actions}
    check_env(gymnasium.make(f"v2xlab/{task.title()}-v0", **settings).unwrapped)
    for per_agent in (False, True):
        env = v2xlab.sb3_env(task, worlds=2, per_agent=per_agent, **settings)
        algorithm = MaskablePPO if actions == "discrete" else PPO
        small = {"n_steps": 4, "batch_size": 4 * env.num_envs, "n_epochs": 1, "policy_kwargs": {"net_arch": []}}
        model = algorithm("MlpPolicy", env, seed=7, **small).learn(1)
        assert model.num_timesteps == 8 * (env.core.spec.agents if per_agent else 1) and env.core.seed == 7


@strictly
def test_f21_stable_baselines_gets_time_limits_last_observations_and_no_warm_up_scored(fallback, platoon):
    from stable_baselines3.common.evaluation import evaluate_policy

    env, core = v2xlab.sb3_env("platoon", worlds=2, **fallback), platoon(worlds=2)
    action, steps = np.arange(14).reshape(2, 7), []

    class Constant:
        def predict(self, *_, **__):
            return action, None

    def note(names, _):
        steps.append((names["done"], names["info"], names["new_observations"][names["i"]]))

    env.seed(4)
    returns, lengths = evaluate_policy(Constant(), env, 2, return_episode_rewards=True, callback=note)
    core.reset(seed=4)
    while not core.done:
        last = core.step(action)
    first, total = core.reset(), 0
    while not core.done:
        total += core.step(action).reward.mean(axis=1)
    assert lengths == [100, 100] and returns == pytest.approx(total)

    ends = [(info, obs) for done, info, obs in steps if done]
    assert [(info["warm_up"], info["TimeLimit.truncated"]) for info, _ in ends[::2]] == [(True, True), (False, True)]
    np.testing.assert_array_equal(ends[1][0]["terminal_observation"], last.obs[1].ravel())
    np.testing.assert_array_equal(ends[1][1], first.obs[1].ravel())
    assert ends[3][0]["metrics"]["aoi_ms"] == core.metrics()["aoi_ms"][1]


@every_task
@every_form
@strictly
def test_f21_torchrl_accepts_the_batched_view(fallback, task, settings, actions):
    from torchrl.envs.utils import check_env_specs

    check_env_specs(v2xlab.torchrl_env(task, worlds=2, actions=actions, **settings, **fallback))


@strictly
def test_f21_a_torchrl_rollout_is_the_core_and_its_time_limits_only_truncate(fallback, platoon):
    env, core = v2xlab.torchrl_env("platoon", worlds=2, **fallback), platoon(worlds=2)
    env.set_seed(4)
    rollout = env.rollout(110, break_when_any_done=False)
    step = core.reset(seed=4)
    for slot in rollout.unbind(1):
        step = core.reset() if core.done else step
        assert np.array_equal(slot["agents", "observation"].numpy(), step.obs)
        assert np.array_equal(slot["agents", "action_mask"].numpy(), step.mask[:, :, 0])
        step, after = core.step(slot["agents", "action"].numpy()), slot["next"]
        assert np.array_equal(after["agents", "observation"].numpy(), step.obs)
        assert np.array_equal(after["agents", "reward"][..., 0].numpy(), step.reward.astype(np.float32))
        assert (after["truncated"] == core.done).all() and (after["info", "warm_up"] == core.warm_up).all()
    assert rollout["next", "done"].sum() == 2 and not rollout["next", "terminated"].any()


@pytest.mark.parametrize(
    ("task", "settings", "algorithm", "continuous"),
    [
        ("platoon", {}, "qmix", False),
        ("downlink", {}, "ippo", True),
        ("broadcast", {"density_per_km": 3}, "mappo", False),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")  # BenchMARL's own use of TorchRL
def test_benchmarl_trains_on_every_task(fallback, tmp_path, task, settings, algorithm, continuous):
    from benchmarl.algorithms import algorithm_config_registry
    from benchmarl.experiment import Experiment, ExperimentConfig
    from benchmarl.models import MlpConfig

    config = ExperimentConfig.get_from_yaml()
    config.save_folder, config.loggers, config.evaluation, config.prefer_continuous_actions = tmp_path, [], False, False
    config.max_n_frames = config.on_policy_collected_frames_per_batch = config.off_policy_collected_frames_per_batch = (
        20
    )
    config.on_policy_n_minibatch_iters = config.off_policy_n_optimizer_steps = 1
    config.off_policy_memory_size = config.on_policy_minibatch_size = 20
    chosen, ours = (
        algorithm_config_registry[algorithm].get_from_yaml(),
        v2xlab.benchmarl_task(task, **settings, **fallback),
    )
    experiment = Experiment(ours, chosen, MlpConfig.get_from_yaml(), 0, config)
    before = [weights.clone() for weights in experiment.policy.parameters()]
    experiment.run()
    assert experiment.continuous_actions == continuous
    assert any((old != new).any() for old, new in zip(before, experiment.policy.parameters(), strict=True))
    with pytest.raises(v2xlab.ConfigError, match="n_envs_per_worker decides worlds"):
        v2xlab.benchmarl_task(task, worlds=4)


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "v2xlab.bridge.envs.libraries.sb3", raising=False)
    monkeypatch.setitem(sys.modules, "stable_baselines3.common.monitor", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[sb3\]"'):
        v2xlab.sb3_env("platoon")
