"""The downlink task's rewards. Each scores the slot whose report has just come in."""

import numpy as np

from v2xlab.bridge.contracts import Bools, Floats, Rewards
from v2xlab.bridge.tasks.downlink.exchange import queued
from v2xlab.bridge.tasks.downlink.model import EPISODE_SLOTS, DownlinkView

_ZERO = np.array(0.0)
_CLEAR_SHARE = 0.6  # of a link's time, in which `airtime` expects its neighbours to yield


def paper(view: DownlinkView, recurring: bool = False) -> Rewards:
    """The paper's Eqs. 9 and 10, summed over all links: pay for bits and for finishing, and charge for failing.

    `recurring` pays for a finished link in every slot, as Eq. 10 reads. When the last link finishes, the slots that
    are not played are paid at once, or else holding that link back would pay.
    """
    settings, slots_left = view.settings, EPISODE_SLOTS - view.reported_slots
    times: float | Floats = 1.0
    if recurring:
        unsent_bits = np.concatenate([view.left_bits, view.v2v_left_bits], axis=2).sum(axis=(1, 2), keepdims=True)
        times = 1.0 + slots_left * (unsent_bits == 0)

    def terms(present: Bools, left_bits: Floats, delivered_bits: Floats, payload_bits: float) -> Floats:
        own = np.zeros((*present.shape[:2], 2))
        own[..., 0] = np.einsum("wav->wa", delivered_bits) * (settings.bits_weight / payload_bits)
        finished = np.logical_and(present if recurring else delivered_bits, left_bits == _ZERO)
        if np.count_nonzero(finished) or not slots_left:
            finishing = finished * times
            if not slots_left:
                finishing -= left_bits > 0
            own[..., 1] = np.einsum("wav->wa", finishing) * settings.finish_weight
        return own

    parts = terms(view.present, view.left_bits, view.delivered_bits, settings.payload_bits)
    if settings.v2v_pairs:
        v2v = terms(view.v2v_present, view.v2v_left_bits, view.v2v_delivered_bits, settings.v2v_payload_bits)
        parts += settings.v2v_weight * v2v
    team = np.add.reduce(parts.reshape(len(parts), -1), 1)
    return Rewards(team[:, None].repeat(settings.stations, 1), parts, team)


def airtime(view: DownlinkView) -> Rewards:
    """Pays for the slots of work that a slot's bits have saved their cell, so a weak link's bits are worth more.

    A link that cannot finish even in its turn earns nothing, and a cell with time to spare earns less. As that prices
    the future, a learner needs to look no further than the slot.
    """
    settings, slots_left = view.settings, EPISODE_SLOTS + 1 - view.reported_slots
    rate = _CLEAR_SHARE * view.clear_bits_per_hz + (1 - _CLEAR_SHARE) * settings.bits_per_hz(view.mean_sinr)
    slot_bits = np.maximum(rate, 1e-3) * (settings.payload_bits / view.payload_bits_per_hz / EPISODE_SLOTS)
    need = (view.left_bits + view.delivered_bits) / (slot_bits * slots_left)  # as a share of the time left
    if settings.allocation == "per_rb":
        in_turn, load = queued(need), need.sum(axis=2, keepdims=True)
    else:
        in_turn = load = need
    weight = np.clip((1.5 - in_turn) / 0.3, 0, 1) * np.clip(load, 0.4, 1)
    own = (weight * view.delivered_bits / slot_bits).sum(axis=2)
    # A pair's payload counts as a served vehicle's share of the episode.
    v2v_slots = EPISODE_SLOTS / settings.loads * view.v2v_delivered_bits.sum(axis=2) / settings.v2v_payload_bits
    own += settings.v2v_weight * v2v_slots
    team = own.sum(axis=1)
    return Rewards(team[:, None].repeat(settings.stations, axis=1), own[..., None], team)


def added(one: Rewards, other: Rewards) -> Rewards:
    return Rewards(*map(np.add, one, other))
