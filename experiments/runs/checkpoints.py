"""A run's two checkpoints: the finished policy, and the state from which training goes on."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
from torch import Tensor

from v2xlab import agents
from v2xlab.agents import checkpoint, devices
from v2xlab.agents.base import Learner
from v2xlab.agents.playing import play
from v2xlab.agents.training import Trainer, own_torch_state
from v2xlab.bridge.contracts import Spec
from v2xlab.bridge.envs.base import Batched
from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files
from v2xlab.experiments.runs.folder import POLICY, PROGRESS, RECORD, RunFolder
from v2xlab.experiments.runs.plan import Plan

Curve = list[dict[str, float]]


def fresh_learner(plan: Plan, spec: Spec) -> Learner:
    learner = agents.make_agent(plan.task, plan.agent, spec, plan.agent_settings, plan.seed)
    assert isinstance(learner, Learner)
    return learner


class Progress(NamedTuple):
    stage: int  # of `Plan.trainings`
    curve: Curve
    state: dict[str, Tensor] | None  # the trainer's


def save_progress(folder: RunFolder, stage: int, trainer: Trainer, curve: Curve) -> None:
    _save(folder, PROGRESS, trainer.state(), curve=curve, stage=stage)


def load_progress(folder: RunFolder) -> Progress:
    """The last checkpoint, or the very start."""
    if not (folder.path / PROGRESS).exists():
        return Progress(0, [], None)
    state, notes = _load(folder, PROGRESS)
    return Progress(notes.get("stage", 0), notes["curve"], state)


def save_policy(folder: RunFolder, plan: Plan, learner: Learner, env: Batched, device: str) -> None:
    """The learner's networks, or all of it if they alone would act differently, as with a table or a normaliser."""
    networks, twin = checkpoint.policy_state(learner), devices.move(fresh_learner(plan, env.spec), device)
    try:
        checkpoint.restore_policy(twin, networks)
        whole = not _act_alike(learner, twin, env)
    except ConfigError:  # networks that were built during training
        whole = True
    _save(folder, POLICY, checkpoint.whole_state(learner) if whole else networks, whole=whole)


def load_policy(folder: RunFolder, plan: Plan, spec: Spec) -> Learner:
    if not folder.is_trained():
        raise ConfigError(f"{folder.path} has not finished training. Run: v2xlab train --resume --out {folder.path}")
    state, notes = _load(folder, POLICY)
    learner = fresh_learner(plan, spec)
    (checkpoint.restore_whole if notes["whole"] else checkpoint.restore_policy)(learner, state)
    return learner


def _act_alike(learner: Learner, twin: Learner, env: Batched) -> bool:
    def actions(agent: Learner) -> list[Any]:
        with own_torch_state(0):
            return [action for _, action, _ in itertools.islice(play(env, agent, env.reset(layout=0)), 1000)]

    return all(map(np.array_equal, actions(learner), actions(twin)))


def _save(folder: RunFolder, name: str, state: dict[str, Tensor], **notes: Any) -> None:
    notes["policy_id"] = folder.record.plan.policy_id()
    files.write_tensors(folder.path / name, safetensors.torch.save, state, notes)


def _load(folder: RunFolder, name: str) -> tuple[dict[str, Tensor], Any]:
    state, notes = files.read_tensors(folder.path / name, safetensors.torch.load)
    if notes.get("policy_id") != folder.record.plan.policy_id():
        raise ConfigError(
            f"The checkpoint {folder.path / name} does not fit the settings in {RECORD}: it comes from another run, "
            "or they were edited. Put the original files back."
        )
    return state, notes
