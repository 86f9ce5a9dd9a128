"""What holds for every learner: it repeats, resumes, saves and learns."""

import numpy as np
import pytest
import safetensors.torch
import torch

import v2xlab
from v2xlab import ConfigError
from v2xlab.agents import LEARNERS, checkpoint, make_agent
from v2xlab.agents.evaluation import evaluate
from v2xlab.agents.learners.mappo import advantages
from v2xlab.agents.learners.replay import Replay
from v2xlab.agents.training import Trainer
from v2xlab.bridge.envs.config import EnvConfig

LATE = {"report_delay_slots": 3}
QUICK = {"batch": 8, "warm_up_slots": 16, "head_start": 0, "slots_per_update": 40, "replay_slots": 300}
TINY_PAPER = {"recipe": "paper", "actor_widths": [8], "local_widths": [8], "global_widths": [8]}
MIXING = {key: value for key, value in QUICK.items() if key != "head_start"} | {"target_every": 3}
OWN = {"mappo": {"rollout_slots": 70, "minibatches": 2}, "qmix": MIXING, "option-critic": MIXING}
CASES = [(name, OWN.get(name, QUICK)) for name in LEARNERS if name != "ddpg"]
CASES += [("option-critic", MIXING | {"termination": True, "shared": False})]
PAPER_CASES = [(name, TINY_PAPER | QUICK) for name in list(LEARNERS)[:4]]


def trainer(env, name, settings, slots):
    return Trainer(env, make_agent("platoon", name, env.spec, settings, env.seed), slots)


def finish(training):
    while not training.finished:
        training.episode()
    return checkpoint.policy_state(training.learner)


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


@pytest.mark.parametrize(("name", "settings"), CASES + PAPER_CASES)
def test_a_resumed_run_ends_as_the_uninterrupted_one(platoon, name, settings):
    def fresh():
        return trainer(platoon(platoons=3, worlds=2, episodes_per_layout=1), name, settings, 550)

    whole, resumed = fresh(), fresh()
    untrained = checkpoint.policy_state(whole.learner)
    whole.episode(), whole.episode()
    resumed.restore(safetensors.torch.load(safetensors.torch.save(whole.state())))
    trained = finish(whole)
    assert same(trained, finish(resumed)) and not same(trained, untrained)
    assert whole.slots == 550


@pytest.mark.parametrize(("name", "settings"), CASES)
@pytest.mark.slow
def test_every_learner_trains_and_resumes_on_downlink_with_late_reports(fallback, name, settings):
    def fresh():
        env = v2xlab.make("downlink", 0, worlds=2, subchannels=3, payload_kb=20, channel=LATE, **fallback)
        return trainer(env, name, settings, 300)

    whole, resumed = fresh(), fresh()
    untrained = checkpoint.policy_state(whole.learner)
    whole.episode()
    resumed.restore(safetensors.torch.load(safetensors.torch.save(whole.state())))
    trained = finish(whole)
    assert same(trained, finish(resumed)) and not same(trained, untrained)


def test_a_late_reward_reaches_the_learner_with_the_action_that_earned_it(fallback):
    class Listener(v2xlab.Learner):
        def act(self, step, seen, explore):
            return np.full(step.mask.shape[:3], int(step.slot in (5, 99)))

        def update(self, batch):
            batches.append(batch)

    batches, env = [], v2xlab.make("downlink", 0, finish_weight=0, channel=LATE, **fallback)
    Trainer(env, Listener(env.spec, None, 0), 100).episode()
    assert [batch.slot for batch in batches] == list(range(100))
    assert [batch.slot for batch in batches if batch.team.any()] == [5, 99]
    assert [batch.slot for batch in batches if batch.action.any()] == [5, 99]
    assert [batch.slot for batch in batches if batch.episode_over or batch.final.any()] == [99]


def test_an_option_critic_that_keeps_its_options_plays_a_layout_alike_in_any_batch(fallback):
    configs = [EnvConfig.resolve("downlink", fallback | {"worlds": worlds}) for worlds in (2, 4)]
    learner = make_agent("downlink", "option-critic", configs[0].spec, {"termination": True}, 0)
    learner.net.each.weight0.detach().mul_(300)
    first, second = (evaluate(config, learner, 0, 4).by_layout["reward"] for config in configs)
    np.testing.assert_array_equal(first, second)


@pytest.mark.slow
def test_a_short_training_of_qmix_beats_the_best_local_scheduler(fallback):
    config = EnvConfig.resolve("downlink", fallback | {"worlds": 32})
    training = trainer(config.open(3), "qmix", {"slots_per_update": 32, "warm_up_slots": 3200, "batch": 32}, 32_000)
    finish(training)
    rule = make_agent("downlink", "earliest-finish", config.spec, {}, 0)
    learned, ruled = (evaluate(config, one, 0, 96).by_layout["success_rate"].mean() for one in (training.learner, rule))
    assert learned > ruled + 0.03


def test_training_depends_on_its_seed_and_leaves_the_callers_generator_alone(platoon):
    def run(seed):
        torch.rand(3)
        before = torch.get_rng_state()
        state = finish(trainer(platoon(platoons=3, seed=seed), "cmaddpg", QUICK, 100))
        assert torch.equal(before, torch.get_rng_state())
        return state

    assert same(run(1), run(1)) and not same(run(1), run(2))


def test_a_policy_is_refused_under_settings_that_it_does_not_fit(platoon):
    saved, other = (make_agent("platoon", "mappo", platoon(platoons=count).spec, {}, 0) for count in (3, 4))
    with pytest.raises(ConfigError, match="does not fit these settings"):
        checkpoint.restore_policy(other, checkpoint.policy_state(saved))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "settings"), [("cmaddpg", {"head_start": 200}), ("mappo", {}), ("option-critic", {})])
def test_a_short_training_learns_to_deliver_at_a_low_age(platoon, scores, name, settings):
    training = trainer(platoon(worlds=64, seed=3), name, settings, 96_000)
    assert scores(training.learner, 32)["cam_delivery"].mean() < 0.9
    finish(training)
    found = scores(training.learner, 64)
    assert found["cam_delivery"].mean() >= 0.99 and found["aoi_ms"].mean() < 3


def test_advantages_by_hand():
    reward, value = torch.tensor([1.0, 2.0, 3.0]), torch.tensor([0.5, 1.0, 2.0, 4.0])
    found = advantages(reward, value[:-1], value[1:], torch.tensor([0.5, 0.0, 0.5]), 0.5)
    assert found.tolist() == [1 + 0.25 * 1, 1, 3]


def test_the_replay_keeps_the_latest_rows_within_its_memory():
    replay = Replay(100, max_bytes=5 * 8)
    for start in range(0, 12, 3):
        replay.add(number=np.arange(start, start + 3))
    assert replay.latest(len(replay))["number"].tolist() == [7, 8, 9, 10, 11]
    assert set(replay.sample(200)["number"].tolist()) == {7, 8, 9, 10, 11}
