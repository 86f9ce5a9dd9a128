"""An episode's ages and CAMs, summed up period by period so that a long one takes no more memory."""

import numpy as np

from v2xlab.bridge.contracts import SLOT_S, Bools, Floats, Ints
from v2xlab.bridge.tasks.platoon.model import MAX_AOI_MS, PERIOD_SLOTS, PlatoonSettings


def least_aoi_ms(settings: PlatoonSettings) -> float:
    """The mean age that no agent can beat. With a threshold above 0 dB one update at most gets through on a subchannel
    at each roadside unit, which limits how many leaders have each age.
    """
    if settings.v2i_bits_per_hz < 1:
        return 1.0
    ages_ms = np.arange(settings.platoons) // (settings.subchannels * settings.stations) + 1
    return float(np.minimum(ages_ms, MAX_AOI_MS).mean())


class Scores:
    """Of a batch of worlds.

    Attributes:
        reward: (W, A) summed over the slots so far.
        aoi_log: The ages (W, A) after each slot of this period.
        gaps_m: On a user's map, each period's mean gap (W,).
        periods: How many have ended.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self.reward, self.periods = np.zeros(shape), 0
        self.aoi_log: list[Ints] = []
        self.gaps_m: list[Floats] = []
        self._aoi_ms, self._delivered, self._cam_slots = np.zeros((3, *shape), np.int64)
        self._by_age = np.zeros((shape[0], MAX_AOI_MS + 1), np.int64)

    def end_period(self, unfinished: Bools) -> None:
        """`unfinished` (slots, W, A) says after which slots some of the CAM was left."""
        aoi_ms, self.aoi_log = np.array(self.aoi_log), []
        self._aoi_ms += aoi_ms.sum(axis=0)
        aoi_ms += np.arange(0, self._by_age.size, MAX_AOI_MS + 1)[:, None]
        self._by_age += np.bincount(aoi_ms.ravel(), minlength=self._by_age.size).reshape(self._by_age.shape)
        self._delivered += ~unfinished[-1]
        self._cam_slots += np.minimum(unfinished.sum(axis=0) + 1, PERIOD_SLOTS)
        self.periods += 1

    def metrics(self) -> dict[str, Floats]:
        cams, slots = self.periods * self.reward.shape[1], self.periods * PERIOD_SLOTS
        return {
            "reward": self.reward.mean(axis=1) / slots,
            "aoi_ms": self._aoi_ms.sum(axis=1) / (cams * PERIOD_SLOTS),
            "cam_delivery": self._delivered.sum(axis=1) / cams,
            "aoi_p95_ms": self._age_quantile_ms(0.95, cams * PERIOD_SLOTS),
            "worst_aoi_ms": self._aoi_ms.max(axis=1) / slots,
            "cam_time_ms": self._cam_slots.sum(axis=1) / cams * (SLOT_S * 1e3),
        }

    def _age_quantile_ms(self, quantile: float, samples: int) -> Floats:
        """Interpolated from the nearer neighbour, as `numpy.quantile` does."""
        place, part = divmod((samples - 1) * quantile, 1)
        at_most = self._by_age.cumsum(axis=1)
        below, above = ((at_most <= rank).sum(axis=1) for rank in (place, place + 1))
        return below + (above - below) * part if part < 0.5 else above - (above - below) * (1 - part)
