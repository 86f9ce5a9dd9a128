"""Timelines and layouts, from traces whose every position is known. None of this needs SUMO."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from v2xlab.bridge.contracts import Kind, Traffic
from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments.runs import user_files

LONE = Traffic(stations=0)
UTM_M = 5_491_786.125


@pytest.fixture
def replay(make, write_trace, tmp_path):
    return lambda steps, traffic=LONE, **more: make(
        "trace", "grid", traffic, trace=write_trace(tmp_path / "trace.xml", steps), **more
    )


def two_cars(seconds, speed=10):
    """Eastwards from x = 0 at the time 0, so that a position tells the time."""
    return {
        t: [("a", speed * t + 2.5, UTM_M, 90, speed), ("b", speed * t + 2.5, UTM_M + 9, 90, speed)]
        for t in range(seconds)
    }


def test_a_vehicle_is_at_its_centre_and_moves_evenly_between_samples(replay, scenes):
    for scene in scenes(replay(two_cars(5)), [0], 4000):
        np.testing.assert_allclose(scene.position_m[0, 0], [scene.slot / 100, UTM_M, 1.5], atol=1e-9, rtol=0)
        np.testing.assert_allclose([scene.odometer_m[0], scene.heading_deg[0]], [[scene.slot / 100] * 2, [90, 90]])
    assert (scene.terrain.sight, scene.terrain.highway) == ("open", False)
    assert replay(two_cars(5, speed=30)).terrain().highway


def test_headings_turn_the_short_way(replay, scenes):
    steps = {t: [(name, 0, t, angle, 1) for name in "ab"] for t, angle in enumerate([350, 10])}
    headings = [scene.heading_deg[0, 0] for scene in scenes(replay(steps), [0], 1000)]
    np.testing.assert_allclose(headings, (350 + 2 * np.arange(11)) % 360)


@settings(max_examples=12, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    stays=st.lists(st.tuples(st.integers(0, 30), st.integers(1, 12)), max_size=25), period=st.sampled_from([1, 2, 10])
)
def test_rows_and_ids_keep_the_contract_in_any_batch(replay, scenes, stays, period):
    stays = [(0, 40), (0, 40), *stays]
    steps = {
        t * period / 10: [
            (k, t * period / 10, 10 * k, 90, 1) for k, (since, n) in enumerate(stays) if since <= t <= since + n
        ]
        for t in range(41)
    }
    mobility, layouts = replay(steps), [0, 1, 2**40 + 5]
    batch = scenes(mobility, layouts, 2000)
    for world, layout in enumerate(layouts):
        gone, last = set(), np.zeros(0, int)
        for scene, alone in zip(batch, scenes(mobility, [layout], 2000), strict=True):
            ids, rows = scene.node_id[world], alone.node_id.shape[1]
            for field in ("node_id", "position_m", "odometer_m"):
                np.testing.assert_array_equal(getattr(scene, field)[world, :rows], getattr(alone, field)[0])
            assert (ids[rows:] == -1).all() and len(ids) >= len(last)
            now = round((scene.position_m[world, 0, 0] + 2.5) * 10) / period
            expected = [10 * k for k, (since, n) in enumerate(stays) if since <= now <= since + n]
            assert sorted(scene.position_m[world, ids >= 0, 1].round()) == expected
            assert ((ids[: len(last)] == last) | (ids[: len(last)] == -1) | (last == -1)).all()
            assert not gone & set(ids) and len(set(ids[ids >= 0])) == len(expected)
            assert not scene.odometer_m[world, ~np.isin(ids, last)].any()
            gone, last = gone | (set(last) - set(ids) - {-1}), ids


@pytest.mark.parametrize("slots", [200, 7000, 25_000])
def test_training_and_evaluation_share_only_the_opening_and_both_cover_the_timeline(replay, slots):
    mobility = replay(two_cars(300))
    training, evaluation = (
        mobility.reset(3, first + np.arange(200), slots).position_m[:, 0, 0] / 10 for first in (0, 2**40)
    )
    assert np.abs(training[:, None] - evaluation[1:]).min() > slots / 1000
    assert training[0] == evaluation[0] == 0
    assert min(training.max(), evaluation.max()) > 200 and evaluation[1:].min() < 30
    assert not np.array_equal(training, mobility.reset(4, np.arange(200), slots).position_m[:, 0, 0] / 10)


def test_a_layout_waits_for_two_vehicles_and_for_more_if_the_task_serves_more(replay):
    steps = {t: [(k, t, 10 * k, 90, 1) for k in range(min(t, 9))] for t in range(30)}
    assert replay(steps).reset(0, np.arange(1), 100).node_id.shape == (1, 2)
    assert replay(steps, Traffic(density_per_km=6, road_m=1000)).reset(0, np.arange(1), 100).node_id.shape == (1, 7)


def test_a_jump_or_a_placeholder_ends_a_stay(replay, scenes):
    steps = two_cars(6)
    for t in (2, 3, 4, 5):
        steps[t][0] = ("a", 500 + 10 * t, UTM_M, 90, 10)
    steps[3][1] = ("b", -(2**30), -(2**30), -(2**30), -(2**30))
    played = scenes(replay(steps), [0], 5000)
    assert [sorted(played[k].node_id[played[k].node_id >= 0]) for k in (10, 11, 20, 21, 40)] == [
        [0, 1],
        [1],
        [1, 2],
        [2],
        [2, 3],
    ]
    assert [played[k].events["teleports"][0] for k in (10, 11, 50)] == [0, 1, 1]
    assert max(scene.odometer_m.max() for scene in played) == pytest.approx(30)


def test_a_platoon_follows_a_vehicle_of_the_trace(replay, scenes):
    traffic = Traffic(platoons=1, platoon_size=3, gap_m=20)
    for scene in scenes(replay(two_cars(20), traffic), [0, 7], 1000):
        assert scene.group.tolist() == [[0, 0, 0, -1, -1]] * 2 and scene.kind[0, 3] == Kind.STATION
        np.testing.assert_allclose(np.diff(scene.position_m[:, :3], axis=1), [[[-20, 0, 0]] * 2] * 2, atol=1e-6)
        np.testing.assert_allclose(scene.odometer_m[:, :3], scene.slot / 100, atol=1e-6)
        np.testing.assert_allclose(scene.heading_deg[:, :3], 90)
        np.testing.assert_allclose(np.abs(scene.position_m[:, 0, 1] - scene.position_m[:, 4, 1]), 9)


def test_stations_stand_where_the_user_says(replay):
    sites = [(5.0, UTM_M), (50.0, UTM_M - 20)]
    scene = replay(two_cars(5), Traffic(stations=2), sites=sites).reset(0, np.arange(1), 100)
    assert scene.position_m[scene.kind == Kind.STATION].tolist() == [[*site, 25] for site in sites]
    with pytest.raises(ConfigError, match=r"site \[0, 0\] is over 10 km from the traffic.*y from 5491786"):
        replay(two_cars(5), Traffic(), sites=[(0, 0)]).reset(0, np.arange(1), 100)


TABLE = "timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_angle;vehicle_speed\n0;;;;;\n" + "".join(
    f"00:00:0{t + 1};{name};{10 * t + 2.5};{UTM_M + y};90;10\n" for t in range(3) for name, y in [("a", 0), ("b", 9)]
)


@pytest.mark.parametrize(
    "save",
    [
        lambda xml: gzip.compress(xml.encode()),
        lambda xml: xml.replace("><", ">\r\n<").encode("utf-8-sig"),
        lambda xml: xml.encode("utf-16"),
        lambda xml: xml.replace("</timestep>", '<person id="p" x="1" y="1"/></timestep>').encode(),
        lambda _: TABLE.encode(),
        lambda _: TABLE.replace(";a;", "; a ;", 1).replace(";", ",").replace("\n", "\r\n").encode("utf-8-sig"),
    ],
    ids=["gzip", "windows", "utf-16", "persons", "csv", "spreadsheet"],
)
def test_a_trace_is_the_same_however_it_was_saved(make, scenes, write_trace, tmp_path, save):
    plain = write_trace(tmp_path / "plain.xml", two_cars(3))
    (other := tmp_path / "other").write_bytes(save(Path(plain).read_text()))
    a, b = (scenes(make("trace", "grid", LONE, trace=file), [0], 1500)[-1] for file in (plain, str(other)))
    np.testing.assert_array_equal(a.position_m, b.position_m)


@pytest.mark.parametrize(
    ("steps", "edit", "message"),
    [
        (two_cars(3), ("</fcd-export>", ""), "not valid XML"),
        (two_cars(3), ("fcd-export", "routes"), "not SUMO's floating car data"),
        (two_cars(3), (" x=", " lon="), "lacks 'x'"),
        (two_cars(3), ("12.5", "12,5"), "bad value.*12,5"),
        (two_cars(3), ('time="2"', 'time="0.5"'), "Times must rise"),
        (two_cars(3), ('id="b"', 'id="a"'), "lists a vehicle twice"),
        ({}, ("", ""), "never has two vehicles"),
        ({t: [(k, 11 + t / 1e4, 49 + k / 1e4, 90, 8) for k in (0, 1)] for t in range(3)}, ("", ""), "longitude"),
    ],
)
def test_a_bad_trace_is_refused_with_its_cause(make, write_trace, tmp_path, steps, edit, message):
    file = Path(write_trace(tmp_path / "trace.xml", steps))
    file.write_text(file.read_text().replace(*edit))
    with pytest.raises(ConfigError, match=message):
        make("trace", "grid", LONE, trace=str(file)).reset(0, np.arange(1), 100)


def test_what_cannot_run_is_refused_at_once(make, tmp_path):
    (net := tmp_path / "town.net.xml").write_text("<net/>")
    for name, map, traffic, options, message in [
        ("kinematic", str(net), LONE, {}, "only on the built-in maps"),
        ("sumo", str(net), Traffic(platoons=1, driven=True), {}, "closed_loop=false"),
        ("sumo", str(net), LONE, {}, "holds no road"),
        ("sumo", str(tmp_path), LONE, {}, "is not a plain file"),
        ("trace", "grid", LONE, {}, "--set trace=FILE"),
        ("trace", "grid", LONE, {"trace": "gone.xml"}, "'gone.xml' does not exist"),
    ]:
        with pytest.raises(ConfigError, match=message):
            make(name, map, traffic, **options)


def test_a_run_refers_to_a_large_trace_and_notices_a_change(write_trace, tmp_path, monkeypatch):
    monkeypatch.setattr(user_files, "MAX_COPY_BYTES", 100)
    values = {"trace": write_trace(tmp_path / "trace.xml", two_cars(3))}
    stored, copies = user_files.packed(values)
    ((name, content),) = copies.items()
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_bytes(content)
    assert user_files.anchored(stored, tmp_path) == values and user_files.short(stored) == {"trace": "trace.xml"}
    write_trace(tmp_path / "trace.xml", two_cars(4))
    assert user_files.packed(values)[0] != stored
    (tmp_path / "trace.xml").unlink()
    with pytest.raises(ConfigError, match=r"too large to copy\. Put its new path in"):
        user_files.anchored(stored, tmp_path)
