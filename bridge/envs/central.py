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

    An episode's first and last `info` say `warm_up`, and its last holds `metrics`. Where the team is not fixed, there
    are `max_agents` rows, and only the actions of those that are `acting()` count.
    """

    metadata = single.RENDERING

    def __init__(
        self, task: str, render_mode: str | None = None, max_agents: int | None = None, **settings: Any
    ) -> None:
        self._world, self.render_mode = single.OneWorld(task, render_mode, max_agents, settings), render_mode
        self.core = self._world.core
        self.observation_space = self._world.joint_space
        self.action_space = self._world.action_space(self._world.rows)
        self._action_size = int(np.prod(self.action_space.shape or ()))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Obs, dict[str, Any]]:
        """`options={"layout": k}` starts that layout."""
        self._world.reset(seed, (options or {}).get("layout"))
        super().reset(seed=None if seed is None else int(seed))
        return self._world.obs(-1), {"warm_up": self.core.warm_up}

    def step(self, action: Any) -> tuple[Obs, float, bool, bool, dict[str, Any]]:
        core, action = self.core, np.asarray(action)
        if action.size != self._action_size:
            raise ConfigError(f"The action has shape {action.shape}; give one from {self.action_space}.")
        action, agents = self._world.seated(action)
        step = self._world.step(action)
        terminated = core.done and bool(step.terminated.all())
        reward = sum(step.reward.tolist()[0]) / agents.item()
        return self._world.obs(-1), reward, terminated, core.done and not terminated, self._world.info()

    def action_masks(self) -> NDArray[np.bool_]:
        """Every agent's mask, side by side, as maskable learners expect it."""
        return self._world.padded(self._world.latest.mask, True).reshape(-1)

    def acting(self) -> NDArray[np.bool_]:
        """For each row, whether it holds an agent that decides now."""
        return self._world.acting()[0]

    def render(self) -> Any:
        return self._world.frame()

    def close(self) -> None:
        self.core.close()
