"""Training a plan's learner into its folder, from wherever it last stopped."""

import logging
import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from v2xlab.agents.training import Trainer
from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files
from v2xlab.experiments.runs import checkpoints
from v2xlab.experiments.runs.folder import CURVE, EVENTS, PROGRESS, RunFolder
from v2xlab.experiments.runs.plan import Plan, Training
from v2xlab.experiments.spreadsheet import csv_text
from v2xlab.experiments.versions import source_digest

log = logging.getLogger(__name__)
_TUNING_FROM = 0.5  # of the learner's schedules: exploration has mostly ended there, and learning has not


def train(
    folder: RunFolder,
    checkpoint_s: float = 30.0,
    advance: Callable[[float], None] | None = None,
    plan: Plan | None = None,
    device: str | None = None,
) -> None:
    """The result is the same however often it is stopped.

    Args:
        advance: Is told the share that is done.
        plan: The folder's, unpacked, with any changes that have no effect on the result.
        device: Where to train, if not where the plan says.
    """
    plan = plan or folder.unpacked(folder.record.plan)
    if folder.record.versions["source"] != source_digest():
        log.warning("%s began under other v2xlab code, so it may not equal an uninterrupted run.", folder.path)
    stages, (first, curve, state) = plan.trainings, checkpoints.load_progress(folder)
    device = device or stages[0].device
    learner = checkpoints.fresh_learner(plan, plan.config(stages[0]).spec)
    with _tensorboard(folder.path / EVENTS) as show:
        journal = _Journal(folder, stages, curve, show, checkpoint_s, advance)
        for number, stage in list(enumerate(stages))[first:]:
            last = stage is stages[-1]
            with plan.config(stage).open(plan.seed) as env:
                trainer = Trainer(env, learner, stage.slots, stage.threads, _TUNING_FROM if number else 0, last, device)
                if state:
                    trainer.restore(state)
                    state = None
                journal.follow(trainer, number)
                if last:
                    journal.write_curve()
                    checkpoints.save_policy(folder, plan, learner, env, device)
    (folder.path / PROGRESS).unlink(missing_ok=True)


@dataclass
class _Journal:
    """What a training leaves behind as it goes: its curve, its events and its checkpoints."""

    folder: RunFolder
    stages: list[Training]
    curve: checkpoints.Curve
    show: Callable[[checkpoints.Curve], None]
    checkpoint_s: float
    advance: Callable[[float], None] | None

    def __post_init__(self) -> None:
        self._due_s = time.monotonic() + self.checkpoint_s
        self.show(self.curve)

    def follow(self, trainer: Trainer, stage: int) -> None:
        """Play the episodes that are left of the numbered `stage`."""
        before, total = (sum(one.slots for one in stages) for stages in (self.stages[:stage], self.stages))
        while not trainer.finished:
            slots, metrics, diagnostics = trainer.episode()
            if metrics:
                own = {f"learner.{name}": float(value) for name, value in diagnostics.items()}
                self.curve.append({"slots": before + slots} | metrics | own)
                self.show(self.curve[-1:])
            if trainer.resumable and not trainer.finished and time.monotonic() >= self._due_s:
                self._save(trainer, stage)
            if self.advance:
                self.advance(min(1, (before + slots) / total))

    def write_curve(self) -> None:
        rows = [{"phase": "training"} | row for row in self.curve]
        files.write(self.folder.path / CURVE, csv_text(rows, ["phase", "slots"]))

    def _save(self, trainer: Trainer, stage: int) -> None:
        try:
            checkpoints.save_progress(self.folder, stage, trainer, self.curve)
            self._due_s = time.monotonic() + self.checkpoint_s
        except ConfigError as error:
            log.warning("Training goes on, but would resume from the start: %s", error)
            self._due_s = math.inf


@contextmanager
def _tensorboard(folder: Path) -> Iterator[Callable[[checkpoints.Curve], None]]:
    """Events are written anew on resuming, so that none is there twice.

    `SummaryWriter` writes from a thread, where a full disk would go unnoticed and block the training.
    """
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with closing(EventsWriter(str(folder.absolute() / "events"))) as writer:

        def show(rows: checkpoints.Curve) -> None:
            for row in rows:
                for name in (name for name in row.keys() - {"slots"} if math.isfinite(row[name])):
                    summary = scalar(f"training/{name}", row[name])
                    writer.write_event(Event(wall_time=time.time(), step=int(row["slots"]), summary=summary))
            writer.flush()

        yield show
