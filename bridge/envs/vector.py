"""The Gymnasium vector view: the worlds of one core as its sub-environments."""

import math
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Bools, Floats
from v2xlab.bridge.envs.lockstep import Lockstep
from v2xlab.bridge.envs.seats import Seats, observation_box
from v2xlab.bridge.errors import ConfigError

Obs = NDArray[np.float32]
Info = dict[str, Any]


class VectorView(VectorEnv[Obs, Any, Any]):
    """Each sub-environment is a world under one controller, or with `per_agent` one agent of one world.

    All episodes end in the same step. An episode's first and last `info` say `warm_up`, and its last holds the
    world's scalar `metrics`. Where the team is not fixed, every `info` holds `acting` and `agent_id`.

    Args:
        num_envs: The number of sub-environments. Left out, it follows from the setting `worlds`.
    """

    def __init__(
        self,
        task: str,
        num_envs: int | None = None,
        per_agent: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        max_agents: int | None = None,
        **settings: Any,
    ) -> None:
        if render_mode is not None:
            raise ConfigError("A batch has no pictures: leave render_mode out, or add vectorization_mode='sync'.")
        if num_envs is not None:
            settings = {**settings, "worlds": _worlds(task, num_envs, per_agent, max_agents, settings)}
        self._batch = batch = Lockstep(task, max_agents, settings)
        self.core, self._per_agent = batch.core, per_agent
        self._per_world, agents = (batch.rows, 1) if per_agent else (1, batch.rows)
        self.num_envs = self.core.worlds * self._per_world
        self.metadata = {"autoreset_mode": AutoresetMode(autoreset_mode), "render_modes": []}
        self.single_observation_space = observation_box(agents * batch.features)
        self.single_action_space = batch.action_space(agents)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._reset_due = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Obs, Info]:
        """One `seed` serves all worlds. `options={"layout": k}` starts the first world in that layout."""
        options = options or {}
        if not np.all(options.get("reset_mask", True)):
            raise ConfigError("The worlds share one clock and can only be reset together. Leave reset_mask out.")
        self._batch.reset(seed, options.get("layout"))
        super().reset(seed=None if seed is None else int(seed))
        self._reset_due = False
        return self._obs(), self._info(first=True)

    def step(self, actions: Any) -> tuple[Obs, Floats, Bools, Bools, Info]:
        actions, nobody = np.asarray(actions), np.zeros(self.num_envs, bool)
        if actions.size != math.prod(self.action_space.shape or ()):
            raise ConfigError(f"The actions have shape {actions.shape}; give the shape {self.action_space.shape}.")
        if self._reset_due:
            obs, info = self.reset()
            return obs, np.zeros(self.num_envs), nobody, nobody.copy(), info
        own, mean = self._batch.step(actions)
        obs, reward, info = self._obs(), own.ravel() if self._per_agent else mean, self._info()
        if not self.core.done:
            return obs, reward, nobody, nobody.copy(), info
        terminated: Bools = np.all(self._batch.terminated().reshape(self.num_envs, -1), axis=1)
        self._reset_due = self.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
        if self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            final = self._flagged({"final_obs": obs, "final_info": info})
            obs, info = self.reset()
            info |= final
        return obs, reward, terminated, ~terminated, info

    def action_masks(self) -> Bools:
        """(num_envs, choices): each sub-environment's masks, side by side."""
        return self._batch.mask().reshape(self.num_envs, -1)

    def close_extras(self, **_: Any) -> None:
        if hasattr(self, "core"):  # some Gymnasium releases also close what failed to be made
            self.core.close()

    def _obs(self) -> Obs:
        return self._batch.obs(self.num_envs, -1)

    def _info(self, first: bool = False) -> Info:
        core = self.core
        info: Info = {name: count.repeat(self._per_world) for name, count in core.scene.events.items()}
        if not core.spec.fixed_team:
            for name, rows in [("acting", self._batch.acting()), ("agent_id", self._batch.agent_id())]:
                info[name] = rows.ravel() if self._per_agent else rows
        if first or core.done:
            info["warm_up"] = np.full(self.num_envs, core.warm_up)
        if core.done:
            info["metrics"] = metrics = {name: value.repeat(self._per_world) for name, value in core.metrics().items()}
            metrics |= {f"_{name}": ~np.isnan(value) for name, value in metrics.items()}
        return self._flagged(info)

    def _flagged(self, info: Info) -> Info:
        """With Gymnasium's flags for which sub-environments have each key."""
        return info | {f"_{name}": np.ones(self.num_envs, bool) for name in info}


def _worlds(task: str, num_envs: int, per_agent: bool, max_agents: int | None, settings: Info) -> int:
    if "worlds" in settings:
        raise ConfigError("num_envs decides the number of worlds. Leave worlds out.")
    rows = Seats(task, max_agents, settings).rows if per_agent else 1
    if not isinstance(num_envs, int | np.integer) or num_envs < 1 or num_envs % rows:
        wanted = f"a multiple of the {rows} agents of a world" if per_agent else "a whole number from 1"
        raise ConfigError(f"num_envs={num_envs!r} is not possible: give {wanted}.")
    return int(num_envs) // rows
