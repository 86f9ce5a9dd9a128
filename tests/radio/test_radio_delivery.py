"""From SINR to bits: packets, half duplex, thresholds, in-band emission, and the two models of block errors."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from v2xlab.bridge.contracts import Outcome, Sent
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.radio import blocks, make_radio, r1_160284
from v2xlab.bridge.radio.config import PRESETS, ChannelConfig
from v2xlab.experiments.commands.bler import export_bler

LINE_M = [(0, 0), (40, 0), (90, 3), (60, 5)]


@pytest.fixture
def link(start, scene_at, bare):
    """Sends one row a world to receivers that all have the mean SNR `snr_db` (worlds,) on the first subchannel."""

    def link(backend, snr_db, bits, mcs, receivers=1, subchannels=1, **channel):
        worlds, channel = len(snr_db), {"fading": False} | channel | bare
        radio = start(backend, scene_at([(0, 0)] + [(50, 0)] * receivers, worlds=worlds), subchannels, **channel)
        gain, noise_mw = (
            radio.gains(np.tile([0, 1], (worlds, 1, 1))).mean,
            ChannelConfig(**channel).fitted(subchannels).noise_mw,
        )
        power_mw = (10 ** (np.asarray(snr_db)[:, None] / 10) * noise_mw / gain)[..., None] * (
            np.arange(subchannels) == 0
        )
        tx, rx = np.zeros((worlds, 1), int), np.tile(np.arange(1, receivers + 1), (worlds, 1, 1))
        return radio.transmit(Sent(tx, tx + float(bits), power_mw, rx, None if mcs is None else tx + mcs))

    return link


def test_a_packet_arrives_whole_or_not_at_all_and_its_header_goes_farther(either, link):
    # 360 bits in 180 kHz need an SINR of 3, which is 4.77 dB; the noise is -114 dBm.
    report = link(either, [4.8, 4.7, -3.2, -3.3, -6.1], 360, -1, control_gain_db=8, sensitivity_dbm=-120)
    header = Outcome.HEADER_ONLY
    assert report.outcome.ravel().tolist() == [Outcome.OK, header, header, Outcome.LOST, Outcome.TOO_WEAK]
    assert report.bits.ravel().tolist() == [360, 0, 0, 0, 0]


def test_a_sending_node_neither_receives_nor_senses(either, start, scene_at, sent):
    rows = sent((0, [100, 0, 0], [1, 2, 3]), (1, [0, 0, 100], [0, 2, 3]), (2, [0, 0, 0], [0, 1, 3]), bits=10)
    full, half = (start(either, scene_at(LINE_M), sensing=True, half_duplex=on).transmit(rows) for on in (False, True))
    noise_mw = ChannelConfig().noise_mw

    assert (full.outcome[0, :2] == Outcome.OK).all()
    assert half.outcome[0].tolist() == [[Outcome.HALF_DUPLEX, Outcome.OK, Outcome.OK]] * 2 + [[Outcome.LOST] * 3]
    assert not half.bits[0, :, 0].any()
    assert not half.signal_mw[0, :, 0].any()
    assert_array_equal(half.sensed_mw[0, :2], noise_mw)
    assert_array_equal(half.sensed_mw[0, 2:], full.sensed_mw[0, 2:])


def test_in_band_emission_follows_the_mask_block_by_block(either, start, scene_at, sent):
    def general_db(k):
        return np.maximum(-37.99, -21.14 - 0.5 * (k - 1))  # for 10 of 50 resource blocks

    channel = {"in_band_emission": True, "subchannel_hz": 1.8e6, "fading": False, "noise_dbm": -200}
    radio = start(either, scene_at(LINE_M), 5, sensing=True, **channel)
    report = radio.transmit(sent((0, [100, 0, 0, 0, 0], [1])))
    mask = np.append(np.ones(10), 10 ** (general_db(np.arange(1, 41)) / 10))
    mask[[24, 25, *range(40, 50)]] += 10**-2.8  # the carrier, and the image

    assert_allclose(report.sensed_mw[0, 1] / report.sensed_mw[0, 1, 0], mask.reshape(5, 10).mean(axis=1), rtol=1e-3)
    assert not report.signal_mw[0, 0, 0, 1:].any()
    assert_allclose(report.interference_mw, 1e-20)


@pytest.mark.parametrize(
    ("subchannels", "noise_dbm", "rates"),
    [(4, -101.99, [1, 1, 0.8, 0.265, 0.031, 0]), (2, -101.20, [1, 0.95, 0.5, 0.055, 0.0015, 0])],
)
def test_gonzalez_martins_packets_are_lost_as_the_table_says(link, subchannels, noise_dbm, rates):
    channel = PRESETS["gonzalez-martin"] | {"fading": False, "sensitivity_dbm": -300, "range_m": 0}
    snr_db = np.array([-5, -1, 3, 7, 11, 25])
    report = link("numpy", snr_db, 1520, -1, 10_000, subchannels, **channel)

    assert_allclose(10 * np.log10(report.interference_mw), noise_dbm, atol=0.005)
    assert_allclose((report.outcome != Outcome.OK).mean(axis=(1, 2)), rates, atol=0.015)
    assert_allclose((report.outcome == Outcome.LOST).mean(axis=(1, 2))[:3], rates[2:5], atol=0.015)  # 8 dB on


def test_the_table_is_the_published_one():
    if not (folder := os.environ.get("V2XLAB_REFERENCE_DATA")):
        pytest.skip("V2XLAB_REFERENCE_DATA is not set")
    published = np.loadtxt(Path(folder) / "mode4" / "bler.csv", delimiter=",", skiprows=1, unpack=True)
    assert_array_equal([r1_160284.SINR_DB, r1_160284.RATES[10], r1_160284.RATES[12]], published)


def test_blocks_have_the_standards_sizes(either, link):
    # TS 36.213, Table 7.1.7.2.1-1: 712 bits in one resource block and 7,480 in ten; 1,544 in ten at scheme 9.
    wide = {"link": "blocks", "subchannel_hz": 12 * 180e3}
    assert link(either, [60], np.inf, None, link="blocks").bits.item() == 712
    assert link(either, [60], np.inf, None, **wide | {"subchannel_hz": 1.8e6}).bits.item() == 7_480
    assert link(either, [60], 1_544, 9, **wide).outcome.item() == Outcome.OK
    assert link(either, [60], 1_545, 9, **wide).outcome.item() == Outcome.HEADER_ONLY


def test_a_packet_takes_the_lowest_scheme_that_holds_it(link):
    chosen, given = (
        link("numpy", np.linspace(-9, 6, 31), 1_520, mcs, 200, link="blocks", subchannel_hz=2.16e6) for mcs in (-1, 9)
    )
    assert_array_equal(chosen.outcome, given.outcome)
    assert [set(chosen.outcome[at, 0]) for at in (0, 18, 30)] == [{Outcome.LOST}, {Outcome.HEADER_ONLY}, {Outcome.OK}]


def test_adapted_blocks_are_mostly_safe_and_below_shannon(link):
    snr_db = np.linspace(-4, 22, 105)
    bits = link("numpy", snr_db, np.inf, None, 1_000, link="blocks", subchannel_hz=1.8e6).bits[:, 0]
    lost, share = (bits == 0).mean(axis=1), bits.max(axis=1) / (1_800 * np.log2(1 + 10 ** (snr_db / 10)))

    assert 0.02 < lost.max() < 0.13
    assert (np.diff(bits.max(axis=1)) >= 0).all()
    assert 0.4 < share.min() < share.max() < 0.75


def test_the_sender_knows_its_own_fading_but_not_the_interferers(start, scene_at, sent, bare):
    scene = scene_at([(0, 0), (30, 0), (90, 0)], worlds=5_000)
    rows = sent((0, [1], [1]), (2, [1], [-1]), worlds=5_000)
    report = start("numpy", scene, 1, link="blocks", noise_dbm=-200, **bare).transmit(rows)
    # A block is safe unless the interferer rises above 2.3 times its mean, in a tenth of the slots; schemes are coarse.
    assert 0.04 < np.mean(report.bits[:, 0] == 0) < 0.12
    # A Shannon link with this mean SIR of 16 has 3.9 bit/s/Hz.
    assert 0.25 < report.bits[:, 0].mean() / (180 * np.exp(1 / 16) * special.exp1(1 / 16) / np.log(2)) < 0.6


@pytest.mark.ns3
@pytest.mark.parametrize(("resource_blocks", "mcs"), [(1, None), (12, None), (110, None), (12, 9), (50, 16), (110, 28)])
def test_numpy_follows_ns3s_error_model_block_by_block(link, resource_blocks, mcs):
    snr_db = np.random.default_rng(0).uniform(*{None: (-8, 23), 9: (0, 2.5), 16: (8, 9.5), 28: (19.3, 20.5)}[mcs], 200)
    channel = {"link": "blocks", "subchannel_hz": resource_blocks * 180e3}
    theirs, ours = (link(name, snr_db, 1_000 if mcs else np.inf, mcs, 50, **channel) for name in ("ns3+shm", "numpy"))

    assert 0.005 < np.mean(theirs.bits == 0) < 0.9
    assert np.mean(ours.bits != theirs.bits) < 0.002


@pytest.mark.ns3
def test_the_committed_table_is_what_ns3_gives(tmp_path):
    export_bler(tmp_path / "blocks.json")
    fresh, committed = (json.loads(file.read_bytes()) for file in (tmp_path / "blocks.json", blocks.TABLE))
    curves = [
        np.array(table.pop("information_at_90_50_10_percent"))[table.pop("curve")] for table in (fresh, committed)
    ]
    assert fresh == committed
    assert_allclose(*curves, rtol=0, atol=2e-7)


@pytest.mark.parametrize("name", ["numpy", "ns3"])
@pytest.mark.parametrize(
    ("channel", "subchannels", "remedy"),
    [
        ({"link": "blocks", "subchannel_hz": 1e6}, 8, "The nearest is 1080000"),
        ({"in_band_emission": True, "subchannel_hz": 5e4}, 8, "The nearest is 180000"),
        ({"link": "blocks", "subchannel_hz": 2.16e6}, 10, "more than the 110"),
        ({"link": "r1-160284"}, 6, "at most 5"),
        ({"v2v_loss": "tr37885", "carrier_ghz": 0.4}, 1, "0.5 or more"),
    ],
)
def test_impossible_bands_are_refused_before_anything_starts(name, channel, subchannels, remedy):
    with pytest.raises(ConfigError, match=remedy):
        make_radio(name, ChannelConfig(**channel), subchannels)
