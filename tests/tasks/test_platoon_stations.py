"""The platoon task with several roadside units, among other traffic, and on the 3GPP channel."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from v2xlab import ConfigError, agents
from v2xlab.agents.evaluation import evaluate
from v2xlab.bridge.contracts import Gains, Kind
from v2xlab.bridge.tasks.platoon.scores import Scores

CLEAR = {"channel": {"fading": False, "v2v_shadowing_db": 0, "v2i_shadowing_db": 0}}


def test_a_leader_sends_to_the_nearest_unit_and_changes_over_as_it_drives(platoon):
    sites = [[2250, -47], [2500, -47], [2750, -47]]
    env = platoon(map="highway", sites=sites, worlds=8, min_speed_mps=70, max_speed_mps=70, **CLEAR)
    used = []
    for _ in range(3):
        env.reset()
        offset_m = env.scene.position_m[:, :35:5, None, :2] - sites
        nearest = np.linalg.norm(offset_m, axis=3).argmin(axis=2)
        assert_allclose(env.view().position_m, np.take_along_axis(offset_m, nearest[..., None, None], 2)[:, :, 0])
        # Without fading: each leader's gain at each other leader's unit.
        distance_km = np.hypot(np.linalg.norm(offset_m, axis=3), 23.5) / 1000
        gain = np.take_along_axis(10 ** ((6 - 128.1 - 37.6 * np.log10(distance_km)) / 10), nearest[:, None], 2)
        assert_allclose(env.oracle().to_stations[..., 0], gain, rtol=1e-9)
        assert_allclose(env.view().mean_station_gain, gain.swapaxes(1, 2), rtol=1e-9)
        assert_array_equal(env.oracle().to_station, env.view().v2i_gain)
        while not env.done:
            env.step({"subchannel": 0, "mode": 0, "power_dbm": 30})
        assert_array_equal(env.last[0].rx[..., 0], 35 + nearest)
        used.append(nearest)
    assert (used[0] != used[-1]).any()


def test_more_units_lower_the_bound_and_the_central_scheduler_uses_them(platoon):
    one, four = (platoon(stations=count, subchannels=2, worlds=4, cam_bytes=500).config for count in (1, 4))
    found = evaluate(four, agents.make_agent("platoon", "greedy", four.spec, {}, 0), 0, 4).by_layout["aoi_ms"]
    assert four.bounds()["aoi_ms"] <= found.mean() < one.bounds()["aoi_ms"]


def test_sites_must_match_a_count_that_was_given(platoon):
    with pytest.raises(ConfigError, match="sites has 1 places, but the task has 2"):
        platoon(stations=2, sites=[[0, 0]])


def test_other_traffic_changes_nothing_but_brings_the_gap_achieved(platoon):
    env = platoon(platoons=2, platoon_size=3)
    env.reset()
    task, scene = env.task, env.scene._replace(terrain=replace(env.scene.terrain, sight="buildings"))
    asked = []

    def gains(pairs):
        asked.append(pairs)
        return Gains(np.full(pairs.shape[:2], 1e-9), np.full((*pairs.shape[:2], 3), 1e-9))

    for more in (0, 3, 9):
        empty = {"node_id": -1, "kind": Kind.VEHICLE, "group": -1}
        grown = {k: np.pad(getattr(scene, k), [(0, 0), (0, more)], constant_values=v) for k, v in empty.items()}
        task.move(scene._replace(position_m=np.pad(scene.position_m * 2, [(0, 0), (0, more), (0, 0)]), **grown), gains)
    assert asked[0] is asked[1] is asked[2]

    task.begin_episode()
    while not env.done:
        env.step(np.zeros((1, 2, 1), int))
    assert list(env.metrics().items())[-1] == ("achieved_gap_m", pytest.approx([50]))


@pytest.mark.parametrize("leaders", [1, 2, 7])
def test_the_ages_percentile_is_numpys(leaders):
    ages, scores = np.random.default_rng(0).geometric(0.06, (100, 50, leaders)).clip(max=100), Scores((50, leaders))
    scores.aoi_log = list(ages)
    scores.end_period(ages > 0)
    assert_array_equal(scores.metrics()["aoi_p95_ms"], np.percentile(ages, 95, axis=(0, 2)))


def test_the_3gpp_preset_is_feasible_with_real_blocks(platoon):
    config = platoon(preset="3gpp", worlds=8).config
    found = evaluate(config, agents.make_agent("platoon", "round-robin", config.spec, {}, 0), 0, 16).by_layout
    assert found["cam_delivery"].mean() > 0.98
    assert config.bounds()["aoi_ms"] < found["aoi_ms"].mean() < 10  # the paper's result


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("range_m", [30, 200])
def test_leaders_beyond_the_radios_range_observe_and_earn_finite_numbers(platoon, range_m):
    env = platoon(map="highway", worlds=2, channel={"range_m": range_m})
    step, rng = env.reset(), np.random.default_rng(0)
    assert env.view().mean_station_gain.min() == 1e-20
    while not env.done:
        step = env.step(rng.integers(16, size=(2, 7, 1)))
        assert all(np.isfinite(values).all() for values in (step.obs, step.reward, env.oracle().to_followers))
