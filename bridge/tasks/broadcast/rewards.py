"""The broadcast task's reward: a packet's delivery nearby, less charges for its age and for harm to others."""

import numpy as np

from v2xlab.bridge.contracts import Floats, Ints, Outcome, Report, Rewards
from v2xlab.bridge.tasks.broadcast.model import Packets
from v2xlab.bridge.tasks.broadcast.neighbours import Neighbours


def delivery(packets: Packets) -> Rewards:
    settings, sent = packets.settings, (packets.world, packets.row)
    reward, parts = packets.delivery, np.zeros((3, *packets.shape))
    parts[0][sent] = reward
    if settings.age_weight or settings.harm_weight:
        parts[1][sent] = age = packets.latency_ms * (-settings.age_weight / 100)
        parts[2][sent] = harm = packets.harm * -settings.harm_weight
        reward = reward + age + harm
    team = np.bincount(packets.world, reward, packets.shape[0]).astype(np.float64, copy=False)
    return Rewards(packets.spread(reward), parts.transpose(1, 2, 0), team)


def harm(senders: Ints, places: Ints, subchannel: Ints, neighbours: Neighbours, report: Report) -> Floats:
    """(P,) the delivery within 150 m that each packet took from the others of its slot.

    A reception that failed because the receiver was sending is charged to that receiver. Any other is charged to the
    senders on its subchannel that have the receiver in range, each by its share of the noise and interference there.
    """
    worlds, _, receivers, subchannels = report.signal_mw.shape
    vehicles = len(neighbours.world)
    links = places[:, None] * receivers + np.arange(receivers)
    outcome, own = report.outcome.take(links), links * subchannels + subchannel[:, None]
    receiver = np.maximum(neighbours.rows[senders], 0) + (neighbours.world[senders] * (vehicles // worlds))[:, None]
    worth = neighbours.near[senders] * neighbours.near_share[senders, None]
    deafened = np.bincount(receiver.ravel(), (worth * (outcome == Outcome.HALF_DUPLEX)).ravel(), vehicles)
    drowned = (outcome == Outcome.LOST) | (outcome == Outcome.HEADER_ONLY)
    per_mw, cell = worth * drowned / report.interference_mw.take(own), receiver * subchannels + subchannel[:, None]
    of_others = np.bincount(cell.ravel(), per_mw.ravel(), vehicles * subchannels).take(cell) - per_mw
    # In order, so that the padding of a batch cannot change the rounding.
    packet = np.arange(len(senders)).repeat(receivers)
    drowning = np.bincount(packet, (of_others * report.signal_mw.take(own)).ravel(), len(senders))
    return np.add(drowning, deafened[senders], dtype=np.float64)
