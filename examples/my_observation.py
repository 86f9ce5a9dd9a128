"""An observation of your own, for `platoon`: what a leader knows without measuring any fading.

v2xlab train platoon --agent mappo --set observation_fn=examples/my_observation.py:no_fading
"""

import numpy as np


def no_fading(view):
    """(worlds, leaders, values), each of about unit size."""
    snr_db = 10 * np.log10(view.mean_v2v_gain * 1000 / view.band.noise_mw)
    lag = np.where(view.cam_done, -1, 10 * (view.cam_left - 1 + view.episode_slot / 90)).clip(-1, 2)
    owned = [4 * (view.turn == subchannel) for subchannel in range(view.band.subchannels)]  # by the leaders' rota
    return np.stack(np.broadcast_arrays((snr_db - 40) / 15, np.log(view.aoi_ms) / 2, lag, *owned), axis=-1)
