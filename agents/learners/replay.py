"""A replay of transitions, for any off-policy learner."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from v2xlab.agents.base import Batch

MAX_BYTES = 2**30


class Replay:
    """The latest `capacity` rows of named arrays, or as many as fit in `max_bytes`. Floats are kept as float32."""

    def __init__(self, capacity: int, max_bytes: int = MAX_BYTES) -> None:
        self.capacity, self._max_bytes = capacity, max_bytes
        self.added, self._device = 0, "cpu"
        self.columns: dict[str, Tensor] = {}

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def to(self, device: str) -> Self:
        """Keep the rows on `device` from now on."""
        self._device, self.columns = device, {name: column.to(device) for name, column in self.columns.items()}
        return self

    def add(self, keep: NDArray[Any] | None = None, **arrays: NDArray[Any]) -> None:
        """Append arrays that lead with the same number of rows; if `keep` is given, only the rows that it marks."""
        if keep is not None:
            if not keep.any():
                return
            arrays = {name: array[keep] for name, array in arrays.items()}
        # Writable and in rising order, as torch wants them; most are so already, and are then copied only once.
        rows = {name: torch.from_numpy(np.require(array, requirements=("C", "W"))) for name, array in arrays.items()}
        if not self.columns:
            self._allocate({name: row.float() if row.is_floating_point() else row for name, row in rows.items()})
        count, start = min(len(next(iter(rows.values()))), self.capacity), self.added % self.capacity
        fitting = min(count, self.capacity - start)
        for name, column in self.columns.items():
            new = rows[name][-count:]
            column[start : start + fitting].copy_(new[:fitting])
            if fitting < count:
                column[: count - fitting].copy_(new[fitting:])
        self.added += count

    def add_slot(self, batch: Batch, **more: NDArray[Any]) -> None:
        """A row for each world that played: obs (flat for each agent), mask, action, next_obs, next_mask and `more`."""
        flat = (*batch.reward.shape, -1)
        self.add(
            keep=batch.playing,
            obs=batch.obs.reshape(flat),
            mask=batch.mask,
            action=batch.action,
            next_obs=batch.next_obs.reshape(flat),
            next_mask=batch.next_mask,
            **more,
        )

    def sample(self, count: int) -> dict[str, Tensor]:
        """`count` rows, uniformly and with replacement, by torch's global generator."""
        return self._rows(torch.randint(len(self), (count,)))

    def latest(self, count: int) -> dict[str, Tensor]:
        """The last `count` rows, in order."""
        return self._rows(torch.arange(self.added - count, self.added) % self.capacity)

    def _rows(self, places: Tensor) -> dict[str, Tensor]:
        places = places.to(self._device)
        return {name: column.index_select(0, places) for name, column in self.columns.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"added": self.added, "columns": {name: column[: len(self)] for name, column in self.columns.items()}}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.added = state["added"]
        if self.added:
            self._allocate(state["columns"])
            for name, column in self.columns.items():
                column[: len(self)].copy_(state["columns"][name])

    def _allocate(self, rows: Mapping[str, Tensor]) -> None:
        row_bytes = sum(column[0].nbytes for column in rows.values())
        self.capacity = max(1, min(self.capacity, self._max_bytes // row_bytes))
        self.columns = {
            name: column.new_empty(self.capacity, *column.shape[1:], device=self._device)
            for name, column in rows.items()
        }
