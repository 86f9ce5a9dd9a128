"""Layouts, episodes and settings of the batched environment."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import v2xlab
from v2xlab import ConfigError

LATE_TASK = """
import numpy as np
import v2xlab
from v2xlab.bridge.contracts import Sent, Spec, Step, Traffic

class Ping(v2xlab.Task):
    '''Offers slot + 1 bits in each slot, and is paid what a report says was delivered.'''
    traffic = Traffic(1, 2, 10.0, 0.0, 0.0)
    spec = Spec(1, (1,), (1, 2), 1, 1, 10, True, False, np.zeros((1, 2)))

    def reset(self, seed, layouts): self.layouts, self.slot, self.paid, self.pairs = layouts, 0, 0.0, []
    def move(self, scene, gains): pass
    def begin_episode(self): pass
    def decode(self, action, form): return action
    def metrics(self): return {}

    def send(self, decision):
        self.slot += 1
        ones = np.ones((1, 1, 1))
        return Sent(np.zeros((1, 1), int), ones[0] * self.slot, ones, ones.astype(int))

    def receive(self, sent, report):
        self.paid = report.bits.item()
        self.pairs.append((report.slot, sent.bits.item()))

    def observe(self, gains):
        one = np.ones((1, 1))
        return Step(self.slot, self.layouts, one[None], None, None, None, one * self.paid, None, None, None, None)
"""


def trajectory(env, slots, **reset):
    """Observations (slots + 1, W, ...) under actions that depend on each world's layout alone."""
    step = env.reset(**reset)
    seen = [step.obs]
    for _ in range(slots):
        step = env.step((step.layout[:, None] * 5 + np.arange(7) * 3 + step.slot**2) % 16)
        seen.append(step.obs)
    return np.array(seen)


def test_a_layout_is_a_warm_up_and_then_its_episodes(platoon):
    env, starts = platoon(worlds=2, episodes_per_layout=2), []
    for _ in range(5):
        step = env.reset()
        starts.append((step.layout.tolist(), step.slot, env.warm_up))
        assert not step.reward.any()
        while not env.done:
            env.step(np.ones((2, 7), int))
    expected = [([0, 1], 0, True), ([0, 1], 100, False), ([0, 1], 200, False), ([2, 3], 0, True), ([2, 3], 100, False)]
    assert starts == expected


def test_the_age_carries_over_and_the_cam_starts_afresh(platoon):
    env = platoon()
    trajectory(env, 100)
    aoi_ms = env.view().aoi_ms
    env.reset()
    assert (env.view().aoi_ms == aoi_ms).all() and aoi_ms.min() < 100
    assert (env.view().cam_left == 1).all()


def test_an_abandoned_episode_ends_its_layout(platoon):
    env = platoon()
    trajectory(env, 3)
    assert env.reset().layout.tolist() == [1]


@pytest.mark.parametrize("worlds", [3, 40])
def test_a_layout_plays_alike_in_any_batch(platoon, worlds):
    alone, batch = platoon(), platoon(worlds=worlds)
    np.testing.assert_array_equal(trajectory(alone, 100, layout=2)[:, 0], trajectory(batch, 100)[:, 2])
    for name, values in batch.metrics().items():
        np.testing.assert_array_equal(alone.metrics()[name][0], values[2], err_msg=name)


def test_copies_of_an_environment_without_a_seed_differ(fallback):
    pickled = pickle.dumps(v2xlab.make("platoon", **fallback))
    first, second = (pickle.loads(pickled).reset().obs for _ in range(2))
    assert not np.array_equal(first, second)


def test_an_environment_pickles_as_its_settings(platoon):
    env = platoon(gap_m=15, seed=4)
    np.testing.assert_array_equal(trajectory(pickle.loads(pickle.dumps(env)), 5), trajectory(env, 5))


def test_stepping_outside_an_episode_is_refused(platoon):
    env = platoon()
    with pytest.raises(ConfigError, match=r"call reset\(\)"):
        env.step(np.zeros((1, 7), int))
    env.reset()
    with pytest.raises(ConfigError, match="once an episode has ended"):
        env.metrics()


