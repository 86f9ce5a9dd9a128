"""What the PettingZoo and Gymnasium views share: one world of the core, and its spaces."""

from typing import Any

import numpy as np
from gymnasium import spaces

from v2xlab.bridge.envs.core import Env, make
from v2xlab.bridge.errors import ConfigError

_LARGEST = float(np.finfo(np.float32).max)


class _NoRendering(ConfigError, TypeError):
    """Also a TypeError, on which libraries that ask for a render mode by default try again without one."""


def one_world(task: str, render_mode: str | None, settings: dict[str, Any]) -> Env:
    if render_mode is not None:
        raise _NoRendering(f"render_mode={render_mode!r} is not offered; leave it out.")
    env = make(task, **settings)
    if env.worlds != 1:
        raise ConfigError(f"This view holds one world, not {env.worlds}; use v2xlab.make for a batch.")
    return env


def observation_box(shape: tuple[int, ...]) -> spaces.Space[Any]:
    """Any finite values: gains in decibels have no bound."""
    return spaces.Box(-_LARGEST, _LARGEST, shape, np.float32)


def action_space(env: Env, agents: int) -> spaces.Space[Any]:
    """The actions of `agents` agents, side by side."""
    if env.config.options.actions == "continuous":
        return spaces.Box(-1.0, 1.0, (agents * env.spec.controls,), np.float32)
    heads, choices = env.spec.choices
    return spaces.Discrete(choices) if agents * heads == 1 else spaces.MultiDiscrete([choices] * (agents * heads))


def closing_info(env: Env) -> dict[str, Any]:
    """What the last step of an episode adds to `info`."""
    metrics = {name: value[0].item() for name, value in env.metrics().items()}
    return {"warm_up": env.warm_up, "metrics": metrics | {name: one.pooled() for name, one in env.profiles().items()}}
