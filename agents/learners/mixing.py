"""What QMIX and option-critic share: agents' values that a monotonic mixer fits to the team's reward."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from v2xlab.agents.base import AgentSettings, Batch, Learner
from v2xlab.agents.learners import footprint, needs
from v2xlab.agents.learners.choices import features_of, scorer, summary, usual_widths
from v2xlab.agents.learners.networks import Prior, Stack, Widths, adam, frozen_copy, masked
from v2xlab.agents.learners.replay import Replay
from v2xlab.bridge.contracts import Spec

CHOICE_SCALE = 0.1  # one head's choice matters little beside the state's value, so its output learns in smaller steps


class MixingSettings(AgentSettings):
    widths: Widths = Field(description="The hidden layers; the default depends on the observation.")
    shared: bool = Field(True, description="All agents use one network; otherwise only the mixer is common.")
    mixer_width: int = Field(16, ge=1, le=1024, description="Of the mixer's hidden layer.")
    prior: bool = Field(True, description="Explore as the task suggests, and not uniformly.")
    gamma: float = Field(ge=0, le=1, description="The discount; by default the task's.")
    batch: int = Field(64, ge=1, le=65_536, description="Slots of one world in an update.")
    replay_slots: int = Field(25_600, ge=1, description="The replay's capacity; it never passes 1 GiB.")
    slots_per_update: int = Field(64, ge=1, description="Slots between updates, summed over worlds.")
    warm_up_slots: int = Field(6400, ge=0, description="Slots played before the first update.")
    target_every: int = Field(50, ge=1, description="Updates between copies to the target networks.")
    rate: float = Field(2e-3, gt=0, le=1, description="Adam's learning rate; it falls linearly to a tenth.")
    huber: float = Field(0.2, gt=0, description="Where the loss turns linear, in deviations of the reward.")
    epsilon_start: float = Field(1.0, ge=0, le=1, description="The chance of exploring at first.")
    epsilon_end: float = Field(0.05, ge=0, le=1, description="What it falls to, over the first half.")


class Mixer(nn.Module):
    """The team's value, rising in each agent's (Rashid et al. 2018, arXiv:1803.11485).

    An agent's weights come from its own observation and the team's mean embedding, so any number of agents fits.
    """

    def __init__(self, spec: Spec, width: int) -> None:
        super().__init__()
        self.spec, self.width = spec, width
        self.embed = Stack(1, [features_of(spec), 2 * width], last_bound=None)
        self.of_agent = Stack(1, [4 * width, width])
        self.of_team = Stack(1, [2 * width, 2 * width, 2 * width + 1])

    def forward(self, values: Tensor, obs: Tensor) -> Tensor:
        """(B,) from the agents' values (B, A) and all their observations. It starts near the values' sum."""
        own = summary(self.embed, self.spec, obs)
        team = own.mean(1, keepdim=True)
        first = self.of_agent.forward(torch.cat([own, team.expand_as(own)], 2).flatten(0, 1)[None])
        bias, second, base = torch.split(self.of_team.forward(team.transpose(0, 1))[0], self.width, 1)
        hidden = nn.functional.elu((values[..., None] * (1 + first.view(*values.shape, -1)).abs()).sum(1) + bias)
        return (hidden * (1 + second).abs()).mean(1) + base[:, 0]


class MixingLearner(Learner):
    """A subclass says how its network's outputs become actions and losses."""

    settings: MixingSettings

    @classmethod
    def refuses(cls, spec: Spec) -> str | None:
        return needs.discrete_actions(spec) or needs.fixed_team(spec)

    @classmethod
    def settings_for(cls, spec: Spec, values: Mapping[str, Any]) -> AgentSettings:
        return super().settings_for(spec, {"gamma": spec.discount, "widths": usual_widths(spec), **values})

    @classmethod
    def memory_bytes(cls, spec: Spec, settings: MixingSettings, worlds: int) -> int:
        networks = footprint.networks(spec, settings.widths, 2, settings.shared, settings.batch * spec.agents)
        return networks + footprint.replay(spec, settings.replay_slots)

    def __init__(self, spec: Spec, settings: MixingSettings, seed: int, each: int, common: int) -> None:
        super().__init__(spec, settings, seed)
        self.each = each
        self.net = scorer(1, spec, settings.shared, settings.widths, each, common)
        self.mixer, self.prior = Mixer(spec, settings.mixer_width), Prior(spec, settings.prior)
        self.net_target, self.mixer_target = frozen_copy(self.net), frozen_copy(self.mixer)
        self.replay = Replay(settings.replay_slots)
        self.epsilon, self.reward_scale = settings.epsilon_start, 1.0
        self.slots = self.updates = 0

    @cached_property
    def optimiser(self) -> torch.optim.Adam:
        return adam(self.net, self.mixer)

    @abstractmethod
    def losses(self, sample: dict[str, Tensor]) -> dict[str, Tensor]:
        """What one update descends the sum of, from a batch of the replay's columns."""

    def outputs(self, net: nn.Module, obs: Tensor) -> tuple[Tensor, Tensor]:
        """For each choice (B, A, H, K, each), and in common (B, A, common)."""
        outputs, (heads, choices) = net.forward(obs)[0], self.spec.choices
        split = heads * choices * self.each
        return outputs[..., :split].unflatten(2, (heads, choices, -1)), outputs[..., split:]

    def explored(self, action: Tensor, obs: Tensor, mask: Tensor) -> Tensor:
        """`action` (B, A, H), with each head redrawn from the prior with the chance epsilon."""
        gumbel = -(-torch.rand(mask.shape).to(self.device).log()).log()
        drawn = (masked(self.prior.forward(obs), mask) + gumbel).argmax(-1)
        return torch.where(torch.rand(action.shape).to(self.device) < self.epsilon, drawn, action)

    def critic_loss(self, values: Tensor, next_values: Tensor, sample: dict[str, Tensor]) -> Tensor:
        """From each agent's value (B, A) of what it did, and the target network's of the next observation."""
        future = self.mixer_target.forward(next_values, sample["next_obs"]) * ~sample["final"]
        target = sample["team"] / self.reward_scale + self.settings.gamma * future
        return nn.functional.huber_loss(self.mixer.forward(values, sample["obs"]), target, delta=self.settings.huber)

    def update(self, batch: Batch, **more: NDArray[Any]) -> dict[str, float]:
        """`more` are further columns of the replay."""
        settings, worlds = self.settings, len(batch.obs)
        self.replay.add_slot(batch, team=batch.team, final=np.all(batch.final, axis=1), **more)
        if self.slots <= settings.warm_up_slots < self.slots + worlds:
            self.reward_scale = self.replay.latest(len(self.replay))["team"].std(correction=0).item() or 1.0
        self.slots += worlds
        fall = settings.epsilon_start - settings.epsilon_end
        self.epsilon = settings.epsilon_start - fall * min(1.0, 2 * batch.progress)
        self.optimiser.param_groups[0]["lr"] = settings.rate * (1 - 0.9 * batch.progress)
        losses: dict[str, Tensor] = {}
        for _ in range((self.slots - settings.warm_up_slots) // settings.slots_per_update - self.updates):
            losses = self.losses(self.replay.sample(settings.batch))
            self.optimiser.zero_grad()
            torch.autograd.backward(list(losses.values()))
            nn.utils.clip_grad_norm_(self.optimiser.param_groups[0]["params"], 10.0, foreach=True)
            self.optimiser.step()
            self.updates += 1
            if self.updates % settings.target_every == 0:
                self.net_target.load_state_dict(self.net.state_dict())
                self.mixer_target.load_state_dict(self.mixer.state_dict())
        return {name: loss.item() for name, loss in losses.items()}
