"""The DDPG family's update rule, worked by hand."""

import numpy as np
import pytest
import torch

from v2xlab.agents import make_agent
from v2xlab.agents.learners.ddpg.learner import next_value
from v2xlab.agents.training import Trainer

SMALL = {"actor_widths": [8], "local_widths": [8], "global_widths": [8, 8], "batch": 4, "warm_up_slots": 10**6}
# Twins, then three snapshots of the third critic, for two samples.
TARGETS = torch.tensor([[1.0, 5.0], [2.0, 3.0], [4.0, 6.0], [7.0, 0.0], [1.0, 0.0]])


@pytest.fixture
def filled(platoon):
    """A small learner whose replay holds a few slots, and a sample of them."""

    def make(name="cmaddpg", **settings):
        env = platoon(platoons=3)
        learner = make_agent("platoon", name, env.spec, SMALL | {"head_start": 0} | settings, 0)
        Trainer(env, learner, 8).episode()
        return learner, learner.replay.latest(4)

    return make


def set_outputs(critics, values):
    """Make each copy of the critics a constant."""
    *_, weight, bias = critics.parameters()
    with torch.no_grad():
        weight.zero_()
        bias.copy_(torch.tensor(values).view(-1, 1, 1))


def weights(net):
    return torch.cat([parameter.detach().flatten() for parameter in net.parameters()])


def test_the_cascade_blends_the_twin_minimum_with_the_snapshots_mean():
    assert next_value(TARGETS, 0.95).tolist() == pytest.approx([0.95 * 1 + 0.05 * 4, 0.95 * 3 + 0.05 * 2])


def test_beta_one_is_td3s_target():
    assert next_value(TARGETS, 1).tolist() == next_value(TARGETS[:2], 0.5).tolist() == [1, 3]


def test_beta_zero_with_one_snapshot_is_ddpgs_target():
    assert next_value(TARGETS[:3], 0).tolist() == next_value(TARGETS[2:3], 0.5).tolist() == [4, 6]


@pytest.mark.parametrize("head", ["softmax", "tanh"])
def test_all_three_critics_are_fitted_to_the_cascaded_target(filled, head):
    learner, sample = filled(head=head, beta=0.5, gamma=0.5, huber=False, standardise_rewards=False)
    set_outputs(learner.joint, [0.0, 1.0, 2.0])
    set_outputs(learner.joint_target, TARGETS[:, 0].tolist())
    sample["global_reward"].fill_(3)
    sample["final"][2:] = True
    targets = np.array([3 + 0.5 * (0.5 * 1 + 0.5 * 4)] * 2 + [3] * 2)
    expected = np.mean((targets - np.array([[0], [1], [2]])) ** 2)
    assert learner.learn(sample, 0)["global_loss"] == pytest.approx(expected)


def test_actors_and_targets_move_on_every_second_update_and_snapshots_shift(filled):
    learner, sample = filled(tau=0.5, critic_rate=1e-12)
    set_outputs(learner.joint, [0.0, 0.0, 8.0])
    set_outputs(learner.joint_target, [2.0, 4.0, 0.0, -1.0, -2.0])
    *_, target_bias = learner.joint_target.parameters()
    actor = weights(learner.actor)
    assert "local_loss" not in learner.learn(sample, 0)
    assert torch.equal(actor, weights(learner.actor)) and target_bias.flatten().tolist() == [2, 4, 0, -1, -2]
    assert "local_loss" in learner.learn(sample, 0)
    assert not torch.equal(actor, weights(learner.actor))
    assert target_bias.flatten().tolist() == pytest.approx([1, 2, 4, 0, -1])


@pytest.mark.parametrize("head", ["softmax", "tanh"])
def test_the_global_critic_alone_gives_every_actor_a_gradient(filled, head):
    no_pull = {"temperature_start": 1e-30, "temperature_end": 1e-30, "saturation_penalty": 0}
    learner, sample = filled(head=head, shared=False, **no_pull)

    def gradients(joint):
        output = learner.head.output(learner.actor, sample["obs"])
        objective = learner.head.objective(output, sample["obs"], sample["mask"], None, joint, 0)
        return torch.autograd.grad(objective, learner.actor.stack.weight1)[0].abs().sum((1, 2))

    assert gradients(learner.joint).min() > 1e-8
    assert gradients(None).max() < 1e-20


def test_the_alternatives_are_the_critics_values_with_one_choice_changed(filled):
    learner, sample = filled()
    alternatives = learner.joint.alternatives(sample["obs"], sample["action"])
    for agent, choice in [(0, 0), (1, 7), (2, 15)]:
        changed = sample["action"].clone()
        changed[:, agent] = choice
        torch.testing.assert_close(alternatives[:, agent, 0, choice], learner.joint(sample["obs"], changed)[0])


def test_the_critics_bias_is_measured_against_monte_carlo_returns(platoon):
    env = platoon(platoons=2, reward_fn=lambda view: np.ones((1, 2)))
    learner = make_agent("platoon", "cmaddpg", env.spec, SMALL | {"gamma": 0.5, "standardise_rewards": False}, 0)
    set_outputs(learner.joint, [3.0, 0.0, 0.0])
    # With n slots left the return is 2 - 2^(1 - n), which averages 2 - 2 / 100.
    assert Trainer(env, learner, 100).episode().diagnostics["critic_bias"] == pytest.approx(3 - 1.98)


def test_the_papers_recipe_has_the_papers_networks(platoon):
    spec = platoon(observation_fn="paper").spec
    learner = make_agent("platoon", "cmaddpg", spec, {"recipe": "paper", "batch": 32}, 0)

    def shapes(net):
        return [tuple(parameter.shape) for name, parameter in net.named_parameters() if "weight" in name]

    assert shapes(learner.actor) == [(7, 12, 1024), (7, 1024, 512), (7, 512, 3)]
    assert shapes(learner.local) == [(14, 15, 512), (14, 512, 256), (14, 256, 1)]
    assert shapes(learner.joint) == [(3, 105, 1024), (3, 1024, 512), (3, 512, 256), (3, 256, 1)]
    assert (learner.form, learner.settings.gamma, learner.settings.batch) == ("continuous", 0.99, 32)


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_bfloat16_changes_only_an_updates_rounding(platoon, recipe):
    def first_update(bfloat16):
        env = platoon(platoons=3)
        settings = {"recipe": recipe, "warm_up_slots": 8, "slots_per_update": 1, "delay": 1, "head_start": 0}
        learner = make_agent("platoon", "cmaddpg", env.spec, SMALL | settings | {"bfloat16": bfloat16}, 0)
        losses = Trainer(env, learner, 9).episode().diagnostics
        assert learner.updates == 1 and weights(learner.actor).dtype == torch.float32
        return losses, torch.cat([parameter.grad.flatten() for parameter in learner.joint.parameters()])

    (losses, gradient), (half_losses, half_gradient) = first_update(False), first_update(True)
    assert half_losses == pytest.approx(losses, rel=0.01)  # bfloat16 has 8 bits
    assert 0 < (half_gradient - gradient).norm() < 0.02 * gradient.norm()


def test_a_target_in_bfloat16_follows_its_weights(filled):
    learner, sample = filled(tau=1.0)
    with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        before = learner.joint_target(sample["obs"], sample["action"])
        set_outputs(learner.joint, [0.0, 0.0, 0.0])
        learner._move_targets()
        after = learner.joint_target(sample["obs"], sample["action"])
    assert before[:3].all() and not after[:3].any()
