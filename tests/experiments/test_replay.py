import base64
import html
import itertools
import json
import re
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import v2xlab
from v2xlab import agents
from v2xlab.agents.playing import play
from v2xlab.experiments import files
from v2xlab.experiments.replay import gif, recording
from v2xlab.experiments.replay.gauges import MOST_LINES, GaugeLog, value_range
from v2xlab.experiments.replay.recording import record
from v2xlab.experiments.report.episode import map_figure, subchannel_figure
from v2xlab.experiments.report.snapshot import Snapshot
from v2xlab.experiments.runs.choosing import plan_of
from v2xlab.experiments.runs.scoring import score

FALLBACK = {"radio": "numpy", "mobility": "kinematic"}
ODD_TASK = """
from v2xlab.bridge.tasks.platoon.task import PlatoonTask


class Odd(PlatoonTask):
    def gauges(self):
        return {"</script><img src=x>_ms": super().gauges()["aoi_ms"]}

    def metrics(self):
        return {"<b>{{ 7 * 7 }}": super().metrics()["reward"]}
"""


def data_of(page):
    packed = re.search(r'<script id="data"[^>]*>([^<]*)', page.read_text())[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def transmissions(data, side=0):
    """The page's, as (slot, sender, subchannels, receivers, lost), with nodes by id."""
    links, ids = data["sides"][side]["links"], data["nodes"]["id"]
    subchannel, node = iter(links["subchannel"]), itertools.accumulate(code >> 1 for code in links["receiver"])
    slots = np.repeat(np.arange(data["slots"]), links["perSlot"])
    return [
        (slot, ids[sender], [next(subchannel) for _ in range(uses)], [ids[next(node)] for _ in range(heard)], kind & 1)
        for slot, sender, uses, heard, kind in zip(
            slots, links["sender"], links["subchannels"], links["receivers"], links["kind"], strict=True
        )
    ]


@pytest.fixture(scope="module")
def pair(cli, fallback, tmp_path_factory):
    page = tmp_path_factory.mktemp("replay") / "pair.html"
    ended = cli(
        "replay", "platoon", "--agent", "random", "--beside", "round-robin", "--layout", 2, "--out", page, *fallback
    )
    assert (ended.status, ended.out) == (0, f"Replay: {page}\n")
    return page


def test_the_page_holds_what_the_environment_did(pair):
    expected, ages = [], []
    with v2xlab.make("platoon", seed=0, episodes_per_layout=1, **FALLBACK) as env:
        agent = agents.make_agent("platoon", "random", env.spec, {}, 0)
        list(play(env, agent, env.reset(layout=2**40 + 2)))
        first, start_m = env.reset(), env.scene.position_m[0]
        for slot, _ in enumerate(play(env, agent, first)):
            sent, view = env.last[0], env.view()
            ages.append(view.aoi_ms[0].tolist())
            for k in np.flatnonzero(sent.power_mw[0].any(axis=1)):
                receivers = sorted(set(sent.rx[0, k].tolist()) - {-1})
                failed_update = receivers == [35] and view.aoi_ms[0, k] > 1
                expected.append((slot, 5 * k, [view.subchannel[0, k]], receivers, failed_update))
    data = data_of(pair)
    assert transmissions(data) == expected
    assert any(lost for *_, lost in expected)
    assert np.transpose(data["sides"][0]["gauges"][0]["lines"]).tolist() == ages
    traffic = {name: np.cumsum(steps) for name, steps in data["sides"][0]["traffic"].items()}
    np.testing.assert_allclose(traffic["x"][traffic["scene"] == 0] / 100, start_m[:, 0], atol=0.005)
    assert data["sides"][1]["traffic"] is None  # the same


def test_each_side_has_the_metrics_that_eval_gives_that_layout(pair):
    scores = [score(*plan_of("platoon", name, FALLBACK | {"episodes": 3})) for name in ("random", "round-robin")]
    shown = re.search(r"<td>AoI \(ms\)</td><td>(.*?)</td><td>(.*?)</td>", pair.read_text()).groups()
    assert shown == tuple(f"{found.by_layout['aoi_ms'][2]:.3g}" for found in scores)


def test_the_page_names_no_other_file(pair):
    assert not re.search(r"\b(src|href)=|url\(|@import|://", pair.read_text())


def test_late_reports_without_a_warm_up_are_all_recorded():
    plan = plan_of("downlink", "round-robin", FALLBACK | {"channel.report_delay_slots": 3, "payload_kb": 2000})
    late = record(*plan)
    assert [links.slot for links in late.links] == list(range(100))
    assert all(links.uses.sum() == 3 * 8 for links in late.links)  # each station fills each block
    assert [links.lost.any() for links in late.links] == [False] * 99 + [True]  # the deadline


def test_past_the_limits_less_is_shown_and_the_page_says_so(cli, fallback, tmp_path, monkeypatch):
    words = ["replay", "platoon", "--agent", "cam-first", *fallback, "--set", "platoon_size=14", "--set", "gap_m=5"]
    whole, cut = tmp_path / "whole.html", tmp_path / "cut.html"
    cli(*words, "--out", whole)
    monkeypatch.setattr(recording, "MOST_RECEIVERS", 100)
    monkeypatch.setattr(recording, "MOST_RECORDS", 150)
    said, slots = cli(*words, "--out", cut).err, data_of(cut)["slots"]
    for text in (said, cut.read_text()):
        assert f"first {slots} of 100 slots" in text
        assert "the 8 nearest receivers" in text
    kept = [(slot, a, b, c[:8], d) for slot, a, b, c, d in transmissions(data_of(whole)) if slot < slots]
    assert transmissions(data_of(cut)) == kept
    assert len({re.search("All metrics.*?</table>", page.read_text(), re.S)[0] for page in (whole, cut)}) == 1


@pytest.mark.slow
def test_a_run_plays_beside_a_scheduler_either_way_round(cli, trained, fallback, tmp_path):
    one, other = tmp_path / "one.html", tmp_path / "other.html"
    assert cli("replay", trained[0], "--beside", "random", "--out", one).status == 0
    options = ["--seed", 3, "--set", "gap_m=15", "--out", other, *fallback]
    assert cli("replay", "platoon", "--agent", "random", "--beside", trained[0], *options).status == 0
    assert [transmissions(data_of(one), k) for k in (0, 1)] == [transmissions(data_of(other), k) for k in (1, 0)]
    drawn = files.read_record(trained[0] / "episode.json", Snapshot)
    uses = [(slot, sender, *subchannels) for slot, sender, subchannels, *_ in transmissions(data_of(one))]
    assert list(zip(drawn.slot, drawn.sender, drawn.subchannel, strict=True)) == uses
    assert "<dt>line of sight</dt><dd>along the streets" in (trained[0] / "report.html").read_text()


def test_only_an_earlier_replay_is_overwritten(cli, refused, fallback, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gif, "_MOST_FRAMES", 4)
    words = ["replay", "platoon", "--agent", "random", *fallback]
    for _ in range(2):
        assert cli(*words, "--gif", "new/a.gif").status == 0
    with Image.open("new/a.gif") as animation:
        assert (animation.n_frames, animation.width, animation.info["loop"]) == (4, 880, 0)
    Path("notes").write_text("about v2xlab replay")
    for option, name in itertools.product(["--out", "--gif"], ["notes", "new"]):
        assert "not a replay" in refused(*words, option, name)
    assert Path("notes").read_text() == "about v2xlab replay"
    assert "not a folder" in refused(*words, "--out", "notes/a.html")
    assert "different files" in refused(*words, "--gif", "replay.html")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["platoon"], "Add --agent"),
        (["platoon", "--agent", "random", "--beside", "gredy"], "greedy"),
        (["platoon", "--agent", "random", "--beside", "no/run"], "not a run"),
        (["platoon", "--agent", "random", "--layout", 2**63], "--layout"),
        (["scenario.cc", "--agent", "random"], "no replay"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(refused, fallback, tmp_path, words, cause):
    assert cause in refused("replay", *words, *fallback, "--out", tmp_path / "a.html")
    assert not list(tmp_path.iterdir())


@settings(derandomize=True, max_examples=20, deadline=None)
@given(slots=st.sampled_from([1, 7, 301]), most=st.sampled_from([0, 3, 60]), seed=st.integers(0, 999))
def test_a_gauges_points_are_means_over_their_slots(slots, most, seed):
    rng, log = np.random.default_rng(seed), GaugeLog(20 * slots)
    rows = [rng.choice([np.nan, np.inf, -2, 5, 40], rng.integers(0, most + 1)) for _ in range(slots)]
    for row in rows:
        log.add(row)
    gauge = log.gauge()
    assert gauge.every == (50 if slots == 301 else 1)
    assert gauge.band == (max(map(len, rows)) > MOST_LINES)
    for point, mean in enumerate(gauge.mean):
        columns = itertools.zip_longest(*rows[point * gauge.every :][: gauge.every], fillvalue=np.nan)
        means = [np.mean(known) for column in columns if (known := [v for v in column if np.isfinite(v)])]
        assert mean == pytest.approx(np.mean(means) if means else np.nan, nan_ok=True)
    low, high = value_range([gauge])
    assert low < high
    assert not ((gauge.lines < low - 1e-9) | (gauge.lines > high + 1e-9)).any()


def test_an_episode_file_of_the_first_release_is_still_drawn(tmp_path):
    (tmp_path / "episode.json").write_text(
        '{"format": 1, "roads_m": [[[0, 0], [0, 90]]], "position_m": [[0, 60], [NaN, NaN], [0, 0]], '
        '"group": [0, -1, -1], "station": [false, false, true], "slot": [4, 5], "subchannel": [1, 0], '
        '"sender": [0, 7], "to_station": [true, false], "delivered": [false, true], "slots": 100, "subchannels": 3}'
    )
    old = files.read_record(tmp_path / "episode.json", Snapshot)
    low_m, high_m = map_figure(old).axes[0].get_ylim()
    assert -30 < low_m < 0 < 60 < high_m < 90
    assert [line.get_xydata().tolist() for line in subchannel_figure(old).axes[0].lines] == [[], [[4.5, 1]]]


def test_a_view_renders_each_slots_links():
    env = v2xlab.parallel_env("downlink", render_mode="rgb_array", **FALLBACK)
    env.reset(seed=0)
    idle = env.render()
    env.step({name: np.ones_like(env.action_space(name).sample()) for name in env.agents})
    assert idle.shape == (480, 640, 3)
    assert (env.render() != idle).any()


def browsed(page, script, folder, fragment=""):
    """What `script`, the body of an async function, returns once the page is ready; and the page's errors."""
    watch = (
        "<script>const errors = []; onerror = onunhandledrejection = (e) => errors.push(`${e.reason ?? e}`);</script>"
    )
    # Virtual time runs far ahead of real frames, so frames are made of timers.
    watch += "<script>requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 100);</script>"
    drive = f"""<script>ready.then(async (player) => {{ {script} }}).catch((e) => errors.push(e.stack)).then(
        (found) => document.body.setAttribute("data-found", JSON.stringify([found, errors])));</script>"""
    driven = folder / "driven.html"
    driven.write_text(page.read_text().replace("<title>", f"{watch}<title>", 1).replace("</body>", f"{drive}</body>"))
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    options += [f"--user-data-dir={folder / 'profile'}", "--window-size=1300,900", "--virtual-time-budget=60000"]
    dom = subprocess.run(
        ["chromium", *options, driven.as_uri() + fragment], capture_output=True, text=True, timeout=300
    )
    return json.loads(html.unescape(re.search('<body data-found="([^"]*)"', dom.stdout)[1]))


@pytest.mark.browser
def test_the_page_plays_scrubs_zooms_and_follows(pair, tmp_path):
    script = Path(__file__).with_name("replay_user.js").read_text()
    found, errors = browsed(pair, script, tmp_path, "#slot=40")
    assert errors == []
    assert found.pop("links") == [
        [sender, subchannels, receivers]
        for slot, sender, subchannels, receivers, _ in transmissions(data_of(pair))
        if slot == 70
    ]
    assert found.pop("afterTwoSeconds") == pytest.approx(70 + 2 * 5, abs=1)
    assert found == {
        "opened": "40 of 100 ms",
        "scrubbed": "70 of 100 ms",
        "redrawnByScrubbing": [True] * 8,
        "sameOnReturning": True,
        "address": "#slot=70",
        "stepped": [71, 66, 0],
        "staysPaused": True,
        "atTheEnd": [99, "Play"],
        "gridClicked": 25,
        "zoomed": [1.5, 1.5],
        "dragged": [50, 30],
        "hovered": "station 0",
        "followed": [0, 0],
        "viewReset": True,
    }


@pytest.mark.browser
def test_a_users_task_plays_by_itself_and_its_text_stays_text(cli, fallback, tmp_path):
    (task := tmp_path / "<i>&.py").write_text(ODD_TASK)
    assert cli("replay", f"{task}:Odd", "--agent", "random", "--out", tmp_path / "a.html", *fallback).status == 0
    script = """await new Promise((wake) => setTimeout(wake, 1000));
        const text = (query) => document.querySelector(query).textContent;
        return [player.slot > 0, text("h1"), text(".head dt"), document.querySelector(".charts canvas").ariaLabel];"""
    texts = ["random on <i>&.py:Odd", "<b>{{ 7 * 7 }}", "</script><img src=x> (ms) over time"]
    assert browsed(tmp_path / "a.html", script, tmp_path) == [[True, *texts], []]
