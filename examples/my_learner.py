"""A learner of your own: one-step actor-critic, with one pair of networks that all agents share.

v2xlab train platoon --agent examples/my_learner.py:ActorCritic --set agent.gamma=0.8
v2xlab sweep examples/my_study.toml --out runs/my-study

An off-policy learner can keep its transitions in `v2xlab.agents.learners.replay.Replay`.
"""

import math

import torch
from pydantic import Field
from torch import nn
from torch.distributions import Categorical

import v2xlab


def perceptron(inputs, width, outputs):
    last = nn.Linear(width, outputs)
    nn.init.zeros_(last.weight)
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), last)


class ActorCritic(v2xlab.Learner):
    class Settings(v2xlab.AgentSettings):  # given as agent.KEY, and recorded with every run
        width: int = Field(64, ge=1)
        gamma: float = Field(0.7, ge=0, le=1)
        rate: float = Field(2e-3, gt=0)
        entropy: float = Field(0.02, ge=0, description="Weight of the bonus for exploring.")

    @classmethod
    def refuses(cls, spec):
        return None if spec.fixed_team else "it needs the same agents in every slot"

    def __init__(self, spec, settings, seed):
        # Torch's generator is seeded already, and checkpoints hold every attribute.
        super().__init__(spec, settings, seed)
        features = math.prod(spec.obs_shape)
        self.prior = v2xlab.Prior(spec, True)  # the task's suggestion of where to explore first
        self.actor = perceptron(features, settings.width, math.prod(spec.choices))
        self.critic = perceptron(features, settings.width, 1)
        self.optimiser = torch.optim.Adam([*self.actor.parameters(), *self.critic.parameters()])

    def policy(self, obs, mask):
        """For each of the H choices of A agents in W worlds, a distribution over its K options."""
        obs = torch.tensor(obs).flatten(2)
        logits = (self.actor(obs) + self.prior(obs)).view(mask.shape)
        return Categorical(logits=logits.masked_fill(~torch.tensor(mask), -1e9), validate_args=False)

    def value(self, obs):
        """The expected return, from the whole team's observations: shape (W, 1)."""
        return self.critic(torch.tensor(obs).flatten(2)).mean(1)

    @torch.no_grad()
    def act(self, step, seen, explore):
        policy = self.policy(seen, step.mask)
        return (policy.sample() if explore else policy.mode).numpy()

    def update(self, batch):
        """Called after every slot, with that slot of all worlds. The figures that it returns are logged."""
        settings = self.settings
        with torch.no_grad():
            future = self.value(batch.next_obs) * ~torch.tensor(batch.final)
            wanted = torch.tensor(batch.reward, dtype=torch.float32) + settings.gamma * future
        error = wanted - self.value(batch.obs)
        advantage = (error.detach() - error.detach().mean()) / (error.detach().std() + 1e-8)

        policy = self.policy(batch.obs, batch.mask)
        gain = (policy.log_prob(torch.tensor(batch.action)).sum(2) * advantage).mean()
        loss = error.square().mean() - gain - settings.entropy * policy.entropy().mean()
        self.optimiser.param_groups[0]["lr"] = settings.rate * (1 - batch.progress)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return {"loss": loss.item()}
