"""The shipped policies. They are also run folders of the first format, which every later release must open."""

import shlex

import pytest

from v2xlab.bridge.tasks import TASKS
from v2xlab.experiments.inputs import given_settings
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.runs.pretrained import command, pretrained

# What any sound policy reaches even on a few layouts: the age in ms, and the delivery.
FLOORS = {"cmaddpg-10x25m": (3.8, 0.97), "mappo-10x35m": (11, 0.88)}


@pytest.mark.parametrize("name", pretrained("platoon"))
def test_a_pretrained_policy_is_found_by_name_and_is_good(cli, fallback, name):
    found = cli("eval", "platoon", "--agent", name, "--episodes", 16, "--json", *fallback).json()["metrics"]
    aoi_ms, delivery = FLOORS.get(name, (2.45, 0.98))
    assert found["aoi_ms"]["mean"] < aoi_ms and found["cam_delivery"]["mean"] > delivery


@pytest.mark.parametrize("name", pretrained("downlink"))
@pytest.mark.slow
def test_a_pretrained_station_beats_the_best_local_scheduler(cli, fallback, name):
    def success(agent):
        return cli("eval", "downlink", "--agent", agent, "--episodes", 32, "--json", *fallback).json()["metrics"]

    assert success(name)["success_rate"]["mean"] > success("earliest-finish")["success_rate"]["mean"] + 0.04


@pytest.mark.slow
def test_the_pretrained_broadcaster_is_fresher_than_mode_4(cli, fallback):
    short = ["--episodes", 1, "--set", "road_m=400", "--set", "density_per_km=200", "--json", *fallback]
    learned, ruled = (cli("eval", "broadcast", "--agent", name, *short).json()["metrics"] for name in ("mappo", "sps"))
    assert learned["aoi_ms"]["mean"] < 0.75 * ruled["aoi_ms"]["mean"] and learned["prr_150m"]["mean"] > 0.97


@pytest.mark.parametrize(("of_task", "name"), [(task, name) for task in TASKS for name in pretrained(task)])
def test_its_command_names_the_very_run(of_task, name):
    """It fails when a setting has been added to the task without an entry in `ADDITIONS`."""
    plan = pretrained(of_task)[name].record.plan
    _, _, task, _, agent, _, seed, _, slots, *settings = shlex.split(command(plan))
    values = given_settings(None, settings[1::2], {"seed": int(seed), "slots": int(slots)})
    assert Plan.resolve(task, agent, values).policy_id() == plan.policy_id()


def test_every_learner_has_one(cli):
    task = cli("list", "--json").json()["tasks"]["platoon"]
    assert {"cmaddpg", "maddpg-global", "maddpg-decentralized", "ddpg-centralized", "mappo"} <= set(task["pretrained"])


def test_settings_that_a_pretrained_policy_does_not_fit_are_refused(refused, fallback):
    assert "does not fit" in refused("eval", "platoon", "--agent", "mappo", "--set", "platoons=5", *fallback)
