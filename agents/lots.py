"""Random numbers for an agent's choices that do not depend on how layouts are batched."""

import math
from functools import lru_cache

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Floats, Step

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
