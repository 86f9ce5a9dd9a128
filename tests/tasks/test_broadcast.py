"""The broadcast task against plain bookkeeping of what the radio reported, with vehicles coming and going."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest

import v2xlab
from v2xlab.agents import make_agent
from v2xlab.agents.playing import play
from v2xlab.bridge.contracts import Outcome, Scene
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.tasks.broadcast.fleet import Choice, Fleet
from v2xlab.bridge.tasks.broadcast.model import BroadcastSettings
from v2xlab.bridge.tasks.broadcast.observations import FEATURES

# 24 vehicles on 20 x 2 resources, weak and fast: packets collide and fade, and pairs enter and leave the range.
SMALL = {"density_per_km": 30, "road_m": 800, "rate_hz": 50, "subchannels": 2, "power_dbm": 5, "range_m": 300}
SMALL |= {"min_speed_mps": 30, "max_speed_mps": 60, "radio": "numpy", "mobility": "kinematic"}


class Churning:
    """Another mobility's scenes with nobody at first, rows added later, and row 1 changing hands."""

    def __init__(self, inner):
        self.inner, self.close = inner, inner.close

    def reset(self, *arguments):
        return self.changed(self.inner.reset(*arguments))

    def step(self, speed_mps):
        return self.changed(self.inner.step(speed_mps))

    def changed(self, scene):
        node_id = scene.node_id.copy()
        node_id[:, 1] = node_id[:, 1] if scene.slot < 400 else -1 if scene.slot == 400 else 777
        node_id[:] = node_id if scene.slot else -1
        rows = slice(15 if scene.slot < 300 else None)
        return Scene(scene.slot, *(a[:, rows] for a in scene._replace(node_id=node_id)[1:8]), scene.terrain)


def playing(slots, agent="random", layout=0, churn=False, **settings):
    """The environment, and each slot's scene, view, step and next step."""
    env = v2xlab.make("broadcast", seed=3, **SMALL | settings)
    if churn:
        env._mobility = Churning(env._mobility)

    def steps():
        chooser, step = make_agent("broadcast", agent, env.spec, {}, 0), env.reset(layout=layout)
        for _ in range(slots):
            scene, view = env.scene, env.view()
            after = env.step(chooser.act(step, env.oracle() if chooser.sees == "oracle" else view, False), "command")
            yield scene, view, step, after
            step = after

    return env, steps()


def packets(env, world=0):
    """The last slot's: the sender's row, its subchannel, and each receiver's row, outcome and power."""
    sent, report = env.last
    for t in np.flatnonzero(sent.tx[world] >= 0):
        s, real = sent.power_mw[world, t].argmax(), sent.rx[world, t] >= 0
        heard = sent.rx[world, t, real], report.outcome[world, t, real], report.signal_mw[world, t, real, s]
        yield int(sent.tx[world, t]), s, list(zip(*(column.tolist() for column in heard), strict=True))


