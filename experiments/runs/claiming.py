"""Which folder a training may write to: a vacant one, or that of the very run which it resumes."""

import itertools
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files, terminal
from v2xlab.experiments.runs.differences import differences
from v2xlab.experiments.runs.folder import POLICY, PROGRESS, RunFolder, pack
from v2xlab.experiments.runs.plan import Plan


def check_vacant(folder: RunFolder, packed: Plan) -> None:
    """Refuse to begin the run `packed` in a folder that holds anything."""
    if folder.exists():
        raise _taken(folder, _differences(folder, packed) or "the same settings")
    if not files.is_vacant(folder.path):
        raise ConfigError(f"{folder.path} exists and is not an empty folder. Choose another --out.")


def check_same(folder: RunFolder, task: str | None, agent: str | None, values: dict[str, Any]) -> dict[str, bytes]:
    """Refuse a repeated command that asks for another run than the stored one. Gives the user's files."""
    training = folder.record.plan.training
    if not (task and agent) or training is None:
        raise ConfigError(f"Repeat the whole command with --resume, or give only: --resume --out {folder.path}")
    asked, copies = pack(Plan.resolve(task, agent, {"slots": training.slots, "device": training.device} | values))
    if found := _differences(folder, asked):
        raise _taken(folder, found)
    return copies


def fresh_folder(plan: Plan) -> Path:
    stem = "-".join(re.sub(r"[^\w-]", "_", Path(name.rpartition(":")[2]).stem) for name in (plan.task, plan.agent))
    for number in itertools.count(1):
        try:
            (path := Path("runs", f"{stem}-{number}")).mkdir(parents=True)
            break
        except FileExistsError:
            if not path.parent.is_dir():
                raise
    return path


@contextmanager
def claimed(folder: RunFolder, packed: Plan, resume: bool, existed: bool) -> Iterator[None]:
    """Write to `folder` alone. A new run that fails before it has anything to keep leaves nothing."""
    with files.locked(folder.path, wait=False):
        if new := not (resume and folder.exists()):
            check_vacant(folder, packed)
        try:
            yield
        except Exception:
            if new and not any((folder.path / name).exists() for name in (POLICY, PROGRESS)):
                for path in list(folder.path.iterdir()) if existed else [folder.path]:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            raise
        except KeyboardInterrupt:
            terminal.say(f"\nTo go on: v2xlab train --resume --out {folder.path}")
            raise


def _differences(folder: RunFolder, packed: Plan) -> str:
    sides = (folder.record.plan, packed)
    return differences(*({"task": one.task, "agent": one.agent, "seed": one.seed} | one.flat() for one in sides))


def _taken(folder: RunFolder, having: str) -> ConfigError:
    return ConfigError(
        f"{folder.path} already holds a run, which is never overwritten. It has {having}. Choose another --out, or go "
        f"on with that run: v2xlab train --resume --out {folder.path}"
    )
