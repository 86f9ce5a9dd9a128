"""Transitions for agents that decide now and then: each runs from one decision to the same agent's next."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.agents.base import Batch

Columns = dict[str, NDArray[Any]]


class Decisions:
    """Collects transitions, each with the mean reward of its slots: how long a decision lasts is not the agent's doing.

    One that its layout's end cuts short is dropped.
    """

    def __init__(self) -> None:
        self._open: Columns = {}  # by (W, A)
        self._closed: list[Columns] = []

    def __len__(self) -> int:
        return sum(len(columns["reward"]) for columns in self._closed)

    def add(self, batch: Batch) -> None:
        assert batch.acting is not None
        if batch.slot == 0 or self._open["open"].shape != batch.acting.shape:
            self._make_room(batch)
        held = self._open
        if batch.acting.any():
            rows = np.nonzero(batch.acting)
            self._close(batch.acting, batch.obs, batch.slot, final=False)
            held["obs"][rows], held["mask"][rows] = batch.obs[rows], batch.mask[rows]
            held["action"][rows], held["open"][rows] = batch.action[rows], True
            held["reward"][rows], held["slot"][rows] = 0, batch.slot
        held["reward"] += batch.reward
        if batch.final.any():
            self._close(batch.final, held["obs"], batch.slot + 1, final=True)

    def take(self) -> Columns:
        """The finished transitions, which are then forgotten: obs, mask, action, reward, next_obs and final."""
        closed, self._closed = self._closed, []
        return {name: np.concatenate([columns[name] for columns in closed]) for name in closed[0]}

    def _close(self, ending: NDArray[np.bool_], next_obs: NDArray[Any], slot: int, final: bool) -> None:
        held = self._open
        rows = np.nonzero(ending & held["open"])
        if count := len(rows[0]):
            reward = held["reward"][rows] / (slot - held["slot"][rows])
            own = {name: held[name][rows] for name in ("obs", "mask", "action")}
            self._closed.append(own | {"reward": reward, "next_obs": next_obs[rows], "final": np.full(count, final)})
            held["open"][rows] = False

    def _make_room(self, batch: Batch) -> None:
        like = {"obs": batch.obs, "mask": batch.mask, "action": batch.action, "reward": batch.reward}
        like |= {"open": batch.final, "slot": np.zeros(batch.final.shape, np.int64)}
        before, self._open = self._open, {name: np.zeros(array.shape, array.dtype) for name, array in like.items()}
        for name, array in before.items() if batch.slot else ():
            self._open[name][:, : array.shape[1]] = array

    def state_dict(self) -> dict[str, Any]:
        """Training is saved between layouts, where nothing is open."""
        return {"closed": self._closed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._closed = state["closed"]
