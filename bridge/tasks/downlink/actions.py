"""The downlink task's three forms of action, each decoded to the blocks (W, A, V, X) that each vehicle gets."""

import numpy as np

from v2xlab.bridge.contracts import Bools, Command, Floats, Ints
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.tasks.commands import require_fields


class Choices:
    """`per_rb`: for each block, silence (0) or a vehicle (from 1). `per_vehicle`: for each vehicle, a block."""

    def __init__(self, per_block: bool, shape: tuple[int, int, int, int]) -> None:
        self.per_block, self._shape = per_block, shape
        vehicles, blocks = shape[2:]
        self.shape = (blocks, vehicles + 1) if per_block else (vehicles, blocks)
        self._one_hot = np.eye(vehicles + 1, vehicles, -1, bool) if per_block else np.eye(blocks, dtype=bool)

    def from_discrete(self, action: Ints) -> Bools:
        """From (W, A, H)."""
        chosen = self._one_hot.take(action, 0)
        return chosen.swapaxes(2, 3) if self.per_block else chosen

    def from_scores(self, action: Floats, mask: Bools) -> Bools:
        """From (W, A, H x K): the best of each K choices that are not masked."""
        return self.from_discrete(np.where(mask, action.reshape(mask.shape), -np.inf).argmax(axis=3))

    def from_command(self, command: Command) -> Bools:
        """`blocks`, or a ConfigError naming the station at fault."""
        require_fields(command, ["blocks"])
        try:
            given = np.asarray(command["blocks"])
            given = given if given.shape == self._shape else np.broadcast_to(given, self._shape)
        except ValueError as error:
            raise ConfigError(f"The command's blocks must have the shape {self._shape}: {error}") from None
        if given.dtype != bool and (given.dtype.kind not in "iuf" or not np.isin(given, (0, 1)).all()):
            raise ConfigError("The command's blocks must be true or false, or 1 or 0.")
        blocks = given.astype(bool)
        # einsum adds along a short axis much faster than sum does.
        uses = np.einsum("wavx->wax" if self.per_block else "wavx->wav", blocks.astype(np.int16))
        if np.count_nonzero(uses > 1):
            _, station, at = np.argwhere(uses > 1)[0]
            fault = f"block {at} to several vehicles" if self.per_block else f"vehicle {at} several blocks"
            allocation = "per_rb" if self.per_block else "per_vehicle"
            raise ConfigError(f"station_{station} gives {fault}; with allocation={allocation}, give one at most.")
        return blocks

    def mask(self, unfinished: Bools) -> Bools:
        """(W, A, H, K). A vehicle with nothing left needs no block; its one choice under `per_vehicle` is idle."""
        if self.per_block:
            useful = np.ones((*self._shape[:2], 1, self.shape[1]), bool)
            useful[:, :, 0, 1:] = unfinished
            return useful.repeat(self.shape[0], axis=2)
        return unfinished[..., None] | self._one_hot[0]
