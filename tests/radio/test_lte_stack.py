"""The LTE stack slot by slot: timing, credit, HARQ and CQI, against the numpy radio and 3GPP's tables."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from v2xlab.bridge.contracts import Outcome, Sent
from v2xlab.bridge.transport.peer import Peer

pytestmark = pytest.mark.ns3

LTE, BLOCKS, BLOCK_MW = "ns3-lte+shm", 8, 200.0
STEADY = {"fading": False, "v2i_shadowing_db": 0}
# Two stations; a vehicle beside each, and one half-way that belongs to the first.
POINTS_M = [(0, 0), (500, 0), (10, 30), (250, 30), (490, 30)]
TX, RX = np.array([[0, 0, 1]]), np.array([[[2], [3], [4]]])
NEAR, EDGE, NEIGHBOUR = range(3)
# TS 36.213, Table 7.1.7.2.1-1, the largest scheme, for blocks of 12 resource blocks.
LARGEST_BITS = {1: 8760, 2: 17568, 8: 71112}
RLC_HEADER_BITS = 12 * 8  # at most: 2 bytes, and 1.5 for each further packet


def play(radio, granted, payload_bits, tx=TX, rx=RX, before=lambda slot: None):
    """The reports of an episode with the grants (slots, W, T, S), offering what is not yet reported as a task does."""
    left, reports = np.broadcast_to(payload_bits, tx.shape).astype(float), []
    for slot, blocks in enumerate(granted):
        before(slot)
        report = radio.transmit(Sent(tx, left, blocks * BLOCK_MW, rx))
        assert (report is None) == (slot < 3)
        if report:
            reports.append(report)
            left = left - report.bits[..., 0]
    return reports + radio.drain()


def bits_of(reports):
    """(slots, T) of the first world."""
    return np.array([report.bits[0, :, 0] for report in reports])


@pytest.fixture
def two_cells(start, scene_at):
    return start(LTE, scene_at(POINTS_M, stations=[0, 1]), BLOCKS, **STEADY)


def test_each_result_is_credited_to_the_decision_that_caused_it(two_cells):
    grants = {0: (NEAR, 1), 1: (NEIGHBOUR, 8), 4: (NEAR, 2), 5: (NEAR, 8), 9: (NEIGHBOUR, 1), 11: (NEAR, 2)}
    granted, expected = np.zeros((12, 1, 3, BLOCKS)), np.zeros((12, 3))
    for slot, (link, blocks) in grants.items():
        granted[slot, 0, link, :blocks], expected[slot, link] = 1, LARGEST_BITS[blocks]

    reports = play(two_cells, granted, np.inf)

    assert [report.slot for report in reports] == list(range(12))
    assert_array_equal(bits_of(reports) > 0, expected > 0)
    assert_allclose(bits_of(reports), expected, atol=RLC_HEADER_BITS)
    assert_array_equal([report.signal_mw[:, :, 0] > 0 for report in reports], granted > 0)


def test_a_payload_arrives_once_and_whole_at_the_top_of_the_rlc(two_cells, monkeypatch):
    def recording(peer, verb, arrays, ask=Peer.ask):
        answers[verb] = ask(peer, verb, arrays)
        return answers[verb]

    answers = {}
    monkeypatch.setattr(Peer, "ask", recording)
    granted = np.zeros((30, 1, 3, BLOCKS))
    granted[:, 0, NEAR, :3] = granted[:, 0, EDGE, 3:] = granted[:, 0, NEIGHBOUR, :3] = 1

    reports = play(two_cells, granted, [200_000, 64_000, 1_003])

    assert_array_equal(bits_of(reports).sum(axis=0), [200_000, 64_000, 1_003])
    assert_array_equal(answers["drain"]["reassembled_bits"], [200_000, 64_000, 1_008])
    assert reports[0].outcome[0, :, 0].tolist() == [Outcome.LOST, Outcome.LOST, Outcome.OK]


def surprised(edge_grants, jammed, slots=70):
    """The edge vehicle's CQI has settled on a quiet band when, in slot 20, the neighbour begins to send."""
    granted = np.zeros((slots, 1, 3, BLOCKS))
    granted[20 : 20 + jammed, 0, NEIGHBOUR] = 1
    for slot, blocks in edge_grants.items():
        granted[slot, 0, EDGE, :blocks] = 1
    return granted


def test_a_retransmission_waits_for_a_grant_that_fits_and_earns_the_credit(two_cells):
    # The failure is known from slot 27 on. The grant of slot 30 is too narrow, and carries new data.
    reports = play(two_cells, surprised({20: 2, 30: 1, 40: 8}, jammed=1, slots=45), np.inf)

    bits = bits_of(reports)[:, EDGE]
    assert np.flatnonzero(bits).tolist() == [30, 40]
    assert bits[40] == pytest.approx(LARGEST_BITS[2], abs=RLC_HEADER_BITS)
    assert np.count_nonzero(reports[40].signal_mw[0, EDGE]) == 2


def test_a_wide_block_is_not_decoded_beyond_capacity_and_its_bits_are_sent_again(two_cells):
    # At 0 dB four transmissions on 17 MHz carry under 71,112 bits. ns-3 by itself would decode the second.
    granted = surprised(dict.fromkeys([20, 27, 34, 41, *range(48, 70)], 8), jammed=50)

    bits = bits_of(play(two_cells, granted, [0, 70_000, np.inf]))[:, EDGE]

    assert not bits[:48].any()
    assert bits[49] > 0  # given up in slot 48, and queued again by the next offer
    granted[48:, 0, NEIGHBOUR] = 0
    assert bits_of(play(two_cells, granted, [0, 70_000, np.inf]))[:, EDGE].sum() == 70_000


