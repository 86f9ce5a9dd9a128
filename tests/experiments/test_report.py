import json
import re
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments.report.figures import draw
from v2xlab.experiments.report.page import write_report
from v2xlab.experiments.report.tables import against, tables
from v2xlab.experiments.results import stored
from v2xlab.experiments.results.comparison import difference, estimate, pairs
from v2xlab.experiments.results.index import Cell, Figure, Index
from v2xlab.experiments.results.merging import merged
from v2xlab.experiments.results.outcomes import Outcome, Results
from v2xlab.experiments.spreadsheet import csv_text, read_csv
from v2xlab.experiments.sweeps.definition import PUBLISHED

COMMON = {"radio": "numpy", "mobility": "kinematic", "map": "crossroads", "preset": "standard", "episodes": 4}
T_2 = 4.303  # Student's t for three samples


def made_up(ages, swept=("gap_m",), first_seed=0, figures=()):
    """Results from {(label, *point): each seed's age}; None is a run that has not finished."""
    cells, outcomes = [], {}
    for (label, *values), by_seed in ages.items():
        point = dict(zip(swept, values, strict=True))
        runs = {seed: f"{label}{values}/{seed}" for seed, _ in enumerate(by_seed, first_seed)}
        own = {"point": point, "settings": point, "bounds": {"aoi_ms": 1.5}, "runs": runs}
        cells.append(Cell(label=label, algorithm="x", sees="obs", learner=False, **own))
        found = zip(runs.values(), by_seed, strict=True)
        outcomes |= {run: Outcome({"aoi_ms": age}, 4, {}, []) for run, age in found if age is not None}
    about = {"title": cells[0].label, "task": "platoon", "reference": cells[0].label, "shares": [], "common": COMMON}
    return Results(Index(**about, swept=list(swept), metrics=["aoi_ms"], figures=list(figures), cells=cells), outcomes)


def lines(canvas):
    axes = canvas.axes[0]
    return {bars.get_label(): bars.lines[0].get_xydata().tolist() for bars in axes.containers}


def test_intervals_are_over_seeds_and_differences_over_the_seeds_that_both_have():
    results = made_up({("a", 5): [11, 22, 33, 1000], ("b", 5): [10, 20, 30, None], ("b", 9): [1, 1, 1, 1]})
    ((a, b),) = pairs(results)
    assert estimate(results, b, "aoi_ms") == pytest.approx((20, 0, 20 + T_2 * 10 / 3**0.5), abs=0.01)
    assert difference(results, a, b, "aoi_ms") == pytest.approx((2, 2 - T_2 / 3**0.5, 2 + T_2 / 3**0.5), abs=0.001)


def test_a_figure_may_bound_its_metrics_axis():
    results = made_up({("a", 5): [2, 3], ("a", 9): [40, 41]})
    assert draw(results, Figure(name="f", x="gap_m", y="aoi_ms", ymin=1, ymax=9)).axes[0].get_ylim() == (1, 9)
    low, high = draw(results, Figure(name="f", x="agent", y="aoi_ms", ymin=2)).axes[0].get_xlim()
    assert low == 2 and high > 41
    for axis in ({"ymin": 3, "ymax": 3}, {"ymin": 0, "yscale": "log"}):
        with pytest.raises(ConfigError, match="ymin below ymax"):
            Figure.parse({"name": "f", "x": "agent", "y": "aoi_ms", **axis})


def test_one_policys_intervals_are_over_layouts_and_survive_the_csv(trained, rows):
    folder, printed = trained
    results = stored.read(folder)
    learner, random, *_ = results.index.cells
    assert {name: estimate(results, learner, name).as_json() for name in results.index.metrics} == printed["metrics"]
    ages = [
        [float(r["aoi_ms"]) for r in rows(folder / "layouts.csv") if r["agent"] == c.label] for c in (learner, random)
    ]
    gaps = np.subtract(*ages)
    half = 2.5706 * gaps.std(ddof=1) / 6**0.5
    assert difference(results, learner, random, "aoi_ms")[1:] == pytest.approx(
        (gaps.mean() - half, gaps.mean() + half), rel=1e-3
    )


def test_a_figure_keeps_its_points_and_never_averages_over_another_setting():
    results = made_up({("a", 5, 4): [1, 3], ("a", 25, 4): [3, 5], ("a", 25, 8): [9, 9]}, ("gap_m", "platoon_size"))
    pinned = draw(results, Figure(name="f", x="gap_m", y="aoi_ms", where={"platoon_size": 4}))
    assert lines(pinned) == {"a": [[5, 2], [25, 4]]}
    assert [line.get_xydata().tolist() for line in pinned.axes[0].lines if line.get_label() == "bound"] == [
        [[5, 1.5], [25, 1.5]]
    ]
    assert (pinned.axes[0].get_xlabel(), pinned.axes[0].get_ylabel()) == ("Gap (m)", "AoI (ms)")
    assert lines(draw(results, Figure(name="f", x="gap_m", y="aoi_ms"))) == {
        "a, platoon_size=4": [[5, 2], [25, 4]],
        "a, platoon_size=8": [[25, 9]],
    }


