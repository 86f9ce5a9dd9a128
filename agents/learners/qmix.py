"""QMIX, with an agent's value a sum over the heads of its action, so that the best action is one argmax for each."""

import torch
from torch import Tensor, nn

from v2xlab.agents.learners.mixing import CHOICE_SCALE, MixingLearner, MixingSettings
from v2xlab.agents.learners.networks import as_input, masked
from v2xlab.bridge.contracts import Action, Spec, Step


class Qmix(MixingLearner):
    Settings = MixingSettings

    def __init__(self, spec: Spec, settings: MixingSettings, seed: int) -> None:
        super().__init__(spec, settings, seed, each=1, common=1)

    def values(self, net: nn.Module, obs: Tensor) -> tuple[Tensor, Tensor]:
        """Of each choice (B, A, H, K), and of the observation (B, A)."""
        each, common = self.outputs(net, obs)
        return CHOICE_SCALE * each[..., 0], common[..., 0]

    @torch.inference_mode()
    def act(self, step: Step, seen: object, explore: bool) -> Action:
        obs, mask = as_input(step.obs, explore, self.device), torch.tensor(step.mask).to(self.device)
        best = masked(self.values(self.net, obs)[0], mask).argmax(-1)
        return (self.explored(best, obs, mask) if explore else best).cpu().numpy()

    def losses(self, sample: dict[str, Tensor]) -> dict[str, Tensor]:
        of_choice, common = self.values(self.net, sample["obs"])
        taken = common + of_choice.gather(3, sample["action"][..., None]).sum((2, 3))
        of_choice, common = self.values(self.net_target, sample["next_obs"])
        best = common + masked(of_choice, sample["next_mask"]).amax(3).sum(2)
        return {"critic_loss": self.critic_loss(taken, best, sample)}
