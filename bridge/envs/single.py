"""What the PettingZoo and Gymnasium views share: one world of the core, and its spaces."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Step
from v2xlab.bridge.envs.core import Env, make
from v2xlab.bridge.errors import ConfigError

MAX_AGENTS = 100_000
_LARGEST = float(np.finfo(np.float32).max)
RENDERING: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}


class OneWorld:
    """The core with one world, whose episode ends when all its agents have finished.

    Attributes:
        rows: The agents that a space of all of them holds: `max_agents`, or by default the task's own number.
    """

    def __init__(self, task: str, render_mode: str | None, max_agents: int | None, settings: dict[str, Any]) -> None:
        if render_mode not in (None, *RENDERING["render_modes"]):
            raise ConfigError(f"render_mode={render_mode!r} is not offered; give 'rgb_array', or use `v2xlab replay`.")
        self.core = core = make(task, **settings)
        if core.worlds != 1:
            raise ConfigError(f"This view holds one world, not {core.worlds}; use v2xlab.make for a batch.")
        if max_agents is not None and core.spec.fixed_team:
            raise ConfigError(f"The agents of {task} neither come nor go. Leave max_agents out.")
        if max_agents is not None and not (isinstance(max_agents, int | np.integer) and 1 <= max_agents <= MAX_AGENTS):
            raise ConfigError(
                f"max_agents={max_agents!r} is not possible: give a whole number from 1 to {MAX_AGENTS:,}."
            )
        self.rows = core.spec.agents if max_agents is None else int(max_agents)
        self.joint_space = observation_box((self.rows * int(np.prod(core.spec.obs_shape)),))
        self._painter = None
        if render_mode:
            from v2xlab.bridge.render.painter import Painter

            self._painter = Painter(core.config.settings.subchannels, core.spec.episode_slots)

    def step(self, action: NDArray[Any]) -> Step:
        core = self.core
        step = core.step(action)
        if core.spec.fixed_team and step.terminated.item(0) and step.terminated.all():
            while not core.done:  # the clock runs on, so that the next episode starts where it does in a batch
                core.step(action)
        return step

    def padded(self, by_row: NDArray[Any], fill: Any = 0) -> NDArray[Any]:
        """`by_row` (A, ...) with `rows` rows."""
        if (missing := self.rows - len(by_row)) < 0:
            raise ConfigError(
                f"This layout has {len(by_row)} rows of agents by now, and the spaces hold {self.rows}. "
                "Make the environment with a max_agents above the most that the map has at once."
            )
        return (
            np.concatenate([by_row, np.full((missing, *by_row.shape[1:]), fill, by_row.dtype)]) if missing else by_row
        )

    def info(self) -> dict[str, Any]:
        """A user's map's event counts; and at an episode's end its `metrics`, and whether it was a `warm_up`."""
        core = self.core
        info: dict[str, Any] = {name: count.item() for name, count in core.scene.events.items()}
        if core.done:
            metrics = {name: value[0].item() for name, value in core.metrics().items()}
            curves = {name: profile.pooled() for name, profile in core.profiles().items()}
            info |= {"warm_up": core.warm_up, "metrics": metrics | curves}
        return info

    def frame(self) -> NDArray[np.uint8] | None:
        if self._painter is None:
            return None
        core = self.core
        core.state()  # refuses before the first reset
        return self._painter.frame(core.scene, core.last, core.task.lost(*core.last) if core.last else None)


def observation_box(shape: tuple[int, ...]) -> spaces.Space[Any]:
    """Any finite values: gains in decibels have no bound."""
    return spaces.Box(-_LARGEST, _LARGEST, shape, np.float32)


def action_space(env: Env, agents: int) -> spaces.Space[Any]:
    """The actions of `agents` agents, side by side."""
    if env.config.options.actions == "continuous":
        return spaces.Box(-1.0, 1.0, (agents * env.spec.controls,), np.float32)
    heads, choices = env.spec.choices
    return spaces.Discrete(choices) if agents * heads == 1 else spaces.MultiDiscrete([choices] * (agents * heads))
