"""How a DDPG learner's outputs become actions, and how its critics score them.

Shapes: B samples, A agents, F features, H choices among K, E copies of a critic.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from v2xlab.agents.learners.choices import scorer
from v2xlab.agents.learners.ddpg.critics import ChoiceCritics, ConcatCritics, PooledCritics
from v2xlab.agents.learners.ddpg.settings import DdpgSettings
from v2xlab.agents.learners.networks import PerAgent, Prior, masked, noise_like, sample
from v2xlab.bridge.contracts import Spec


class Head(nn.Module, ABC):
    """An argument `output` is the result of that method, of shape (B, A, outputs)."""

    outputs: int

    def __init__(self, spec: Spec, settings: DdpgSettings) -> None:
        super().__init__()
        self.spec, self.settings, self.features = spec, settings, math.prod(spec.obs_shape)

    def actors(self) -> nn.Module:
        return PerAgent(
            1, self.spec.agents, self.settings.shared, [self.features, *self.settings.actor_widths, self.outputs]
        )

    @abstractmethod
    def local_critics(self, copies: int) -> nn.Module: ...

    @abstractmethod
    def global_critics(self, copies: int) -> nn.Module:
        """Maps observations and actions to (E, B)."""

    def output(self, actor: nn.Module, obs: Tensor) -> Tensor:
        return actor.forward(obs)[0]

    @abstractmethod
    def act(self, output: Tensor, mask: Tensor, explore: bool) -> Tensor: ...

    @abstractmethod
    def target_action(self, output: Tensor, mask: Tensor) -> Tensor:
        """The next action in the global critics' target."""

    @abstractmethod
    def local_value(self, critics: nn.Module, obs: Tensor, action: Tensor) -> Tensor:
        """(E, B, A)"""

    @abstractmethod
    def local_policy_value(self, critics: nn.Module, obs: Tensor, output: Tensor, mask: Tensor) -> Tensor:
        """(E, B, A): the value of following the actor."""

    @abstractmethod
    def objective(
        self,
        output: Tensor,
        obs: Tensor,
        mask: Tensor,
        local: nn.Module | None,
        joint: nn.Module | None,
        progress: float,
    ) -> Tensor:
        """What the actors maximise, by the sum of the `local` critics and the first `joint` one."""


class TanhHead(Head):
    """The paper's form: continuous actions, improved along the critics' slope."""

    LIMIT = 0.999

    def __init__(self, spec: Spec, settings: DdpgSettings) -> None:
        super().__init__(spec, settings)
        self.outputs = spec.controls

    def local_critics(self, copies: int) -> nn.Module:
        sizes = [self.features + self.outputs, *self.settings.local_widths, 1]
        return PerAgent(copies, self.spec.agents, self.settings.shared, sizes)

    def global_critics(self, copies: int) -> nn.Module:
        return ConcatCritics(copies, self.spec.agents * (self.features + self.outputs), self.settings.global_widths)

    def act(self, output: Tensor, mask: Tensor, explore: bool) -> Tensor:
        noise = self.settings.noise * noise_like(output) if explore else 0
        return (output.tanh() + noise).clamp_(-self.LIMIT, self.LIMIT)

    def target_action(self, output: Tensor, mask: Tensor) -> Tensor:
        noise = (self.settings.smoothing * noise_like(output)).clamp_(-0.5, 0.5)
        return (output.tanh() + noise).clamp_(-self.LIMIT, self.LIMIT)

    def local_value(self, critics: nn.Module, obs: Tensor, action: Tensor) -> Tensor:
        return critics.forward(torch.cat([obs, action], dim=2))[..., 0]

    def local_policy_value(self, critics: nn.Module, obs: Tensor, output: Tensor, mask: Tensor) -> Tensor:
        return critics.forward(torch.cat([obs, output.tanh()], dim=2), fixed=True)[..., 0]

    def objective(
        self,
        output: Tensor,
        obs: Tensor,
        mask: Tensor,
        local: nn.Module | None,
        joint: nn.Module | None,
        progress: float,
    ) -> Tensor:
        total = -self.settings.saturation_penalty * output.square().sum()
        if local is not None:
            total = total + self.local_policy_value(local, obs, output, mask).sum()
        if joint is not None:
            total = total + self.settings.global_weight * joint(obs, output.tanh(), first_fixed=True).sum()
        return total / len(obs)