@pytest.mark.parametrize("radio", ["numpy", pytest.param("ns3", marks=pytest.mark.ns3)])
def test_a_late_report_reaches_a_users_task_with_its_transmissions(tmp_path, radio):
    (tmp_path / "ping.py").write_text(LATE_TASK)
    settings = {"radio": radio, "mobility": "kinematic", "channel": {"report_delay_slots": 3}}
    with v2xlab.make(f"{tmp_path}/ping.py:Ping", seed=0, **settings) as env:
        env.reset()
        paid = [env.step([[0]]).reward.item() for _ in range(6)]
    assert paid == [0, 0, 0, 1, 2, 3]
    assert env.task.pairs == [(0, 1), (1, 2), (2, 3)]


@pytest.mark.ns3
@pytest.mark.sumo
@pytest.mark.parametrize("preset", ["standard", "literature"])
def test_the_simulators_and_the_fallback_agree_slot_by_slot(platoon, preset):
    rng, settings = np.random.default_rng(0), {"worlds": 3, "preset": preset}
    with platoon(radio="ns3", mobility="sumo", **settings) as real, platoon(**settings) as fallback:
        for _ in range(4):
            real.reset(), fallback.reset()
            while not real.done:
                action = rng.integers(16, size=(3, 7))
                real.step(action), fallback.step(action)
                np.testing.assert_allclose(real.last[1].sinr, fallback.last[1].sinr, rtol=1e-6)
            for name, values in real.metrics().items():
                np.testing.assert_allclose(values, fallback.metrics()[name], rtol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"platons": 3}, "Did you mean 'platoons'"),
        ({"channel": {"noise_db": 0}}, "Did you mean 'channel.noise_dbm'"),
        ({"radio": "ns-3"}, "Did you mean 'ns3'"),
        ({"map": "crosroads"}, "Did you mean 'crossroads'"),
        ({"reward_fn": "papr"}, "Did you mean 'paper'"),
        ({"platoons": 0}, "platoons=0 is not possible"),
        ({"platoons": True}, "should be a number"),
        ({"gap_m": float("nan")}, "gap_m=nan is not possible"),
        ({"min_speed_mps": 20}, "above max_speed_mps"),
        ({"mec_deadline_ms": 200}, "mec_deadline_ms=200 is not possible"),
        ({"channel": {"v2v_loss": "literature"}}, "Choose the preset that has it"),
        ({"observation_fn": lambda view: view.aoi_ms.fill(1)}, "read-only"),
        ({"seed": -1}, "seed=-1 is not possible"),
        ({"worlds": 60_000, "platoons": 100}, "above the limit"),
        ({"channel": {"report_delay_slots": 3}}, "needs each slot's result"),
        ({"observation_fn": lambda view: view.aoi_ms}, "and a further axis"),
        ({"reward_fn": lambda view: view.missing}, "AttributeError"),
        ({"reward_fn": "nowhere.py:reward"}, "Cannot read"),
    ],
)
def test_bad_settings_are_refused_in_one_line(platoon, settings, cause):
    with pytest.raises(ConfigError, match=cause) as refusal:
        platoon(**settings)
    assert "\n" not in str(refusal.value)


def test_a_users_observation_and_reward_come_from_their_file(platoon, tmp_path):
    source = "def obs(view): return view.position_m\ndef reward(view): return -view.aoi_ms\n"
    (tmp_path / "mine.py").write_text(source)
    env = platoon(observation_fn=f"{tmp_path}/mine.py:obs", reward_fn=f"{tmp_path}/mine.py:reward")
    env.reset()
    step = env.step(np.zeros((1, 7), int))
    assert (env.spec.obs_shape, env.spec.parts, env.spec.prior_weights) == ((2,), 1, None)
    assert step.team.item() == -100


def test_an_agent_cannot_rewrite_the_tasks_state(platoon):
    env = platoon(reward_fn=lambda view: view.cam_left / view.episode_slot)
    with pytest.raises(ConfigError, match=r"call reset\(\)"):
        env.view()
    trajectory(env, 1)
    for array in (env.view().aoi_ms, env.view().cam_bits, env.oracle().to_followers, env.oracle().view.v2i_gain):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_importing_loads_nothing_heavy():
    heavy = "{'torch', 'matplotlib', 'traci', 'sumolib', 'sumo'}"
    code = f"import sys, v2xlab; v2xlab.make('platoon', radio='numpy', mobility='kinematic').reset(); print({heavy} & set(sys.modules))"  # noqa: E501
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
