"""Mode 4 against the standard's steps written out one by one, and against the published curves."""

import math
import os
import runpy
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import v2xlab
from v2xlab.agents import make_agent
from v2xlab.agents.evaluation import evaluate
from v2xlab.agents.playing import play
from v2xlab.agents.schedulers.broadcast import ReuseDistance, ReuseSettings
from v2xlab.agents.schedulers.sps import Sps
from v2xlab.bridge.contracts import Band
from v2xlab.bridge.envs.config import EnvConfig
from v2xlab.bridge.tasks.broadcast.model import BroadcastOracle, BroadcastSettings, BroadcastView, Sensed

DATA = os.environ.get("V2XLAB_REFERENCE_DATA")
SETTINGS, BAND = BroadcastSettings(rate_hz=50, subchannels=2), Band(2, 10 * 180e3, 1e-10)


def view_of(rssi_mw, deaf, reserved_mw, rows=(0,)):
    """Every vehicle in `rows` has sensed the same."""
    known = (np.array([array] * len(rows)) for array in (rssi_mw, deaf, reserved_mw))
    sensed = Sensed(np.zeros(len(rows), int), np.array(rows), *known, None, None, None, None)
    return BroadcastView(SETTINGS, BAND, 1000, (1, 50), sensed, None)


def best_fifth(rssi_mw, deaf, reserved_mw):
    threshold_dbm, left = -110, []
    while len(left) < 0.2 * 40:
        left = [(k, s) for k, s in np.ndindex(20, 2) if not deaf[k]]
        left = [r for r in left if not reserved_mw[r] or 10 * math.log10(reserved_mw[r] / 120) <= threshold_dbm]
        threshold_dbm += 3
    left.sort(key=lambda r: np.mean([power for power in rssi_mw[:, r[0], r[1]] if power]))
    return {2 * k + s for k, s in left[:8]}


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 0.9, 1]))
def test_sps_picks_among_exactly_the_standards_fifth(seed, reserved_share):
    rng = np.random.default_rng(seed)
    rssi_mw = 10 ** rng.uniform(-10, -6, (50, 20, 2)) * (rng.random((50, 20, 1)) > 0.05)
    reserved_mw = 10 ** rng.uniform(-10, -5, (20, 2)) * (rng.random((20, 2)) < reserved_share)
    sensed = rssi_mw, np.arange(20) == rng.integers(20), reserved_mw
    lots = rng.random((8, 41))
    lots[:, 0] = (np.arange(8) + 0.5) / 8
    assert set(Sps(None, Sps.Settings(), 0).choose(view_of(*sensed, rows=range(8)), lots)) == best_fifth(*sensed)


def test_on_a_silent_channel_sps_uses_every_resource():
    rssi_mw = np.full((50, 20, 2), BAND.noise_mw, np.float32)
    rssi_mw[3:, :5] = rssi_mw[:, 5:10] = 0  # a newcomer has measured some less often, and some never
    view = view_of(rssi_mw, np.zeros(20, bool), np.zeros((20, 2)), rows=[0] * 500)
    assert len(set(Sps(None, Sps.Settings(), 0).choose(view, np.random.default_rng(0).random((500, 41))))) == 40


def test_reuse_distance_gives_the_farthest_holders_resources_one_to_each():
    position_m = np.zeros((1, 42, 2))
    position_m[0, 2:, 0] = 10 + 20 * np.random.default_rng(0).permutation(40)
    slot, subchannel = np.divmod([[-1, -1, *range(40)]], 2)
    oracle = BroadcastOracle(view_of(0, 0, 0, rows=[0, 1]), position_m, slot, subchannel)
    chosen = ReuseDistance(None, ReuseSettings(), 0).choose(oracle, np.full((2, 41), 0.5))
    assert chosen.tolist() == np.argsort(-position_m[0, 2:, 0])[:2].tolist()


@pytest.mark.ns3
@pytest.mark.parametrize("preset", ["standard", "gonzalez-martin"])
def test_both_radios_play_the_same_slots(preset):
    shared = {"seed": 1, "mobility": "kinematic", "preset": preset, "road_m": 1500, "rate_hz": 50, "worlds": 2}
    shared |= {"density_per_km": 60, "subchannels": 2}
    with (
        v2xlab.make("broadcast", radio="ns3", **shared) as ns3,
        v2xlab.make("broadcast", radio="numpy", **shared) as env,
    ):
        agent, step, outcomes = make_agent("broadcast", "sps", env.spec, {}, 0), env.reset(), set()
        ns3.reset()
        for _ in range(200):
            command = agent.act(step, env.view(), False)
            step, theirs = env.step(command), ns3.step(command)
            assert np.array_equal(env.last[1].outcome, ns3.last[1].outcome)
            assert np.array_equal(step.reward, theirs.reward)
            np.testing.assert_allclose(env.view().sensed.rssi_mw, ns3.view().sensed.rssi_mw, rtol=1e-6)
            outcomes |= set(env.last[1].outcome.ravel().tolist())
    assert len(outcomes) >= 4


@pytest.mark.slow
@pytest.mark.skipif(not DATA, reason="needs V2XLAB_REFERENCE_DATA")
@pytest.mark.parametrize("name", ["sps", "random"])
def test_sps_meets_a_published_curve_and_random_does_not(fallback, name):
    script = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "mode4_curves.py"))
    setting = script["Setting"](100, 10, 23, 4)
    values = fallback | setting._asdict() | {"preset": "gonzalez-martin", "road_m": 4000}
    config = EnvConfig.resolve("broadcast", values)
    found = evaluate(config, make_agent("broadcast", name, config.spec, {}, 0), 0, 1).profiles["pdr_by_distance"]
    gaps = 100 * np.abs(found.pooled()["pdr"] - script["published"](Path(DATA) / "mode4")[setting])
    assert (gaps.mean() <= 3, gaps.max() <= 6) == (name == "sps",) * 2


def test_a_short_selection_window_bounds_the_wait(fallback):
    config = EnvConfig.resolve("broadcast", fallback | {"density_per_km": 5})
    agent = make_agent("broadcast", "sps", config.spec, {"window_ms": 20}, 0)
    with config.open(0) as env:
        waits = [np.max(action["offset_slots"]) for _, action, _ in islice(play(env, agent, env.reset()), 200)]
    assert 15 <= max(waits) < 20
