"""A reward of your own, for `platoon`: fresh updates and a CAM on time, for little energy.

v2xlab train platoon --agent mappo --set reward_fn=examples/my_reward.py:frugal
"""

import numpy as np


def frugal(view):
    """(worlds, leaders) for the slot just played."""
    watts = np.where(view.subchannel >= 0, 10 ** (view.power_dbm / 10) / 1000, 0)
    behind = np.maximum(view.cam_left - max(1 - view.episode_slot / 90, 0), 0)  # an even pace ends after 90 ms
    cost = np.minimum(view.aoi_ms, 20) / 20 + 5 * behind + 0.2 * watts
    return -(cost + cost.mean(axis=1, keepdims=True))  # with the team's share, jamming the others does not pay
