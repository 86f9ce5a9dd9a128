"""From what arrives to what is delivered, under each link model. docs/delivery.md gives the rules."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import CONTROL_BLOCKS, SLOT_S, Bools, Floats, Outcome, Sent
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.radio import blocks, r1_160284
from v2xlab.bridge.radio.config import ChannelConfig

FADING_MARGIN = np.log(10)  # Rayleigh fading lifts a power above this times its mean in one slot of ten
_LEAST = 1e-300
_MODULATIONS = np.arange(3).reshape(3, 1, 1, 1)
_HEADER_ONLY, _TOO_WEAK, _HALF_DUPLEX = (
    np.array(outcome, np.int8) for outcome in (Outcome.HEADER_ONLY, Outcome.TOO_WEAK, Outcome.HALF_DUPLEX)
)


class Arrivals(NamedTuple):
    """One slot at the receivers, on the subchannels of each row alone.

    Powers are (K, W, T, R): a row's subchannels come first, in rising order, and others fill up to the widest row's K.
    """

    used: Bools  # (K, W, T, 1) which are the row's
    signal_mw: Floats
    interference_mw: Floats  # with the noise
    others_mw: Floats | None  # the other rows' mean power, where the sender chooses a scheme by it
    link: Bools  # (W, T, R) the row sends, and the receiver is another node
    deaf: Bools | None  # (W, T, R) the receiver sends too, under half duplex
    keys: draws.Keys | None  # (W, T, R) of the block errors


def _total(values: Floats) -> Floats:
    """Over the first axis, in order. numpy's own sum has an order that depends on the batch."""
    return values[0] if len(values) == 1 else reduce(np.add, values)


def decode(channel: ChannelConfig, sent: Sent, arrivals: Arrivals) -> tuple[Floats, NDArray[np.int8]]:
    """The `bits` and the `outcome` of a report."""
    signal_mw = _total(arrivals.signal_mw)
    offered = sent.bits.repeat(signal_mw.shape[2]).reshape(signal_mw.shape)
    room, control = _MODELS[channel.link](channel, sent, offered, arrivals)
    heard = (signal_mw >= (channel.sensitivity_mw or _LEAST)) & (offered >= _LEAST)
    whole = heard & (room >= offered)
    outcome = whole.astype(np.int8)
    if control is None:
        bits = np.where(heard, np.minimum(room, offered), 0.0)
    else:
        bits = np.where(whole, offered, 0.0)
        np.putmask(outcome, (heard & control) > whole, _HEADER_ONLY)
    if channel.sensitivity_mw:
        np.putmask(outcome, arrivals.link & (signal_mw < channel.sensitivity_mw), _TOO_WEAK)
    if arrivals.deaf is not None:
        np.putmask(outcome, arrivals.link & arrivals.deaf, _HALF_DUPLEX)
    return bits, outcome


# Each model returns the bits that would get through and, for packets, whether the control message does.


def _shannon(channel: ChannelConfig, sent: Sent, offered: Floats, arrivals: Arrivals) -> tuple[Floats, Bools | None]:
    def capacity(sinr: Floats) -> Floats:
        return _total(np.log1p(sinr)) * (channel.subchannel_hz * SLOT_S / math.log(2))

    sinr = arrivals.signal_mw / arrivals.interference_mw
    return capacity(sinr), None if sent.mcs is None else capacity(
        sinr * 10 ** (channel.control_gain_db / 10)
    ) >= offered


def _table(channel: ChannelConfig, sent: Sent, offered: Floats, arrivals: Arrivals) -> tuple[Floats, Bools | None]:
    assert arrivals.keys is not None
    interference_mw = np.maximum(_total(arrivals.interference_mw * arrivals.used), _LEAST)
    sinr_db = 10 * np.log10(np.maximum(_total(arrivals.signal_mw) / interference_mw, 1e-30))
    chance, size = draws.uniform(arrivals.keys), channel.resource_blocks
    control = chance >= r1_160284.error_rate(sinr_db + channel.control_gain_db, size)
    return np.where(control & (chance >= r1_160284.error_rate(sinr_db, size)), np.inf, 0.0), control


def _blocks(channel: ChannelConfig, sent: Sent, offered: Floats, arrivals: Arrivals) -> tuple[Floats, Bools | None]:
    assert arrivals.keys is not None
    table, count = blocks.load(), np.add.reduce(arrivals.used, 0)
    size = np.maximum(count * channel.resource_blocks - (0 if sent.mcs is None else CONTROL_BLOCKS), 0)
    weight = arrivals.used / np.maximum(count, 1)
    mcs = table.smallest(size, sent.bits[..., None])
    if sent.mcs is None:
        assert arrivals.others_mw is not None
        expected = arrivals.signal_mw / (
            channel.noise_mw + (FADING_MARGIN if channel.fading else 1) * arrivals.others_mw
        )
        # (3 modulations, W, T, R). A receiver out of reach gets 1 more, so that it is never the worst.
        information = _total(table.information(expected[:, None], _MODULATIONS) * weight[:, None])
        information += _total(arrivals.signal_mw) == 0
        worst = reduce(np.minimum, information.transpose(3, 1, 2, 0), np.ones((*information.shape[1:3], 3)))
        mcs = table.fastest(worst[:, :, None], size, mcs)
    elif (highest := sent.mcs.max(initial=0)) >= blocks.SCHEMES:
        raise ConfigError(f"Sent.mcs holds {highest}; give a scheme from 0 to 28, or -1 for the lowest that fits.")
    else:
        mcs = np.where(sent.mcs[..., None] < 0, mcs, sent.mcs[..., None])
    sinr, normal = arrivals.signal_mw / arrivals.interference_mw, draws.normal(arrivals.keys)
    decoded = table.decoded(_total(table.information(sinr, table.modulation[mcs]) * weight), size, mcs, normal)
    if sent.mcs is None:
        return table.bits[size, mcs] * decoded, None
    control = table.decoded(table.information(sinr[0], 0), CONTROL_BLOCKS, 0, normal)
    return table.bits[size, mcs] * (decoded & control), control


_MODELS = {"shannon": _shannon, "blocks": _blocks, "r1-160284": _table}