class SoftmaxHead(Head):
    """Our form: a distribution over the discrete actions, improved by each action's own value.

    A critic's slope at one action says little about a discrete choice, so the expectation is taken exactly. A
    fading penalty on the divergence from the task's prior keeps the policy from collapsing while the critics are poor.
    """

    def __init__(self, spec: Spec, settings: DdpgSettings) -> None:
        super().__init__(spec, settings)
        self.outputs = math.prod(spec.choices)
        self.prior = Prior(spec, settings.prior)

    def actors(self) -> nn.Module:
        return scorer(1, self.spec, self.settings.shared, self.settings.actor_widths)

    def local_critics(self, copies: int) -> nn.Module:
        """One output for each choice, and a last one for what they have in common."""
        return scorer(copies, self.spec, self.settings.shared, self.settings.local_widths, common=1)

    def global_critics(self, copies: int) -> nn.Module:
        if self.spec.obs_by_choice:
            return ChoiceCritics(copies, self.spec.obs_shape, self.settings.global_widths)
        return PooledCritics(copies, self.features, self.spec.choices, self.settings.global_widths)

    def output(self, actor: nn.Module, obs: Tensor) -> Tensor:
        return super().output(actor, obs) + self.prior.forward(obs)

    def act(self, output: Tensor, mask: Tensor, explore: bool) -> Tensor:
        return self.target_action(output, mask) if explore else masked(output, mask).argmax(-1)

    def target_action(self, output: Tensor, mask: Tensor) -> Tensor:
        return sample(masked(output, mask).softmax(-1))

    def local_value(self, critics: nn.Module, obs: Tensor, action: Tensor) -> Tensor:
        of_choice, common = self._values(critics, obs)
        return of_choice.gather(4, action[..., None].expand(len(common), -1, -1, -1, -1)).sum((3, 4)) + common

    def local_policy_value(self, critics: nn.Module, obs: Tensor, output: Tensor, mask: Tensor) -> Tensor:
        of_choice, common = self._values(critics, obs)
        return (of_choice * masked(output, mask).softmax(-1)).sum((3, 4)) + common

    def objective(
        self,
        output: Tensor,
        obs: Tensor,
        mask: Tensor,
        local: nn.Module | None,
        joint: nn.Module | None,
        progress: float,
    ) -> Tensor:
        settings = self.settings
        log_policy = masked(output, mask).log_softmax(-1)
        policy = log_policy.exp()
        with torch.no_grad():
            start, end = settings.temperature_start, settings.temperature_end
            # The gradient of the divergence from the prior needs no path through this factor.
            worth = (
                start * (end / start) ** progress * (masked(self.prior.forward(obs), mask).log_softmax(-1) - log_policy)
            )
            if local is not None:
                worth += self._values(local, obs)[0].sum(0)
            if isinstance(joint, PooledCritics | ChoiceCritics):
                few = min(math.ceil(settings.counterfactuals / self.spec.agents), len(obs))
                alternatives = joint.alternatives(obs[:few], sample(policy[:few]))
                worth[:few] += settings.global_weight * len(obs) / few * alternatives
        return (policy * worth).sum() / len(obs)

    def _values(self, critics: nn.Module, obs: Tensor) -> tuple[Tensor, Tensor]:
        outputs = critics.forward(obs)
        return torch.unflatten(outputs[..., :-1], 3, self.spec.choices), 4 * outputs[..., -1]
