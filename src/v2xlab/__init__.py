"""SUMO and ns-3 co-simulation for reinforcement learning in vehicular networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    from v2xlab.agents.base import Agent as Agent
    from v2xlab.agents.base import AgentSettings as AgentSettings
    from v2xlab.agents.base import Batch as Batch
    from v2xlab.agents.base import Learner as Learner
    from v2xlab.agents.learners.networks import Prior as Prior
    from v2xlab.agents.lots import slot_uniforms as slot_uniforms
    from v2xlab.bridge.contracts import Feature as Feature
    from v2xlab.bridge.contracts import Kind as Kind
    from v2xlab.bridge.contracts import Outcome as Outcome
    from v2xlab.bridge.contracts import Report as Report
    from v2xlab.bridge.contracts import Rewards as Rewards
    from v2xlab.bridge.contracts import Scene as Scene
    from v2xlab.bridge.contracts import Sent as Sent
    from v2xlab.bridge.contracts import Spec as Spec
    from v2xlab.bridge.contracts import Step as Step
    from v2xlab.bridge.contracts import Traffic as Traffic
    from v2xlab.bridge.envs.core import Env as Env
    from v2xlab.bridge.envs.core import make as make
    from v2xlab.bridge.envs.libraries.bench_marl import BenchMarlTask
    from v2xlab.bridge.envs.libraries.sb3 import Sb3View
    from v2xlab.bridge.envs.libraries.torch_rl import TorchRlView
    from v2xlab.bridge.envs.link_log import LinkLog as LinkLog
    from v2xlab.bridge.envs.parallel import ParallelView
    from v2xlab.bridge.errors import ConfigError as ConfigError
    from v2xlab.bridge.errors import SimulatorError as SimulatorError
    from v2xlab.bridge.errors import V2xlabError as V2xlabError
    from v2xlab.bridge.tasks.base import Effort as Effort
    from v2xlab.bridge.tasks.base import Task as Task
    from v2xlab.bridge.tasks.base import TaskSettings as TaskSettings
    from v2xlab.bridge.tasks.simple import SimpleTask as SimpleTask
    from v2xlab.experiments.link_table import link_table as link_table

# Each name is imported when first used, so that importing the package stays quick.
_PUBLIC = {
    "agents.base": ("Agent", "AgentSettings", "Batch", "Learner"),
    "bridge.envs.core": ("Env", "make"),
    "bridge.errors": ("ConfigError", "SimulatorError", "V2xlabError"),
    "bridge.tasks.base": ("Effort", "Task", "TaskSettings"),
    "bridge.contracts": ("Feature", "Kind", "Outcome", "Report", "Rewards", "Scene", "Sent", "Spec", "Step", "Traffic"),
    "agents.learners.networks": ("Prior",),
    "agents.lots": ("slot_uniforms",),
    "bridge.envs.link_log": ("LinkLog",),
    "bridge.tasks.simple": ("SimpleTask",),
    "experiments.link_table": ("link_table",),
}

# Task-v0 is for any task: gymnasium.make("v2xlab/Task-v0", task="my_task.py:Upload").
for _task in ("platoon", "downlink", "broadcast", None):
    gymnasium.register(
        f"v2xlab/{(_task or 'task').title()}-v0",
        "v2xlab.bridge.envs.central:CentralView",
        vector_entry_point="v2xlab.bridge.envs.vector:VectorView",
        kwargs={"task": _task} if _task else {},
    )


def parallel_env(task: str, **settings: Any) -> "ParallelView":
    """One world of a task as a PettingZoo `ParallelEnv`; `settings` are those of `make`."""
    from v2xlab.bridge.envs.parallel import ParallelView

    return ParallelView(task, **settings)


def sb3_env(task: str, **settings: Any) -> "Sb3View":
    """A batch of worlds as a Stable-Baselines3 `VecEnv`; with `per_agent=True`, each agent is a sub-environment."""
    return _adapter("sb3", "sb3").Sb3View(task, **settings)


def torchrl_env(task: str, **settings: Any) -> "TorchRlView":
    """A batch of worlds as a TorchRL environment; `settings` are `device` and those of `make`."""
    return _adapter("torch_rl", "torchrl").TorchRlView(task, **settings)


def benchmarl_task(task: str, **settings: Any) -> "BenchMarlTask":
    """A task for a BenchMARL `Experiment`, which itself decides `worlds`, `actions` and `seed`."""
    return _adapter("bench_marl", "benchmarl").BenchMarlTask(task, **settings)


def scenario_env(source: "str | PathLike[str]", **settings: Any) -> Any:
    """Your own ns-3 program as a Gymnasium environment, or as a PettingZoo one if it declares several agents.

    Args:
        source: A C++ file that includes `v2xlab/env.h`, compiled whenever it has changed; or a built program.
        settings: `args`, `transport`, `ns3`, `flags`, `by_hand`, `cwd`, `timeout_s`, `show_output`.
    """
    from v2xlab.bridge.envs import scenario

    return scenario.view(scenario.own_opener(source, settings))


def attach(
    command: "str | PathLike[str] | Sequence[Any] | None", protocol: str, **settings: Any
) -> gymnasium.Env[Any, Any]:
    """An unchanged scenario of ns3-ai or ns3-gym as a Gymnasium environment.

    Args:
        command: Starts the scenario, anew for each episode. None waits for you to do so.
        protocol: "ns3-ai" or "ns3-gym".
        settings: `args`, `cwd`, `timeout_s`, `show_output`, `seed_option`, `doubles`; for ns3-gym `port` and
            `port_option`; for ns3-ai `names`, and for its struct interface `observation_struct`, `action_struct`,
            `action_bounds` and `reward`.
    """
    from v2xlab.bridge.envs import scenario

    return scenario.view(scenario.attached_opener(command, {"protocol": protocol, **settings}))


def _adapter(module: str, extra: str) -> Any:
    try:
        return import_module(f"{__name__}.bridge.envs.libraries.{module}")
    except ModuleNotFoundError as error:
        error.add_note(f'In the folder of v2xlab, install it with: pip install ".[{extra}]"')
        raise


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    for module, names in _PUBLIC.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *(name for names in _PUBLIC.values() for name in names)])
