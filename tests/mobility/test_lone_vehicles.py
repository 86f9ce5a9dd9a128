"""The highway, lone vehicles, stations and driven platoons."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from v2xlab.bridge.contracts import Kind, Traffic
from v2xlab.bridge.errors import ConfigError

SIGNIFICANCE = 1e-4  # the draws are seeded, so a test passes always or never
LONE = Traffic(density_per_km=200, road_m=1000, min_speed_mps=20, max_speed_mps=30, stations=0)


def test_lone_vehicles_are_uniform_over_the_highway_in_any_order_and_stay_so(make, play):
    run = play(make("kinematic", "highway", LONE), range(30), 60_000)

    (x_m, y_m, _), eastbound = run.position_m[0].reshape(-1, 3).T, run.heading_deg[0].ravel() == 90
    lanes_m, counts = np.unique(y_m, return_counts=True)
    assert_array_equal(lanes_m, [-10, -6, -2, 2, 6, 10])
    assert_array_equal(eastbound, y_m < 0)
    assert stats.chisquare(counts).pvalue > SIGNIFICANCE
    assert stats.kstest(x_m / 1000, "uniform").pvalue > SIGNIFICANCE
    assert abs(np.corrcoef([x_m, y_m, np.tile(range(200), 30), run.speed_mps[0].ravel()]) - np.eye(4)).max() < 0.05
    assert (run.node_id == np.arange(200)).all() and (run.group == -1).all()
    # All have turned round by now. Those in a turn, 12 m on average for each 1,000, are at the very ends.
    later_m = run.position_m[-1, ..., 0].ravel()
    assert stats.kstest(later_m[later_m % 1000 > 0] / 1000, "uniform").pvalue > SIGNIFICANCE
    assert np.mean(later_m % 1000 == 0) == pytest.approx(12 / 1012, abs=0.005)
    terrain = run.terrain[0]
    assert (terrain.highway, terrain.sight, terrain.ends_m) == (True, "open", [(0, 0), (1000, 0)])


def test_spaced_evenly_each_lone_vehicle_starts_in_a_stretch_of_its_own(make):
    scene = make("kinematic", "highway", replace(LONE, density_per_km=120, evenly=True)).reset(0, np.arange(2), 0)

    for x_m, y_m, _ in scene.position_m.swapaxes(1, 2):
        assert len(set(zip(x_m // 50, y_m, strict=True))) == 120
    assert (scene.position_m[0, :, 0] != scene.position_m[1, :, 0]).all()


def test_lone_vehicles_cover_each_of_the_grids_lanes_evenly(make):
    scene = make("kinematic", "grid", LONE).reset(0, np.arange(60), 0)

    x_m, y_m = scene.position_m[scene.heading_deg == 0][:, :2].T
    lanes_m, counts = np.unique(x_m, return_counts=True)
    assert len(lanes_m) == 6 and stats.chisquare(counts).pvalue > SIGNIFICANCE
    assert stats.kstest(y_m / 649.5, "uniform").pvalue > SIGNIFICANCE
    assert np.mean(scene.heading_deg % 180 == 0) == pytest.approx(649.5 / (649.5 + 375), abs=0.02)


def test_a_lone_vehicle_depends_on_its_layout_alone(make, play, map_name):
    alone = play(make("kinematic", map_name, LONE), [5], 3_000)
    batch = play(make("kinematic", map_name, replace(LONE, platoons=2, platoon_size=3)), [9, 5], 20_000)
    assert_array_equal(batch.position_m[:31, 1, 6:], alone.position_m[:, 0])


@pytest.mark.sumo
def test_sumo_agrees_on_lone_vehicles_and_obeys_the_platoons_speeds(make, map_name):
    traffic = replace(LONE, platoons=7, platoon_size=3, gap_m=5, road_m=100.3, stations=2, driven=True)
    both = [make(name, map_name, traffic) for name in ("sumo", "kinematic")]
    first = [mobility.reset(3, np.arange(2), 6_000) for mobility in both][1]
    speeds_mps = np.random.default_rng(0).uniform(-20, 100, (60, *first.speed_mps.shape)).clip(min=0)

    for speed_mps in speeds_mps:
        driven, computed = (mobility.step(speed_mps) for mobility in both)
        assert_allclose(driven.position_m, computed.position_m, rtol=0, atol=1e-7)
        assert_array_equal(driven.speed_mps, np.where(first.group < 0, first.speed_mps, speed_mps))
    assert_allclose(driven.odometer_m[:, :21], speeds_mps.sum(axis=0)[:, :21] / 10, rtol=0, atol=1e-7)


def test_platoons_that_share_a_highway_lane_queue_up_at_one_speed(make):
    scene = make("kinematic", "highway", Traffic(13, 4, 10, 20, 30)).reset(0, np.arange(3), 0)

    leaders_m, speed_mps = scene.position_m[:, :-1:4], scene.speed_mps[:, :-1:4]
    assert_array_equal(speed_mps[:, 6:], speed_mps[:, :7])
    assert_allclose(abs(leaders_m[:, 6:] - leaders_m[:, :7]), np.broadcast_to([130, 0, 0], (3, 7, 3)), atol=1e-8)


@pytest.mark.parametrize(
    ("changes", "sites", "expected_m"),
    [
        ({"stations": 2}, (), [[250, -47], [750, -47]]),
        ({"stations": 2, "stations_m": (0, 990)}, (), [[0, -47], [990, -47]]),
        ({"stations": 1}, [(3, 4)], [[3, 4]]),
    ],
)
def test_stations_are_the_last_rows(make, changes, sites, expected_m):
    scene = make("kinematic", "highway", replace(LONE, **changes), sites=sites).reset(0, np.arange(1), 0)
    assert_array_equal(scene.position_m[0, 200:], [[*xy_m, 25] for xy_m in expected_m])
    assert_array_equal(scene.kind[0] == Kind.STATION, scene.node_id[0] >= 200)


def test_more_stations_are_nearer_to_the_traffic(make, map_name):
    def mean_distance_m(count):
        xy_m = make("kinematic", map_name, replace(LONE, stations=count)).reset(0, np.arange(1), 0).position_m[0, :, :2]
        return np.linalg.norm(xy_m[:200, None] - xy_m[200:], axis=2).min(axis=1).mean()

    assert mean_distance_m(9) < 0.8 * mean_distance_m(3) < 0.8 * mean_distance_m(1)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"stations": 2}, {"sites": [(0, 0)]}, "sites has 1 places"),
        ({}, {"sites": [(0, 0)]}, "Leave `sites` out"),
        ({"stations": 1}, {"sites": [(1e300, 0)]}, "off the map"),
        ({"stations": 1001}, {}, "stations=1001"),
        ({"road_m": 50}, {}, "road_m=50"),
        ({"density_per_km": 0.1}, {}, "no vehicle"),
        ({"density_per_km": 1e8}, {}, "density_per_km"),
        ({"platoons": 500, "platoon_size": 5, "gap_m": 25}, {}, "queue"),
        ({}, {"gui": True}, "--mobility sumo"),
    ],
)
def test_refusals(make, changes, options, message):
    with pytest.raises(ConfigError, match=message):
        make("kinematic", "highway", replace(LONE, **changes), **options)


def test_the_window_needs_a_display(make, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(ConfigError, match="DISPLAY is not set"):
        make("sumo", gui=True)
