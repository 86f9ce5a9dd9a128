"""The Gymnasium vector view as a `VecEnv` of Stable-Baselines3."""

import time
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvObs, VecEnvStepReturn

from v2xlab.bridge.envs.vector import VectorView
from v2xlab.bridge.errors import ConfigError


class Sb3View(VecEnv):
    """It is its own `Monitor` and reports no warm-up as an episode, so that logs and `evaluate_policy` count none."""

    def __init__(self, task: str, **settings: Any) -> None:
        self.view = view = VectorView(task, autoreset_mode=AutoresetMode.SAME_STEP, **settings)
        self.core, self._listed = view.core, DictInfoToList(view)
        super().__init__(view.num_envs, view.single_observation_space, view.single_action_space)
        self._started_s, self._returns, self._slots = time.time(), np.zeros(self.num_envs), 0

    def reset(self) -> VecEnvObs:
        obs, self.reset_infos = self._listed.reset(seed=self._seeds[0], options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._slots = 0, 0
        return obs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        obs, reward, terminated, truncated, infos = self._listed.step(self._actions)
        done = terminated | truncated
        self._returns += reward
        self._slots += 1
        if done[0]:
            self.reset_infos, infos = infos, [info.pop("final_info") for info in infos]
            shared = {"l": self._slots, "t": time.time() - self._started_s}
            for info, first, cut, total in zip(infos, self.reset_infos, truncated, self._returns, strict=True):
                info |= {"terminal_observation": first.pop("final_obs"), "TimeLimit.truncated": bool(cut)}
                if not info["warm_up"]:
                    info["episode"] = {"r": float(total), **shared}
            self._returns[:], self._slots = 0, 0
        return obs, reward.astype(np.float32), done, infos

    def close(self) -> None:
        self.core.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.view, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise ConfigError(f"The worlds of a batch have no {attr_name} of their own. Give settings when you make it.")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise ConfigError(f"The worlds of a batch have no {method_name}() of their own. Use env.core.")
        masks = self.view.action_masks()
        return [masks[index] for index in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
