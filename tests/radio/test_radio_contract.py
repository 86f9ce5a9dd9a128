"""What every radio promises to tasks."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from v2xlab.bridge.contracts import Outcome, Scene, Sent
from v2xlab.bridge.radio.config import PRESETS, ChannelConfig

NOISE_MW = ChannelConfig().noise_mw
POINTS_M = [(0, 0), (40, 0), (90, 3), (60, 50)]
EVERY_PAIR = np.indices((4, 4)).reshape(2, -1).T[None]


def all_gains(radio):
    """The coming slot's gains between four nodes, indexed by sender, receiver and subchannel."""
    return radio.gains(EVERY_PAIR).now.reshape(4, 4, -1)


def test_a_slot_follows_from_the_gains_announced_for_it(backend, start, scene_at, sent):
    radio = start(backend, scene_at(POINTS_M, stations=[3]))
    for slot in range(5):
        gain = all_gains(radio)
        report = radio.transmit(sent((0, [100, 0, 0], [1]), (2, [10, 5, 0], [3])))

        signal_mw = np.array([gain[0, 1] * [100, 0, 0], gain[2, 3] * [10, 5, 0]])
        interference_mw = NOISE_MW + np.array([gain[2, 1] * [10, 5, 0], gain[0, 3] * [100, 0, 0]])
        assert report.slot == slot
        assert report.sensed_mw is None
        assert_allclose(report.signal_mw[0, :, 0], signal_mw, rtol=1e-12)
        assert_allclose(report.interference_mw[0, :, 0], interference_mw, rtol=1e-7)
        assert_allclose(report.sinr[0, :, 0], signal_mw / interference_mw, rtol=1e-7)
        # 180 kHz for 1 ms
        assert_allclose(report.bits[0, :, 0], 180 * np.log2(1 + signal_mw / interference_mw).sum(1), rtol=1e-7)


@pytest.mark.parametrize(("bits", "outcome"), [(0, Outcome.LOST), (10, Outcome.OK), (1e6, Outcome.LOST)])
def test_no_more_is_delivered_than_is_offered(backend, start, scene_at, sent, bits, outcome):
    radio = start(backend, scene_at(POINTS_M), fading=False)
    capacity = radio.transmit(sent((0, [100, 0, 0], [1]))).bits.item()
    report = radio.transmit(sent((0, [100, 0, 0], [1]), bits=bits))

    assert 10 < capacity < 1e6
    assert report.bits.item() == min(bits, capacity)
    assert report.outcome.item() == outcome
    assert report.outcome.dtype == np.int8


def test_a_node_on_several_subchannels_gets_the_sum_of_their_bits(backend, start, scene_at, sent):
    together = start(backend, scene_at(POINTS_M)).transmit(sent((0, [5, 0, 20], [1, 2])))
    apart = start(backend, scene_at(POINTS_M)).transmit(sent((0, [5, 0, 0], [1, 2]), (0, [0, 0, 20], [1, 2])))

    assert (apart.bits > 0).all()
    assert_allclose(together.bits[0, 0], apart.bits[0].sum(0), rtol=1e-12)


def test_two_rows_of_one_node_interfere_on_a_shared_subchannel(backend, start, scene_at, sent):
    report = start(backend, scene_at(POINTS_M), noise_dbm=-200).transmit(
        sent((0, [30, 0, 0], [1]), (0, [10, 0, 0], [1]))
    )
    assert_allclose(report.sinr[0, :, 0, 0], [3, 1 / 3], rtol=1e-6)


def test_a_receiver_named_twice_gets_the_same_twice(backend, start, scene_at, sent):
    report = start(backend, scene_at(POINTS_M)).transmit(sent((0, [1, 2, 3], [1, 2, 1]), (3, [1, 0, 0], [1, 1, 1])))
    assert (report.bits > 0).all()
    assert_array_equal(report.sinr[0, :, 0], report.sinr[0, :, 2])


