"""`v2xlab replay`: one episode of one agent or two, as a page and as an animation."""

import os
from pathlib import Path
from typing import Any

from v2xlab import agents
from v2xlab.bridge.contracts import FIRST_EVALUATION_LAYOUT
from v2xlab.bridge.envs.config import MAX_SEED
from v2xlab.bridge.envs.kinds import is_scenario
from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files, terminal
from v2xlab.experiments.replay.page import MARK, notes, page
from v2xlab.experiments.replay.recording import record
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.choosing import plan_of
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.runs.pretrained import pretrained
from v2xlab.experiments.runs.scoring import ready_agent

_SHAPING = ("observation_fn", "reward_fn", "actions")  # a trained policy's networks fit its own alone
_MARKED_WITHIN_BYTES = 1024
_NO_PICTURE = "An external scenario shows no roads or radio, so it has no replay. Name a task from `v2xlab list`."


def replay(
    target: str,
    agent: str | None,
    values: dict[str, Any],
    beside: str | None,
    out: Path | None,
    gif: Path | None,
    layout: int,
) -> None:
    out = out or Path("replay.html")
    if is_scenario(target) and not RunFolder(Path(target)).exists():
        raise ConfigError(_NO_PICTURE)
    if layout > (most := MAX_SEED - FIRST_EVALUATION_LAYOUT):
        raise ConfigError(f"--layout {layout} is not possible: give a number from 0 to {most}.")
    if gif and gif.resolve() == out.resolve():
        raise ConfigError(f"The page and the animation would both be {out}. Give --out and --gif different files.")
    _check_writable(out, "--out")
    if gif:
        _check_writable(gif, "--gif")
    with terminal.working():
        sides = [plan_of(target, agent, values)]
        if is_scenario(sides[0][0].task):
            raise ConfigError(_NO_PICTURE)
        if beside is not None:
            try:
                sides.append(_beside(sides[0][0], beside))
                with ready_agent(*sides[1]):
                    pass  # a fault in the second agent shows before the first one plays
            except ConfigError as error:
                raise ConfigError(f"--beside: {error}") from error
        recordings = []
        for plan, folder in sides:
            with terminal.progress(f"Recording {user_files.short(plan.agent)}") as advance:
                recordings.append(record(plan, folder, layout, advance=advance))
        if nearest := min((one.nearest for one in recordings if one.nearest), default=None):
            for one in recordings:
                one.keep_nearest(nearest)
        for note in notes(recordings):
            terminal.say(note)
        files.write(out, page(recordings, layout))
    print(f"Replay: {out}")
    if gif:
        from v2xlab.experiments.replay.gif import animation

        files.write(gif, animation(recordings))
        print(f"Animation: {gif}")


def _beside(first: Plan, name: str) -> tuple[Plan, RunFolder | None]:
    """The agent or the run `name`, with the seed and the settings of `first`."""
    named = name in agents.agent_names(first.task) or name in pretrained(first.task)
    own = {*agents.RESERVED, *agents.agent_class(first.task, first.agent).imposes}
    shared = {key: value for key, value in first.trial.settings.items() if key not in own} | {"worlds": 1}
    if named or not (Path(name).is_dir() or ("/" in name and ".py" not in name)):
        if name not in pretrained(first.task):
            return plan_of(first.task, name, shared | {"seed": first.seed})
        plan, folder = plan_of(first.task, name, {})
    else:
        plan, folder = plan_of(name, None, {})
        if user_files.packed(plan.task)[0] != user_files.packed(first.task)[0]:
            tasks = user_files.short([plan.task, first.task])
            raise ConfigError(f"{name} was trained on another task: {tasks[0]}, not this {tasks[1]}. Name another run.")
    kept = {*_SHAPING, *agents.agent_class(plan.task, plan.agent).imposes}
    return plan.evaluated_with({k: v for k, v in shared.items() if k not in kept} | {"seed": first.seed}), folder


def _check_writable(path: Path, option: str) -> None:
    """Only an earlier replay is ever replaced."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(_MARKED_WITHIN_BYTES)
        ours = not start or any(mark in start for mark in (f'content="{MARK}"'.encode(), _gif_comment()))
    else:
        ours = not path.exists()
    if not ours:
        raise ConfigError(f"{path} exists and is not a replay, so it is not overwritten. Give {option} another file.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ConfigError(
            f"Cannot write {path}: {folder} is not a folder that you may write to. Choose another {option}."
        )


def _gif_comment() -> bytes:
    return b"!\xfe" + bytes([len(MARK)]) + MARK.encode()
