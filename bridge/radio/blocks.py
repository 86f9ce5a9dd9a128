"""LTE transport blocks for the `numpy` radio, from the table that `v2xlab export-bler` takes from ns-3.

As in ns-3, each subchannel's SINR gives the mutual information per coded bit of the scheme's modulation, and the mean
of that over the block gives its error rate.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np

from v2xlab.bridge.contracts import Bools, Floats, Ints

TABLE = Path(__file__).with_name("blocks.json")
SCHEMES = 29
NINTH_DECILE = 1.2815515655446004  # of N(0, 1)
_ZERO, _ONE, _EACH_SCHEME = np.array(0.0), np.array(1.0), np.arange(SCHEMES)


class Blocks:
    """Arguments broadcast. `blocks` counts resource blocks, from 0 to 110, and `mcs` is a scheme from 0 to 28.

    Attributes:
        bits: (111, 29) the size of a transport block, by resource blocks and scheme.
        modulation: (29,) 0 for QPSK, 1 for 16-QAM and 2 for 64-QAM.
    """

    def __init__(self) -> None:
        table = json.loads(TABLE.read_bytes())
        self.bits = np.array([[0] * SCHEMES, *table["block_bits"]], float)
        self.modulation = np.array(table["modulation"])
        self._first, self._per_sinr = np.array(table["first_sinr"]), 1 / np.array(table["sinr_step"])
        steps = np.array([len(values) for values in table["information"]])
        self._information, self._starts, self._last = (
            np.concatenate(table["information"]),
            steps.cumsum() - steps,
            steps - 1.0,
        )
        curves = np.array(table["information_at_90_50_10_percent"])[[[0] * SCHEMES, *table["curve"]]]
        poor, self._half, self._good = np.moveaxis(curves, 2, 0).copy()
        self._slope = (poor - self._good) / (2 * NINTH_DECILE)
        self._bend = ((poor + self._good) / 2 - self._half) / NINTH_DECILE**2

    def information(self, sinr: Floats, modulation: Ints | int) -> Floats:
        """The mutual information per coded bit, which ns-3 has as steps over the linear SINR."""
        step = sinr - self._first[modulation]
        step *= self._per_sinr[modulation]
        step += _ONE
        step = np.minimum(np.maximum(step, _ZERO, out=step), self._last[modulation], out=step)
        return self._information.take(step.astype(np.int64) + self._starts[modulation])

    def decoded(self, information: Floats, blocks: Ints | int, mcs: Ints | int, normal: Floats) -> Bools:
        """Whether the error rate is at most the probability that N(0, 1) lies below `normal`.

        The information that this takes is a parabola in `normal`, and a line for a block of one code block.
        """
        at = blocks * SCHEMES + mcs
        return information >= self._half.take(at) + normal * (self._slope.take(at) + normal * self._bend.take(at))

    def smallest(self, blocks: Ints, bits: Floats) -> Ints:
        """The lowest scheme whose block holds `bits`, or else the highest."""
        holds = self.bits.take(blocks, 0) >= bits[..., None]
        holds[..., -1] = True
        return holds.argmax(axis=-1)

    def fastest(self, information: Floats, blocks: Ints, highest: Ints) -> Ints:
        """The highest scheme up to `highest` that loses at most one block in ten, or else the lowest.

        `information` is (..., 3), for each modulation.
        """
        safe = information.take(self.modulation, -1) >= self._good.take(blocks, 0)
        safe &= highest[..., None] >= _EACH_SCHEME
        safe[..., 0] = True
        return SCHEMES - 1 - safe[..., ::-1].argmax(axis=-1)


@cache
def load() -> Blocks:
    return Blocks()
