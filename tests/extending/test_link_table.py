"""The table of links, against a calculation by hand and between the radios."""

import numpy as np
import pandas as pd
import pytest

import v2xlab
from v2xlab.experiments import link_table

EVAL = "eval platoon --agent round-robin --episodes 3 --worlds 2"
TASKS = {"platoon": {}, "downlink": {}, "broadcast": {"road_m": 1000, "density_per_km": 8}}


def test_sinr_and_bits_by_hand(fallback):
    """All send to one station, so the rows of a slot and subchannel hold all that interferes."""
    channel = {"fading": False, "v2i_shadowing_db": 0}
    table = v2xlab.link_table("my_task.py:Upload", "random", episodes=2, channel=channel, **fallback)
    gain_db = 3 + 8 - 5 - (128.1 + 37.6 * np.log10(table.distance_m / 1000))
    signal_mw = 200 * 10 ** (gain_db / 10)
    heard_mw = signal_mw.groupby([table.layout, table.slot, table.subchannel]).transform("sum")
    interference_mw = heard_mw - signal_mw + 10**-11.4
    capacity = 180 * np.log2(1 + signal_mw / interference_mw)
    np.testing.assert_allclose(table.power_dbm, 10 * np.log10(200))
    np.testing.assert_allclose(table.gain_db, gain_db)
    np.testing.assert_allclose(table.signal_dbm, 10 * np.log10(signal_mw))
    np.testing.assert_allclose(table.interference_dbm, 10 * np.log10(interference_mw), atol=1e-6)
    np.testing.assert_allclose(table.sinr_db, 10 * np.log10(signal_mw / interference_mw), atol=1e-6)
    np.testing.assert_allclose(table.delivered_bits, np.minimum(capacity, 1200), rtol=1e-6)
    assert ((table.outcome == "ok") == (capacity >= 1200)).all()
    assert (set(table.outcome), set(table.link), set(table.offered_bits)) == ({"ok", "lost"}, {"v2i"}, {1200})


@pytest.mark.ns3
@pytest.mark.parametrize("task", TASKS)
def test_ns3_gives_numpys_table(task):
    settings = {"episodes": 1, "mobility": "kinematic", **TASKS[task]}
    ns3, numpy = (v2xlab.link_table(task, "random", radio=radio, **settings) for radio in ("ns3", "numpy"))
    assert len(ns3) > 300
    pd.testing.assert_frame_equal(ns3, numpy, rtol=1e-6, atol=1e-6)


def test_bits_add_up_to_the_tasks_own_count(fallback):
    """A downlink transmission takes several subchannels, and so several rows."""
    env = v2xlab.make("downlink", seed=0, worlds=2, **fallback)
    delivered = []
    env.on_report = lambda sent, report: delivered.append(report.bits.sum())
    log = v2xlab.LinkLog(env)
    env.reset()
    while not env.done:
        env.step(np.zeros((2, env.spec.agents, env.spec.choices[0]), int) + len(delivered) % 2)
    table = log.take()
    assert table.delivered_bits.isna().any()
    assert table.delivered_bits.sum() == pytest.approx(sum(delivered))
    assert log.take().empty


def test_a_late_report_has_its_own_slot_and_distance(fallback):
    def table(delay):
        settings = {"channel.report_delay_slots": delay, "payload_kb": 10_000, "episodes_per_layout": 2}
        env = v2xlab.make("downlink", seed=0, **settings, **fallback)
        log = v2xlab.LinkLog(env)
        for _ in range(2):
            env.reset()
            while not env.done:
                env.step(np.ones((1, env.spec.agents, env.spec.choices[0]), int))
        return log.take().drop(columns=["offered_bits", "outcome"])

    late = table(7)
    assert set(late.slot) == set(range(200))
    pd.testing.assert_frame_equal(late, table(0))


def test_a_deaf_receiver_measures_nothing(fallback, edit):
    edit("my_task.py", "self.stations[:, None], (*", "np.roll(self.members, 1, axis=1), (*")  # each to its neighbour
    table = v2xlab.link_table("my_task.py:Upload", "random", episodes=1, channel={"half_duplex": True}, **fallback)
    deaf = table.outcome == "half_duplex"
    assert deaf.any()
    assert (table.sinr_db.isna() == deaf).all()
    assert table[deaf].gain_db.isna().all()


@pytest.mark.ns3
@pytest.mark.parametrize("agent", ["round-robin", "ns3-round-robin"])
def test_the_lte_stack(cli, agent):
    line = f"eval downlink --agent {agent} --episodes 1 --set stations=2 --set vehicles_per_station=2 --links links.csv"
    cli(f"{line} --set payload_kb=10000", radio="ns3-lte")
    table = pd.read_csv("links.csv")
    assert set(table.slot) == set(range(100))
    assert table.delivered_bits.sum() > 0
    assert table.gain_db.isna().all() if agent.startswith("ns3") else table.gain_db.notna().all()


@pytest.mark.parametrize("name", ["links.csv", "new/LINKS.CSV.GZ"])
def test_the_file_is_the_frame_in_any_batch_and_changes_no_score(cli, fallback, monkeypatch, name):
    frame = v2xlab.link_table("platoon", "round-robin", episodes=3, **fallback)
    monkeypatch.setattr(link_table, "_PIECE_ROWS", 700)
    assert cli(f"{EVAL} --links {name} --json")["metrics"] == cli(f"{EVAL} --json")["metrics"]
    saved = pd.read_csv(name).sort_values("layout", kind="stable", ignore_index=True)
    assert (set(saved.layout), set(saved.slot)) == ({0, 1, 2}, set(range(100, 200)))  # without the warm-up
    pd.testing.assert_frame_equal(saved, frame.astype({"link": str, "outcome": str}), atol=1e-4, check_dtype=False)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--links mine.csv", "never overwritten"),
        ("--links mine.csv/links.csv", "Cannot write"),
        ("--links links.xlsx", "ends in .csv or .csv.gz"),
        ("--links links.csv --episodes 10000000", "Ask for fewer episodes"),
    ],
)
def test_a_refusal_leaves_the_folder_as_it_was(cli, home, options, said):
    (home / "mine.csv").write_text("precious")
    before = set(home.iterdir())
    assert said in cli(f"{EVAL} {options}", refused=True)
    assert set(home.iterdir()) == before
    assert (home / "mine.csv").read_text() == "precious"