def test_narrow_grants_finish_a_payload_whose_last_block_was_wide(two_cells):
    granted = surprised({20: 8} | dict.fromkeys(range(21, 45), 1), jammed=1, slots=45)
    assert bits_of(play(two_cells, granted, [0, 30_000, np.inf]))[:, EDGE].sum() == 30_000


def test_a_block_granted_twice_in_a_cell_goes_to_the_first_link(two_cells):
    granted = np.zeros((1, 1, 3, BLOCKS))
    granted[0, 0, NEAR, :2] = granted[0, 0, EDGE, 1:3] = 1
    [report] = play(two_cells, granted, np.inf)
    assert_array_equal(report.signal_mw[0, :2, 0, :3] > 0, [[1, 1, 0], [0, 0, 1]])


def test_gains_now_follow_reported_cqi_late_and_never_the_coming_fading(start, scene_at):
    scene, pairs = scene_at(POINTS_M, stations=[0, 1]), np.array([[[0, 3], [1, 3]]])
    channel = {"fading_hold_slots": 20, "v2i_shadowing_db": 0}
    radio, twin = start(LTE, scene, BLOCKS, **channel), start("numpy", scene, BLOCKS, **channel)
    granted, seen = np.zeros((40, 1, 3, BLOCKS)), []
    granted[:, 0, NEIGHBOUR] = 1

    def look(slot):
        seen.append(radio.gains(pairs))
        assert_array_equal(radio.gains(np.dstack([TX, RX])).now[0, EDGE], seen[-1].now[0, 0])
        truths.append(twin.gains(pairs))
        twin.transmit(Sent(TX, np.ones((1, 3)), granted[slot] * BLOCK_MW, RX))

    truths = []
    reports = play(radio, granted, np.inf, before=look)

    for gains, truth in zip(seen, truths, strict=True):
        assert_array_equal(gains.mean, truth.mean)
        assert_array_equal(gains.now[0, 1], truth.mean[0, 1])  # no link of the neighbour's
    # The spectral efficiency of each CQI, TS 36.213 Table 7.2.3-1, and the gap to capacity at a BER of 5e-5.
    table = np.array([0, 0.15, 0.23, 0.38, 0.6, 0.88, 1.18, 1.48, 1.91, 2.41, 2.73, 3.32, 3.9, 4.52, 5.12, 5.55])
    floors = -np.log(2.5e-4) / 1.5 * (2**table - 1)
    for slot, measured_in in [(19, 0), (26, 0), (39, 20)]:
        heard_mw = reports[measured_in].from_others_mw[0, EDGE, 0]
        sinr = BLOCK_MW * truths[measured_in].now[0, 0] / heard_mw
        told = BLOCK_MW * seen[slot].now[0, 0] / reports[slot - 4].from_others_mw[0, EDGE, 0]
        assert_allclose(told, floors[np.searchsorted(floors, sinr) - 1], rtol=1e-9)
        assert len(np.unique(told.round(6))) > 2


@settings(max_examples=10, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, 2**32),
    st.sampled_from([(100, 8), (100, 10), (100, 25), (75, 4), (50, 5), (25, 3), (15, 7), (6, 6)]),
    st.sampled_from(["rayleigh", "jakes"]),
)
def test_any_grants_meet_the_numpy_radios_channel_and_stay_below_capacity(start, scene_at, seed, carrier, fading):
    rng, (width, blocks), slots = np.random.default_rng(seed), carrier, 110
    points_m = np.vstack([[(0, 0), (500, 0)], rng.uniform((-100, 20), (600, 60), (4, 2))])
    scenes = [
        scene_at(points_m, stations=[0, 1]),
        scene_at(points_m[::-1] + 9, stations=[0, 1], odometer_m=9, slot=100),
    ]
    scenes = [scene._replace(speed_mps=np.full((1, 6), 15.0) * (scene.kind == 0)) for scene in scenes]
    tx, rx = np.array([[1, 0, 0, 1, 1]]), np.array([[[2], [3], [-1], [5], [4]]])
    chosen = rng.integers(0, 4, (slots, 1, 2, blocks))
    granted = (chosen[:, :, tx[0]] == np.array([1, 1, 2, 2, 3])[:, None]) * rng.choice([0.5, 1, 1], (slots, 1, 1, 1))
    payload_bits = rng.choice([0, 5_000, 300_000, np.inf], 5)
    channel = {"lte_resource_blocks": width, "fading_model": fading, "seed": seed}
    radio, twin = (start(name, scenes[0], blocks, **channel) for name in (LTE, "numpy"))

    reports = play(radio, granted, payload_bits, tx, rx, lambda slot: slot == 100 and radio.place(scenes[1]))
    radio.close()

    capacity_bits = np.zeros(5)
    for slot, report in enumerate(reports):
        used = report.signal_mw[:, :, 0] > 0
        assert (granted[slot][used] > 0).all()
        assert not report.bits[~used.any(axis=2)].any()
        if slot == 100:
            twin.place(scenes[1])
        # A grant too small for an RLC header sends nothing by itself, but is lit when its cell sends anything.
        expected = twin.transmit(Sent(tx, np.ones(tx.shape), granted[slot] * used * BLOCK_MW, rx))
        for name in ("signal_mw", "interference_mw", "sinr") if width > 6 else ("signal_mw",):
            assert_allclose(getattr(report, name), getattr(expected, name), rtol=1e-6, err_msg=name)
        capacity_bits += np.log2(1 + report.sinr[0, :, 0]).sum(axis=1) * 180 * (width // blocks)
    delivered = bits_of(reports).sum(axis=0)
    assert (delivered <= np.minimum(payload_bits, capacity_bits)).all()
    assert delivered[2] == 0
