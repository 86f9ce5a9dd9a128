"""Agents by name: schedulers that follow a rule, and learners."""

from collections.abc import Mapping
from typing import Any, get_args

from v2xlab.agents.base import Agent, AgentSettings, Learner
from v2xlab.agents.catalogue import LEARNERS as LEARNERS
from v2xlab.agents.catalogue import RESERVED as RESERVED
from v2xlab.agents.catalogue import lineup
from v2xlab.bridge.contracts import Form, Spec
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import lookup, unknown


def agent_names(task: str) -> list[str]:
    """The built-in agents of a task, learners first."""
    return list(lineup(task).agents)


def suitable_names(task: str) -> list[str]:
    """Those of `agent_names` that can run on the task."""
    return [*lineup(task).learners, *lineup(task).schedulers]


def baselines(task: str, radio: str = "") -> tuple[str, ...]:
    """The schedulers that a trained agent is shown beside."""
    return lineup(task).baselines_on.get(radio, lineup(task).baselines)


def imposed(task: str, name: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """The environment's settings that the agent fixes. It refuses flat `values`, of any stage, that undo them."""
    own = agent_class(task, name).imposes
    for key, value in values.items():
        if value != {**RESERVED, **own}.get(key.removeprefix("train.").removeprefix("evaluate."), value):
            raise ConfigError(f"{key}={value!r} would not be {name}. Leave it out, and name the agent that you want.")
    return own


def agent_class(task: str, name: str) -> type[Agent]:
    """One of `agent_names(task)`, or a user's `file.py:Class`."""
    found = lookup("agent", name, lineup(task).agents)
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise ConfigError(f"{name} is not an agent: make it a subclass of v2xlab.Agent or v2xlab.Learner.")
    if found.__abstractmethods__:
        raise ConfigError(f"{name} is incomplete: define {' and '.join(sorted(found.__abstractmethods__))}.")
    for name_of, valid in [("sees", ("obs", "view", "oracle")), ("form", get_args(Form))]:
        if getattr(found, name_of) not in valid:
            raise unknown(f"{found.__name__}.{name_of}", getattr(found, name_of), valid)
    return found


def agent_settings(task: str, name: str, spec: Spec, values: Mapping[str, Any]) -> AgentSettings:
    """Check that the agent can run on the task, and resolve `values`: its `agent.KEY` settings without the prefix."""
    cls = agent_class(task, name)
    if reason := cls.refuses(spec):
        raise ConfigError(f"The agent {name} cannot run on the task {task}: {reason}.")
    return cls.settings_for(spec, values)


def make_agent(task: str, name: str, spec: Spec, values: Mapping[str, Any], seed: int) -> Agent:
    """A fresh agent. A learner's first weights depend on `seed` alone."""
    cls, settings = agent_class(task, name), agent_settings(task, name, spec, values)
    if not issubclass(cls, Learner):
        return cls(spec, settings, seed)
    from v2xlab.agents.training import own_torch_state

    with own_torch_state(seed):
        return cls(spec, settings, seed)