def test_empty_and_self_indices_have_no_signal(backend, start, scene_at, sent):
    radio = start(backend, scene_at(POINTS_M, ids=[7, 8, 9, -1]))
    gains = radio.gains(np.array([[[0, 0], [-1, 0], [0, -1], [-1, -1], [0, 3], [3, 0]]]))
    report = radio.transmit(sent((0, [9, 9, 9], [-1, 0, 3]), (-1, [9, 9, 9], [0, 0, 0]), (3, [9, 9, 9], [0, 0, 0])))

    assert not gains.mean.any()
    assert not gains.now.any()
    for field in (report.bits, report.outcome, report.signal_mw, report.sinr):
        assert not field.any()
    assert_array_equal(report.interference_mw, NOISE_MW)


def test_the_receivers_of_a_silent_or_empty_row_still_measure(backend, start, scene_at, sent):
    radio = start(backend, scene_at(POINTS_M))
    heard_mw = NOISE_MW + all_gains(radio)[2, 1] * [0, 7, 0]
    report = radio.transmit(sent((0, [0, 0, 0], [1]), (-1, [1, 1, 1], [1]), (2, [0, 7, 0], [-1])))
    assert_allclose(report.interference_mw[0, :2, 0], [heard_mw, heard_mw], rtol=1e-12)


@pytest.mark.parametrize(("rows", "receivers"), [(0, 0), (0, 2), (2, 0)])
@pytest.mark.parametrize("channel", [{}, {"range_m": 500, "link": "blocks", "in_band_emission": True}])
def test_a_slot_may_have_no_rows_or_no_receivers(backend, start, scene_at, rows, receivers, channel):
    radio = start(backend, scene_at(POINTS_M, worlds=2), sensing=True, **channel)
    tx, rx = np.zeros((2, rows), int), np.zeros((2, rows, receivers), int)
    report = radio.transmit(Sent(tx, np.ones((2, rows)), np.ones((2, rows, 3)), rx))

    assert report.sinr.shape == (2, rows, receivers, 3)
    assert (report.sensed_mw[:, 1:] > NOISE_MW).all() == (rows > 0)
    assert radio.gains(np.empty((2, 0, 2), int)).now.shape == (2, 0, 3)


@pytest.mark.parametrize("channel", [{}, PRESETS["3gpp"], PRESETS["3gpp"] | {"range_m": 500}])
def test_an_empty_road_steps_cleanly(backend, start, scene_at, sent, channel):
    radio = start(backend, scene_at(np.empty((0, 2)), sight="buildings", blocked=np.less), sensing=True, **channel)
    report = radio.transmit(sent((-1, [1, 1, 1], [-1])))

    assert report.sensed_mw.shape == (1, 0, 3)
    assert_array_equal(report.interference_mw, NOISE_MW)
    assert radio.gains(np.array([[[-1, -1]]])).mean.item() == 0


def test_sensing_is_noise_plus_what_the_others_sent(backend, start, scene_at, sent):
    radio = start(backend, scene_at(POINTS_M), sensing=True)
    gain = all_gains(radio)
    report = radio.transmit(sent((0, [100, 0, 0], [1]), (2, [10, 5, 0], [-1])))
    assert_allclose(report.sensed_mw[0], NOISE_MW + gain[0] * [100, 0, 0] + gain[2] * [10, 5, 0], rtol=1e-12)


def test_channels_follow_ids_as_nodes_join_leave_and_change_rows(backend, start, scene_at):
    radio = start(backend, scene_at(POINTS_M, ids=[10, 11, 12, 13]))
    before = all_gains(radio)

    radio.place(scene_at([POINTS_M[1], POINTS_M[0]], ids=[11, 10]))
    assert_array_equal(radio.gains(np.array([[[1, 0]]])).now[0, 0], before[0, 1])

    radio.place(scene_at([*POINTS_M, POINTS_M[3]], ids=[10, 14, -1, -1, 13]))
    newcomer, leaver, mover = radio.gains(np.array([[[0, 1], [0, 2], [0, 4]]])).now[0]
    assert (newcomer > 0).all()
    assert (newcomer != before[0, 1]).all()
    assert not leaver.any()
    assert_array_equal(mover, before[0, 3])


def test_gains_follow_a_move_at_once(backend, start, scene_at, sent):
    radio = start(backend, scene_at([(0, 0), (50, 0)]), v2v_shadowing_db=0)
    pair = np.array([[[0, 1]]])
    near = radio.gains(pair).mean.item()
    radio.transmit(sent((0, [1, 1, 1], [1])))
    radio.place(scene_at([(0, 0), (500, 0)], slot=1))
    assert radio.gains(pair).mean.item() == pytest.approx(near / 1e4, rel=1e-12, abs=0)


