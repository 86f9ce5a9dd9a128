"""The figures of one episode of the downlink task."""

import numpy as np

from v2xlab.bridge.contracts import SLOT_S, Bools, Floats
from v2xlab.bridge.tasks.downlink.fluid import fluid_bound
from v2xlab.bridge.tasks.downlink.model import EPISODE_SLOTS, DownlinkView


def of_episode(view: DownlinkView, open_slots: Floats, returns: Floats) -> dict[str, Floats]:
    """From the last view, the slots (W, A, V + P) that each link took, and each station's summed reward (W, A)."""
    settings, (slots, v2v_slots) = view.settings, np.split(open_slots, [view.present.shape[2]], axis=2)
    success, mbps, megabits = _of_links(view.present, view.left_bits, settings.payload_bits, slots)
    found = {
        "reward": returns.mean(axis=1) / EPISODE_SLOTS,
        "success_rate": success,
        "v2i_mbps": mbps,
        "throughput_mbps": megabits / (EPISODE_SLOTS * SLOT_S),
        "vehicles": _total(view.present),
    }
    if settings.v2v_pairs:
        v2v = _of_links(view.v2v_present, view.v2v_left_bits, settings.v2v_payload_bits, v2v_slots)
        found["v2v_success_rate"], found["v2v_mbps"], _ = v2v
    if settings.fluid_bound:
        found["fluid_bound"] = fluid_bound(view)
    return found


def _of_links(present: Bools, left_bits: Floats, payload_bits: float, slots: Floats) -> tuple[Floats, Floats, Floats]:
    """The share that finished and the mean rate, NaN in a world without links; and all megabits delivered."""
    megabits, count = (present * payload_bits - left_bits) / 1e6, _total(present)
    count = np.where(count, count, np.nan)
    mbps = megabits / (slots.clip(1) * SLOT_S)
    return _total(present & (left_bits == 0)) / count, _total(mbps) / count, _total(megabits)


def _total(values: Floats | Bools) -> Floats:
    return values.reshape(len(values), -1).sum(axis=1, dtype=np.float64)
