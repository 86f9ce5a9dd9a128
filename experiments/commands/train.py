"""`v2xlab train`: train a learner, evaluate it beside the baselines, and report."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from v2xlab import agents
from v2xlab.bridge.envs.kinds import config_class
from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files, terminal
from v2xlab.experiments.commands.evaluate import print_scores, summary
from v2xlab.experiments.report import snapshot
from v2xlab.experiments.report.tables import tables
from v2xlab.experiments.results import stored
from v2xlab.experiments.results.index import Cell, Index
from v2xlab.experiments.results.outcomes import Results
from v2xlab.experiments.runs import claiming, resources, user_files
from v2xlab.experiments.runs.folder import RECORD, RunFolder, pack
from v2xlab.experiments.runs.plan import Budget, Plan
from v2xlab.experiments.runs.scoring import Score, score

_OF_A_SITTING = ("device", "gui")  # these may differ when a run is resumed


def train(
    task: str | None,
    agent: str | None,
    values: dict[str, Any],
    out: Path | None,
    minutes: float | None,
    resume: bool,
    checkpoint_s: float,
    as_json: bool,
) -> None:
    if minutes is not None and "slots" in values:
        raise ConfigError("--minutes picks the number of slots, so give either --minutes or --slots.")
    if minutes is not None and not 0 < minutes < 1e6:
        raise ConfigError(f"--minutes {minutes:g} is not possible: give a time above 0 and below a million.")
    if resume and out is None:
        raise ConfigError("--resume needs the run's folder: add --out DIR.")
    with terminal.working():
        resumed = out is not None and resume and RunFolder(out).exists()
        if out is not None and resumed:
            folder, copies = RunFolder(out), {}
            own = {key: value for key, value in values.items() if key not in _OF_A_SITTING}
            if task or agent or own:
                copies = claiming.check_same(folder, task, agent, own)
            packed = folder.record.plan
        else:
            plan = _new_plan(task, agent, values, out, minutes)
            (packed, copies), folder = pack(plan), RunFolder(out or claiming.fresh_folder(plan))
        with claiming.claimed(folder, packed, resume, existed=out is not None and out.exists()):
            folder.fill(packed, copies)
            plan = folder.unpacked(packed)
            if resumed:
                plan = plan.shown(values.get("gui", False))
            _train(plan, folder, checkpoint_s, values.get("device"))
            scored = _compare(plan, folder)
            page = _report(folder, scored)
    if as_json:
        own, *baselines = (summary(*pair) for pair in scored)
        assert plan.training is not None
        more = {"slots": plan.training.slots, "out": str(folder.path), "report": str(page)}
        terminal.print_json(own | more | {"baselines": {one["agent"]: one["metrics"] for one in baselines}})
    else:
        print_scores(scored, len(_headline(scored)))
        print(f"\nAll metrics and the figures: {page}")


def _new_plan(
    task: str | None, agent: str | None, values: dict[str, Any], out: Path | None, minutes: float | None
) -> Plan:
    if not (task and agent):
        raise ConfigError("Name a task and a learner, as in: v2xlab train platoon --agent cmaddpg. See `v2xlab list`.")
    plan = Plan.resolve(task, agent, values)
    if plan.training is None:
        raise ConfigError(f"{agent} is a scheduler, with nothing to train. Run: v2xlab eval {task} --agent {agent}")
    if out is not None:
        claiming.check_vacant(RunFolder(out), pack(plan)[0])
    resources.check_machine([plan])
    resources.warn_if_tight(plan)
    if minutes is None:
        return plan
    from v2xlab.experiments.runs.probe import slots_for

    terminal.say("Timing the learner")
    slots = slots_for(plan, minutes)
    terminal.say(f"--minutes {minutes:g} is --slots {slots} here; give that to repeat this run exactly")
    return Plan.resolve(task, agent, values | {"slots": slots})


def _train(plan: Plan, folder: RunFolder, checkpoint_s: float, device: str | None) -> None:
    from v2xlab.agents import devices
    from v2xlab.experiments.runs import training

    if plan.training is None or folder.is_trained():
        return
    if device not in (None, plan.training.device):
        devices.require(Budget.parse({"slots": 1, "episodes": 1, "device": device}).device)
        folder.record.versions["resumed on"] = device
        files.write_record(folder.path / RECORD, folder.record)
    slots = sum(stage.slots for stage in plan.trainings)
    with terminal.progress(f"Training {user_files.short(plan.agent)} for {slots:,} slots") as advance:
        training.train(folder, checkpoint_s, advance, plan, device)


def _compare(plan: Plan, folder: RunFolder) -> list[tuple[Plan, Score]]:
    """The learner's score and the baselines', each computed once."""
    scored = []
    for one in [plan, *_baselines(plan)]:
        path = folder.evaluation(folder.record.plan.trial_id() if one is plan else one.agent)
        if not path.exists():
            with terminal.progress(f"Evaluating {user_files.short(one.agent)}") as advance:
                score(one, folder, advance).save(path)
        scored.append((one, Score.load(path)))
    return scored


def _baselines(plan: Plan) -> Iterator[Plan]:
    for name in agents.baselines(plan.task, plan.trial.settings["radio"]):
        try:
            yield plan.of_scheduler(name)
        except ConfigError as error:
            terminal.say(f"{name} is left out: {error}")


def _headline(scored: list[tuple[Plan, Score]]) -> list[str]:
    plan, found = scored[0]
    return list(found.by_layout)[: plan.config(plan.trial).spec.main_metrics]


def _report(folder: RunFolder, scored: list[tuple[Plan, Score]]) -> Path:
    from v2xlab.experiments.report.page import write_report

    terminal.say("Writing the report")
    plan = scored[0][0]
    cells = [Cell.of(user_files.short(one.agent), one, pack(one)[0], {}, [one.seed]) for one, _ in scored]
    index = Index(
        title=f"{cells[0].label} on {user_files.short(plan.task)}",
        task=folder.record.plan.task,
        reference=cells[0].label,
        shares=sorted(config_class(plan.task).shares(plan.task)),
        chosen=_headline(scored),
        cells=cells,
    )
    results = Results(index.compact())
    for cell, (one, found) in zip(cells, scored, strict=True):
        results.add(cell.runs[one.seed], found, folder if cell.learner else None)
    stored.write(results, folder.path)
    if episode := snapshot.Snapshot.take(plan, folder):
        files.write_record(folder.path / snapshot.FILE, episode)
    return write_report(results, tables(results), folder.path, episode)
