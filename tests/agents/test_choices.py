"""Networks that score each choice, the mixer, and option-critic's formulas, against references worked by hand."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from v2xlab.agents import make_agent
from v2xlab.agents.base import Batch
from v2xlab.agents.learners.choices import ByChoice
from v2xlab.agents.learners.ddpg.critics import ChoiceCritics
from v2xlab.agents.learners.decisions import Decisions
from v2xlab.agents.learners.mixing import Mixer
from v2xlab.agents.learners.option_critic import Options, arrival_value
from v2xlab.agents.training import own_torch_state
from v2xlab.bridge.contracts import Spec

AGENTS, HEADS, CHOICES, FEATURES = 2, 3, 4, 5
SHAPE = HEADS, CHOICES, FEATURES
SPEC = Spec(AGENTS, SHAPE, SHAPE[:2], 1, 1, 10, True, True, np.zeros(SHAPE[:2]), 0.5, obs_by_choice=True)
quick = settings(max_examples=10, deadline=None, derandomize=True)


def scrambled(net):
    for parameter in net.parameters():
        parameter.detach().normal_(0, 0.5)
    return net


@quick
@given(st.permutations(range(CHOICES)), st.permutations(range(HEADS)), st.booleans())
def test_scores_move_with_their_choices(choices, heads, shared):
    with own_torch_state(0):
        net, obs = scrambled(ByChoice(2, SPEC, shared, (8, 8), each=2, common=1)), torch.randn(6, AGENTS, *SHAPE)
    plain, moved = net(obs.flatten(2)), net(obs[:, :, heads][:, :, :, choices].flatten(2))
    expected = plain[..., :-1].view(2, 6, AGENTS, HEADS, CHOICES, 2)[:, :, :, heads][:, :, :, :, choices]
    torch.testing.assert_close(moved, torch.cat([expected.flatten(3), plain[..., -1:]], 3), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(plain[0], plain[1])


@pytest.mark.parametrize("shared", [True, False])
def test_an_agents_scores_depend_on_its_own_observation_alone(shared):
    with own_torch_state(0):
        net, obs = scrambled(ByChoice(2, SPEC, shared, (8,), 1, 1)), torch.randn(1, 1, 60).repeat(3, AGENTS, 1)
    obs[1, 0] += 1
    scores = net(obs)
    torch.testing.assert_close(scores[:, 0, 1], scores[:, 1, 1])
    assert torch.allclose(scores[:, 0, 0], scores[:, 0, 1], atol=1e-5) == shared


def test_a_critics_alternatives_are_its_values_with_one_choice_changed():
    with own_torch_state(0):
        critic, obs = scrambled(ChoiceCritics(2, SHAPE, (8, 8))), torch.randn(5, AGENTS, 60)
        action = torch.randint(CHOICES, (5, AGENTS, HEADS))
    terms, values = critic.alternatives(obs, action)[:, 1, 2], []
    for choice in range(CHOICES):
        action[:, 1, 2] = choice
        values.append(critic(obs, action)[0])
    torch.testing.assert_close(terms.diff(), torch.stack(values, 1).diff(), atol=1e-4, rtol=1e-4)


@quick
@given(st.integers(0, 1000))
def test_the_teams_value_rises_with_each_agents(seed):
    with own_torch_state(seed):
        mixer, obs = scrambled(Mixer(SPEC, 4)), torch.randn(20, AGENTS, 60)
        values = torch.randn(20, AGENTS, requires_grad=True)
    mixer(values, obs).sum().backward()
    assert (values.grad >= 0).all() and values.grad.sum() > 0


def test_an_options_value_is_the_expectation_over_its_policy():
    policy = torch.tensor([[0.5, 0.5], [0.9, 0.1]]).view(2, 1, 1, 1, 2)
    options = Options(policy.log(), torch.tensor([2.0, 4.0]).view(1, 1, 1, 1, 2), torch.ones(1, 1, 1), None)
    assert options.values().flatten().tolist() == pytest.approx([4.0, 3.2])


@pytest.mark.parametrize(("ending", "expected"), [(1.0, 5.0), (0.0, 1.0), (0.25, 2.0)])
def test_an_option_that_ends_gives_way_to_the_best(ending, expected):
    values, option = torch.tensor([1.0, 5.0]).view(2, 1, 1), torch.tensor([[0]])
    assert arrival_value(values, torch.tensor([ending, 0.7]).view(2, 1, 1), option).item() == expected


def test_qmix_regresses_on_the_reward_and_the_best_unmasked_choices():
    learner = make_agent("downlink", "qmix", SPEC, {"huber": 1e6}, 0)
    with own_torch_state(0):
        scrambled(learner.net), scrambled(learner.net_target)
        obs, next_obs = torch.randn(2, 2, AGENTS, 60)
    learner.mixer.forward = learner.mixer_target.forward = lambda values, _: values.sum(1)
    mask = torch.tensor([True, True, False, False]).expand(2, AGENTS, HEADS, CHOICES)
    sample = {"obs": obs, "next_obs": next_obs, "next_mask": mask, "action": torch.ones(2, AGENTS, HEADS).long()}
    sample |= {"team": torch.tensor([1.0, 2.0]), "final": torch.tensor([False, True])}
    (now, common), (later, later_common) = (
        learner.values(learner.net, obs),
        learner.values(learner.net_target, next_obs),
    )
    target = torch.tensor([1 + 0.5 * (later[0, ..., :2].amax(2).sum() + later_common[0].sum()), 2])
    error = now[..., 1].sum((1, 2)) + common.sum(1) - target
    torch.testing.assert_close(learner.losses(sample)["critic_loss"], error.square().mean() / 2)


def test_a_transition_runs_from_one_decision_to_the_agents_next():
    decisions = Decisions()
    # Agent 0 decides in slots 0 and 2. Agent 1 arrives in slot 1 and leaves in slot 3. The layout ends after slot 4.
    for slot, acting, reward, final in [
        (0, [1], [1], [0]),
        (1, [0, 1], [3, 6], [0, 0]),
        (2, [1, 0], [100, 0], [0, 0]),
        (3, [0, 0], [100, 3], [0, 1]),
        (4, [0, 0], [100, 0], [0, 0]),
        (0, [1], [100], [0]),
    ]:
        acting, final, reward = np.array([acting], bool), np.array([final], bool), np.array([reward], float)
        obs = np.full((*acting.shape, 1), slot, np.float32)
        decisions.add(
            Batch(obs, obs > 9, obs.astype(int), reward, None, None, None, None, final, False, 0, acting, slot)
        )
    found = {name: column.ravel().tolist() for name, column in decisions.take().items()}
    assert (found["obs"], found["reward"], found["final"]) == ([0, 1], [2, 3], [False, True])
    assert found["next_obs"][0] == 2 and len(decisions) == 0
