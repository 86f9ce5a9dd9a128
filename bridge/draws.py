"""Random numbers as pure functions of what they are for, so that no batch size or order of calls can change them.

The ns-3 scenario computes the same functions, bit for bit.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

Keys = NDArray[np.uint64]

# Zero-dimensional arrays: numpy takes them faster than scalars.
_GOLDEN, _FIRST, _SECOND, _ONE_BITS = (
    np.array(value, np.uint64) for value in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0x3FF << 52)
)
_12, _27, _30, _31, _32 = (np.array(bits, np.uint64) for bits in (12, 27, 30, 31, 32))
_HALF, _MINUS_TWO, _PER_UPPER, _PER_LOWER = map(np.array, (0.5, -2.0, 2.0**-32, np.pi * 2.0**-32))


class Stream(IntEnum):
    """Independent uses of one layout's randomness."""

    FADING = 0
    SHADOWING = 1
    PLACEMENT = 2
    TASK = 3
    AGENT = 4
    ERRORS = 5


def mix(keys: ArrayLike) -> Keys:
    """One splitmix64 step on each key, as a new array of at least one dimension."""
    return mix_in_place(np.array(keys, ndmin=1).astype(np.uint64, copy=False))


def mix_in_place(x: Keys) -> Keys:
    """`mix` of an array that nobody else holds."""
    x += _GOLDEN
    shifted = x >> _30
    x ^= shifted
    x *= _FIRST
    x ^= np.right_shift(x, _27, shifted)
    x *= _SECOND
    x ^= np.right_shift(x, _31, shifted)
    return x


def derive(keys: Keys, index: ArrayLike) -> Keys:
    """The keys of the non-negative integers `index` under `keys`; the two broadcast."""
    return mix_in_place(keys ^ np.asarray(index).astype(np.uint64))


def layout_keys(seed: int, layouts: ArrayLike, stream: Stream) -> Keys:
    """The root key of each layout's `stream`, shaped like `layouts`."""
    return derive(derive(mix(np.uint64(seed)), layouts), int(stream))


def uniform(keys: Keys) -> NDArray[np.float64]:
    """((key >> 12) + 0.5) / 2**52, strictly between 0 and 1."""
    return _uniform_in_place(keys.copy())


def _uniform_in_place(bits: Keys) -> NDArray[np.float64]:
    bits >>= _12
    bits |= _ONE_BITS  # now the bits of a double in [1, 2), which is faster than converting
    value = bits.view(np.float64)
    value -= 1 - 2.0**-53
    return value


def minus_exponential(seeds: Keys) -> NDArray[np.float64]:
    """log(uniform(mix(seeds))): minus Exp(1), the power gain of Rayleigh fading.

    This is most of the numpy radio's work, so it overwrites `seeds` and leaves the sign to a factor of the caller's.
    """
    value = _uniform_in_place(mix_in_place(seeds))
    return np.log(value, value)


def normal(keys: Keys) -> NDArray[np.float64]:
    """N(0, 1) by Box and Muller: the radius from a key's upper half and the angle from its lower half."""
    radius = (keys >> _32).view(np.int64) + _HALF
    radius *= _PER_UPPER
    np.log(radius, radius)
    radius *= _MINUS_TWO
    angle = keys.astype(np.uint32) * _PER_LOWER
    np.sqrt(radius, radius)
    radius *= np.cos(angle, angle)
    return radius
