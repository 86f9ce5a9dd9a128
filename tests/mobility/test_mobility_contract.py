"""What every mobility promises on every map."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from v2xlab.bridge.contracts import Kind, Traffic

ROUNDING_M = 1e-8  # distances along a route are some 10 km, and SUMO adds to them step by step


@pytest.fixture(params=["kinematic", pytest.param("sumo", marks=pytest.mark.sumo)])
def name(request):
    return request.param


def distance_to_roads_m(points, roads):
    """Of each of `points` (..., 2). A piece of road is parallel to an axis, and so is its own bounding box."""
    pieces = np.concatenate([np.stack([road[:-1], road[1:]], 1) for road in roads])
    points = points[..., None, :]
    return np.abs(points - points.clip(pieces.min(1), pieces.max(1))).sum(-1).min(-1)


def test_rows_are_platoons_from_the_leader_back_then_the_roadside_unit(make, play, name, map_name):
    run = play(make(name, map_name), [4, 9], 300)

    assert_array_equal(run.slot, [0, 100, 200, 300])
    assert run.position_m.shape == (4, 2, 36, 3)
    assert (run.node_id == np.arange(36)).all()
    assert (run.kind == [Kind.VEHICLE] * 35 + [Kind.STATION]).all()
    assert (run.group == [*np.repeat(range(7), 5), -1]).all()
    assert (run.position_m[..., :-1, 2] == 1.5).all()
    station_m = {"crossroads": [0, 0], "grid": [375, 649.5], "highway": [2500, -47]}[map_name]
    assert (run.position_m[..., -1, :] == [*station_m, 25]).all()
    assert not np.any([run.speed_mps[..., -1], run.odometer_m[..., -1]])
    assert [field.dtype for field in run[1:8]] == [np.int64] * 3 + [np.float64] * 4


@pytest.mark.parametrize(("size", "gap_m"), [(5, 25), (30, 1), (31, 100), (2, 10_000)])
def test_followers_start_in_line_behind_their_leader(make, traffic, name, map_name, size, gap_m):
    platoons = 6 if map_name == "highway" and gap_m == 10_000 else 7  # a seventh would queue up behind the first
    mobility = make(name, map_name, replace(traffic, platoons=platoons, platoon_size=size, gap_m=gap_m))
    scene = mobility.reset(0, np.arange(4), 0)

    xy_m = scene.position_m[:, :-1, :2].reshape(4, platoons, size, 2)
    heading = np.radians(scene.heading_deg[:, :-1]).reshape(4, platoons, size)[..., 1:]
    assert_allclose(-np.diff(xy_m, axis=2), gap_m * np.stack([np.sin(heading), np.cos(heading)], -1), atol=ROUNDING_M)
    assert distance_to_roads_m(xy_m, mobility.terrain().roads).max() == 0


def test_f15_a_vehicle_is_at_x0_plus_vt(make, play, name):
    run = play(make(name), range(4), 9_000)  # too short to reach a corner

    heading = np.radians(run.heading_deg[0])
    driven_m = run.speed_mps[0] * run.slot[:, None, None] / 1000
    expected_m = run.position_m[0] + driven_m[..., None] * np.stack([np.sin(heading), np.cos(heading), 0 * heading], -1)
    assert_allclose(run.position_m, expected_m, rtol=0, atol=ROUNDING_M)
    assert_allclose(run.odometer_m, driven_m, rtol=0, atol=ROUNDING_M)
    assert not run.odometer_m[0].any()


def test_followers_pass_through_their_leaders_positions(make, play, name, map_name):
    # At 20 m/s and 30 m, each vehicle is 15 steps behind the one ahead.
    run = play(make(name, map_name, Traffic(9, 4, 30, 20, 20, road_m=1000)), range(3), 120_000)

    position_m = run.position_m[:, :, :-1].reshape(-1, 3, 9, 4, 3)
    assert_allclose(position_m[15:, :, :, 1:], position_m[:-15, :, :, :-1], rtol=0, atol=ROUNDING_M)
    assert np.ptp(run.heading_deg[..., :-1], axis=0).min() >= 180  # so all have turned


def test_vehicles_circulate_on_the_lanes_at_constant_speed(make, play, name, map_name):
    mobility = make(name, map_name, Traffic(5, 2, 25, 25, 45))
    run = play(mobility, [0], 600_000)

    assert (run.speed_mps == run.speed_mps[0]).all()
    assert_allclose(run.odometer_m, run.speed_mps * run.slot[:, None, None] / 1000, rtol=0, atol=ROUNDING_M)
    # Round a right angle, the two offsets add up to the way driven: nobody jumps or cuts a corner.
    moved_m = np.abs(np.diff(run.position_m, axis=0)).sum(-1)
    assert_allclose(moved_m, run.speed_mps[1:] / 10, rtol=0, atol=ROUNDING_M)
    # Exactly, because lanes 7 m apart are on the very edge of line of sight.
    assert distance_to_roads_m(run.position_m[::7, :, :-1, :2], mobility.terrain().roads).max() == 0


def test_standing_vehicles_stay_put(make, play, name, map_name):
    run = play(make(name, map_name, Traffic(3, 2, 5, 0, 0)), [1], 320_000)  # SUMO's patience is 300 s by default

    assert (run.position_m == run.position_m[0]).all()
    assert not np.any([run.speed_mps, run.odometer_m])


def test_a_layout_depends_on_its_seed_and_number_alone(make, play, name, map_name):
    alone = play(make(name, map_name), [2**40], 30_000, seed=5)

    used = make(name, map_name)
    other_seed = play(used, [2**40, 1, 2], 0, seed=6)
    used.reset(5, np.arange(2), 5_000)
    used.step()  # and abandoned
    batch = play(used, [7, 2**40, *range(10), 2**40], 45_000, seed=5)

    for own, shared in zip(alone[1:8], batch[1:8], strict=True):
        assert_array_equal(shared[:301, 1], own[:, 0])
        assert_array_equal(shared[:301, -1], own[:, 0])
    assert (batch.speed_mps[0, 0, :-1] != alone.speed_mps[0, 0, :-1]).all()
    assert (other_seed.speed_mps[0, 0, :-1] != alone.speed_mps[0, 0, :-1]).all()


def test_a_scene_is_never_changed_once_handed_over(make, name):
    mobility = make(name)
    scenes = [mobility.reset(0, np.arange(2), 200), mobility.step()]
    copies = [[np.copy(field) for field in scene] for scene in scenes]

    mobility.step()
    mobility.reset(1, np.arange(2), 200)

    np.testing.assert_equal([list(scene) for scene in scenes], copies)


def test_stepping_outside_a_layout_is_refused_and_close_is_not_final(make, play, name):
    mobility = make(name)
    with pytest.raises(RuntimeError, match="reset"):
        mobility.step()
    before = play(mobility, [0], 200)
    with pytest.raises(RuntimeError, match="200 slots"):
        mobility.step()

    mobility.close()
    mobility.close()

    assert_array_equal(play(mobility, [0], 200).position_m, before.position_m)
