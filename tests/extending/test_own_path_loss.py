"""A user's path loss, against its formula and against the channel that it replaces."""

import numpy as np
import pandas as pd
import pytest

import v2xlab
from v2xlab.experiments.runs.folder import pack
from v2xlab.experiments.runs.plan import Plan

MODEL = "my_path_loss.py:dual_slope"
STILL = {"fading": False, "v2v_shadowing_db": 0, "v2i_shadowing_db": 0}


def links(fallback, task="platoon", **settings):
    return v2xlab.link_table(task, "random", episodes=2, **fallback | settings)


@pytest.mark.parametrize(("preset", "carrier_ghz"), [("standard", 2.0), ("3gpp", 5.9)])
@pytest.mark.parametrize("range_m", [0, 10_000])
def test_gains_follow_the_formula(fallback, preset, carrier_ghz, range_m):
    channel = STILL | {"path_loss_fn": MODEL, "range_m": range_m}
    table = links(fallback, preset=preset, map="highway", gap_m=60, channel=channel).query("link == 'v2v'")
    distance_m = table.distance_m.to_numpy()
    assert distance_m.min() < 100 < distance_m.max()
    friis_db = 20 * np.log10(4 * np.pi * distance_m * carrier_ghz * 1e9 / 299_792_458)
    loss_db = friis_db + np.where(distance_m > 100, 20 * np.log10(distance_m / 100), 0)
    # Two antennas of 3 dBi and a noise figure of 9 dB. The example rounds Friis's constant by 0.002 dB.
    np.testing.assert_allclose(table.gain_db, 6 - 9 - loss_db, atol=0.003)


@pytest.mark.parametrize("settings", [{}, {"preset": "3gpp"}, {"task": "downlink"}])
def test_returning_the_presets_loss_changes_nothing(fallback, home, settings):
    (home / "same.py").write_text("def loss(paths):\n    return paths.preset_db")
    own = links(fallback, **settings, channel={"path_loss_fn": "same.py:loss"})
    pd.testing.assert_frame_equal(own, links(fallback, **settings), check_exact=True)


def test_a_lopsided_model_is_the_same_both_ways_and_under_a_range(fallback, home):
    (home / "odd.py").write_text("def loss(paths):\n    return paths.preset_db + paths.position_m[0, :, 0] % 10")
    every, near = (links(fallback, channel={"path_loss_fn": "odd.py:loss", "range_m": r}) for r in (0, 10**5))
    pd.testing.assert_frame_equal(every, near, rtol=1e-9)


def test_an_edit_does_not_reach_a_running_environment(platoon, edit):
    env = platoon(channel={"path_loss_fn": MODEL})
    before = env.reset(seed=0).obs
    edit("my_path_loss.py", "32.45", "50")
    assert (env.reset(seed=0).obs == before).all()
    assert (platoon(channel={"path_loss_fn": MODEL}).reset(seed=0).obs != before).any()


@pytest.mark.parametrize("radio", ["ns3", "ns3-lte"])
def test_ns3_refuses_it(cli, radio):
    said = cli(f"eval downlink --agent random --set channel.path_loss_fn={MODEL}", radio=radio, refused=True)
    assert f"the radio {radio} does not call. Add --radio numpy" in said


def test_it_is_part_of_a_runs_identity_and_named_in_results(cli, fallback, edit, home):
    def identity(model):
        plan, copies = pack(Plan.resolve("platoon", "random", fallback | {"channel.path_loss_fn": model}))
        assert len(copies) == bool(model)
        return plan.policy_id()

    options = f"platoon --agent random --set channel.path_loss_fn={MODEL}"
    assert cli(f"eval {options} --episodes 1 --json")["path_loss"] == MODEL
    cli(f"replay {options}")
    assert "path loss" in (home / "replay.html").read_text().partition("<script")[0]
    before = identity(MODEL)
    edit("my_path_loss.py", "32.45", "33")
    assert len({identity(""), before, identity(MODEL)}) == 3
