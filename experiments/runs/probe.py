"""How fast a plan trains here, from a few seconds of a learner that is then thrown away."""

import time
from contextlib import suppress

from v2xlab.agents.base import Batch
from v2xlab.agents.training import Trainer
from v2xlab.experiments.runs.checkpoints import fresh_learner
from v2xlab.experiments.runs.plan import Plan

_WARM_UP_S = 8.0  # the longest wait for a first report
_LONGEST_S = 20.0


class _Enough(Exception):
    """Ends the probe within an episode, which may take a slow learner minutes."""


def training_slots_per_s(plan: Plan, steady_s: float = 3.0) -> float:
    """Summed over worlds, after the learner's warm-up, with the starts of layouts counted in.

    A warm-up lasts until the updates report no figure of a new name. Timing runs from one report to a later one, so
    that a learner that updates in bursts is timed over whole cycles. One that reports nothing is timed at the end.
    """
    assert plan.training is not None
    with plan.config(plan.training).open(plan.seed) as env:
        learner = fresh_learner(plan, env.spec)
        update = learner.update
        env.start()
        started_s = time.perf_counter()
        env.reset(layout=0)
        layout_start_s = time.perf_counter() - started_s
        ends_s: list[float] = []  # of each step, on a clock that stands while layouts start
        reports: list[int] = []  # the steps whose update reported
        names: set[str] = set()

        def timed_update(batch: Batch) -> None:
            if figures := update(batch):
                if not figures.keys() <= names:  # as when losses follow the counts of mere exploration
                    names.update(figures)
                    reports.clear()
                reports.append(len(ends_s))
            ends_s.append(time.perf_counter() - started_s)
            steady = reports and ends_s[reports[-1]] - ends_s[reports[0]] > steady_s
            if steady or ends_s[-1] > (_LONGEST_S if names else _WARM_UP_S):
                raise _Enough

        learner.update = timed_update  # type: ignore[method-assign]
        trainer = Trainer(env, learner, 10**12, plan.training.threads, device=plan.training.device)
        started_s = time.perf_counter()
        lengths: list[int] = []  # of the scored episodes: a scenario's may end early
        with suppress(_Enough):
            while True:
                started_s += layout_start_s * trainer.resumable
                before = trainer.slots
                trainer.episode()
                lengths += [] if env.warm_up else [(trainer.slots - before) // env.worlds]
    first, last = (reports[0], reports[-1]) if len(reports) > 1 else (len(ends_s) // 2 - 1, len(ends_s) - 1)
    step_s = (ends_s[last] - (ends_s[first] if first >= 0 else 0.0)) / (last - first)
    episode_slots = sum(lengths) / len(lengths) if lengths else env.spec.episode_slots
    layout_slots = env.config.warm_up_slots + env.config.options.episodes_per_layout * episode_slots
    return env.worlds / (step_s + layout_start_s / layout_slots)


def slots_for(plan: Plan, minutes: float) -> int:
    """The budget that trains for about `minutes`, in whole episodes of every world where there is time for one."""
    assert plan.training is not None
    config = plan.config(plan.training)
    slots = training_slots_per_s(plan, steady_s=min(3.0, max(0.3, 3 * minutes))) * 60 * minutes
    worlds = config.options.worlds
    episode = worlds * config.spec.episode_slots
    grain = episode if slots > 4 * episode else worlds
    return max(1, round(slots / grain)) * grain
