"""A path-loss model of your own, on the numpy radio.

v2xlab eval platoon --agent greedy --radio numpy --set channel.path_loss_fn=examples/my_path_loss.py:dual_slope
"""

import numpy as np


def dual_slope(paths):
    """Between vehicles: free space up to 100 m, an exponent of 4 beyond, and 20 dB more out of sight."""
    free_db = 32.45 + 20 * np.log10(paths.distance_m * paths.carrier_ghz)
    loss_db = free_db + 20 * np.log10(np.maximum(paths.distance_m / 100, 1)) + 20 * paths.hidden
    return np.where(paths.v2i, paths.preset_db, loss_db)  # a station's links stay as they are
