"""What every view of the core shares: a fixed number of rows for the agents, and their spaces."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Bools, Ints, Step
from v2xlab.bridge.envs.core import make
from v2xlab.bridge.errors import ConfigError

MAX_AGENTS = 100_000
_LARGEST = float(np.finfo(np.float32).max)


class Seats:
    """The core with as many rows as a library's spaces hold, however many agents there are just now.

    Attributes:
        rows: `max_agents`, or by default the task's own number.
        features: The number of values that one agent observes.
        latest: The core's last step.
    """

    latest: Step

    def __init__(self, task: str, max_agents: int | None, settings: dict[str, Any]) -> None:
        self.core = core = make(task, **settings)
        if max_agents is not None and core.spec.fixed_team:
            raise ConfigError(f"The agents of {task} neither come nor go. Leave max_agents out.")
        if max_agents is not None and not (isinstance(max_agents, int | np.integer) and 1 <= max_agents <= MAX_AGENTS):
            raise ConfigError(
                f"max_agents={max_agents!r} is not possible: give a whole number from 1 to {MAX_AGENTS:,}."
            )
        self.rows = core.spec.agents if max_agents is None else int(max_agents)
        self._everyone = np.array(self.rows)
        self.features = math.prod(core.spec.obs_shape)
        self.discrete = core.config.options.actions == "discrete"

    def reset(self, seed: int | None = None, layout: int | None = None) -> None:
        self.latest = self.core.reset(seed, layout)

    def seated(self, action: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
        """From an action for every row, the part that the core takes; and how many share each world's mean reward."""
        core = self.core
        action = action.reshape(core.worlds, self.rows, -1)
        if core.spec.fixed_team or core.done:
            return action, self._everyone
        agent_id = self.latest.agent_id
        return action[:, : agent_id.shape[1]], np.maximum(1, np.add.reduce(agent_id >= 0, 1))

    def acting(self) -> Bools:
        """(W, rows)."""
        return self.padded(self.latest.acting).copy()

    def action_space(self, agents: int) -> spaces.Space[Any]:
        """The actions of `agents` agents, side by side."""
        (heads, choices), controls = self.core.spec.choices, self.core.spec.controls
        if not (heads if self.discrete else controls):
            lacking, other = ("discrete", "continuous") if self.discrete else ("continuous", "discrete")
            raise ConfigError(f"This task has no {lacking} actions. Give actions={other!r}.")
        if not self.discrete:
            return spaces.Box(-1.0, 1.0, (agents * controls,), np.float32)
        return spaces.Discrete(choices) if agents * heads == 1 else spaces.MultiDiscrete([choices] * (agents * heads))

    def padded(self, array: NDArray[Any], fill: Any = 0) -> NDArray[Any]:
        """`array` (W, A, ...) with `rows` rows."""
        if not (missing := self.rows - array.shape[1]):
            return array
        if missing < 0:
            raise ConfigError(
                f"This layout has {array.shape[1]} rows of agents by now, and the spaces hold {self.rows}. "
                "Make the environment with a max_agents above the most that the map has at once."
            )
        return np.concatenate([array, np.full((len(array), missing, *array.shape[2:]), fill, array.dtype)], axis=1)

    def obs(self, *shape: int) -> NDArray[np.float32]:
        """Every row's observation, in `shape`, and writable, as torch wants it."""
        obs = self.padded(self.latest.obs)
        return (obs if obs.flags.writeable else obs.copy()).reshape(shape)


def observation_box(*shape: int) -> spaces.Space[Any]:
    """Any finite values: gains in decibels have no bound."""
    return spaces.Box(-_LARGEST, _LARGEST, shape, np.float32)
