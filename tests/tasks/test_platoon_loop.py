"""The closed loop against control theory, and against what the radio delivered."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from v2xlab import ConfigError, agents
from v2xlab.agents.playing import play
from v2xlab.bridge.envs.config import EnvConfig
from v2xlab.bridge.tasks.platoon.loop import ClosedLoop
from v2xlab.bridge.tasks.platoon.model import PlatoonSettings

CLEAR = {"channel": {"fading": False, "v2v_shadowing_db": 0, "v2i_shadowing_db": 0}, "mec_jobs_per_s": 0}
ONE = {"closed_loop": True, "platoons": 1, "min_speed_mps": 25, "max_speed_mps": 25}
NEVER = 100  # as the slot in which a CAM is sent


def theory(chosen, delay_s):
    """Each vehicle's acceleration over the leader's at the sway's frequency, from the continuous laws.

    A CAM is a sample that is held for 0.1 s from `delay_s` after it was taken. With None there is no CAM.
    """
    s, lag, omega, share = 2j * np.pi * chosen.sway_hz, chosen.actuator_lag_s, chosen.path_omega_per_s, chosen.path_c1
    if delay_s is None:
        headway = (chosen.gap_m - 4 - 2) / 25
        link = (s + 0.1) / (headway * lag * s**3 + headway * s**2 + (1 + 0.1 * headway) * s + 0.1)
        return link ** np.arange(chosen.platoon_size)
    cam = np.exp(-s * delay_s) * (1 - np.exp(-0.1 * s)) / (0.1 * s)
    to_leader = share * (chosen.path_xi + np.sqrt(chosen.path_xi**2 - 1)) * omega
    from_leader = cam * (share * (1 + lag * s) * s**2 + to_leader * s)
    from_ahead = (1 - share) * s**2 + (2 * chosen.path_xi * omega - to_leader) * s + omega**2
    gains = [1]
    for _ in range(chosen.platoon_size - 1):
        gains.append(
            (from_ahead * gains[-1] + from_leader) / (lag * s**3 + s**2 + 2 * chosen.path_xi * omega * s + omega**2)
        )
    return np.array(gains)


def scripted(env, send_slot):
    """The scenes of an episode in which world w sends only in `send_slot[w]` of each period."""
    slots = [np.where(np.array(send_slot)[:, None] == slot, 0, -1) for slot in range(100)]
    for _ in range(2):
        step, scenes = env.reset(), [env.scene]
        while not env.done:
            step = env.step({"subchannel": slots[step.slot % 100], "mode": 1, "power_dbm": 30})
            scenes += [env.scene] * (step.slot % 100 == 0)
    return scenes


def without_radio(chosen, lost):
    """The metrics of one platoon whose followers get, at once, the CAMs that are not `lost` (periods, followers)."""
    loop = ClosedLoop(chosen, 0, np.arange(1), np.full((1, 1), 25.0))
    for period, missed in enumerate(np.broadcast_to(lost, (chosen.periods + 1, chosen.platoon_size - 1))):
        if period < 2:
            loop.begin_episode()
        loop._waited_slots[0, 0] = 100 * missed
        loop.drive()
    return {name: value.item() for name, value in loop.metrics().items()}


def test_a_sway_passes_down_the_platoon_as_the_transfer_functions_say(platoon):
    env = platoon(worlds=3, gap_m=10, cam_bytes=10, **ONE, **CLEAR)
    scenes, chosen = scripted(env, [0, 89, NEVER]), env.config.settings
    assert len(scenes) == 201
    early, late, silent = expected = np.array([theory(chosen, delay_s) for delay_s in (0.01, 0.09, None)])

    # The controller's own ticks of 10 ms, which the theory leaves out, account for the difference.
    assert_allclose(env.metrics()["string_gain"], abs(expected[:, -1]), rtol=0.03)
    assert abs(early[-1]) < 1 < abs(silent[-1])
    # On the road: the last two cycles of the first gap, which is where the CAM's delay shows most.
    gap_m = np.array([scene.position_m[:, 0, 0] - scene.position_m[:, 1, 0] for scene in scenes[-100:]])
    s = 2j * np.pi * 0.2
    swing_m = abs((1 - expected[:, 1]) / (s * (1 + 0.5 * s)))
    assert_allclose(2 * abs(np.fft.rfft(gap_m, axis=0)[2]) / 100, swing_m, rtol=0.05)
    assert abs(1 - late[1]) > 1.1 * abs(1 - early[1])
    assert_array_equal(env.metrics()["cam_delivery"], [1, 1, 0])


@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(
    silent=st.booleans(),
    values=st.fixed_dictionaries(
        {
            "platoon_size": st.integers(2, 6),
            "gap_m": st.floats(12, 50),
            "sway_hz": st.floats(0.1, 0.3),
            "actuator_lag_s": st.floats(0.2, 0.5),
            "path_c1": st.floats(0.3, 0.8),
            "path_xi": st.floats(1, 1.5),
        }
    ),
)
def test_the_gain_follows_theory_for_other_controllers(silent, values):
    chosen = PlatoonSettings(closed_loop=True, sway_mps=0.2, duration_s=30, **values)
    expected = abs(theory(chosen, None if silent else 0.01)[-1])
    assert without_radio(chosen, silent)["string_gain"] == pytest.approx(expected, rel=0.05)


def test_without_cams_a_sway_grows_at_a_short_gap_and_fades_at_a_long_one():
    short, long = (without_radio(PlatoonSettings(closed_loop=True, gap_m=gap_m), True) for gap_m in (12, 40))
    assert long["string_gain"] < 0.5 and short["string_gain"] > 1.5


def test_a_follower_drives_by_the_cams_that_reached_it(platoon):
    # One slot carries 3,900 bits over 25 m and 3,200 over 50 m.
    env = platoon(worlds=2, platoon_size=3, cam_bytes=440, duration_s=2, **ONE, **CLEAR)
    first_only, nobody = scripted(env, [0, NEVER])[-1].speed_mps[:, :3]
    everybody = scripted(platoon(platoon_size=3, cam_bytes=10, duration_s=2, **ONE, **CLEAR), [0])[-1].speed_mps[0, :3]

    assert not env.metrics()["cam_delivery"].any()
    assert first_only[1] == everybody[1] != nobody[1]
    assert abs(first_only[2] - everybody[2]) > 0.1


@pytest.mark.parametrize("loss", [0, 0.7, 1])
def test_the_safe_gap_is_where_collisions_end(loss):
    lost = np.random.default_rng(0).random((61, 4)) < loss
    braking = {"closed_loop": True, "leader_profile": "braking", "braking_at_s": 0.3, "duration_s": 6}
    safe_m = without_radio(PlatoonSettings(**braking), lost)["safe_gap_m"]

    at, below = (without_radio(PlatoonSettings(gap_m=safe_m * share, **braking), lost) for share in (1, 0.99))
    assert at["collisions"] == 0 < below["collisions"]
    assert below["min_gap_m"] < 4 <= at["min_gap_m"]


@pytest.mark.parametrize("mobility", ["kinematic", pytest.param("sumo", marks=pytest.mark.sumo)])
def test_a_collision_shows_on_the_road_and_the_episode_goes_on(platoon, mobility):
    env = platoon(mobility=mobility, gap_m=5, leader_profile="braking", braking_at_s=0, duration_s=4.5, **ONE, **CLEAR)
    x_m = np.array([scene.position_m[0, :5, 0] for scene in scripted(env, [NEVER])])

    gaps_m, found = -np.diff(x_m), env.metrics()
    assert gaps_m.min() < 0  # not even driving through the vehicle ahead is prevented
    assert found["min_gap_m"] == pytest.approx(gaps_m.min(), abs=0.01)
    assert found["collisions"] == (gaps_m.min(axis=0) < 4).sum()
    assert found["spacing_error_m"] == pytest.approx(np.sqrt(np.mean((gaps_m[1:] - 5) ** 2)), rel=0.02)
    # v^2 / 2b + v lag - b lag^2 / 2, after up to 0.1 s.
    assert 0 <= x_m[-1, 0] - x_m[0, 0] - (25**2 / 16 + 12.5 - 1) < 2.5


def round_robin(env, layout=0):
    agent = agents.make_agent("platoon", "round-robin", env.spec, {}, 0)
    list(play(env, agent, env.reset(layout=layout)))
    return [after for _, _, after in play(env, agent, env.reset())]


def test_steady_platoons_score_as_the_same_periods_do_with_the_loop_open(platoon):
    road = {"map": "highway", "min_speed_mps": 20, "max_speed_mps": 30, "cam_bytes": 9000, "worlds": 2}
    closed = platoon(closed_loop=True, leader_profile="constant", duration_s=0.3, **road)
    steps, found = round_robin(closed), closed.metrics()
    assert [step.slot for step in steps if step.truncated.any() or not step.acting.all()] == [400]
    assert not closed.spec.deadline

    env, ages, periods = platoon(episodes_per_layout=3, **road), [], []
    agent = agents.make_agent("platoon", "round-robin", env.spec, {}, 0)
    for _ in range(4):
        ages += [env.view().aoi_ms for _ in play(env, agent, env.reset())]
        periods.append(env.metrics())
    for name in ("reward", "aoi_ms", "cam_delivery", "cam_time_ms"):
        assert_allclose(found[name], np.mean([period[name] for period in periods[1:]], axis=0), rtol=1e-6)
    assert_allclose(found["mec_total_ms"], sum(period["mec_total_ms"] for period in periods[1:]), rtol=1e-6)
    assert_array_equal(found["aoi_p95_ms"], np.percentile(ages[100:], 95, axis=(0, 2)))
    assert (found["min_gap_m"] == 25).all() and not found["spacing_error_m"].any()
    assert np.isnan(found["string_gain"]).all()


BRIEF = {"closed_loop": True, "leader_profile": "braking", "braking_at_s": 0, "duration_s": 0.8, "cam_bytes": 12_000}


def test_a_layout_scores_the_same_in_any_batch(platoon):
    alone, batch = platoon(**BRIEF), platoon(worlds=3, **BRIEF)
    round_robin(alone, 2), round_robin(batch)
    assert {k: v[0] for k, v in alone.metrics().items()} == {k: v[2] for k, v in batch.metrics().items()}


@pytest.mark.sumo
@pytest.mark.ns3
def test_sumo_and_ns3_agree_with_the_fallback(platoon):
    real, fallback = platoon(worlds=2, mobility="sumo", radio="ns3", **BRIEF), platoon(worlds=2, **BRIEF)
    round_robin(real), round_robin(fallback)
    assert_allclose(real.scene.position_m, fallback.scene.position_m, rtol=0, atol=1e-7)
    for name, value in real.metrics().items():
        assert_allclose(value, fallback.metrics()[name], rtol=1e-6, err_msg=name)


@pytest.mark.parametrize(("reward_fn", "own_share"), [("urgency", 0.25), ("deadline", 0.3), ("paper", 1)])
def test_the_control_term_charges_the_cams_part_for_the_spacing_error(platoon, reward_fn, own_share):
    values = BRIEF | {"reward_fn": reward_fn, "duration_s": 0.3, "platoons": 2}
    free, charged = (round_robin(env := platoon(control_weight=weight, **values)) for weight in (0, 3))
    cost = free[-1].parts - charged[-1].parts
    earlier = platoon(**values | {"duration_s": 0.2})
    round_robin(earlier)

    gaps_m = abs(np.diff(earlier.scene.position_m[0, :10, 0].reshape(2, 5)))
    assert_allclose(cost[0, :, 0], own_share * 3 * abs(gaps_m - 25).mean(axis=1), rtol=1e-5)
    assert not cost[..., 1].any() and env.metrics()["reward"] < np.mean([step.reward for step in free])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"closed_loop": "perhaps"}, "closed_loop"),
        ({"closed_loop": [1]}, "closed_loop"),
        ({"leader_profile": "braking"}, "closed_loop=true"),
        ({"closed_loop": True, "leader_profile": "brake"}, "Did you mean 'braking'"),
        ({"closed_loop": True, "gap_m": 4}, "start in a collision"),
        ({"closed_loop": True, "duration_s": 1.25}, "multiple of 0.1"),
        ({"closed_loop": True, "leader_profile": "braking", "duration_s": 2}, "too late"),
        ({"closed_loop": True, "leader_profile": "braking", "episodes_per_layout": 2}, "episodes_per_layout=1"),
    ],
)
def test_impossible_loops_are_refused(values, message):
    with pytest.raises(ConfigError, match=message):
        EnvConfig.resolve("platoon", {"radio": "numpy", "mobility": "kinematic"} | values)


def test_closing_the_loop_moves_to_the_highway_unless_a_map_was_chosen():
    config = EnvConfig.resolve("platoon", {"radio": "numpy", "mobility": "kinematic"})
    closed = config.replace({"closed_loop": "true"})
    assert (closed.options.map, closed.spec.episode_slots, closed.warm_ups) == ("highway", 20_000, 1)
    assert closed.replace({"closed_loop": False}) == config
    assert config.replace({"closed_loop": True, "map": "grid"}).options.map == "grid"
