"""The random agent of any task."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from v2xlab.agents.base import Agent
from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Action, Floats, Spec, Step

_AHEAD = 100  # slots whose keys are worked out together


def slot_uniforms(seed: int, step: Step, shape: tuple[int, ...]) -> Floats:
    """Uniform values of shape (W, *shape) that depend on the seed, each world's layout and the slot alone."""
    stretch, slot = divmod(step.slot, _AHEAD)
    keys = _slot_keys(seed, np.asarray(step.layout, np.int64).tobytes(), stretch)[slot]
    return draws.uniform(draws.mix_in_place(keys ^ np.arange(math.prod(shape), dtype=np.uint64))).reshape(-1, *shape)


@lru_cache(maxsize=1)
def _slot_keys(seed: int, layouts: bytes, number: int) -> draws.Keys:
    """(slots, W, 1) for the numbered stretch of slots."""
    roots = draws.layout_keys(seed, np.frombuffer(layouts, np.int64), draws.Stream.AGENT)
    return draws.derive(roots[:, None], np.arange(number * _AHEAD, (number + 1) * _AHEAD)[:, None, None])


class Uniform(Agent):
    """Uniform over the discrete choices that are not masked, or over [-1, 1] where a task has no choices."""

    def __init__(self, spec: Spec, settings: Any, seed: int) -> None:
        super().__init__(spec, settings, seed)
        self.form = "discrete" if spec.choices[0] else "continuous"

    def act(self, step: Step, seen: Any, explore: bool) -> Action:
        if self.form == "continuous":
            return 2 * slot_uniforms(self.seed, step, (step.obs.shape[1], self.spec.controls)) - 1
        return (slot_uniforms(self.seed, step, step.mask.shape[1:]) * step.mask).argmax(axis=-1)