def test_gains_do_not_depend_on_what_else_is_or_was_asked(backend, start, scene_at, sent):
    steady, fitful = (start(backend, scene_at(POINTS_M)) for _ in range(2))
    rng = np.random.default_rng(0)
    subsets = [rng.choice(16, size) for size in (1, 3, 3, 7)]
    for _ in range(40):
        expected = steady.gains(EVERY_PAIR)
        for index in rng.permutation(4)[: rng.integers(5)]:
            assert_array_equal(fitful.gains(EVERY_PAIR[:, subsets[index]]).now, expected.now[:, subsets[index]])
        for radio in (steady, fitful):
            radio.transmit(sent((0, [1, 0, 0], [1])))


def test_a_late_report_is_the_prompt_one_some_slots_later(backend, start, scene_at, sent):
    prompt, late = (start(backend, scene_at(POINTS_M), report_delay_slots=delay) for delay in (0, 3))
    slots = [sent((slot % 3, [1, 0, slot], [3])) for slot in range(8)]
    expected = [None] * 3 + [prompt.transmit(one) for one in slots[:5]]
    assert_equal([late.transmit(one) for one in slots], expected)

    late.reset(1, np.arange(1))
    late.place(scene_at(POINTS_M))
    assert late.transmit(slots[0]) is None


def test_results_are_the_callers_to_keep(backend, start, scene_at, sent):
    radio = start(backend, scene_at(POINTS_M), sensing=True)
    kept = radio.gains(EVERY_PAIR), radio.transmit(sent((0, [1, 2, 3], [1, 2])))
    copies = copy.deepcopy(kept)
    for _ in range(3):
        radio.gains(EVERY_PAIR)
        radio.transmit(sent((3, [9, 0, 9], [2, 0])))
    radio.close()
    assert_equal(kept, copies)


@pytest.mark.parametrize("channel", [{}, PRESETS["3gpp"], {"range_m": 200, "site_correlation": 0.5}])
def test_a_world_does_not_depend_on_its_batch(backend, start, random_scene, random_sent, channel):
    def one(fields):
        return [field[17:18] if isinstance(field, np.ndarray) else field for field in fields]

    rng = np.random.default_rng(0)
    scene, layouts = random_scene(rng, 40, 12), rng.choice(10**9, 40)
    batch = start(backend, scene, layouts=layouts, sensing=True, **channel)
    alone = start(backend, Scene(*one(scene)), layouts=layouts[17:18], sensing=True, **channel)
    for _ in range(5):
        slot = random_sent(rng, 40, 12, 3, 6, 4)
        assert_equal(list(alone.transmit(Sent(*one(slot)))), one(batch.transmit(slot)))


def test_a_reset_forgets_everything_also_after_close(backend, start, scene_at, sent):
    def first_slot(seed, layouts):
        radio.reset(seed, np.array(layouts))
        radio.place(scene_at(POINTS_M, worlds=len(layouts)))
        report = radio.transmit(sent((0, [1, 1, 1], [1]), worlds=len(layouts)))
        assert report.slot == 0
        return report.sinr

    radio = start(backend, scene_at(POINTS_M))
    first = first_slot(5, [2])
    assert (first_slot(6, [2]) != first).all()
    assert (first_slot(5, [3]) != first).all()
    assert_array_equal(first_slot(5, [0, 1, 2])[2:], first)
    radio.close()
    radio.close()
    assert_array_equal(first_slot(5, [2]), first)


def test_500_nodes_need_no_tuning(backend, start, scene_at):
    radio = start(backend, scene_at([(4 * node, 0) for node in range(500)]), 4, sensing=True)
    tx = np.arange(0, 500, 10)[None]
    report = radio.transmit(Sent(tx, np.ones((1, 50)), np.ones((1, 50, 4)), np.tile(np.arange(500), (1, 50, 1))))

    assert np.count_nonzero(report.bits) == 50 * 499
    assert_allclose(report.signal_mw.sum(1) + NOISE_MW, report.sensed_mw, rtol=1e-12)
