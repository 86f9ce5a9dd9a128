"""The unit of a study's work: one policy, trained if need be, with its evaluations."""

import traceback
from pathlib import Path
from typing import NamedTuple, Self

from v2xlab.bridge.errors import V2xlabError
from v2xlab.experiments import files
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.runs.scoring import score


class Failure(NamedTuple):
    cause: str  # for the terminal
    detail: str = ""  # a traceback


class Job(NamedTuple):
    name: str  # the policy's id, and so its folder's name
    title: str
    trials: dict[str, Plan]  # packed plans, by their trial's id
    copies: dict[str, bytes]

    @property
    def plan(self) -> Plan:
        return next(iter(self.trials.values()))

    @property
    def runs(self) -> list[str]:
        return [f"{self.name}/{trial}" for trial in self.trials]

    @property
    def cost(self) -> int:
        """In no unit: an evaluation episode counts as much as 25 training slots. It orders jobs and weighs the bar."""
        slots = sum(stage.slots for stage in self.plan.trainings)
        return slots + 25 * sum(plan.trial.episodes for plan in self.trials.values())

    def left(self, store: Path) -> Self:
        """With only the evaluations that `store` lacks."""
        folder = RunFolder(store / self.name)
        return self._replace(trials={k: plan for k, plan in self.trials.items() if not folder.evaluation(k).exists()})


def execute(job: Job, store: Path) -> Failure | None:
    """Do what `store` lacks of `job`. If another process is at the same policy, wait for it."""
    folder = RunFolder(store / job.name)
    try:
        with files.locked(folder.path):
            folder.fill(job.plan, job.copies)
            if job.plan.training and not folder.is_trained():
                from v2xlab.experiments.runs.training import train

                train(folder, plan=folder.unpacked(job.plan))  # on the GPU and the hosts that are named now
            for name, packed in job.left(store).trials.items():
                score(folder.unpacked(packed), folder).save(folder.evaluation(name))
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, V2xlabError) else f"{type(error).__name__}: {error}"
        return Failure(cause, traceback.format_exc())
    return None
