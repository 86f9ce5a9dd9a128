"""Platoon schedulers in which each leader uses only what it knows itself."""

from typing import Any

import numpy as np

from v2xlab.agents.base import Agent
from v2xlab.agents.lots import slot_uniforms
from v2xlab.bridge.contracts import Bools, Command, Step
from v2xlab.bridge.tasks.platoon.model import MAX_POWER_DBM, MAX_POWER_MW, SILENT, V2V, PlatoonView, paced_cam_left


class Random(Agent):
    """Uniform subchannel, mode and whole power from 1 to 30 dBm; never silent."""

    sees, form = "view", "command"

    def act(self, step: Step, seen: PlatoonView, explore: bool) -> Command:
        subchannel, mode, power = slot_uniforms(self.seed, step, (3, self.spec.agents)).swapaxes(0, 1)
        return {
            "subchannel": np.floor(subchannel * seen.band.subchannels),
            "mode": np.floor(mode * 2),
            "power_dbm": np.floor(power * MAX_POWER_DBM) + 1,
        }


class Paced(Agent):
    """Leaders take turns at full power, and spend a turn on the CAM only when it is behind an even pace."""

    sees, form = "view", "command"

    def sends_cam(self, view: PlatoonView) -> Bools:
        return view.cam_left > max(0.0, paced_cam_left(view.episode_slot + 1))

    def act(self, step: Step, seen: PlatoonView, explore: bool) -> dict[str, Any]:
        turn = seen.turn
        subchannel = np.where(turn < seen.band.subchannels, turn, SILENT)
        return {"subchannel": subchannel, "mode": self.sends_cam(seen), "power_dbm": MAX_POWER_DBM}


class CamFirst(Paced):
    """The same turns, all spent on the CAM until it is delivered."""

    def sends_cam(self, view: PlatoonView) -> Bools:
        return view.cam_left > 0


class Underlay(Paced):
    """`Paced`, and off its turn a compact platoon sends CAM bits too softly to trouble the roadside unit."""

    MIN_SNR_DB = 40.0
    MAX_OVER_NOISE_DB = 8.0

    def act(self, step: Step, seen: PlatoonView, explore: bool) -> dict[str, Any]:
        paced, noise_mw = super().act(step, seen, explore), seen.band.noise_mw
        soft_dbm = np.floor(self.MAX_OVER_NOISE_DB + 10 * np.log10(noise_mw / seen.v2i_gain)).clip(max=MAX_POWER_DBM)
        best = np.where(soft_dbm >= 0, soft_dbm + 10 * np.log10(seen.v2v_gain), -np.inf).argmax(axis=2)
        power_dbm = np.take_along_axis(soft_dbm, best[..., None], axis=2)[..., 0]
        compact = seen.mean_v2v_gain * MAX_POWER_MW / noise_mw >= 10 ** (self.MIN_SNR_DB / 10)
        underlay = (paced["subchannel"] == SILENT) & compact & (power_dbm >= 0) & (seen.cam_left > 0)
        softly = {"subchannel": best, "mode": V2V, "power_dbm": power_dbm}
        return {name: np.where(underlay, softly[name], value) for name, value in paced.items()}
