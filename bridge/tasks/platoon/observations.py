"""The platoon task's observations, scaled to about unit size."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Floats
from v2xlab.bridge.tasks.platoon.edge import jobs_waiting
from v2xlab.bridge.tasks.platoon.model import (
    MAX_AOI_MS,
    MAX_POWER_MW,
    PERIOD_SLOTS,
    PlatoonView,
    paced_cam_left,
)

TURN_SCALE = 2.0
_AGE = np.log(np.arange(MAX_AOI_MS + 1).clip(1)) - 1
_LAG_PER_LEFT, _LEAST_LAG, _MOST_LAG = np.array(5.0), np.array(-2.0), np.array(4.0)
_PACE = [np.array(15 * paced_cam_left(slot)) for slot in range(PERIOD_SLOTS + 1)]
_LATE_SLOT = sum(bool(-pace <= _LEAST_LAG) for pace in _PACE)  # before it, a delivered CAM has the least lag anyway


class Observer:
    """An `observation_fn` for the views of one task. Each kind holds the one before.

    - `paper`, 3 S + 3 values: per subchannel the V2I gain, the worst follower's gain and the last slot's interference;
      then the age, the CAM left and the time left.
    - `turn`: also how far the CAM lags behind an even pace, and the one-hot place in the rota.
    - `reuse`: also what a leader needs to share a subchannel with the leader whose turn it is. That is its own two mean
      gains, and how much louder each owner is at the roadside unit and how much fainter at this leader's followers.

    Attributes:
        columns: Where each group of values is.
    """

    def __init__(self, kind: Literal["paper", "turn", "reuse"], view: PlatoonView) -> None:
        subchannels, (worlds, leaders) = view.band.subchannels, view.aoi_ms.shape
        sizes = {"v2i": subchannels, "v2v": subchannels, "interference": subchannels, "age": 1, "cam": 1, "time": 1}
        if view.settings.mec_weight:
            sizes["backlog"] = 1
        if kind != "paper":
            sizes |= {"lag": 1, "turn": leaders}
        if kind == "reuse":
            sizes |= {"means": 2, "louder": subchannels, "fainter": subchannels}
        ends = np.cumsum(list(sizes.values())).tolist()
        self.columns = {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

        # Values lead, so that each group is contiguous and is filled in place through views made once.
        values = np.empty((ends[-1], worlds, leaders))
        self._values = values.transpose(1, 2, 0)
        self._rows = {
            name: values[at] if at.stop - at.start > 1 else values[at.start] for name, at in self.columns.items()
        }
        self._powers = values[: 3 * subchannels]
        self._v2i, self._v2v, self._interference = self._powers.reshape(3, -1, worlds, leaders).transpose(0, 2, 3, 1)
        self._owners = values[ends[-1] - 2 * subchannels :].reshape(2, subchannels, worlds, leaders)
        noise_db = 10 * np.log10(view.band.noise_mw)
        self._gain_centre_db = 39 + noise_db - 10 * np.log10(MAX_POWER_MW)
        unit_db, centre_db = np.array([[12, 12, 30], [self._gain_centre_db, self._gain_centre_db, noise_db + 24]])
        self._factors, self._offsets = (
            by_group.repeat(subchannels * worlds * leaders).reshape(self._powers.shape)
            for by_group in (10 / np.log(10) / unit_db, -centre_db / unit_db)
        )
        self._per_cam_bit = np.array(3 / view.settings.cam_bits)
        # Leaders in the order of the rota, long enough that any slot's owners and turns are a slice.
        self._rota = np.arange(leaders + max(leaders, subchannels)) % leaders
        self._turns = TURN_SCALE * (self._rota[:, None, None] == np.arange(leaders))
        self._shape = leaders, subchannels
        self._tabled: Floats | None = None

    def __call__(self, view: PlatoonView) -> NDArray[np.float32]:
        """(W, A, values)"""
        rows, powers = self._rows, self._powers
        self._v2i[...], self._v2v[...], self._interference[...] = view.v2i_gain, view.v2v_gain, view.interference_mw
        np.log(powers, powers)
        powers *= self._factors
        powers += self._offsets
        rows["age"][...] = _AGE[view.aoi_ms]
        left = np.multiply(view.cam_bits, self._per_cam_bit, rows["cam"])
        rows["time"].fill(3 - 3 * view.episode_slot / PERIOD_SLOTS)
        if "backlog" in rows:
            np.log1p(jobs_waiting(view.backlog_bits, view.settings), rows["backlog"])
        if "turn" in rows:
            lag = left * _LAG_PER_LEFT
            lag -= _PACE[view.episode_slot]
            if view.episode_slot >= _LATE_SLOT:
                np.putmask(lag, view.cam_done, _LEAST_LAG)
            np.minimum(np.maximum(lag, _LEAST_LAG), _MOST_LAG, out=rows["lag"])
            leaders, subchannels = self._shape
            first = subchannels * view.slot % leaders
            rows["turn"][...] = self._turns[first : first + leaders]
            if "louder" in rows:
                if self._tabled is not view.mean_v2v_sir:
                    self._tabulate(view)
                self._owners[...] = self._by_owner[:, first : first + subchannels]
                np.subtract(louder := rows["louder"], rows["v2i"], louder)
        return self._values.astype(np.float32, "C")

    def _tabulate(self, view: PlatoonView) -> None:
        """What changes only when the vehicles move."""
        self._tabled = view.mean_v2v_sir
        means = self._rows["means"]
        means[...] = (10 * np.log10([view.mean_v2i_gain, view.mean_v2v_gain]) - self._gain_centre_db) / 12
        by_leader = np.empty((2, view.settings.platoons, *view.aoi_ms.shape))
        by_leader[0] = ((10 * np.log10(view.mean_station_gain) - self._gain_centre_db) / 12).transpose(2, 0, 1)
        by_leader[1] = np.minimum(np.log10(view.mean_v2v_sir) * (10 / 15), 2.5).transpose(2, 0, 1)
        self._by_owner = by_leader.take(self._rota, axis=1)
