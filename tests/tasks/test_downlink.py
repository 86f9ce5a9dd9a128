"""The downlink task's rules, worked by hand on a channel without fading and against the formulas with it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import v2xlab
from v2xlab import ConfigError
from v2xlab.bridge.contracts import Feature

NOISE_MW, POWER_MW = 10**-11.4, 10**2.3
STILL = {"channel": {"fading": False, "v2i_shadowing_db": 0}}


@pytest.fixture(scope="module")
def downlink(fallback):
    return lambda **values: v2xlab.make("downlink", **{"seed": 0, **fallback, **values})


def play(env, seed=0):
    """The steps after each slot of one episode of random choices."""
    rng, (heads, choices) = np.random.default_rng(seed), env.spec.choices
    actions = rng.integers(choices, size=(100, 1, env.spec.agents, heads)).repeat(env.worlds, axis=1)
    env.reset()
    return [env.step(action) for action in actions]


def test_a_lone_link_runs_at_the_link_budgets_rate_and_then_idles(downlink):
    env = downlink(stations=1, vehicles_per_station=1, **STILL)
    env.reset()
    steps = [env.step(np.ones((1, 1, 8), int)) for _ in range(2)]
    sent = env.last[0]
    distance_km = np.linalg.norm(np.subtract(*env.scene.position_m[0, [sent.tx.item(), sent.rx.item()]])) / 1000
    snr_db = 23 + 8 + 3 - 9 - (128.1 + 37.6 * np.log10(distance_km)) + 114
    bits = 8 * 1000 * np.log2(1 + 10 ** (snr_db / 10))
    assert env.task.gauges()["left_kb"].item() == pytest.approx(200 - 2 * bits / 8000)
    steps += [env.step(np.ones((1, 1, 8), int)) for _ in range(98)]

    slots = int(np.ceil(1.6e6 / bits))
    expected = [2.8 * bits / 1.6e6] * (slots - 1) + [2.8 * (1 - (slots - 1) * bits / 1.6e6) + 1.2] + [0] * (100 - slots)
    np.testing.assert_allclose([step.reward.item() for step in steps], expected)
    assert [step.terminated.item() for step in steps] == [False] * (slots - 1) + [True] * (101 - slots)
    assert all(step.acting.item() != step.terminated.item() and not step.truncated.item() for step in steps)
    assert not env.last[0].power_mw.any()
    assert {name: value.item() for name, value in env.metrics().items()} == pytest.approx(
        {"reward": 0.04, "success_rate": 1, "v2i_mbps": 1600 / slots, "throughput_mbps": 16, "vehicles": 1}
    )


def test_a_missed_deadline_costs_once(downlink):
    env = downlink()
    env.reset()
    steps = [env.step(np.zeros((1, 3, 8), int)) for _ in range(100)]
    assert not any(step.reward.any() or step.settled for step in steps[:-1])
    np.testing.assert_allclose(steps[-1].parts, [[[0, -3.6]] * 3])
    np.testing.assert_allclose(steps[-1].reward, -10.8)
    assert steps[-1].truncated.all() and not steps[-1].terminated.any()
    assert env.task.lost(*env.last).all()
    assert env.metrics()["success_rate"] == env.metrics()["v2i_mbps"] == 0


@pytest.mark.parametrize("allocation", ["per_rb", "per_vehicle"])
def test_rates_and_interference_follow_the_papers_equations(downlink, allocation):
    env = downlink(worlds=2, allocation=allocation, subchannels=2, v2v_pairs=1)
    env.reset()
    oracle, (heads, choices) = env.oracle(), env.spec.choices
    action = np.random.default_rng(1).integers(choices, size=(2, 3, heads))
    env.step(action)
    view, rho = env.view(), np.zeros((2, 3, 3, 2))
    for (w, a, head), choice in np.ndenumerate(action):
        if allocation == "per_vehicle":
            rho[w, a, head, choice] = 1
        elif choice:
            rho[w, a, choice - 1, head] = 1
    assert (oracle.noise_mw > NOISE_MW).all()  # there is a pair on each block
    for w, a, v in np.ndindex(2, 3, 3):
        received = POWER_MW * oracle.gain[w, a, v] * rho[w].sum(axis=1)
        other_cells = oracle.noise_mw[w, a, v] + np.delete(received, a, 0).sum(axis=0)
        signal = POWER_MW * oracle.gain[w, a, v, a] * rho[w, a, v]
        np.testing.assert_allclose(view.interference_mw[w, a, v], other_cells, rtol=1e-6)
        bits = 1000 * np.log2(1 + signal / (other_cells + received[a] - signal)).sum()
        assert view.delivered_bits[w, a, v] == pytest.approx(bits)


def test_a_drop_has_the_expected_signal_levels_and_full_cells(downlink):
    env = downlink(worlds=600)
    env.reset()
    view = env.view()
    assert view.present.mean() > 0.999
    assert (view.mean_gain.argmax(axis=3) == np.arange(3)[:, None])[view.present].all()
    # From an independent implementation. 5,400 links leave these percentiles within about 0.4 dB.
    for ratio, expected_db in [(view.mean_snr, [27.6, 44.4, 64.2]), (view.mean_sinr, [2.0, 19.7, 39.3])]:
        np.testing.assert_allclose(
            np.percentile(10 * np.log10(ratio[view.present]), [5, 50, 95]), expected_db, atol=1.2
        )


def test_unequal_cells_have_their_own_loads_and_spacings(downlink):
    env = downlink(worlds=40, vehicles_per_station=[1, 4, 2], spacing_m=[200, 900])
    step = env.reset()
    assert (env.view().present.sum(axis=2) == [1, 4, 2]).all()
    assert (step.mask.sum(axis=3) == np.array([2, 5, 3])[:, None]).all()
    np.testing.assert_allclose(env.scene.position_m[0, env.scene.kind[0] == 1, 0], [100, 300, 1200])


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    stations=st.integers(1, 4),
    vehicles_per_station=st.integers(1, 4),
    subchannels=st.integers(1, 5),
    payload_kb=st.sampled_from([0.01, 30, 5000]),
    density_per_km=st.sampled_from([0, 2]),
    v2v_pairs=st.integers(0, 2),
    allocation=st.sampled_from(["per_rb", "per_vehicle"]),
    observation_fn=st.sampled_from(["reuse", "gain", "paper"]),
)
def test_any_network_keeps_the_contract_whatever_the_batch(downlink, **values):
    env, alone = downlink(worlds=3, **values), downlink(**values)
    steps, spec = play(env), env.spec
    assert spec.obs_by_choice and spec.obs_shape == (*spec.choices, len(spec.prior_weights))
    assert (Feature.SIDELINK in env.task.needs) == (values["v2v_pairs"] > 0)
    for step, lone in zip(steps, play(alone), strict=True):
        assert step.obs.dtype == np.float32 and abs(step.obs).max() < 6 and step.mask.any(axis=3).all()
        assert np.array_equal(step.obs[:1], lone.obs) and np.array_equal(step.parts[:1], lone.parts)
    np.testing.assert_allclose([step.parts.sum(axis=(1, 2)) for step in steps], [step.team for step in steps])

    view, metrics = env.view(), env.metrics()
    total = 0
    for present, left, payload in [
        (view.present, view.left_bits, 8000 * values["payload_kb"]),
        (view.v2v_present, view.v2v_left_bits, 400_000),
    ]:
        total += (present * (2.8 * (1 - left / payload) + np.where(left > 0, -1.2, 1.2))).sum(axis=(1, 2))
    np.testing.assert_allclose(100 * metrics["reward"], total, atol=1e-9)
    assert np.array_equal(np.isnan(metrics["success_rate"]), metrics["vehicles"] == 0)


def test_late_results_are_credited_to_the_slots_that_caused_them(downlink):
    # One cell, so that sending on after the last bit harms nobody and both radios deliver the same.
    values = {"worlds": 6, "stations": 1, "payload_kb": 330}
    prompt, late = downlink(**values), downlink(**values, channel={"report_delay_slots": 3})
    expected, steps = play(prompt), play(late)
    assert 0 < prompt.metrics()["success_rate"].mean() < 1 and expected[-2].terminated.any()
    assert [len(step.settled) for step in steps] == [0] * 3 + [1] * 96 + [4]
    for settled, step in zip((each for after in steps for each in after.settled), expected, strict=True):
        np.testing.assert_allclose(settled.parts, step.parts, atol=1e-9)
    np.testing.assert_allclose(steps[-1].team, sum(step.team for step in expected[-4:]), atol=1e-9)
    assert not steps[0].reward.any()
    for name, value in prompt.metrics().items():
        np.testing.assert_allclose(late.metrics()[name], value)


def test_late_interference_is_that_of_its_own_slot(downlink):
    seen = []
    for delay in (0, 3):
        env = downlink(channel={"report_delay_slots": delay})
        env.reset()
        for action in np.random.default_rng(0).integers(4, size=(2 + delay, 1, 3, 8)):
            env.step(action)
        seen.append(env.view())
    assert np.array_equal(seen[0].blocks, seen[1].blocks)
    assert np.array_equal(seen[0].interference_mw, seen[1].interference_mw)


def test_the_recurring_reward_pays_every_slot_from_the_finish_to_the_deadline(downlink):
    env = downlink(payload_kb=40, reward_fn="recurring", bits_weight=0, finish_weight=1)
    steps = play(env)
    finished = np.array([(~step.mask[0, :, 0]).sum() for step in steps])
    assert finished[-2] == 9 and steps[-1].reward.sum() == 0
    assert 100 * env.metrics()["reward"].item() == pytest.approx(finished.sum())


def test_silent_stations_help_the_v2v_pairs(downlink):
    quiet, busy = (downlink(worlds=16, v2v_pairs=1, v2v_weight=0.5) for _ in range(2))
    quiet.reset()
    team = sum(quiet.step(np.zeros((16, 3, 8), int)).team for _ in range(100))
    play(busy)
    assert quiet.metrics()["v2v_success_rate"].mean() == 1 > busy.metrics()["v2v_success_rate"].mean() + 0.1
    np.testing.assert_allclose(team, 3 * 0.5 * (2.8 + 1.2) - 9 * 1.2)
    sent = busy.last[0]
    assert not any(set(tx) & set(rx) for tx, rx in zip(sent.tx, sent.rx[..., 0], strict=True))


def test_the_three_forms_of_action_agree(downlink):
    choice = np.random.default_rng(0).integers(4, size=(1, 3, 8))
    one_hot = np.eye(4)[choice]
    left = []
    for action, form in [
        (choice, "discrete"),
        (one_hot.reshape(1, 3, 32), "continuous"),
        ({"blocks": one_hot[..., 1:].swapaxes(2, 3)}, None),
    ]:
        env = downlink()
        env.reset()
        env.step(action, form)
        left.append(env.view().left_bits)
    assert left[0].min() < 1.6e6 and np.array_equal(left[0], left[1]) and np.array_equal(left[0], left[2])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ({"block": 0}, "give exactly"),
        ({"blocks": np.zeros(5)}, "must have the shape"),
        ({"blocks": 0.5}, "true or false"),
        ({"blocks": "1"}, "true or false"),
        ({"blocks": np.array([0, 1, 0])[:, None, None]}, "station_1 gives block 0 to several vehicles"),
    ],
)
def test_a_bad_command_is_refused_and_the_episode_goes_on(downlink, command, message):
    env = downlink()
    env.reset()
    with pytest.raises(ConfigError, match=message):
        env.step(command)
    assert env.step({"blocks": False}).slot == 1


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"vehicles_per_station": [1, 2]}, "a list of 3"),
        ({"vehicles_per_station": 0}, "from 1 to 100"),
        ({"vehicles_per_station": True}, "should be a number"),
        ({"spacing_m": [500, 1]}, "from 100 to 5000"),
        ({"stations": 8, "fluid_bound": True}, "at most 5"),
        ({"sites": [[0, 0], [500, 0]], "stations": 3}, "stations"),
    ],
)
def test_bad_settings_are_refused(downlink, values, message):
    with pytest.raises(ConfigError, match=message):
        downlink(**values)


def test_users_functions_get_a_read_only_view(downlink):
    env = downlink(payload_kb=5, observation_fn=lambda view: view.left_bits, reward_fn=lambda view: np.ones((1, 3)))
    assert not env.spec.obs_by_choice and env.spec.prior_weights is None and env.spec.obs_shape == (3,)
    steps = play(env)
    assert sum(step.team.item() for step in steps) == 1 + sum(not step.terminated.any() for step in steps) < 100
    with pytest.raises(ConfigError, match="read-only"):
        downlink(observation_fn=lambda view: view.left_bits.__imul__(2))


@pytest.mark.parametrize("observation_fn", ["reuse", "gain"])
def test_the_observation_holds_no_coming_fading(downlink, observation_fn):
    faded, steady = (downlink(observation_fn=observation_fn, channel={"fading": on}) for on in (True, False))
    assert np.array_equal(faded.reset().obs, steady.reset().obs)


def test_the_prior_starts_at_earliest_finish(downlink):
    env = downlink(worlds=20)
    logits = env.reset().obs @ env.spec.prior_weights + env.spec.prior_logits
    assert (logits.argmax(axis=3) == 1 + env.view().mean_sinr.argmax(axis=2)[..., None]).all()
    assert (np.exp(logits).max(axis=3) / np.exp(logits).sum(axis=3)).max() < 0.9


@pytest.mark.ns3
@pytest.mark.sumo
def test_the_simulators_give_the_fallbacks_results(downlink):
    values = {"worlds": 2, "v2v_pairs": 1, "episodes_per_layout": 2}
    with downlink(radio="ns3", mobility="sumo", **values) as real, downlink(**values) as fallback:
        for _ in range(2):
            for one, other in zip(play(real), play(fallback), strict=True):
                np.testing.assert_allclose(one.obs, other.obs, atol=1e-3)
                np.testing.assert_allclose(one.parts, other.parts, atol=1e-6)
