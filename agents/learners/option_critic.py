"""Multi-agent option-critic: each agent picks one of O policies by its value, and QMIX's mixer trains those values."""

from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from v2xlab.agents.base import AgentSettings, Batch
from v2xlab.agents.learners.mixing import CHOICE_SCALE, MixingLearner, MixingSettings
from v2xlab.agents.learners.networks import as_input, masked
from v2xlab.agents.lots import slot_uniforms
from v2xlab.bridge.contracts import Action, Spec, Step


class OptionCriticSettings(MixingSettings):
    options: int = Field(3, ge=1, le=32, description="Policies among which an agent chooses.")
    termination: bool = Field(False, description="Learn when an option ends; the paper chooses afresh in each slot.")
    margin: float = Field(0.01, ge=0, description="termination: how much better another option must be.")
    temperature: float = Field(ge=0, description="The pull of each option's policy towards the prior.")


class Options(NamedTuple):
    """What the network makes of observations. Options come first, where reductions over choices leave them fast."""

    log_policy: Tensor  # (O, B, A, H, K)
    of_choice: Tensor  # (O or 1, B, A, H, K); without termination, the future does not depend on the option
    common: Tensor  # (O or 1, B, A)
    ending: Tensor  # (O, B, A) the chance that each option ends here

    def values(self) -> Tensor:
        """(O, B, A): of following each option, exactly, head by head."""
        return self.common + (self.log_policy.exp() * self.of_choice).sum((3, 4))


def held(by_option: Tensor, option: Tensor) -> Tensor:
    """(B, A, ...) of `by_option` (O or 1, B, A, ...) for each agent's `option` (B, A)."""
    if len(by_option) == 1:
        return by_option[0]
    index = option.view(1, *option.shape, *[1] * (by_option.ndim - 3))
    return by_option.gather(0, index.expand(1, *by_option.shape[1:]))[0]


def arrival_value(values: Tensor, ending: Tensor, option: Tensor) -> Tensor:
    """(B, A) of arriving with `option`: it goes on, or ends and gives way to the best (Bacon et al. 2017)."""
    return torch.lerp(held(values, option), values.amax(0), held(ending, option))


class OptionCritic(MixingLearner):
    Settings = OptionCriticSettings
    settings: OptionCriticSettings

    @classmethod
    def settings_for(cls, spec: Spec, values: Mapping[str, Any]) -> AgentSettings:
        # A network that must tell its choices apart by itself has poor values for longer, and collapses if held less.
        return super().settings_for(spec, {"temperature": 0.003 if spec.obs_by_choice else 0.03, **values})

    def __init__(self, spec: Spec, settings: OptionCriticSettings, seed: int) -> None:
        self.critics = critics = settings.options if settings.termination else 1
        super().__init__(spec, settings, seed, settings.options + critics, critics * (1 + settings.termination))
        self.option = torch.zeros(0, 0, dtype=torch.int64)
        self.unrewarded: deque[NDArray[Any]] = deque()  # the options of the slots that `update` has yet to see
        self.uses, self.switches = np.zeros(settings.options), 0

    def evaluate(self, net: nn.Module, obs: Tensor, mask: Tensor) -> Options:
        each, common = (output.movedim(-1, 0) for output in self.outputs(net, obs))
        count, critics = self.settings.options, self.critics
        logits = torch.where(mask, each[:count] + self.prior.forward(obs).view(mask.shape), -1e4)
        ending = common[critics:].sigmoid() if self.settings.termination else common.new_ones(count, *obs.shape[:2])
        log_policy = logits.movedim(-1, 0).log_softmax(0).movedim(0, -1)  # many times faster than on a short last axis
        return Options(log_policy, CHOICE_SCALE * each[count:], common[:critics], ending)

    @torch.inference_mode()
    def act(self, step: Step, seen: object, explore: bool) -> Action:
        obs, mask = as_input(step.obs, explore, self.device), torch.tensor(step.mask).to(self.device)
        options = self.evaluate(self.net, obs, mask)
        option = options.values().argmax(0)
        if explore:
            drawn = torch.randint(self.settings.options, option.shape).to(self.device)
            option = torch.where(torch.rand(option.shape).to(self.device) < self.epsilon, drawn, option)
        goes_on = step.slot % self.spec.episode_slots > 0 and self.option.shape == option.shape
        if goes_on and self.settings.termination:
            chance = torch.from_numpy(slot_uniforms(self.seed, step, option.shape[1:])).to(self.device)
            option = torch.where(chance < held(options.ending, self.option), option, self.option)
        action = held(options.log_policy, option).argmax(-1)
        if explore:
            action = self.explored(action, obs, mask)
            self.unrewarded.append(chosen := option.cpu().numpy())
            self.uses += np.bincount(chosen[step.acting], minlength=len(self.uses))
            self.switches += int((option != self.option).cpu().numpy()[step.acting].sum()) if goes_on else 0
        self.option = option
        return action.cpu().numpy()

    def update(self, batch: Batch, **more: NDArray[Any]) -> dict[str, float]:
        figures = super().update(batch, option=self.unrewarded.popleft())
        if batch.episode_over:
            figures |= {f"option_{k}_share": float(uses / self.uses.sum()) for k, uses in enumerate(self.uses, 1)}
            figures["switching_rate"] = float(self.switches / self.uses.sum())
            self.uses, self.switches = np.zeros_like(self.uses), 0
        return figures

    def losses(self, sample: dict[str, Tensor]) -> dict[str, Tensor]:
        settings, (obs, mask, option) = self.settings, (sample[name] for name in ("obs", "mask", "option"))
        now = self.evaluate(self.net, obs, mask)
        later = self.evaluate(self.net_target, sample["next_obs"], sample["next_mask"])
        later_values = later.values()
        of_choice, log_policy = held(now.of_choice, option), held(now.log_policy, option)
        taken = held(now.common, option) + of_choice.gather(3, sample["action"][..., None]).sum((2, 3))
        losses = {"critic_loss": self.critic_loss(taken, arrival_value(later_values, later.ending, option), sample)}

        log_prior = masked(self.prior.forward(obs), mask)  # up to a constant, which no gradient sees
        worth = (of_choice + settings.temperature * (log_prior - log_policy)).detach()
        losses["actor_loss"] = -(log_policy.exp() * worth).sum((2, 3)).mean()
        if settings.termination:
            ending = held(self.evaluate(self.net, sample["next_obs"], sample["next_mask"]).ending, option)
            advantage = held(later_values, option) - later_values.amax(0) + settings.margin
            losses["termination_loss"] = (ending * advantage * ~sample["final"][:, None]).mean()
        return losses
