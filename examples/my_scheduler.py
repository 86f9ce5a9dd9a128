"""A scheduler of your own, for `platoon`: the subchannels go to the leaders that have waited longest.

v2xlab eval platoon --agent examples/my_scheduler.py:MostUrgent --set agent.cam_weight=100
"""

import numpy as np

import v2xlab


class MostUrgent(v2xlab.Agent):
    sees, form = "oracle", "command"  # it ranks all leaders, and answers in physical units

    class Settings(v2xlab.AgentSettings):  # given as agent.KEY
        cam_weight: float = 200.0  # the milliseconds of age that a whole CAM's lag is worth

    def act(self, step, seen, explore):
        view = seen.view  # arrays of shape (worlds, leaders)
        lag = view.cam_left - (1 - view.episode_slot / 85)  # behind a pace that ends after 85 ms
        cam_ms = np.where(view.cam_done, 0, self.settings.cam_weight * lag)
        rank = np.argsort(np.argsort(-np.maximum(view.aoi_ms, cam_ms), axis=1, kind="stable"), axis=1)
        subchannel = np.where(rank < view.band.subchannels, rank, -1)  # -1 is silence
        return {"subchannel": subchannel, "mode": cam_ms > view.aoi_ms, "power_dbm": 30}  # mode 1 sends the CAM
