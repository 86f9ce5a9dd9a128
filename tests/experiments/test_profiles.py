"""Metrics that are curves, from a user's task to the report."""

import numpy as np
import pytest
import safetensors.numpy

from v2xlab.experiments import files, statistics
from v2xlab.experiments.report import figures
from v2xlab.experiments.results import stored
from v2xlab.experiments.results.index import Cell, Index
from v2xlab.experiments.results.outcomes import Results
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.runs.scoring import Score, score

TASK = """
import numpy as np

from v2xlab.bridge.contracts import Profile
from v2xlab.bridge.tasks.platoon.task import PlatoonTask


class Curved(PlatoonTask):
    def profiles(self):
        k = self._layouts[:, None] % 128
        total, count = (k == 0) * [1.0, 0, 0] + [0, 0.5, 0], (k + 1) * [1.0, 0, 0] + [0, 1, 0]
        return {"pdr_by_gap": Profile("gap_m", "pdr", np.array([0.0, 10, 20]), total, count)}
"""
POOLED = {"gap_m": [0, 10, 20], "pdr": [pytest.approx(1 / 6), 0.5, None]}  # of three layouts; their mean is 1 / 3


@pytest.fixture
def task(tmp_path):
    (tmp_path / "curved.py").write_text(TASK)
    return f"{tmp_path / 'curved.py'}:Curved"


def test_eval_pools_the_counts_of_the_layouts_asked_for(cli, fallback, task):
    batches = ["--episodes", 6, "--worlds", 2, "--set", "episodes_per_layout=2"]  # a fourth layout fills the last batch
    found = cli("eval", task, "--agent", "random", *fallback, *batches, "--json").json()
    assert found["metrics"]["pdr_by_gap"] == POOLED
    assert found["sight"] == "axes"


@pytest.mark.parametrize("seeds", [[0], [0, 1]])
def test_results_keep_and_draw_the_curve(task, tmp_path, seeds):
    plan = Plan.resolve(task, "random", {"radio": "numpy", "mobility": "kinematic", "episodes": 3})
    cell = Cell.of("random", plan, plan, {}, seeds)
    written = Results(Index(title="", task=task, reference="random", shares=[], cells=[cell]))
    score(plan, None).save(tmp_path / "score")
    for run in cell.runs.values():
        written.add(run, Score.load(tmp_path / "score"), None)
    stored.write(written, tmp_path)
    results = stored.read(tmp_path)
    assert [run.profiles["pdr_by_gap"].pooled() for run in results.outcomes.values()] == [POOLED] * len(seeds)
    (line,) = figures.draw(results, figures.default_figures(results)[-1]).axes[0].lines
    np.testing.assert_allclose(line.get_xydata(), [[0, 1 / 6], [10, 0.5], [20, np.nan]])


def test_a_score_from_before_profiles_opens(tmp_path):
    notes = {"by_layout": ["reward"], "episodes": 2, "slots_per_s": 1.0, "versions": {}}
    files.write_tensors(tmp_path / "old", safetensors.numpy.save, {"reward": np.ones(2)}, notes)
    assert Score.load(tmp_path / "old").profiles == {}


def test_a_ratio_of_many_packets_has_students_interval_up_to_1():
    found = statistics.interval([0.98, 0.99], "prr_150m", False, 2)
    assert found == pytest.approx((0.985, 0.985 - 12.706 * 0.005, 1), abs=1e-5)
