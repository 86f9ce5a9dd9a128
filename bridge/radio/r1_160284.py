"""Block error rates for a packet of 190 bytes, from 3GPP R1-160284 as Gonzalez-Martin et al. (2019) tabulate it."""

import numpy as np

from v2xlab.bridge.contracts import Floats

SINR_DB = np.arange(-2.0, 21, 2)
# QPSK, by the resource blocks that the packet takes: at code rate 0.7 in 10, and 0.5 in 12.
RATES = {
    10: np.array([1, 1, 0.9, 0.7, 0.4, 0.13, 0.045, 0.017, 0.007, 0.001, 0.001, 0.001]),
    12: np.array([1, 0.9, 0.7, 0.3, 0.09, 0.02, 0.002, 0.001, 0.001, 0.001, 0.001, 0.001]),
}
BEYOND = 1e-4  # above the table


def error_rate(sinr_db: Floats, blocks: int) -> Floats:
    return np.interp(sinr_db, SINR_DB, RATES[blocks], right=BEYOND)
