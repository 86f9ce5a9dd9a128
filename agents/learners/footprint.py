"""About how much memory a learner takes, from its shapes alone."""

import itertools
import math
from collections.abc import Sequence

from v2xlab.agents.learners.choices import features_of
from v2xlab.agents.learners.replay import MAX_BYTES
from v2xlab.bridge.contracts import Spec

_PER_WEIGHT = 32  # with its gradient, Adam's two moments, a target's copy and a checkpoint's
_PER_VALUE = 12  # that passes through a network: with its gradient and a temporary


def networks(spec: Spec, widths: Sequence[int], copies: int, shared: bool, decisions: int) -> int:
    """`copies` networks, of all agents or of each, that take in so many `decisions` of single agents at once."""
    outputs = 1 if spec.obs_by_choice else max(math.prod(spec.choices), spec.controls)
    sizes = [features_of(spec), *widths, outputs]
    weights = sum(a * b for a, b in itertools.pairwise(sizes)) * (1 if shared else spec.agents)
    values = decisions * (math.prod(spec.choices) if spec.obs_by_choice else 1) * sum(sizes)
    return copies * (_PER_WEIGHT * weights + _PER_VALUE * values)


def stored(spec: Spec, decisions: int) -> int:
    """Of the transitions of so many `decisions`."""
    action = max(8 * spec.choices[0], 4 * spec.controls)
    return decisions * (8 * math.prod(spec.obs_shape) + 2 * math.prod(spec.choices) + action + 4 * spec.parts)


def replay(spec: Spec, slots: int) -> int:
    """With the two copies that writing a checkpoint makes."""
    return 3 * min(MAX_BYTES, stored(spec, slots * spec.agents))
