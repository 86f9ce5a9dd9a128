"""Fitting a plan's stages: how many worlds each one has, and whether a learner can pass from one to the next."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from v2xlab import agents
from v2xlab.agents.base import AgentSettings, Learner
from v2xlab.bridge.contracts import Spec
from v2xlab.bridge.envs import limits
from v2xlab.bridge.envs.base import Config
from v2xlab.bridge.errors import ConfigError

Resolve = Callable[[dict[str, Any]], Config]
_FEWER_WORLDS = (32, 8, 2)  # tried in turn, if the scenario is too large for the task's usual number
_EVALUATION_BYTES = 2 * 10**9  # a larger batch is no faster, and changes no result
SMALLER_LEARNER = "lower the agent's widths, batch or rollout_slots"


def evaluation_config(resolve: Resolve, values: dict[str, Any]) -> Config:
    return _batched(resolve, {"episodes_per_layout": 1} | values, "evaluation_worlds", _EVALUATION_BYTES)


def training_config(resolve: Resolve, values: dict[str, Any]) -> Config:
    return _batched(resolve, values, "training_worlds", limits.MAX_BYTES)


def check_fits_memory(task: str, agent: str, settings: AgentSettings, trained: Config) -> None:
    learner = cast(type[Learner], agents.agent_class(task, agent))
    needed = learner.memory_bytes(trained.spec, settings, trained.options.worlds)
    limits.check_memory(f"The learner {agent}", needed, f"use a smaller scenario, or {SMALLER_LEARNER}")


def check_carries_over(task: str, agent: str, values: dict[str, Any], trained: Spec, evaluated: Spec) -> None:
    """Refuse now a policy that would not fit its evaluation after the training."""
    if (trained.agents, _shapes(trained)) != (evaluated.agents, _shapes(evaluated)):
        from v2xlab.agents import checkpoint

        source, target = (cast(Learner, agents.make_agent(task, agent, s, values, 0)) for s in (trained, evaluated))
        try:
            checkpoint.restore_policy(target, checkpoint.policy_state(source))
        except ConfigError:
            raise ConfigError(
                f"The networks of {agent} have other shapes under the train settings than under the evaluate ones. "
                "Give both the same numbers of agents, observations and actions."
            ) from None


def check_trains_on(trained: Spec, tuned: Spec) -> None:
    """A policy may fit other shapes, but the learner's replay and its rollouts do not."""
    if _shapes(trained) != _shapes(tuned) or (trained.fixed_team and trained.agents != tuned.agents):
        raise ConfigError(
            "tuning_slots goes on with what the learner has stored, which has other shapes under the train settings "
            "than under the evaluate ones. Give both the same numbers of agents, observations and actions."
        )


def _shapes(spec: Spec) -> tuple[Any, ...]:
    return spec.obs_shape, spec.choices, spec.controls, spec.parts, spec.fixed_team


def _batched(resolve: Resolve, values: dict[str, Any], usual: str, most_bytes: int) -> Config:
    """With the `worlds` in `values`; else with that field of the task's `Effort`, or as many as fit."""
    config = resolve({"worlds": 1} | values)
    most = getattr(config.effort, usual)
    for worlds in () if "worlds" in values else (most, *(fewer for fewer in _FEWER_WORLDS if fewer < most)):
        with suppress(ConfigError):
            if (batch := resolve({"worlds": worlds} | values)).memory_bytes <= most_bytes:
                return batch
    return config