def test_a_policy_has_one_learning_curve_however_often_it_is_evaluated():
    results = made_up({("a", gap, size): [1] for gap in (5, 25) for size in (4, 8)}, ("evaluate.gap_m", "platoon_size"))
    for cell in results.index.cells:
        gap, size = cell.point.values()
        cell.learner, cell.runs = True, {0: f"policy{size}/trial{gap}"}
        results.outcomes[cell.runs[0]] = Outcome({"aoi_ms": gap}, 4, {}, [{"slots": 1, "aoi_ms": size}])
    drawn = draw(results, Figure(name="f", x="training", y="aoi_ms")).axes[0].lines
    assert {line.get_label(): line.get_ydata()[0] for line in drawn} == {
        "a, platoon_size=4": 4,
        "a, platoon_size=8": 8,
        "bound": 1.5,
    }


def test_a_users_text_stays_text(tmp_path, rows):
    label = r"=1+1 <script>x</script> $\bad{$ 50% a_b"
    results = made_up({(label, 5): [1, 2]}, figures=[Figure(name="f", x="gap_m", y="aoi_ms", caption=label)])
    stored.write(results, tmp_path)
    page = write_report(results, tables(results), tmp_path).read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert rows(tmp_path / "results.csv")[0]["agent"] == rows(tmp_path / "tables/means.csv")[0]["agent"] == f"'{label}"
    assert r"\$\textbackslash{}bad\{\$ 50\% a\_b &" in (tmp_path / "tables/means.tex").read_text()
    assert stored.read(tmp_path) == results


@settings(derandomize=True, max_examples=50, deadline=None)
@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), number=st.floats(-1e300, 1e300))
def test_csv_gives_back_what_was_written(tmp_path_factory, text, number):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_bytes(csv_text([{"text": text, "number": number}]).encode())
    (row,) = read_csv(path)
    assert (row["text"], float(row["number"])) == (text, number)


def test_merging_pools_seeds_and_shows_a_setting_that_differs():
    parts = [made_up({("a",): [age]}, (), seed) for seed, age in enumerate([1, 2, 30])]
    for part, gap_m in zip(parts, [5, 5, 25], strict=True):
        part.index.common["gap_m"] = gap_m
    results = merged([*parts, parts[0]])
    assert {cell.title: estimate(results, cell, "aoi_ms").mean for cell in results.index.cells} == {
        "a, gap_m=5": 1.5,
        "a, gap_m=25": 30,
    }
    parts[1].index.cells[0].algorithm = "edited"
    with pytest.raises(ConfigError, match="two different things"):
        merged(parts)


def test_against_counts_the_runs_that_changed():
    table = against(made_up({("a", 5): [1, 2, 3.3]}), made_up({("a", 5): [1, 2, 3], ("a", 9): [1]}), "before")
    assert "2 of 3 runs are equal" in table.caption
    assert table.rows[0].intervals["aoi_ms"].mean == pytest.approx(0.1)


def test_a_runs_page_is_self_contained_and_complete(trained):
    page = (trained[0] / "report.html").read_text()
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert {"map", "subchannels", "aoi_ms-by-training", "aoi_ms-by-agent"} <= set(re.findall(r'alt="([^"]*)"', page))
    assert all(word in page for word in ("numpy", "kinematic", "standard", "with exploration", "paired over layouts"))
    episode = json.loads((trained[0] / "episode.json").read_text())
    assert (len(episode["position_m"]), sum(episode["station"])) == (36, 1)
    assert set(episode["slot"]) <= set(range(100))


@pytest.mark.parametrize("study", sorted(path.name for path in PUBLISHED.iterdir()))
def test_f23_every_published_study_is_whole(study):
    results = stored.read(PUBLISHED / study)
    assert results.outcomes and results.missing == 0


@pytest.mark.slow
@pytest.mark.parametrize("study", ["platoon-headline", "platoon-corners", "downlink-figure-3", "broadcast-learning"])
def test_f23_each_kind_of_published_study_redraws(cli, tmp_path, study):
    assert cli("report", study, "--out", tmp_path, "--json").json()["missing"] == 0
    assert list((tmp_path / "figures").glob("*.pdf"))


def test_f23_a_published_study_is_redrawn_from_its_committed_files(cli, rows, tmp_path):
    assert cli("report", "schedulers-gap", "--out", tmp_path, "--json").json()["missing"] == 0
    runs = [row for row in rows(PUBLISHED / "schedulers-gap" / "results.csv") if row["agent"] == "round-robin"]
    first = rows(tmp_path / "tables" / "means.csv")[0]
    assert float(first["aoi_ms"]) == pytest.approx(np.mean([float(r["aoi_ms"]) for r in runs if r["gap_m"] == "5"]))
    (width_px,) = struct.unpack(">I", (tmp_path / "figures" / "aoi-by-gap.png").read_bytes()[16:20])
    assert width_px == 3.5 * 300
    assert b"/Type3" not in (tmp_path / "figures" / "aoi-by-gap.pdf").read_bytes()