def test_metrics_and_rewards_equal_a_count_pair_by_pair():
    env, steps = playing(700, churn=True)
    newest, arrived, born, samples, bins = {}, {}, {}, defaultdict(list), defaultdict(list)
    for scene, _, step, after in steps:
        slot, ids, xy = step.slot, scene.node_id[0].tolist(), scene.position_m[0, :, :2].tolist()
        if slot % 100 == 0:
            rows = [row for row, node in enumerate(ids) if node >= 0]
            far = {(a, b): math.dist(xy[a], xy[b]) for a, b in itertools.permutations(rows, 2)}
            newest = {(a, b): newest.get((a, b), slot) for (a, b), d in far.items() if d <= 300}
            arrived = {pair: at for pair, at in arrived.items() if pair in newest}
            scored = {a for a in rows if min(math.dist(xy[a], end) for end in scene.terrain.ends_m) >= 200}
            near = [(a, b) for (a, b), d in far.items() if d <= 150 and a in scored]
            samples["vehicles"].append(len(rows))
        born |= dict.fromkeys(np.flatnonzero(step.acting[0]).tolist(), slot)
        reward, senders = np.zeros(after.reward.shape[1]), []
        for a, _, heard in packets(env):
            senders.append(a)
            assert {b for b, _, _ in heard} == {b for own, b in newest if own == a}
            generated = slot - (slot - born[a]) % 20
            nearby = [outcome == Outcome.OK for b, outcome, _ in heard if far[a, b] <= 150]
            reward[a] = np.mean(nearby or [1])
            for b, outcome, _ in heard:
                if a in scored:
                    bins[round(far[a, b] / 25)].append(outcome == Outcome.OK)
                if outcome == Outcome.OK:
                    if (a, b) in arrived and (a, b) in near:
                        samples["pir_ms"].append(slot - arrived[a, b])
                    newest[a, b], arrived[a, b] = generated, slot
            if a in scored:
                samples["prr_150m"] += nearby
                samples["reward"].append(reward[a])
                samples["latency_ms"].append(slot + 1 - generated)
        np.testing.assert_allclose(after.reward[0], reward)
        samples["aoi_ms"] += [slot + 1 - newest[pair] for pair in near]
        samples["cbr"] += (env.last[1].sensed_mw[0, list(scored - set(senders))] > 10**-9.4).ravel().tolist()
        if after.slot % 100 == 0:
            samples["nar"] += [pair in arrived for pair in near]
        elif slot % 70 == 0 and near:  # which must not disturb the metrics
            ages = [slot + 1 - newest[pair] for pair in near if pair[0] == near[0][0]]
            assert env.task.gauges()["aoi_ms"][0, near[0][0]] == pytest.approx(np.mean(ages))
    samples["prr"] = [ok for counted in bins.values() for ok in counted]
    metrics = {name: value.item() for name, value in env.task.metrics().items()}
    assert metrics == pytest.approx({name: np.mean(values) for name, values in samples.items()})
    assert 0.3 < metrics["prr_150m"] < 0.95
    assert env.task.profiles()["pdr_by_distance"].pooled() == {
        "distance_m": list(range(0, 501, 25)),
        "pdr": [pytest.approx(np.mean(bins[k])) if k in bins else None for k in range(21)],
    }


def test_a_vehicle_knows_what_it_measured_and_decoded_and_no_more():
    env, steps = playing(1100, churn=True, density_per_km=45)
    rssi, heard_at, sent_at, views = defaultdict(lambda: np.zeros(2)), defaultdict(list), defaultdict(list), []
    for scene, view, step, _ in steps:
        ids, xy = scene.node_id[0].tolist(), scene.position_m[0, :, :2]
        assert view.sensed.row.tolist() == np.flatnonzero(step.acting[0]).tolist()
        views += [
            (step.slot, ids[row], xy[row], [a[d] for a in view.sensed[2:7]]) for d, row in enumerate(view.sensed.row)
        ]
        rssi |= {(node, step.slot): env.last[1].sensed_mw[0, row] for row, node in enumerate(ids)}
        for a, s, heard in packets(env):
            rssi[ids[a], step.slot] = np.zeros(2)
            sent_at[ids[a]].append(step.slot)
            for b, outcome, power_mw in heard:
                if outcome in (Outcome.OK, Outcome.HEADER_ONLY):
                    where = xy[a] if outcome == Outcome.OK else [np.nan] * 2
                    heard_at[ids[b], step.slot, s].append((power_mw, ids[a], where))
    choices = defaultdict(list)
    for slot, node, _, _ in views:
        choices[node].append(slot)
    # The last packet before each new choice reserved nothing.
    last = {(n, max(t for t in sent_at[n] if t < slot)) for n, slots in choices.items() for slot in slots[1:]}
    kinds = set()
    for slot, node, own_xy, (rssi_mw, deaf, reserved_mw, released_mw, reserver) in views:
        if slot > 1080 or (slot < 400 and node % 4):  # the first, and empty, views are many
            continue
        expected = [[rssi[node, slot + k - 20 * j] for k in range(20)] for j in range(1, 51)]
        np.testing.assert_allclose(rssi_mw, expected, rtol=1e-6)
        assert deaf.tolist() == [slot + k - 20 in sent_at[node] for k in range(20)]
        for k, s in np.ndindex(20, 2):
            claims = heard_at[node, then := slot + k - 20, s]
            power_mw, _, where = max([c for c in claims if (c[1], then) not in last] or [(0, 0, [np.nan] * 2)])
            assert reserved_mw[k, s] == pytest.approx(power_mw, rel=1e-8, abs=0)
            power_given_up_mw = max([c[0] for c in claims if (c[1], then) in last], default=0)
            assert released_mw[k, s] == pytest.approx(power_given_up_mw, rel=1e-8, abs=0)
            assert np.array_equal(reserver[k, s, :2], where - own_xy, equal_nan=True)
            kinds.add((power_mw > 0, np.isnan(where[0]), released_mw[k, s] > 0))
    assert kinds >= {(True, True, False), (True, False, False), (False, True, True)}
    counters = [(b - a) / 20 for slots in choices.values() for a, b in itertools.pairwise(slots)]
    assert all(25 <= counter <= 75 for counter in counters)


