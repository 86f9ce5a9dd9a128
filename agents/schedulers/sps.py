"""Release 14 Mode 4: sensing-based semi-persistent scheduling (3GPP TS 36.213, 14.1.1.6).

The task keeps the sensing window, the reselection counter and the reservations. This is the choice between them.
"""

import math

import numpy as np
from pydantic import Field

from v2xlab.agents.base import AgentSettings
from v2xlab.agents.schedulers.broadcast import Chooser
from v2xlab.bridge.contracts import Bools, Floats, Ints
from v2xlab.bridge.tasks.broadcast.carrier import SUBCARRIER_HZ
from v2xlab.bridge.tasks.broadcast.model import BroadcastView

_STEP = 10**0.3  # 3 dB


def remaining(view: BroadcastView, fewest: int, window_ms: int = 100) -> Bools:
    """(D, L x S) the resources that neither an unheard slot nor a reservation above the threshold excludes.

    All vehicles reserve with one period, so a resource's repeats meet the same reservations as it does.
    """
    sensed, deciders = view.sensed, len(view.sensed.row)
    # A slot in which the vehicle was sending may have carried reservations for any subchannel.
    heard = ~sensed.deaf.repeat(view.band.subchannels, axis=1)
    heard[:, window_ms * view.band.subchannels :] = False
    rsrp_mw = sensed.reserved_mw.reshape(deciders, -1) * (SUBCARRIER_HZ / view.band.subchannel_hz)
    threshold_mw = np.full((deciders, 1), 10 ** (view.settings.rsrp_threshold_dbm / 10))
    while True:  # it ends, as a vehicle is deaf in a few slots of a window at most
        left: Bools = heard & (rsrp_mw <= threshold_mw)
        if not (short := left.sum(axis=1) < fewest).any():
            return left
        threshold_mw[short] *= _STEP


class SpsSettings(AgentSettings):
    window_ms: int = Field(100, ge=20, le=100, description="T2, where the selection window ends, if the period allows.")


class Sps(Chooser):
    """Any of the fifth of all resources that, among those remaining, had the least power over the last second."""

    Settings = SpsSettings

    def choose(self, seen: BroadcastView, lots: Floats) -> Ints:
        deciders, resources = len(lots), lots.shape[1] - 1
        fifth = math.ceil(min(resources, self.settings.window_ms * seen.band.subchannels) / 5)
        history_mw = seen.sensed.rssi_mw.reshape(deciders, -1, resources)
        measured = np.add.reduce(np.sign(history_mw), 1)
        mean_mw = np.maximum(np.add.reduce(history_mw, 1) / np.maximum(measured, 1), seen.band.noise_mw)
        # Ties go by lot, or all would rank the unused resources alike. The lots weigh just more than rounding does.
        ranked = np.where(
            remaining(seen, fifth, self.settings.window_ms), mean_mw * (1 + 1e-4 * lots[:, 1:]), np.inf
        ).argsort()
        chosen: Ints = ranked[np.arange(deciders), (lots[:, 0] * fifth).astype(np.int64)]
        return chosen
