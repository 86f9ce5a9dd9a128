"""What a study's missing runs would cost here, from a brief timing of each entry."""

import math
from collections.abc import Sequence
from pathlib import Path

from v2xlab import agents
from v2xlab.agents.evaluation import evaluate
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.sweeps.jobs import Job
from v2xlab.experiments.sweeps.study import Study

_TIMED_SLOTS = 3200


def seconds_by_run(study: Study, jobs: Sequence[Job], store: Path) -> dict[str, float]:
    """On one core, by "POLICY/TRIAL". An entry is timed at the first point that needs each pair of simulators."""
    missing = {f"{job.name}/{trial}" for job in jobs for trial in job.trials}
    untrained = {job.name for job in jobs if not RunFolder(store / job.name).is_trained()}
    slot_s, episode_s, seconds = dict[object, float](), dict[object, float](), dict[str, float]()
    for cell, plan, _, _ in study.planned:
        for run in cell.runs.values():
            if run not in missing or run in seconds:
                continue
            if (kind := (cell.label, plan.trial.simulators)) not in episode_s:
                episode_s[kind] = _episode_s(plan)
            seconds[run] = episode_s[kind] * plan.trial.episodes
            if plan.training and (policy := run.partition("/")[0]) in untrained:
                from v2xlab.experiments.runs.probe import training_slots_per_s

                untrained.remove(policy)
                if (kind := (cell.label, plan.training.simulators)) not in slot_s:
                    slot_s[kind] = 1 / training_slots_per_s(plan, steady_s=1.0)
                seconds[run] += slot_s[kind] * sum(stage.slots for stage in plan.trainings)
    return seconds


def _episode_s(plan: Plan) -> float:
    config = plan.config(plan.trial)
    spec, episodes = config.spec, min(plan.trial.episodes, math.ceil(_TIMED_SLOTS / config.spec.episode_slots))
    agent = agents.make_agent(plan.task, plan.agent, spec, plan.agent_settings, plan.seed)
    with_warm_up = 1 + config.warm_ups / min(config.options.episodes_per_layout, plan.trial.episodes)
    return with_warm_up * spec.episode_slots / evaluate(config, agent, plan.seed, episodes).slots_per_s
