"""Networks that learners share. Each is a stack of independent copies, computed in one batched product."""

import copy
import itertools
from collections.abc import Sequence
from typing import Annotated, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from v2xlab.agents.learners.products import affine
from v2xlab.bridge.contracts import Spec

Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=8192)], ...], Field(min_length=1, max_length=8)]
Net = TypeVar("Net", bound=nn.Module)


class Stack(nn.Module):
    """`copies` perceptrons with ReLU between the layers of `sizes`.

    Weights start uniform with unit gain; the last layer's within `last_bound`, if given, so that outputs start near 0.
    """

    def __init__(self, copies: int, sizes: Sequence[int], last_bound: float | None = 0.003) -> None:
        super().__init__()
        self.copies = copies
        self.layers: list[tuple[Tensor, Tensor]] = []  # a plain list: iterating over a ParameterList is slow
        self._rounded: dict[int, tuple[int, Tensor]] = {}  # by layer: a weight's version, and it in bfloat16
        for index, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
            bound = last_bound if last_bound and index == len(sizes) - 2 else (3 / inputs) ** 0.5
            weight = nn.Parameter(torch.empty(copies, inputs, outputs).uniform_(-bound, bound))
            bias = nn.Parameter(torch.zeros(copies, 1, outputs))
            self.register_parameter(f"weight{index}", weight)
            self.register_parameter(f"bias{index}", bias)
            self.layers.append((weight, bias))

    def fixed(self, copies: slice = slice(None)) -> list[tuple[Tensor, Tensor]]:
        """Some copies' layers for `forward`, as constants."""
        return [(weight.detach()[copies], bias.detach()[copies]) for weight, bias in self.layers]

    def forward(self, x: Tensor, layers: Sequence[tuple[Tensor, Tensor]] | None = None) -> Tensor:
        """(copies or 1, rows, inputs) to (copies, rows, outputs), in float64 if `x` is."""
        for index, (weight, bias) in enumerate(layers or self.layers):
            if x.dtype is torch.float64:
                weight, bias = weight.double(), bias.double()
            elif not (layers or weight.requires_grad) and x.is_cpu and torch.is_autocast_enabled("cpu"):
                weight = self._in_bfloat16(index, weight)
            x = affine(x.relu_() if index else x.expand(len(weight), -1, -1), weight, bias)
        return x

    def _in_bfloat16(self, index: int, weight: Tensor) -> Tensor:
        """A target's weights outlast several updates, and autocast would round them anew in each."""
        if index not in self._rounded or self._rounded[index][0] != weight._version:
            self._rounded[index] = weight._version, weight.bfloat16()
        return self._rounded[index][1]


class PerAgent(nn.Module):
    """`copies` networks for each agent, or `copies` that all agents share."""

    def __init__(self, copies: int, agents: int, shared: bool, sizes: Sequence[int]) -> None:
        super().__init__()
        self.copies, self.owners = copies, 1 if shared else agents
        self.stack = Stack(copies * self.owners, sizes)

    def forward(self, x: Tensor, fixed: bool = False) -> Tensor:
        """(B, A, inputs) to (copies, B, A, outputs). With `fixed`, no gradient reaches the weights."""
        batch, agents, inputs = x.shape
        layers = self.stack.fixed() if fixed else None
        if self.owners == 1:
            return self.stack.forward(x.reshape(1, -1, inputs), layers).view(self.copies, batch, agents, -1)
        by_owner = self.stack.forward(x.transpose(0, 1).repeat(self.copies, 1, 1), layers)
        return by_owner.view(self.copies, agents, batch, -1).transpose(1, 2)


class Joint(nn.Module):
    """One network from all agents' inputs to all agents' outputs."""

    def __init__(self, agents: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.stack = Stack(1, [agents * sizes[0], *sizes[1:-1], agents * sizes[-1]])

    def forward(self, x: Tensor) -> Tensor:
        """(B, A, inputs) to (1, B, A, outputs)."""
        return self.stack.forward(x.reshape(1, len(x), -1)).view(1, *x.shape[:2], -1)


class Prior(nn.Module):
    """The task's suggestion of where to explore: fixed logits that a policy adds to its own."""

    logits: Tensor
    weights: Tensor

    def __init__(self, spec: Spec, used: bool) -> None:
        super().__init__()
        weights = spec.prior_weights
        if weights is None:
            weights = np.zeros(spec.obs_shape[2] if spec.obs_by_choice else (*spec.obs_shape, *spec.choices))
        weights = weights.reshape(-1, 1 if spec.obs_by_choice else spec.prior_logits.size)
        self.register_buffer("weights", torch.tensor(weights * used, dtype=torch.float32))
        # Saved only with a policy that is tied to the number of choices anyway.
        logits = torch.tensor(spec.prior_logits.reshape(-1) * used, dtype=torch.float32)
        self.register_buffer("logits", logits, persistent=not spec.obs_by_choice)

    def forward(self, obs: Tensor) -> Tensor:
        """(..., all features) to (..., H x K)."""
        terms = obs.reshape(-1, len(self.weights)) @ self.weights.to(obs.dtype)
        return terms.view(*obs.shape[:-1], -1) + self.logits


def as_input(obs: NDArray[np.float32], explore: bool, device: str = "cpu") -> Tensor:
    """Observations as (W, A, F). Products round differently with the batch size; evaluation uses float64, where that
    is too little to change a choice.
    """
    return torch.tensor(obs, dtype=torch.float32 if explore else torch.float64).to(device).flatten(2)


def noise_like(values: Tensor) -> Tensor:
    """N(0, 1), from the CPU's generator like every draw."""
    return torch.randn_like(values, device="cpu").to(values.device)


def masked(logits: Tensor, mask: Tensor) -> Tensor:
    """(B, A, H x K) as (B, A, H, K), with no chance left for a masked choice."""
    return torch.where(mask, logits.reshape(mask.shape), -1e4)


def adam(*nets: nn.Module) -> torch.optim.Adam:
    """Learners make theirs at the first update: the first one loads torch's compiler, which an evaluation can spare."""
    return torch.optim.Adam([weight for net in nets for weight in net.parameters()], fused=True)


def frozen_copy(net: Net) -> Net:
    return copy.deepcopy(net).requires_grad_(False)


def sample(probabilities: Tensor) -> Tensor:
    """One index along the last axis for each row; several times faster than `torch.multinomial`."""
    cumulative = probabilities.cumsum(-1)
    point = torch.rand(*probabilities.shape[:-1], 1).to(cumulative.device) * cumulative[..., -1:]
    return torch.searchsorted(cumulative, point, right=True)[..., 0].clamp_(max=probabilities.shape[-1] - 1)