def test_a_leaver_gets_a_final_step_and_a_newcomer_chooses_afresh():
    _, steps = playing(530, churn=True)
    after = {step.slot: step for *_, step in steps}
    leaver = after[399].agent_id[0, 1]
    assert [after[slot].agent_id[0, 1] for slot in (400, 401, 499, 500)] == [leaver, -1, -1, 777]
    assert [(slot, *np.flatnonzero(step.terminated)) for slot, step in after.items() if step.terminated.any()] == [
        (400, 1)
    ]
    assert sum(after[slot].acting[0, 1] for slot in range(400, 520)) == 1
    for slot, rows in [(299, 15), (300, 24)]:
        assert {array.shape[:2] for array in after[slot][2:10]} == {(1, rows)}


@pytest.mark.parametrize("agent", ["sps", "reuse-distance"])
def test_a_layout_does_not_depend_on_its_batch(agent):
    def played(world, **settings):
        env, steps = playing(200, agent, harm_weight=1, age_weight=1, **settings)
        seen = [(step.obs[world].tobytes(), after.reward[world].tobytes()) for _, _, step, after in steps]
        return seen, {name: value[world] for name, value in env.task.metrics().items()}

    assert played(1, worlds=3, layout=4) == played(0, layout=5)


def test_harm_is_the_loss_that_each_sender_caused():
    env, steps = playing(60, harm_weight=2, power_dbm=23)
    total = 0
    for scene, _, _, after in steps:
        xy, sent, harm = scene.position_m[0, :, :2], list(packets(env)), np.zeros(24)
        for t, (a, s, heard) in enumerate(sent):
            near = [(r, b, outcome) for r, (b, outcome, _) in enumerate(heard) if math.dist(xy[a], xy[b]) <= 150]
            for r, b, outcome in near:
                harm[b] += (outcome == Outcome.HALF_DUPLEX) / len(near)
                for other, _, theirs in (p for p in sent if p[0] != a and p[1] == s):
                    if outcome in (Outcome.LOST, Outcome.HEADER_ONLY):
                        power_mw = sum(power_mw for row, _, power_mw in theirs if row == b)
                        harm[other] += power_mw / env.last[1].interference_mw[0, t, r, s] / len(near)
        np.testing.assert_allclose(after.parts[0, :, 2], -2 * harm, atol=1e-9)
        total += harm.sum()
    assert total > 2


