"""What the batched views share: worlds whose episodes all end in the same slot, in arrays of fixed shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Bools, Floats, Ints
from v2xlab.bridge.envs.seats import Seats


class Lockstep(Seats):
    """Arrays lead with (W, rows).

    The worlds share a clock, so none can be reset alone. One that finishes early idles without reward, which leaves
    every return as it is, and is `terminated` when the clock runs out. Where agents come and go, a row is a seat:
    it outlasts its agent, and `agent_id` says who has it.
    """

    def reset(self, seed: int | None = None, layout: int | None = None) -> None:
        super().reset(seed, layout)
        self._finished = np.zeros((self.core.worlds, self.rows), bool)

    def step(self, action: NDArray[Any]) -> tuple[Floats, Floats]:
        """From actions in any shape that leads with the worlds: each row's reward, and each world's mean (W,)."""
        action, agents = self.seated(action)
        self.latest = step = self.core.step(action)
        if self.core.spec.fixed_team:
            self._finished |= step.terminated
        return self.padded(step.reward).copy(), step.reward.sum(axis=1) / agents

    def terminated(self) -> Bools:
        """Once the episode is over, who had finished. For the others it was the time limit."""
        return self._finished & self.core.done

    def agent_id(self) -> Ints:
        return self.padded(self.latest.agent_id, -1).copy()

    def mask(self) -> Bools:
        """(W, rows, H, K). A row that does not act has one choice, so that a masked policy learns nothing from it."""
        mask = self.padded(self.latest.mask, True).copy()
        if not self.core.done:  # nobody acts in the last step, whose choices a learner still needs to value
            mask[~self.acting()] = np.arange(mask.shape[3]) == 0
        return mask
