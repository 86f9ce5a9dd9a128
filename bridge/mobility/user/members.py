"""The members of platoons: each follows, `gap_m` behind the next, the path that the front of one vehicle took."""

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Bools, Floats, Ints, Traffic
from v2xlab.bridge.mobility.user.timeline import Timeline

MEMBER_M = 4.0
TRACE_RECORDS = 2_000_000  # of a trace, from its beginning, in which leaders are looked for


def length_m(traffic: Traffic) -> float:
    """From the leader's front bumper to the last member's rear one."""
    return (traffic.platoon_size - 1) * traffic.gap_m + MEMBER_M


class Members:
    """The leaders are the vehicles that were inserted for the purpose, or in a trace any vehicle."""

    def __init__(self, timeline: Timeline, traffic: Traffic, any_vehicle: bool) -> None:
        self._platoons = traffic.platoons
        self._behind_m = MEMBER_M / 2 + traffic.gap_m * np.arange(traffic.platoon_size)
        tracks = timeline.records["track"]
        rows = (
            np.arange(min(len(tracks), TRACE_RECORDS))
            if any_vehicle
            else np.flatnonzero(np.isin(tracks, timeline.leaders))
        )
        rows = rows[tracks[rows].argsort(kind="stable")]
        records, time_ms = timeline.records.take(rows), timeline.time_ms[timeline.first.searchsorted(rows, "right") - 1]
        self.tracks, first, counts = np.unique(records["track"], return_index=True, return_counts=True)
        last, odometer_m = first + counts - 1, records["odometer_m"]
        # The tracks are laid end to end, in distance and in time, so that one interpolation serves them all.
        self._path_m = odometer_m + _offsets(odometer_m[last]).repeat(counts)
        self._shift_ms = _offsets(time_ms[last] - time_ms[first]) - time_ms[first]
        self._clock_ms = (time_ms + self._shift_ms.repeat(counts)).astype(np.float64)
        self._front, self._speed_mps = records["centre"] + records["to_front"], records["speed_mps"].copy()
        # A platoon is whole once its front has driven its length.
        whole = self._path_m.searchsorted(self._path_m[first] + length_m(traffic))
        self._from_ms = np.where(whole <= last, time_ms[np.minimum(whole, last)], np.iinfo(np.int64).max)
        self._until_ms = time_ms[last]

    def whole(self, start_ms: Ints, layout_ms: int) -> Ints:
        """How many platoons are whole throughout a layout from each of the times."""
        lasting = self._from_ms <= self._until_ms - layout_ms
        begun = np.sort(self._from_ms[lasting]).searchsorted(start_ms, "right")
        return begun - np.sort(self._until_ms[lasting] - layout_ms).searchsorted(start_ms)

    def choose(self, keys: draws.Keys, start_ms: Ints, layout_ms: int) -> Ints:
        """(W, P) indices into `tracks`, drawn with each world's key."""
        whole: Bools = (self._from_ms <= start_ms[:, None]) & (start_ms[:, None] + layout_ms <= self._until_ms)
        order = draws.uniform(draws.derive(keys[:, None], self.tracks)) - whole
        return order.argsort(axis=1)[:, : self._platoons]

    def at(self, chosen: Ints, time_ms: Ints) -> tuple[np.ndarray, Floats, Floats, Floats]:
        """Each member's position as x + iy, speed, heading and a running odometer, all (W, P V)."""
        clock_ms = time_ms[:, None] + self._shift_ms[chosen]
        along_m = np.interp(clock_ms, self._clock_ms, self._path_m)[..., None] - self._behind_m
        along_m = along_m.reshape(len(chosen), -1)
        centre, front, rear = (
            np.interp(along_m + m, self._path_m, self._front) for m in (0, MEMBER_M / 2, -MEMBER_M / 2)
        )
        speed_mps = np.interp(clock_ms, self._clock_ms, self._speed_mps).repeat(len(self._behind_m), axis=1)
        return centre, speed_mps, (90 - np.angle(front - rear, deg=True)) % 360, along_m


def _offsets(sizes: np.ndarray) -> np.ndarray:
    return (sizes + 1).cumsum() - (sizes + 1)
