"""Plans across tasks, radios and releases: what each stage gets, and which runs are compared."""

import pytest

from v2xlab import ConfigError, agents
from v2xlab.agents.evaluation import evaluate
from v2xlab.bridge.envs.config import EnvConfig
from v2xlab.bridge.tasks import TASKS
from v2xlab.experiments.commands.replay import _beside
from v2xlab.experiments.commands.train import _baselines
from v2xlab.experiments.results import comparison
from v2xlab.experiments.results.index import Cell, Index
from v2xlab.experiments.results.merging import merged
from v2xlab.experiments.results.outcomes import Outcome, Results
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.runs.pretrained import pretrained

FALLBACK = {"radio": "numpy", "mobility": "kinematic"}
LTE = {"radio": "ns3-lte", "mobility": "kinematic"}


def finished(*plans):
    cells = [Cell.of(plan.agent, plan, plan, {}, [plan.seed]) for plan in plans]
    index = Index(title="", task=plans[0].task, reference=plans[0].agent, shares=[], cells=cells)
    return Results(index.compact(), {run: Outcome({}, 1, {}, []) for cell in cells for run in cell.runs.values()})


@pytest.mark.parametrize(
    ("task", "values", "batching"),
    [
        ("downlink", {"evaluate.radio": "ns3-lte"}, (8, 1)),
        ("downlink", {"evaluate.radio": "ns3-lte", "worlds": 3}, (3, 1)),
        ("platoon", {"evaluate.closed_loop": True, "evaluate.leader_profile": "braking"}, (8, 1)),
        ("platoon", {"evaluate.preset": "3gpp"}, (64, 2)),
    ],
)
def test_fine_tuning_is_batched_as_its_own_scenario_allows(task, values, batching):
    settings = Plan.resolve(task, "mappo", FALLBACK | values | {"tuning_slots": 1}).tuning.settings
    assert (settings["worlds"], settings["episodes_per_layout"]) == batching


def test_fine_tuning_at_another_size_is_refused_although_the_policy_fits():
    Plan.resolve("downlink", "qmix", values := FALLBACK | {"evaluate.stations": 4})
    with pytest.raises(ConfigError, match="tuning_slots goes on"):
        Plan.resolve("downlink", "qmix", values | {"tuning_slots": 1})


def test_a_stored_window_stays_shut():
    plan = Plan.resolve("platoon", "random", FALLBACK)
    plan.trial.settings["gui"] = True
    assert not any(plan.evaluated_with(changes).trial.settings["gui"] for changes in ({}, {"gap_m": 9}))


def test_on_the_lte_stack_a_learner_is_paired_with_the_schedulers_that_suit_it():
    plan = Plan.resolve("downlink", "qmix", LTE)
    pairs = comparison.pairs(finished(plan, *_baselines(plan)))
    assert [other.label for _, other in pairs] == ["random", "earliest-finish", "ns3-proportional-fair"]
    too_narrow = Plan.resolve("downlink", "qmix", LTE | {"subchannels": 13})
    assert [one.agent for one in _baselines(too_narrow)] == ["random", "earliest-finish"]


def test_a_scheduler_of_the_stack_can_be_replayed_beside_any_agent():
    second, _ = _beside(Plan.resolve("downlink", "round-robin", LTE), "ns3-round-robin")
    assert second.trial.settings["channel.lte_scheduler"] == "round-robin"


def test_a_stored_run_keeps_the_reward_that_it_was_trained_with():
    old = pretrained("platoon")["mappo"].record.plan
    assert "crowding_slope" not in old.training.settings
    plans = [old, old.evaluated_with({"gap_m": 35}), old.of_scheduler("random"), Plan.resolve("platoon", "mappo", {})]
    assert [plan.config(plan.trial).settings.crowding_slope for plan in plans] == [20, 20, 20, 50]
    assert old.config(old.training).settings.crowding_slope == 20


def test_a_run_of_the_first_release_pairs_and_pools_with_todays():
    old = pretrained("platoon")["mappo"].record.plan
    assert "closed_loop" not in old.trial.settings
    assert len(list(comparison.pairs(finished(old, old.of_scheduler("random"))))) == 1
    new = Plan.resolve("platoon", "mappo", old.flat() | {"seed": 1, "crowding_slope": 20})
    parts = [finished(old), finished(new)]
    del parts[0].index.common["tuning_slots"]
    index = merged(parts).index
    assert (index.swept, [list(cell.runs) for cell in index.cells]) == ([], [[1, 0]])


@pytest.mark.parametrize("task", TASKS)
def test_the_agents_listed_are_those_that_can_run(task):
    spec = EnvConfig.resolve(task, FALLBACK).spec
    willing = [name for name in agents.agent_names(task) if not agents.agent_class(task, name).refuses(spec)]
    assert agents.suitable_names(task) == willing


def test_what_a_scheduler_spares_changes_no_metric():
    config = EnvConfig.resolve("downlink", FALLBACK | {"worlds": 2})
    sparing, plain = (agents.make_agent("downlink", "proportional-fair", config.spec, {}, 0) for _ in range(2))
    plain.spares = {}
    first, second = (evaluate(config, agent, 0, 2).by_layout for agent in (sparing, plain))
    assert sparing.spares and all((first[name] == second[name]).all() for name in second)
