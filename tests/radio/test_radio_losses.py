"""The further models of the mean gain, against worked values and their own statistics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from v2xlab.bridge.radio.config import PRESETS

TR = {"v2v_loss": "tr37885", "carrier_ghz": 5}


def at_height(scene, height_m):
    position_m = scene.position_m.copy()
    position_m[..., 2] = height_m
    return scene._replace(position_m=position_m)


def always(a_xy, b_xy):
    return np.ones(len(a_xy), bool)


@pytest.mark.parametrize(
    ("terrain", "expected_db"),
    [
        ({"sight": "open"}, [68.1913, 84.8913, 101.5913]),
        ({"sight": "open", "highway": True}, [66.3794, 86.3794, 106.3794]),
        ({"sight": "buildings", "blocked": always}, [80.0605, 110.0605, 140.0605]),
    ],
)
def test_tr37885_has_the_values_of_ns3s_own_tests(either, start, scene_at, bare, loss_db, terrain, expected_db):
    above_the_cars = at_height(scene_at([(0, 0), (6, 8), (100, 0), (0, 1000)], **terrain), 3)
    assert_allclose(loss_db(start(either, above_the_cars, **bare, **TR), 4)[0], expected_db, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("highway", "distance_m", "clear", "height_m", "mean_db", "sigma_db"),
    [
        (False, 100, 0.3358, 1.5, 9, 4.5),
        (False, 300, 0.0343, 1.6, 5, 4),
        (True, 100, 0.8403, 1.5, 9, 4.5),
        (True, 300, 0.6084, 1.5, 9, 4.5),
        (True, 600, 0.4150, 1.5, 9.67, 4.5),
    ],
)
def test_cars_block_as_often_and_as_deeply_as_the_report_says(
    start, scene_at, bare, loss_db, highway, distance_m, clear, height_m, mean_db, sigma_db
):
    scene = scene_at([(0, 0)] + [(distance_m, 0)] * 500, worlds=40, sight="open", highway=highway)
    low_db, high_db = (loss_db(start("numpy", at_height(scene, m), **bare, **TR), 501, 40) for m in (height_m, 3))
    for depth_db in (1e-9, 4, 9, 14):  # 20,000 links: a share's standard error is at most 0.0035
        deeper = (1 - clear) * stats.norm.sf(depth_db, mean_db, sigma_db)
        assert np.mean(low_db - high_db > depth_db) == pytest.approx(deeper, abs=0.012)


def test_a_blocker_stays_for_blockage_m_of_travel(start, scene_at, bare, loss_db):
    points_m = [(0, 0)] + [(400, 0)] * 5_000
    radio = start("numpy", scene_at(points_m), **bare, **TR)
    first_db = loss_db(radio, 5_001)
    for summed_m, same in [(0, 1), (10, 0.8), (50, 0)]:
        radio.place(scene_at(points_m, odometer_m=summed_m / 2))
        assert np.mean(loss_db(radio, 5_001) == first_db) == pytest.approx(same, abs=0.02)


def test_shadowing_behind_a_building_is_4_db(start, scene_at, loss_db):
    radio = start("numpy", scene_at([(0, 0)] + [(80, 80)] * 10_000), **TR)
    assert loss_db(radio, 10_001).std() == pytest.approx(4, rel=0.03)


def test_gonzalez_martins_loss_has_its_published_values(either, start, scene_at, loss_db):
    scene = scene_at([(0, 0), (6, 8), (100, 0), (200, 0), (300, 0), (500, 0)], sight="open", highway=True)
    radio = start(either, scene, 4, **PRESETS["gonzalez-martin"])
    assert_allclose(loss_db(radio, 6)[0], [67.85, 87.85, 95.59, 102.64, 111.51], rtol=0, atol=0.01)


def test_quick_shadowing_has_the_standards_spread_and_correlation(start, scene_at, bare, loss_db):
    points_m = [(0, 0)] + [(80, 0)] * 10_000
    plain_db = loss_db(start("numpy", scene_at(points_m[:2]), **bare), 2)
    radio = start("numpy", scene_at(points_m), **bare | {"v2v_shadowing_db": 3, "quick_shadowing": True})

    def shadowing_db(travel):
        radio.place(scene_at(points_m, odometer_m=travel * 10 / 2))
        return (loss_db(radio, 10_001) - plain_db)[0]

    for begin in (0, 7.9, 123.456):
        first = shadowing_db(begin)
        assert first.std() == pytest.approx(3, rel=0.03)
        assert stats.kstest(first / 3, "norm").pvalue > 1e-3
        for moved in (0.125, 0.375, 1, 3, 20):
            correlation = np.corrcoef(first, shadowing_db(begin + moved))[0, 1]
            assert correlation == pytest.approx(np.exp(-moved), abs=0.04 * (1 - np.exp(-2 * moved)))


@pytest.mark.parametrize("correlation", [0, 0.5, 1])
def test_a_vehicles_shadowing_is_correlated_between_sites(start, scene_at, correlation):
    points_m, vehicles = [(0, 0), (500, 0)] + [(250, 35)] * 10_000, np.arange(2, 10_002)
    pairs = np.array([[np.full(10_000, site), vehicles] for site in (0, 1)]).swapaxes(1, 2).reshape(1, -1, 2)
    radio = start("numpy", scene_at(points_m, stations=[0, 1]), 1, site_correlation=correlation)
    first_db, second_db = 10 * np.log10(radio.gains(pairs).mean).reshape(2, -1)
    radio.place(scene_at(points_m, stations=[0, 1], odometer_m=[0, 0] + [50] * 10_000))
    later_db = 10 * np.log10(radio.gains(pairs).mean[0, :10_000])

    assert first_db.std() == pytest.approx(8, rel=0.03)
    assert np.corrcoef(first_db, second_db)[0, 1] == pytest.approx(correlation, abs=0.03)
    assert np.corrcoef(first_db, later_db)[0, 1] == pytest.approx(np.exp(-1), abs=0.03)


def test_nothing_arrives_from_beyond_the_range(either, start, scene_at, sent):
    radio = start(either, scene_at([(0, 0), (300, 400), (0, -500.001), (-40, 0)]), sensing=True, range_m=500)
    report = radio.transmit(sent((0, [100, 0, 0], [1, 2, 3])))

    assert (report.bits[0, 0] > 0).tolist() == [True, False, True]
    assert (report.sensed_mw[0, :, 0] > report.sensed_mw[0, :, 1]).tolist() == [False, True, False, True]
    assert (radio.gains(np.array([[[0, 1], [0, 2], [2, 3]]])).mean[0] > 0).tolist() == [True, False, False]
