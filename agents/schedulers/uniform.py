"""The random agent of any task."""

from typing import Any

from v2xlab.agents.base import Agent
from v2xlab.agents.lots import slot_uniforms
from v2xlab.bridge.contracts import Action, Spec, Step


class Uniform(Agent):
    """Uniform over the discrete choices that are not masked, or over [-1, 1] where a task has no choices."""

    def __init__(self, spec: Spec, settings: Any, seed: int) -> None:
        super().__init__(spec, settings, seed)
        self.form = "discrete" if spec.choices[0] else "continuous"

    def act(self, step: Step, seen: Any, explore: bool) -> Action:
        if self.form == "continuous":
            return 2 * slot_uniforms(self.seed, step, (step.obs.shape[1], self.spec.controls)) - 1
        return (slot_uniforms(self.seed, step, step.mask.shape[1:]) * step.mask).argmax(axis=-1)