@pytest.mark.parametrize("form", ["discrete", "continuous"])
def test_an_array_action_names_a_resource_and_a_power(form):
    env = v2xlab.make("broadcast", seed=0, actions=form, **SMALL)
    step, wanted, got = env.reset(), {}, {}
    for _ in range(40):
        view = env.view()
        for row, listed in zip(view.sensed.row, view.short_list, strict=True):
            # The fourth candidate at the second power; or three quarters along, the last subchannel and 10 dB down.
            offset, subchannel, power_dbm = (*divmod(listed[3], 2), -1) if form == "discrete" else (15, 1, -5)
            wanted[row] = step.slot + offset, subchannel, pytest.approx(10 ** (power_dbm / 10))
            described = dict(zip(FEATURES, step.obs[0, row, 0, 7], strict=True))
            assert (described["delay"], described["power"]) == pytest.approx(((listed[3] // 2 + 1) / 100, -1))
        assert np.isfinite(step.obs).all()
        assert not step.obs[~step.acting].any()
        step = env.step(np.full((1, 24), 7) if form == "discrete" else np.tile([0.51, 1, 0], (1, 24, 1)))
        for t, (row, subchannel, _) in enumerate(packets(env)):
            got.setdefault(row, (step.slot - 1, subchannel, env.last[0].power_mw[0, t].sum()))
    assert len(got) == 24
    assert got == wanted


def fleet_at(speeds_mps, slots, **settings):
    """Drives a fleet by itself, along x. Gives each slot's choosers and senders."""
    fleet, count = Fleet(BroadcastSettings(**settings), 0, np.arange(1)), len(speeds_mps)
    speed, zeros = np.array([speeds_mps], float), np.zeros((1, count), np.int64)
    for slot in range(slots):
        if slot % 100 == 0:
            position_m = speed[..., None] * [slot / 1000, 0, 0]
            heading_deg = zeros + (359.0 if slot % 200 else 1.0)  # across north, which is no turn
            fleet.move(Scene(slot, np.arange(count)[None], zeros, zeros - 1, position_m, speed, heading_deg, speed))
        if len(choosers := fleet.generate(slot)):
            fleet.reserve(choosers, Choice(*[0 * choosers] * 3), slot)
        yield choosers, fleet.send(slot)


def test_etsi_intervals_follow_the_speed():
    sent = [senders for _, senders in fleet_at([0, 15, 25, 45], 3000, generation="etsi")]
    intervals = [set(np.diff([slot for slot, rows in enumerate(sent) if row in rows])) for row in range(4)]
    assert intervals == [{1000}, {300}, {200}, {100}]


@pytest.mark.parametrize(("keep", "packets_per_choice"), [(0, 10), (0.6, 25)])
def test_a_reservation_lasts_as_its_counter_and_the_keep_probability_say(keep, packets_per_choice):
    """Counted after 2 s, when the first choices no longer weigh; 4,000 vehicles give a standard error of 2%."""
    counts = [(len(choosers), len(senders)) for choosers, senders in fleet_at([0] * 4000, 4000, keep_probability=keep)]
    choices, sent = np.sum(counts[2000:], axis=0)
    assert sent / choices == pytest.approx(packets_per_choice, rel=0.06)


def test_users_functions_get_the_view_and_the_packets():
    def observation(view):
        obs = np.zeros((*view.shape, 1))
        obs[view.sensed.world, view.sensed.row] = 5
        return obs

    env, steps = playing(320, churn=True, observation_fn=observation, reward_fn=lambda p: p.spread(p.delivery * 0 + 2))
    assert (env.spec.obs_shape, env.spec.obs_by_choice, env.spec.parts) == ((1,), False, 1)
    assert all((after.obs[..., 0] == 5 * after.acting).all() for *_, after in steps)
    assert env.task.metrics()["reward"] == 2


def test_an_episode_follows_the_warm_up_without_losing_or_repeating_a_packet(monkeypatch):
    monkeypatch.setattr("v2xlab.bridge.tasks.broadcast.task.WARM_UP_SLOTS", 200)
    env = v2xlab.make("broadcast", seed=0, **SMALL | {"density_per_km": 100})
    agent, sent = make_agent("broadcast", "random", env.spec, {}, 0), []
    for _, _, after in play(env, agent, env.reset()):
        sent.append(env.last[0].tx[0])
        assert after.truncated.all() == (after.slot == 200)
    first = env.reset()
    assert (first.slot, env.warm_up, first.reward.any()) == (200, False, False)
    sent += [env.last[0].tx[0] for _ in itertools.islice(play(env, agent, first), 100)]
    for row in range(80):  # no reservation ends within 25 packets
        assert set(np.diff([slot for slot, rows in enumerate(sent) if row in rows])) == {20}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rate_hz": 4}, "multiples of 100"),
        ({"rate_hz": 20, "generation": "etsi"}, "10 packets a second"),
        ({"packet_bytes": 1000}, "fewer subchannels"),
        ({"subchannels": "many"}, "subchannels='many'"),
        ({"packet_bytes": 300, "preset": "gonzalez-martin"}, "190 bytes"),
        ({"rate_hz": 50, "candidates": 100}, "80 resources"),
        ({"density_per_km": 10_000, "road_m": 1e6}, "limit"),
    ],
)
def test_impossible_settings_are_refused(fallback, settings, message):
    with pytest.raises(ConfigError, match=message):
        v2xlab.make("broadcast", **fallback, **settings)


@pytest.mark.parametrize(
    ("preset", "range_m", "reach_m"), [("standard", 500, 1000), ("3gpp", 500, 1500), ("3gpp", 1800, 1800)]
)
def test_the_channel_reaches_every_vehicle_that_tries_to_decode(fallback, preset, range_m, reach_m):
    assert v2xlab.make("broadcast", preset=preset, range_m=range_m, **fallback).config.channel.range_m == reach_m


@pytest.mark.parametrize("fault", [{"offset_slots": 20}, {"subchannel": 0.5}, {"power_dbm": 6}, {"power_dbm": np.nan}])
def test_a_faulty_command_is_refused(fault):
    env = v2xlab.make("broadcast", seed=0, **SMALL | {"density_per_km": 200})
    assert env.reset().acting.any()
    with pytest.raises(ConfigError, match=f"row .* has {next(iter(fault))}="):
        env.step({"offset_slots": 0, "subchannel": 0, "power_dbm": 0} | fault)
