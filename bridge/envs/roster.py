"""One world's arrays as dictionaries by agent, built without more work than what has changed needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Bools, Floats, Ints, Step

ByAgent = dict[str, Any]


class Roster:
    """Who sits in which row, for as long as that lasts.

    The core hands over the same array while nothing changes, and copying a dictionary is ten times quicker than
    building one. So each field remembers its last array, with the dictionary made from it.

    Attributes:
        by_row: The agents' names; an empty row has "".
        names: Those of the rows that are not empty.
    """

    def __init__(self, agent_name: str, agent_id: Ints, masks: bool, fixed_team: bool) -> None:
        self.agent_id, self._masks, self._fixed_team = agent_id, masks, fixed_team
        self.by_row = [f"{agent_name}_{number}" if number >= 0 else "" for number in agent_id[0].tolist()]
        self.names = [name for name in self.by_row if name]
        self._no_rewards, self._gaps = dict.fromkeys(self.names, 0.0), len(self.names) < len(self.by_row)
        self._kept: dict[str, tuple[Any, ByAgent]] = dict.fromkeys(
            ("obs", "mask", "terminated", "truncated"), (None, {})
        )
        self._idle = {} if fixed_team else {"acting": False}

    def observations(self, obs: NDArray[np.float32]) -> ByAgent:
        if self._fixed_team:
            return self._named(obs[0].copy())
        # Hundreds of agents, few of whom decide: a copy of them all would cost more than the slot.
        if obs.flags.writeable:
            return self._named(obs[0])
        if obs is not self._kept["obs"][0]:
            self._kept["obs"] = obs, self._named(obs[0])
        return self._kept["obs"][1].copy()

    def rewards(self, reward: Floats) -> ByAgent:
        if self._fixed_team:
            return self._named(reward.tolist()[0])
        rewards = self._no_rewards.copy()
        for row in reward.ravel().nonzero()[0].tolist():
            if name := self.by_row[row]:
                rewards[name] = reward.item(row)
        return rewards

    def flags(self, field: str, flags: Bools) -> ByAgent:
        if flags is not self._kept[field][0]:
            self._kept[field] = flags, self._named(flags.tolist()[0])
        return self._kept[field][1].copy()

    def infos(self, step: Step, shared: dict[str, Any]) -> ByAgent:
        """Each agent's own dictionary, since wrappers write to them."""
        if step.mask.flags.writeable:  # then so is each agent's, as a copy
            infos = self._infos(step.mask.view(np.int8).copy(), shared)
        else:
            if step.mask is not self._kept["mask"][0]:
                self._kept["mask"] = step.mask, self._infos(step.mask.view(np.int8), {})
            infos = self._kept["mask"][1].copy()
            for name, blank in infos.items():
                infos[name] = blank | shared if shared else blank.copy()
        if not self._fixed_team:
            for row in step.acting.ravel().nonzero()[0].tolist():
                infos[self.by_row[row]]["acting"] = True
        return infos

    def _infos(self, mask: NDArray[np.int8], shared: dict[str, Any]) -> ByAgent:
        if not self._masks:
            return dict.fromkeys(self.names, self._idle | shared)
        # Gymnasium samples a MultiDiscrete space with a tuple of masks.
        by_row = zip(self.by_row, mask[0, :, 0] if mask.shape[2] == 1 else map(tuple, mask[0]), strict=False)
        if more := self._idle | shared:
            return {name: {"action_mask": own, **more} for name, own in by_row if name}
        return {name: {"action_mask": own} for name, own in by_row}

    def _named(self, by_row: Any) -> ByAgent:
        named = dict(zip(self.by_row, by_row, strict=False))
        if self._gaps:
            del named[""]
        return named
