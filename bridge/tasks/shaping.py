"""Checks on the observations and rewards that users' code returns. Each names its `source`, as the user would."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Rewards
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import lookup


def chosen_function(setting: str, chosen: Any, built_in: Mapping[str, Any]) -> Callable[..., Any]:
    """One of `built_in` by its name, a `file.py:function`, or the function given."""
    function = lookup(setting, chosen, built_in) if isinstance(chosen, str) else chosen
    if not callable(function):
        raise ConfigError(f"{setting}={chosen!r} is not a function. Name one that takes the task's view.")
    return function


def as_obs(source: str, value: Any, leading: tuple[int, int]) -> NDArray[np.float32]:
    """`leading` is (W, A)."""
    return checked(f"The observation from {source}", value, leading, True, np.float32)


def as_rewards(source: str, value: Any, leading: tuple[int, int]) -> Rewards:
    """A plain array (W, A) is each agent's only part, and the team's reward is its mean."""
    if isinstance(value, Rewards):
        return Rewards(
            checked(f"The reward from {source}", value.reward, leading),
            checked(f"The array of reward parts from {source}", value.parts, leading, True),
            checked(f"The team reward from {source}", value.team, leading[:1]),
        )
    reward = checked(f"The reward from {source}", value, leading)
    return Rewards(reward, reward[..., None], reward.mean(axis=1))


def no_rewards(worlds: int, agents: int, parts: int) -> Rewards:
    """What an episode's first step holds."""
    return Rewards(*(np.broadcast_to(0.0, shape) for shape in ((worlds, agents), (worlds, agents, parts), worlds)))


def checked(
    what: str, value: Any, shape: tuple[int, ...], more_axes: bool = False, dtype: type = np.float64
) -> NDArray[Any]:
    """A finite copy of `value`, which has `shape`, and further axes if and only if `more_axes`."""
    if value is None:
        raise ConfigError(f"{what} is None; return an array of shape {shape}{' and a further axis' * more_axes}.")
    array: NDArray[Any] = np.array(value, dtype)
    if array.shape[: len(shape)] != shape or (array.ndim > len(shape)) != more_axes:
        wanted = f"{shape} and a further axis" if more_axes else str(shape)
        raise ConfigError(f"{what} has shape {array.shape}; return {wanted}, worlds first.")
    if not np.isfinite(array).all():
        raise ConfigError(f"{what} holds NaN or infinity; return finite numbers, minding log(0) and x / 0.")
    return array
