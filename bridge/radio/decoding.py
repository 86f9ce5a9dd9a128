"""From what arrives to what is delivered, under each link model. docs/delivery.md gives the rules."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import SLOT_S, Bools, Floats, Outcome, Sent
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.radio import blocks, r1_160284
from v2xlab.bridge.radio.config import ChannelConfig

CONTROL_BLOCKS = 2  # the resource blocks of a packet's control message
FADING_MARGIN = np.log(10)  # Rayleigh fading lifts a power above this times its mean in one slot of ten


class Arrivals(NamedTuple):
    """One slot at the receivers. Powers are (W, T, R, S), and the rest (W, T, R)."""

    signal_mw: Floats
    interference_mw: Floats  # with the noise
    sinr: Floats
    others_mw: Floats | None  # the other rows' mean power, where the sender chooses a scheme by it
    link: Bools  # the row sends, and the receiver is another node
    deaf: Bools | None  # the receiver sends too, under half duplex
    keys: draws.Keys | None  # of the block errors


def total(values: NDArray[np.generic]) -> Floats:
    """The sum over the last axis, several times faster than `sum` when that is short."""
    sums: Floats = np.einsum("...s->...", values)
    return sums


def decode(channel: ChannelConfig, sent: Sent, arrivals: Arrivals) -> tuple[Floats, NDArray[np.int8]]:
    """The `bits` and the `outcome` of a report."""
    offered, signal_mw = sent.bits[..., None], total(arrivals.signal_mw)
    model = {"shannon": _shannon, "blocks": _blocks, "r1-160284": _table}[channel.link]
    room, control = model(channel, sent, arrivals)
    weak = signal_mw < channel.sensitivity_mw
    heard = (signal_mw > 0) & ~weak & (offered > 0)
    bits = np.where(heard, np.minimum(room, offered), 0.0)
    whole = heard & (room >= offered)
    outcome = whole.astype(np.int8)
    if control is not None:
        bits[~whole] = 0
        outcome[heard & control & ~whole] = Outcome.HEADER_ONLY
    outcome[arrivals.link & weak] = Outcome.TOO_WEAK
    if arrivals.deaf is not None:
        outcome[arrivals.link & arrivals.deaf] = Outcome.HALF_DUPLEX
    return bits, outcome


# Each model returns the bits that would get through and, for packets, whether the control message does.


def _shannon(channel: ChannelConfig, sent: Sent, arrivals: Arrivals) -> tuple[Floats, Bools | None]:
    def capacity(sinr: Floats) -> Floats:
        return total(np.log1p(sinr)) * (channel.subchannel_hz * SLOT_S / np.log(2))

    if sent.mcs is None:
        return capacity(arrivals.sinr), None
    return capacity(arrivals.sinr), capacity(arrivals.sinr * 10 ** (channel.control_gain_db / 10)) >= sent.bits[
        ..., None
    ]


def _table(channel: ChannelConfig, sent: Sent, arrivals: Arrivals) -> tuple[Floats, Bools | None]:
    assert arrivals.keys is not None
    interference_mw = total(arrivals.interference_mw * (sent.power_mw > 0)[:, :, None])
    sinr_db = 10 * np.log10(np.maximum(total(arrivals.signal_mw) / np.maximum(interference_mw, 1e-300), 1e-30))
    chance, size = draws.uniform(arrivals.keys), channel.resource_blocks
    control = chance >= r1_160284.error_rate(sinr_db + channel.control_gain_db, size)
    return np.where(control & (chance >= r1_160284.error_rate(sinr_db, size)), np.inf, 0.0), control


def _blocks(channel: ChannelConfig, sent: Sent, arrivals: Arrivals) -> tuple[Floats, Bools | None]:
    assert arrivals.keys is not None
    table, used = blocks.load(), sent.power_mw > 0
    count = used.sum(axis=2)
    size = np.maximum(count * channel.resource_blocks - (0 if sent.mcs is None else CONTROL_BLOCKS), 0)
    weight = np.broadcast_to((used / np.maximum(count, 1)[..., None])[:, :, None], arrivals.sinr.shape).copy()
    mcs = table.smallest(size, sent.bits)
    if sent.mcs is None:
        assert arrivals.others_mw is not None
        margin = FADING_MARGIN if channel.fading else 1.0
        expected = arrivals.signal_mw / (channel.noise_mw + margin * arrivals.others_mw)
        unreached = total(arrivals.signal_mw) == 0
        by_receiver = [total(table.information(expected, modulation) * weight) + unreached for modulation in range(3)]
        mcs = table.fastest(np.stack([each.min(axis=2, initial=1) for each in by_receiver], axis=2), size, mcs)
    elif (highest := sent.mcs.max(initial=0)) >= blocks.SCHEMES:
        raise ConfigError(f"Sent.mcs holds {highest}; give a scheme from 0 to 28, or -1 for the lowest that fits.")
    else:
        mcs = np.where(sent.mcs < 0, mcs, sent.mcs)
    normal = draws.normal(arrivals.keys)
    information = total(table.information(arrivals.sinr, table.modulation[mcs][..., None, None]) * weight)
    decoded = table.decoded(information, size[..., None], mcs[..., None], normal)
    if sent.mcs is None:
        return table.bits[size, mcs][..., None] * decoded, None
    first = np.take_along_axis(arrivals.sinr, used.argmax(axis=2)[..., None, None], 3)[..., 0]
    control = table.decoded(table.information(first, 0), CONTROL_BLOCKS, 0, normal)
    return table.bits[size, mcs][..., None] * (decoded & control), control
