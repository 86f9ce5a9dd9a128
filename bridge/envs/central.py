"""The Gymnasium view: one world, one controller for all agents."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.envs import single
from v2xlab.bridge.errors import ConfigError

Obs = NDArray[np.float32]


class CentralView(gymnasium.Env[Obs, Any]):
    """Observations and actions are the agents', side by side; the reward is their mean.

    An episode's first and last `info` say `warm_up`, and its last holds `metrics`.
    """

    metadata = single.RENDERING

    def __init__(self, task: str, render_mode: str | None = None, **settings: Any) -> None:
        self._world, self.render_mode = single.OneWorld(task, render_mode, settings), render_mode
        self.core = core = self._world.core
        self.observation_space = single.observation_box((core.spec.agents * int(np.prod(core.spec.obs_shape)),))
        self.action_space = single.action_space(core, core.spec.agents)
        self._action_size = int(np.prod(self.action_space.shape or ()))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Obs, dict[str, Any]]:
        """`options={"layout": k}` starts that layout."""
        self._step = self.core.reset(seed, (options or {}).get("layout"))
        super().reset(seed=None if seed is None else int(seed))
        return self._obs(), {"warm_up": self.core.warm_up}

    def step(self, action: Any) -> tuple[Obs, float, bool, bool, dict[str, Any]]:
        core, action = self.core, np.asarray(action)
        if action.size != self._action_size:
            raise ConfigError(f"The action has shape {action.shape}; give one from {self.action_space}.")
        self._step = step = self._world.step(action.reshape(1, core.spec.agents, -1))
        terminated = core.done and bool(step.terminated.all())
        reward = sum(step.reward.tolist()[0]) / core.spec.agents
        return self._obs(), reward, terminated, core.done and not terminated, self._world.info()

    def action_masks(self) -> NDArray[np.bool_]:
        """Every agent's mask, side by side, as maskable learners expect it."""
        return self._step.mask.reshape(-1)

    def render(self) -> Any:
        return self._world.frame()

    def _obs(self) -> Obs:
        obs, rows = self._step.obs, self.core.spec.agents
        if obs.shape[1] != rows:
            raise ConfigError(
                f"This map has {obs.shape[1]} vehicle rows, and the spaces were made for {rows}. One controller needs "
                "a fixed number: use a built-in map, or v2xlab.parallel_env."
            )
        return obs.reshape(-1) if obs.flags.writeable else obs.flatten()

    def close(self) -> None:
        self.core.close()
