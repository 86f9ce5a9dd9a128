"""The platoon task's rewards. Each has two parts: the CAM, and the age of information."""

import numpy as np

from v2xlab.bridge.contracts import SLOT_S, Bools, Floats, Rewards
from v2xlab.bridge.tasks.platoon.edge import jobs_waiting
from v2xlab.bridge.tasks.platoon.model import (
    MAX_AOI_MS,
    MAX_POWER_MW,
    PERIOD_SLOTS,
    SILENT,
    V2V,
    PlatoonView,
    paced_cam_left,
)

LAST_CALL_SLOT = 94
LAG_SCALE = 0.12  # a CAM this far ahead of its pace owes nothing; this far behind, its bits are 8 times as dear
OWN_SHARE = 0.25  # of a leader's own part of the team's reward, that its local critics get besides
_ZERO, _TEAM_PER_OWN = np.array(0.0), np.array(1 / OWN_SHARE)
# Before this slot, a CAM with nothing left owes nothing anyway.
_LATE_SLOT = sum(paced_cam_left(slot) >= LAG_SCALE for slot in range(PERIOD_SLOTS))
_AGE_COST = -0.03 * OWN_SHARE * np.arange(MAX_AOI_MS + 1).clip(max=20)


def paper(view: PlatoonView) -> Rewards:
    """The paper's form with its predecessor's weights. It charges for unsent bits in every slot, and so prefers
    sending the CAM at once to keeping the age low.
    """
    sending, v2v = view.subchannel != SILENT, view.mode == V2V
    power_cost = sending * 0.5 * np.log(np.maximum(view.power_dbm, 1)) / np.log(5)
    cam = _with_control(-4.95 * view.cam_left - power_cost * v2v, view)
    age = _with_backlog(-view.aoi_ms / 20 + 0.05 * view.v2i_success - power_cost * ~v2v, view)
    on_subchannel_mw = np.take_along_axis(view.interference_mw, view.subchannel[..., None], axis=2)[..., 0]
    interference_dbm = 10 * np.log10(np.where(sending, on_subchannel_mw, view.band.noise_mw))
    return Rewards(cam + age, _parts(cam, age), -(interference_dbm.mean(axis=1) + 60) / 60)


def deadline(view: PlatoonView) -> Rewards:
    """Charges for a CAM, at fixed weights, only while it is behind an even pace."""
    cam = 4 * np.minimum(max(0.0, paced_cam_left(view.episode_slot)) - view.cam_left, 0.0)
    if view.episode_slot > LAST_CALL_SLOT:
        cam -= 0.5 * ~view.cam_done
    cam = _with_control(cam, view)
    age = _with_backlog(-np.minimum(view.aoi_ms, 20.0) / 20, view)
    team = 4 * age.mean(axis=1) + (0.15 * view.v2i_success + 2 * cam).sum(axis=1)
    return Rewards(0.3 * cam + team[:, None], _parts(0.3 * cam, age), team)


class Urgency:
    """Charges for age, and pays for each fall in a CAM's debt: a steep function of its lag behind an even pace.

    The debt's slope is the price of CAM bits, which so rises by itself until the CAM keeps up, in any scenario. Over
    a period the payments add up to a constant less the debt left at the deadline, which is 0 for a delivered CAM.
    """

    def __init__(self, view: PlatoonView) -> None:
        self._owed_from_bits = [
            np.array((paced_cam_left(slot) - LAG_SCALE) * view.settings.cam_bits) for slot in range(PERIOD_SLOTS + 1)
        ]
        self._world_of = np.indices(view.aoi_ms.shape)[0]
        self._more_counts = view.settings.mec_weight > 0 or view.settings.control_weight > 0
        # What the last call worked out, and the array it came from; arrays are replaced, never changed.
        self._weighed: Floats | None = None
        self._owing: Floats | None = None

    def __call__(self, view: PlatoonView) -> Rewards:
        if self._weighed is not view.mean_v2v_gain:
            self._weighed, self._weight, self._owing = view.mean_v2v_gain, self._weigh(view), None
        if self._owing is not view.cam_bits_before:
            self._debt = self._debt_of(view.cam_bits_before, view.cam_bits_before == 0, view.episode_slot - 1)
        before, self._owing = self._debt, view.cam_bits
        self._debt = self._debt_of(view.cam_bits, view.cam_done, view.episode_slot)
        cam, age = before - self._debt, _AGE_COST[view.aoi_ms]
        if self._more_counts:
            cam, age = _with_control(cam, view, OWN_SHARE), _with_backlog(age, view, OWN_SHARE)
        team = np.add.reduce(cam + age, 1) * _TEAM_PER_OWN
        return Rewards(team[self._world_of], _parts(cam, age), team)

    def _debt_of(self, cam_bits: Floats, done: Bools, slots_played: int) -> Floats:
        """weight x max(0, LAG_SCALE + lag)^4 until the CAM is delivered, then 0."""
        debt = np.maximum(cam_bits - self._owed_from_bits[slots_played], _ZERO)
        if slots_played >= _LATE_SLOT:
            np.putmask(debt, done, _ZERO)
        debt *= debt
        debt *= debt
        debt *= self._weight
        return debt

    @staticmethod
    def _weigh(view: PlatoonView) -> Floats:
        """Prices a CAM on pace at 2 (slots it needs / 15)^2, and up to three times that as the CAMs fill the band."""
        settings, band = view.settings, view.band
        efficiency = np.maximum(settings.bits_per_hz(view.mean_v2v_gain * (MAX_POWER_MW / band.noise_mw)) - 1.2, 1)
        slots = settings.cam_bits / (band.subchannel_hz * SLOT_S) / efficiency
        load = slots.sum(axis=1, keepdims=True) / (band.subchannels * PERIOD_SLOTS)
        crowding = (1 + settings.crowding_slope * (load - 0.6)).clip(1, 3)
        price = 2 * settings.cam_weight * ((slots / 15) ** 2).clip(0.5, 10) * crowding
        return price * (OWN_SHARE / (4 * LAG_SCALE**3 * settings.cam_bits**4))


def _with_backlog(age: Floats, view: PlatoonView, share: float = 1) -> Floats:
    weight = view.settings.mec_weight
    return age - share * weight * jobs_waiting(view.backlog_bits, view.settings) if weight else age


def _with_control(cam: Floats, view: PlatoonView, share: float = 1) -> Floats:
    weight = view.settings.control_weight
    return cam - share * weight * view.spacing_error_m if weight else cam


def _parts(cam: Floats, age: Floats) -> Floats:
    return np.array((cam, age)).transpose(1, 2, 0)
