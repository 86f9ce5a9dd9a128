"""In-band emission: 3GPP TS 36.101, 6.5.2A.3, with TR 36.885's offsets W, X, Y, Z = 3, 6, 3, 3 dB."""

import numpy as np

from v2xlab.bridge.contracts import Bools, Floats

EVM = 0.175  # of QPSK, which leaks most
IMAGE = CARRIER = 10 ** (-28 / 10)


class Emission:
    """The leakage in a carrier of `subchannels`, each of `blocks` resource blocks."""

    def __init__(self, subchannels: int, blocks: int) -> None:
        # Everything is per resource block and relative to one in use, and is then averaged over a subchannel.
        carrier, self._index = subchannels * blocks, np.arange(subchannels)
        used = np.maximum(np.arange(subchannels + 1), 1)[:, None] * blocks
        general_db = np.maximum(
            -31 - 10 * np.log10(carrier / used), 20 * np.log10(EVM) - 6 - 5 * np.arange(carrier) / used
        )
        # By the number of subchannels in use, and by the number between this one and the nearest of those.
        self._general = (10 ** (general_db / 10)).reshape(subchannels + 1, subchannels, blocks).mean(axis=2)
        centre = np.unique([(carrier - 1) // 2, carrier // 2])
        self._centre = np.bincount(centre // blocks, minlength=subchannels) * (CARRIER / blocks)
        # Few subchannels have so few patterns of use that all are worked out now.
        self._tables = None
        if subchannels <= 8:
            self._tables = self._shares((np.arange(2**subchannels)[:, None] >> self._index & 1).astype(bool))

    def radiated_mw(self, power_mw: Floats) -> Floats:
        """`power_mw` (W, T, S), with each row's leakage on the subchannels that it does not use."""
        used = power_mw > 0
        if self._tables is None:
            share, count = self._shares(used)
        else:
            pattern = np.packbits(used, 2, "little")[..., 0]
            share, count = self._tables[0].take(pattern, 0), self._tables[1].take(pattern, 0)
        return np.where(used, power_mw, share * (np.add.reduce(power_mw, 2, keepdims=True) / count))

    def _shares(self, used: Bools) -> tuple[Floats, Floats]:
        """The leakage (..., S) over the mean power of the subchannels `used`, and their number (..., 1), at least 1."""
        index, far = self._index, 2 * len(self._index)
        below = np.maximum.accumulate(np.where(used, index, -far), axis=-1)
        above = np.minimum.accumulate(np.where(used, index, far)[..., ::-1], axis=-1)[..., ::-1]
        between = np.minimum(np.minimum(index - below, above - index), len(index)) - 1
        count = used.sum(axis=-1, keepdims=True)
        return self._general[count, between] + IMAGE * used[..., ::-1] + self._centre, np.maximum(count, 1.0)
