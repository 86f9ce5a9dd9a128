"""Which stretch of a timeline each layout plays."""

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import FIRST_EVALUATION_LAYOUT, Ints

BLOCK_MS = 10_000
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # its multiples spread evenly, however few are taken


class Stretches:
    """Cuts the possible starts (rising) into blocks that share no moment, for training and evaluation in turn.

    Both then see the scenario's quiet and busy times. If there is only one block, they share it.
    """

    def __init__(self, starts_ms: Ints, layout_ms: int) -> None:
        blocks, first = [], 0
        while first < len(starts_ms):
            end = starts_ms.searchsorted(starts_ms[first] + max(BLOCK_MS - layout_ms, 0), "right")
            blocks.append(starts_ms[first:end])
            first = int(starts_ms.searchsorted(starts_ms[end - 1] + layout_ms, "right"))
        self._opening_ms = starts_ms[0]
        self._training, self._evaluation = (
            np.concatenate(blocks[turn::2]) if len(blocks) > 1 else starts_ms for turn in (0, 1)
        )

    def starts_ms(self, seed: int, layouts: Ints) -> Ints:
        """The first layout of either kind plays the opening, and the others start all over their own blocks."""
        number = (layouts % FIRST_EVALUATION_LAYOUT).astype(np.uint64)
        share = draws.uniform(number * _GOLDEN + draws.mix(np.uint64(seed)))
        training, evaluation = (
            pool[(share * len(pool)).astype(np.int64)] for pool in (self._training, self._evaluation)
        )
        return np.where(number, np.where(layouts < FIRST_EVALUATION_LAYOUT, training, evaluation), self._opening_ms)
