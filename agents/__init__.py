"""Agents by name: schedulers that follow a rule, and learners."""

from collections.abc import Mapping
from typing import Any, get_args

from v2xlab.agents.base import Agent, AgentSettings, Learner
from v2xlab.bridge.contracts import Form, Spec
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import lookup, unknown

_DDPG = "v2xlab.agents.learners.ddpg.variants"
_DOWNLINK = "v2xlab.agents.schedulers.downlink"
_PLATOON = "v2xlab.agents.schedulers.platoon"

LEARNERS = {
    "cmaddpg": f"{_DDPG}:Cmaddpg",
    "maddpg-global": f"{_DDPG}:MaddpgGlobal",
    "maddpg-decentralized": f"{_DDPG}:MaddpgDecentralized",
    "ddpg-centralized": f"{_DDPG}:DdpgCentralized",
    "maddpg": f"{_DDPG}:Maddpg",
    "ddpg": f"{_DDPG}:MaddpgDecentralized",
    "option-critic": "v2xlab.agents.learners.option_critic:OptionCritic",
    "qmix": "v2xlab.agents.learners.qmix:Qmix",
    "mappo": "v2xlab.agents.learners.mappo:Mappo",
}
_ANY_TASK = {"random": "v2xlab.agents.schedulers.uniform:Uniform"}
_SCHEDULERS = {
    "platoon": {
        "random": f"{_PLATOON}:Random",
        "round-robin": f"{_PLATOON}:Paced",
        "cam-first": f"{_PLATOON}:CamFirst",
        "underlay": f"{_PLATOON}:Underlay",
        "greedy": "v2xlab.agents.schedulers.platoon_greedy:Greedy",
    },
    "downlink": {
        "random": f"{_DOWNLINK}:Random",
        "round-robin": f"{_DOWNLINK}:RoundRobin",
        "least-remaining": f"{_DOWNLINK}:LeastRemaining",
        "earliest-finish": f"{_DOWNLINK}:EarliestFinish",
        "reuse-3": f"{_DOWNLINK}:ReuseThree",
        "max-rate": f"{_DOWNLINK}:MaxRate",
        "proportional-fair": f"{_DOWNLINK}:ProportionalFair",
        "greedy": "v2xlab.agents.schedulers.downlink_greedy:Greedy",
        "ns3-proportional-fair": "v2xlab.agents.schedulers.lte:ProportionalFair",
        "ns3-round-robin": "v2xlab.agents.schedulers.lte:RoundRobin",
    },
    "broadcast": {
        "random": "v2xlab.agents.schedulers.broadcast:Random",
        "sps": "v2xlab.agents.schedulers.sps:Sps",
        "reuse-distance": "v2xlab.agents.schedulers.broadcast:ReuseDistance",
    },
}
_BASELINES = {
    "platoon": ("random", "round-robin", "greedy"),
    "downlink": ("random", "proportional-fair", "greedy"),
    "broadcast": ("random", "sps"),
}
# `greedy` lives on the coming fading, which the stack hides.
_BASELINES_ON = {("downlink", "ns3-lte"): ("random", "earliest-finish", "ns3-proportional-fair")}
_ONLY_LEARNERS = {"broadcast": ("mappo",)}  # the others refuse it, but to ask them would load torch
# Settings that put another scheduler in the agent's place, each with the value that does not. They say who plays, and
# not in what scenario, so only an agent's `imposes` may change them.
RESERVED = {"channel.lte_scheduler": "agent"}


def agent_names(task: str) -> list[str]:
    """The built-in agents of a task, learners first."""
    return list(_built_in(task))


def suitable_names(task: str) -> list[str]:
    """Those of `agent_names` that can run on the task."""
    return [name for name in _built_in(task) if name not in LEARNERS or name in _ONLY_LEARNERS.get(task, LEARNERS)]


def baselines(task: str, radio: str = "") -> tuple[str, ...]:
    """The schedulers that a trained agent is shown beside."""
    return _BASELINES_ON.get((task, radio)) or _BASELINES.get(task, ("random",))


def imposed(task: str, name: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """The environment's settings that the agent fixes. It refuses flat `values`, of any stage, that undo them."""
    own = agent_class(task, name).imposes
    for key, value in values.items():
        if value != {**RESERVED, **own}.get(key.removeprefix("train.").removeprefix("evaluate."), value):
            raise ConfigError(f"{key}={value!r} would not be {name}. Leave it out, and name the agent that you want.")
    return own


def agent_class(task: str, name: str) -> type[Agent]:
    """One of `agent_names(task)`, or a user's `file.py:Class`."""
    found = lookup("agent", name, _built_in(task))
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


def _built_in(task: str) -> dict[str, str]:
    return LEARNERS | _ANY_TASK | _SCHEDULERS.get(task, {})
