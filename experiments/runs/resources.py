"""Whether this machine has what some plans need, found out before any of them starts."""

from collections.abc import Iterable
from typing import cast

from v2xlab import agents
from v2xlab.agents.base import Learner
from v2xlab.bridge.envs import limits
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.fitting import SMALLER_LEARNER
from v2xlab.experiments.runs.plan import Plan

_PROCESS_BYTES = 400_000_000  # Python with torch, and the simulators, before they hold anything


def check_machine(plans: Iterable[Plan]) -> None:
    """Try each device and start each simulator once, so that a lack of one shows now and not after the training."""
    plans = list(plans)
    for device in {stage.device for plan in plans for stage in plan.trainings} - {"cpu"}:
        from v2xlab.agents import devices

        devices.require(device)
    needed = {stage.simulators: (plan, stage) for plan in plans for stage in (plan.training, plan.trial) if stage}
    for plan, stage in needed.values():
        with plan.config(stage).open(plan.seed) as env:
            env.start()


def memory_bytes(plan: Plan) -> int:
    """About the most that the plan's training or its evaluation takes."""
    needs = [plan.config(plan.trial).memory_bytes]
    for stage in plan.trainings:
        config, learner = plan.config(stage), cast(type[Learner], agents.agent_class(plan.task, plan.agent))
        own = learner.settings_for(config.spec, plan.agent_settings)
        needs.append(config.memory_bytes + learner.memory_bytes(config.spec, own, config.options.worlds))
    return _PROCESS_BYTES + max(needs)


def warn_if_tight(plan: Plan) -> None:
    limits.warn_if_tight(
        f"A run of {user_files.short(plan.agent)}", memory_bytes(plan), f"use fewer worlds, or {SMALLER_LEARNER}"
    )


def workers_that_fit(plans: Iterable[Plan], workers: int, insisted: bool) -> int:
    """As many of `workers` as have room for the largest of `plans`; all of them, with a warning, if `insisted` on."""
    largest = max(plans, key=memory_bytes)
    warn_if_tight(largest)
    if insisted and workers > 1:
        limits.warn_if_tight(f"{workers} runs at a time", workers * memory_bytes(largest), "lower --jobs")
    return workers if insisted else max(1, min(workers, limits.machine_bytes() // memory_bytes(largest)))
