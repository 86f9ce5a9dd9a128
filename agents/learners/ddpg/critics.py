"""Global critics: E copies of the value (E, B) of all A agents' observations and actions."""

import math

import torch
from torch import Tensor, nn

from v2xlab.agents.learners.networks import Stack


class ConcatCritics(nn.Module):
    """Global critics on all observations and actions side by side."""

    def __init__(self, copies: int, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.stack = Stack(copies, [inputs, *widths, 1])

    def forward(self, obs: Tensor, action: Tensor, first_fixed: bool = False) -> Tensor:
        joined = torch.cat([obs, action], dim=2).view(1, len(obs), -1)
        return self.stack.forward(joined, self.stack.fixed(slice(1)) if first_fixed else None)[..., 0]


class PooledCritics(nn.Module):
    """Global critics that embed each agent's observation and choices alike and add the embeddings up.

    Changing one agent's choice changes one term of the sum, so all its alternatives are cheap to score.
    """

    def __init__(self, copies: int, features: int, choices: tuple[int, int], widths: tuple[int, ...]) -> None:
        super().__init__()
        self.features, self.choices = features, choices
        self.embed = Stack(copies, [features + math.prod(choices), widths[0]], last_bound=None)
        self.rest = Stack(copies, [*widths, 1])

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        batch, agents, _ = obs.shape
        terms = self.embed.forward(self._inputs(obs, action)).relu_()
        return self.rest.forward(terms.view(len(terms), batch, agents, -1).sum(2) * agents**-0.5)[..., 0]

    @torch.no_grad()
    def alternatives(self, obs: Tensor, action: Tensor) -> Tensor:
        """(B, A, H, K): the first critic's value if that one choice were made and all the others kept."""
        batch, agents, _ = obs.shape
        embed = self.embed.fixed(slice(1))
        before = self.embed.forward(self._inputs(obs, action), embed).view(batch, agents, -1)
        of_choice = embed[0][0][0, self.features :].view(*self.choices, -1)
        without_choice = before[:, :, None] - of_choice[torch.arange(self.choices[0], device=obs.device), action]
        terms = before.relu()
        pooled = (without_choice[:, :, :, None] + of_choice).relu_()
        pooled += (terms.sum(1, keepdim=True) - terms)[:, :, None, None]
        values = self.rest.forward(pooled.mul_(agents**-0.5).view(1, -1, terms.shape[2]), self.rest.fixed(slice(1)))
        return values.view(batch, agents, *self.choices)

    def _inputs(self, obs: Tensor, action: Tensor) -> Tensor:
        chosen = obs.new_zeros(*action.shape, self.choices[1]).scatter_(3, action[..., None], 1.0)
        return torch.cat([obs, chosen.flatten(2)], dim=2).flatten(0, 1)[None]


class ChoiceCritics(nn.Module):
    """For observations of `shape` (H, K, F): a term for each head, from what all agents chose and passed over."""

    def __init__(self, copies: int, shape: tuple[int, ...], widths: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape
        self.embed = Stack(copies, [2 * shape[2], widths[0]], last_bound=None)
        self.rest = Stack(copies, [*widths, 1])

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        batch, agents, heads = action.shape
        obs = obs.view(batch, agents, *self.shape)
        inputs = torch.cat([_chosen(obs, action), obs.mean(3, keepdim=True)], 4).view(1, action.numel(), -1)
        terms = self.embed.forward(inputs).relu_()
        pooled = terms.view(len(terms), batch, agents, heads, -1).sum(2).flatten(1, 2) * agents**-0.5
        return self.rest.forward(pooled).view(-1, batch, heads).sum(2) * heads**-0.5

    @torch.no_grad()
    def alternatives(self, obs: Tensor, action: Tensor) -> Tensor:
        """(B, A, H, K): the first critic's term for a head, if that one choice were made and all the others kept."""
        batch, agents, heads = action.shape
        obs = obs.view(batch, agents, *self.shape)
        inputs = torch.cat([obs, obs.mean(3, keepdim=True).expand_as(obs)], 4).flatten(0, 3)[None]
        terms = self.embed.forward(inputs, self.embed.fixed(slice(1))).relu_().view(*obs.shape[:4], -1)
        chosen = _chosen(terms, action)
        pooled = terms.add_(chosen.sum(1, keepdim=True) - chosen).mul_(agents**-0.5).flatten(0, 3)[None]
        return self.rest.forward(pooled, self.rest.fixed(slice(1))).view(obs.shape[:4]) * heads**-0.5


def _chosen(by_choice: Tensor, action: Tensor) -> Tensor:
    """(B, A, H, 1, F) of (B, A, H, K, F)."""
    return by_choice.gather(3, action[..., None, None].expand(-1, -1, -1, 1, by_choice.shape[4]))
