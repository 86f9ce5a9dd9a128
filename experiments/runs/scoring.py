"""Evaluating a plan's agent, and keeping every layout's score."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy

from v2xlab import agents
from v2xlab.agents.base import Agent
from v2xlab.agents.evaluation import Watch, evaluate
from v2xlab.bridge.contracts import Floats, Profile
from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.versions import versions


class Score(NamedTuple):
    by_layout: dict[str, Floats]
    episodes: int
    slots_per_s: float
    versions: dict[str, str]
    profiles: dict[str, Profile]

    @property
    def layouts(self) -> int:
        return len(next(iter(self.by_layout.values())))

    def save(self, path: Path) -> None:
        notes = self._asdict() | {"by_layout": list(self.by_layout)}  # safetensors keeps no order
        notes["profiles"] = {name: [one.x_name, one.y_name, one.x.tolist()] for name, one in self.profiles.items()}
        sums = {f"profile/{name}": np.array([one.total, one.counted]) for name, one in self.profiles.items()}
        files.write_tensors(path, safetensors.numpy.save, self.by_layout | sums, notes)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, notes = files.read_tensors(path, safetensors.numpy.load)
        profiles = {
            name: Profile(x_name, y_name, np.array(x), *arrays[f"profile/{name}"])
            for name, (x_name, y_name, x) in notes.get("profiles", {}).items()
        }
        return cls(**notes | {"by_layout": {name: arrays[name] for name in notes["by_layout"]}, "profiles": profiles})


@contextmanager
def ready_agent(plan: Plan, folder: RunFolder | None) -> Iterator[Agent]:
    """A scheduler, or the policy in `folder`: a learner is only ever evaluated as it was saved."""
    spec = plan.config(plan.trial).spec
    if plan.training is None:
        yield agents.make_agent(plan.task, plan.agent, spec, plan.agent_settings, plan.seed)
        return
    if folder is None:
        raise ConfigError(
            f"{plan.agent} has to be trained first: v2xlab train {plan.task} --agent {plan.agent} --out DIR, "
            "then v2xlab eval DIR."
        )
    from v2xlab.agents.training import own_torch_state
    from v2xlab.experiments.runs.checkpoints import load_policy

    with own_torch_state(plan.seed):
        yield load_policy(folder, plan, spec)


def score(
    plan: Plan, folder: RunFolder | None, advance: Callable[[float], None] | None = None, watch: Watch | None = None
) -> Score:
    """Without exploration, on layouts that no training reaches. Agents with one seed meet the same ones."""
    with ready_agent(plan, folder) as agent:
        found = evaluate(plan.config(plan.trial), agent, plan.seed, plan.trial.episodes, advance, watch)
    return Score(found.by_layout, found.episodes, found.slots_per_s, versions(plan.trial.settings), found.profiles)
