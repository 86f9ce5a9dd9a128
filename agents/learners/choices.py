"""Networks for observations that describe each choice, whose weights so fit any numbers of heads and choices."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from v2xlab.agents.learners.networks import PerAgent, Stack
from v2xlab.bridge.contracts import Spec


class ByChoice(nn.Module):
    """Embeds each choice's features, adds the mean embedding of its rivals, and scores it after further layers.

    It stands in for `PerAgent`, with `each` outputs for every choice, and then `common` ones from the mean of all.
    """

    def __init__(self, copies: int, spec: Spec, shared: bool, widths: Sequence[int], each: int, common: int) -> None:
        super().__init__()
        self.copies, self.owners, self.shape = copies, 1 if shared else spec.agents, spec.obs_shape
        count, second = copies * self.owners, widths[1:] or widths
        self.embed = Stack(count, [self.shape[2], widths[0]], last_bound=None)
        self.own = Stack(count, [widths[0], second[0]], last_bound=None)
        self.rivals = Stack(count, [widths[0], second[0]], last_bound=None)
        self.each = Stack(count, [*second, each])
        self.common = Stack(count, [second[0], common]) if common else None

    def forward(self, x: Tensor) -> Tensor:
        """(B, A, H x K x F) to (copies, B, A, H x K x each + common)."""
        (batch, agents, _), (heads, choices, features) = x.shape, self.shape
        rows = x.reshape(1, -1, features) if self.owners == 1 else x.transpose(0, 1).reshape(agents, -1, features)
        embedded = self.embed.forward(rows.repeat(self.copies, 1, 1) if self.owners > 1 else rows).relu_()
        count, _, width = embedded.shape
        rivals = self.rivals.forward(embedded.view(count, -1, choices, width).sum(2) / choices)
        hidden = (self.own.forward(embedded).view(count, rivals.shape[1], choices, -1) + rivals[:, :, None]).relu_()
        decisions = rivals.shape[1] // heads
        outputs = self.each.forward(hidden.flatten(1, 2)).view(count, decisions, -1)
        if self.common is not None:
            pooled = hidden.view(count, decisions, heads * choices, -1).sum(2) / (heads * choices)
            outputs = torch.cat([outputs, self.common.forward(pooled)], 2)
        if self.owners == 1:
            return outputs.view(self.copies, batch, agents, -1)
        return outputs.view(self.copies, agents, batch, -1).transpose(1, 2)


def scorer(copies: int, spec: Spec, shared: bool, widths: Sequence[int], each: int = 1, common: int = 0) -> nn.Module:
    """The network that suits the task, from observations (B, A, features) to (copies, B, A, H x K x each + common)."""
    if spec.obs_by_choice:
        return ByChoice(copies, spec, shared, widths, each, common)
    heads, choices = spec.choices
    return PerAgent(copies, spec.agents, shared, [features_of(spec), *widths, heads * choices * each + common])


def features_of(spec: Spec) -> int:
    """How many values a network takes in at once."""
    return spec.obs_shape[2] if spec.obs_by_choice else torch.Size(spec.obs_shape).numel()


def usual_widths(spec: Spec) -> tuple[int, ...]:
    """A network that runs once for each choice is narrower."""
    return (32, 32) if spec.obs_by_choice else (64, 64)


def summary(embed: Stack, spec: Spec, obs: Tensor) -> Tensor:
    """(B, A, width) from observations (B, A, ...): one layer, averaged over the choices where they are described."""
    if not spec.obs_by_choice:
        return embed.forward(obs.flatten(0, 1)[None]).relu_().view(*obs.shape[:2], -1)
    heads, choices, features = spec.obs_shape
    rows = obs.reshape(-1, heads, choices * features).mean(1).view(1, -1, features)
    return embed.forward(rows).relu_().view(*obs.shape[:2], choices, -1).mean(2)
