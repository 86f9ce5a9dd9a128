"""Training a plan's learner into its folder, from wherever it last stopped."""

import logging
import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from v2xlab.agents.training import Trainer
from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files
from v2xlab.experiments.runs import checkpoints
from v2xlab.experiments.runs.folder import CURVE, EVENTS, PROGRESS, RunFolder
from v2xlab.experiments.spreadsheet import csv_text
from v2xlab.experiments.versions import source_digest

log = logging.getLogger(__name__)
_TUNING_FROM = 0.5  # of the learner's schedules: exploration has mostly ended there, and learning has not


def train(folder: RunFolder, checkpoint_s: float = 30.0, advance: Callable[[float], None] | None = None) -> None:
    """The result is the same however often it is stopped. `advance` is told the share that is done."""
    plan = folder.unpacked(folder.record.plan)
    if folder.record.versions["source"] != source_digest():
        log.warning("%s began under other v2xlab code, so it may not equal an uninterrupted run.", folder.path)
    stages, (first, curve, state) = plan.trainings, checkpoints.load_progress(folder)
    learner = checkpoints.fresh_learner(plan, plan.config(stages[0]).spec)
    due_s = time.monotonic() + checkpoint_s
    with _tensorboard(folder.path / EVENTS) as show:
        show(curve)
        for number, stage in list(enumerate(stages))[first:]:
            before, last = sum(one.slots for one in stages[:number]), stage is stages[-1]
            with plan.config(stage).open(plan.seed) as env:
                trainer = Trainer(env, learner, stage.slots, stage.threads, _TUNING_FROM if number else 0, cut=last)
                if state:
                    trainer.restore(state)
                    state = None
                while not trainer.finished:
                    slots, metrics, diagnostics = trainer.episode()
                    if metrics:
                        own = {f"learner.{name}": float(value) for name, value in diagnostics.items()}
                        curve.append({"slots": before + slots} | metrics | own)
                        show(curve[-1:])
                    if trainer.resumable and not trainer.finished and time.monotonic() >= due_s:
                        saved = _saved(folder, number, trainer, curve)
                        due_s = time.monotonic() + checkpoint_s if saved else math.inf
                    if advance:
                        advance(min(1, (before + slots) / sum(one.slots for one in stages)))
                if last:
                    rows = [{"phase": "training"} | row for row in curve]
                    files.write(folder.path / CURVE, csv_text(rows, ["phase", "slots"]))
                    checkpoints.save_policy(folder, plan, learner, env)
    (folder.path / PROGRESS).unlink(missing_ok=True)


def _saved(folder: RunFolder, stage: int, trainer: Trainer, curve: checkpoints.Curve) -> bool:
    try:
        checkpoints.save_progress(folder, stage, trainer, curve)
    except ConfigError as error:
        log.warning("Training goes on, but would resume from the start: %s", error)
        return False
    return True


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
