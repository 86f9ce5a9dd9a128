"""Multi-agent PPO with one actor and one critic that all agents share (Yu et al. 2022, arXiv:2103.01955)."""

import math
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
from v2xlab.agents.learners.choices import ByChoice, features_of, summary, usual_widths
from v2xlab.agents.learners.decisions import Columns, Decisions
from v2xlab.agents.learners.networks import Prior, Stack, Widths, adam, as_input, masked, sample
from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Action, Spec, Step

_RARE_DECISIONS: dict[str, Any] = {"rollout_slots": 500, "minibatches": 4}


class MappoSettings(AgentSettings):
    widths: Widths = Field(description="The hidden layers; the default depends on the observation.")
    prior: bool = Field(True, description="Start from the task's suggestion of where to explore.")
    gamma: float = Field(ge=0, le=1, description="The discount; by default the task's.")
    gae_lambda: float = Field(0.5, ge=0, le=1, description="The decay of generalised advantage estimation.")
    clip: float = Field(0.2, gt=0, description="How far one rollout may move an action's probability ratio.")
    rollout_slots: int = Field(
        3200,
        ge=1,
        description="Between updates, at most an episode's; decisions, if the team is not fixed.",
    )
    epochs: int = Field(2, ge=1, le=100, description="Passes over each rollout.")
    minibatches: int = Field(8, ge=1, description="Updates in each pass.")
    rate: float = Field(3e-3, gt=0, le=1, description="Adam's learning rate; it falls linearly to 5%.")
    temperature_start: float = Field(0.02, gt=0, description="The pull towards the prior at first.")
    temperature_end: float = Field(0.005, gt=0, description="What that pull falls to, geometrically.")


