"""What a study's missing runs would cost here, from a brief timing of each entry."""

import time
from collections.abc import Sequence
from pathlib import Path

from v2xlab import agents
from v2xlab.agents.evaluation import in_batches
from v2xlab.agents.playing import play
from v2xlab.bridge.contracts import FIRST_EVALUATION_LAYOUT
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.sweeps.jobs import Job
from v2xlab.experiments.sweeps.study import Study

_TIMED_S = 1.0


def seconds_by_run(study: Study, jobs: Sequence[Job], store: Path) -> dict[str, float]:
    """On one core, by "POLICY/TRIAL". An entry is timed at the first point that needs each pair of simulators."""
    missing = {run for job in jobs for run in job.runs}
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
                for stage in plan.trainings:
                    if (kind := (cell.label, stage.simulators)) not in slot_s:
                        slot_s[kind] = 1 / training_slots_per_s(plan.model_copy(update={"training": stage}), 1.0)
                    seconds[run] += slot_s[kind] * stage.slots
    return seconds


def _episode_s(plan: Plan) -> float:
    """From the evaluation's first batch. One that takes long is left off, and the rest taken to go on at its pace."""
    config = plan.config(plan.trial)
    agent = agents.make_agent(plan.task, plan.agent, spec := config.spec, plan.agent_settings, plan.seed)
    config, _, batches = in_batches(config, agent, plan.trial.episodes)
    per_layout = config.options.episodes_per_layout
    ends_s: list[float] = []  # of each slot; the first holds the layouts' start and any planning
    with config.open(plan.seed) as env:
        env.start()
        started_s, left_s = time.perf_counter(), 0.0
        firsts = (env.reset(layout=None if n else FIRST_EVALUATION_LAYOUT) for n in range(config.warm_ups + per_layout))
        for _ in (slot for first in firsts for slot in play(env, agent, first)):
            ends_s.append(time.perf_counter() - started_s)
            if (timed_s := ends_s[-1] - ends_s[0]) > _TIMED_S:
                left = config.warm_up_slots + per_layout * spec.episode_slots - len(ends_s)
                left_s = left * timed_s / (len(ends_s) - 1)
                break
        else:
            env.metrics()
        batch_s = time.perf_counter() - started_s + left_s
    return batches * batch_s / plan.trial.episodes