class TeamCritic(nn.Module):
    """Each agent's value, from its own observation and the team's mean embedding: any number of agents fits."""

    def __init__(self, spec: Spec, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.spec = spec
        self.embed = Stack(1, [features_of(spec), widths[0]], last_bound=None)
        self.team = Stack(1, [widths[0], *widths], last_bound=None)
        self.own = nn.Parameter(torch.zeros(widths[0]))
        self.shared = Stack(1, [widths[-1], 1])

    def forward(self, obs: Tensor) -> Tensor:
        """(B, A, F) to (B, A)."""
        terms = summary(self.embed, self.spec, obs)
        team = self.team.forward(terms.sum(1)[None] * obs.shape[1] ** -0.5).relu_()
        return self.shared.forward(team)[0] + terms @ self.own


def advantages(reward: Tensor, value: Tensor, next_value: Tensor, discount: Tensor, gae_lambda: float) -> Tensor:
    """Generalised advantage estimates for consecutive slots; every tensor is (slots, ...)."""
    result = reward + discount * next_value - value
    for slot in reversed(range(len(result) - 1)):
        result[slot] += gae_lambda * discount[slot] * result[slot + 1]
    return result


class Mappo(Learner):
    Settings = MappoSettings
    settings: MappoSettings

    @classmethod
    def refuses(cls, spec: Spec) -> str | None:
        return needs.discrete_actions(spec)

    @classmethod
    def settings_for(cls, spec: Spec, values: Mapping[str, Any]) -> AgentSettings:
        of_task = {"gamma": spec.discount, "widths": usual_widths(spec)} | ({} if spec.fixed_team else _RARE_DECISIONS)
        return super().settings_for(spec, {**of_task, **values})

    @classmethod
    def memory_bytes(cls, spec: Spec, settings: MappoSettings, worlds: int) -> int:
        decisions = settings.rollout_slots + worlds * spec.agents
        if spec.fixed_team:
            decisions = min(math.ceil(settings.rollout_slots / worlds), spec.episode_slots) * worlds * spec.agents
        # The whole rollout goes through the actor at once, but without gradients.
        return footprint.stored(spec, decisions) + footprint.networks(spec, settings.widths, 2, True, decisions // 3)

    def __init__(self, spec: Spec, settings: MappoSettings, seed: int) -> None:
        super().__init__(spec, settings, seed)
        self.actor: nn.Module
        if spec.obs_by_choice:
            self.actor = ByChoice(1, spec, True, settings.widths, each=1, common=0)
        else:
            self.actor = Stack(1, [features_of(spec), *settings.widths, math.prod(spec.choices)])
        self.prior = Prior(spec, settings.prior)
        self.critic = TeamCritic(spec, settings.widths)
        self.rollout: list[Batch] = []
        self.decisions = Decisions()

    @cached_property
    def optimiser(self) -> torch.optim.Adam:
        return adam(self.actor, self.critic)

    def logits(self, obs: Tensor, mask: Tensor) -> Tensor:
        """(B, A, H, K) from observations (B, A, F)."""
        return masked(self.actor.forward(obs.flatten(0, 1)[None]).view(*obs.shape[:2], -1) + self.prior(obs), mask)

    @torch.inference_mode()
    def act(self, step: Step, seen: Any, explore: bool) -> Action:
        if self.spec.fixed_team:
            logits = self.logits(as_input(seen, explore, self.device), torch.tensor(step.mask).to(self.device))
            return (sample(logits.softmax(-1)) if explore else logits.argmax(-1)).cpu().numpy()
        # Agents that choose unknown to each other would all take the most likely choice, so these always draw.
        action = np.zeros(step.mask.shape[:3], np.int64)
        if len((rows := np.nonzero(step.acting))[0]):
            obs = as_input(seen[rows][:, None], explore, self.device)
            logits = self.logits(obs, self._tensor(step.mask[rows][:, None]))
            keys = draws.derive(draws.layout_keys(self.seed, step.layout[rows[0]], draws.Stream.AGENT), step.slot)
            keys = draws.derive(draws.derive(keys, step.agent_id[rows])[:, None], np.arange(logits[0].numel()))
            gumbel = -np.log(-np.log(draws.uniform(keys))).reshape(-1, *self.spec.choices)
            action[rows] = (logits[:, 0].cpu().numpy() + gumbel).argmax(-1)
        return action

    def update(self, batch: Batch) -> dict[str, float] | None:
        if not self.spec.fixed_team:
            self.decisions.add(batch)
            # Counting takes a pass over the transitions, so it is not done in every slot.
            due = batch.slot % 100 == 99 and len(self.decisions) >= self.settings.rollout_slots
            return self._learn_alone(self.decisions.take(), batch.progress) if due else None
        self.rollout.append(batch)
        if not batch.episode_over and len(self.rollout) * len(batch.obs) < self.settings.rollout_slots:
            return None
        rollout, self.rollout = self.rollout, []
        return self._learn(rollout)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _learn_alone(self, columns: Columns, progress: float) -> dict[str, float]:
        """Each decision as a team of one, looking one decision ahead."""
        obs, mask, action, reward, next_obs, final = (self._tensor(array[:, None]) for array in columns.values())
        with torch.no_grad():
            # Rewards per slot are tiny where decisions are rare, and the critic starts near 0.
            reward = ((reward - reward.mean()) / (reward.std(correction=0) + 1e-12)).float()
            returns = reward + self.settings.gamma * ~final * self.critic(next_obs.flatten(2))
            advantage = returns - self.critic(obs.flatten(2))
        return self._improve(obs.flatten(2), mask, action[..., None], advantage, returns, progress)

    def _learn(self, rollout: list[Batch]) -> dict[str, float]:
        settings, last = self.settings, rollout[-1]

        def column(name: str, *more: Any) -> Tensor:
            return self._tensor(np.concatenate([*(getattr(batch, name) for batch in rollout), *more]))

        worlds, agents = last.reward.shape
        obs, mask, action = column("obs", last.next_obs).flatten(2), column("mask"), column("action")[..., None]
        with torch.no_grad():
            by_slot = (-1, worlds, agents)
            value, obs = self.critic(obs).view(by_slot), obs[:-worlds]
            reward, discount = column("reward").float().view(by_slot), settings.gamma * ~column("final").view(by_slot)
            advantage = advantages(reward, value[:-1], value[1:], discount, settings.gae_lambda).flatten(0, 1)
            returns = advantage + value[:-1].flatten(0, 1)
        return self._improve(obs, mask, action, advantage, returns, last.progress)

    def _improve(
        self, obs: Tensor, mask: Tensor, action: Tensor, advantage: Tensor, returns: Tensor, progress: float
    ) -> dict[str, float]:
        settings = self.settings
        with torch.no_grad():
            advantage = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
            old = self.logits(obs, mask).log_softmax(-1).gather(3, action).sum((2, 3))
            log_prior = masked(self.prior(obs), mask).log_softmax(-1)

        self.optimiser.param_groups[0]["lr"] = settings.rate * (1 - 0.95 * progress)
        pull = settings.temperature_start * (settings.temperature_end / settings.temperature_start) ** progress
        for _ in range(settings.epochs):
            for rows in torch.randperm(len(obs)).to(self.device).chunk(settings.minibatches):
                some_obs, some_advantage = obs[rows], advantage[rows]
                log_policy = self.logits(some_obs, mask[rows]).log_softmax(-1)
                ratio = (log_policy.gather(3, action[rows]).sum((2, 3)) - old[rows]).exp()
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                gain = torch.minimum(ratio * some_advantage, clipped * some_advantage).mean()
                divergence = (log_policy.exp() * (log_policy - log_prior[rows])).sum((2, 3)).mean()
                value_loss = nn.functional.smooth_l1_loss(self.critic(some_obs), returns[rows])
                self.optimiser.zero_grad()
                torch.autograd.backward(value_loss - gain + pull * divergence)
                self.optimiser.step()
        return {"value_loss": value_loss.item(), "divergence": divergence.item()}
