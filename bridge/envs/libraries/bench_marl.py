"""A task as BenchMARL's `TaskClass`, over the batched TorchRL view."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarl.environments import TaskClass

from v2xlab.bridge.envs.libraries.torch_rl import GROUP, TorchRlView
from v2xlab.bridge.envs.seats import Seats
from v2xlab.bridge.errors import ConfigError

_FROM_EXPERIMENT = {"worlds": "n_envs_per_worker", "actions": "prefer_continuous_actions", "seed": "seed"}


class BenchMarlTask(TaskClass):  # type: ignore[misc]
    """`config` holds the task's settings."""

    def __init__(self, task: str, **settings: Any) -> None:
        for key in _FROM_EXPERIMENT.keys() & settings.keys():
            raise ConfigError(f"The experiment's {_FROM_EXPERIMENT[key]} decides {key}. Leave it out of the task.")
        max_agents = settings.get("max_agents")
        core = Seats(task, max_agents, {key: value for key, value in settings.items() if key != "max_agents"}).core
        super().__init__(type(core.task).__name__, settings)  # it goes into a folder's name, so it must be no path
        self._task, self._spec = task, core.spec
        self._longest_slots = max(core.spec.episode_slots, core.task.warm_up_slots)

    @staticmethod
    def env_name() -> str:
        return "v2xlab"

    def get_env_fun(self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any) -> Callable[[], Any]:
        actions = "continuous" if continuous_actions else "discrete"
        return partial(TorchRlView, self._task, device, worlds=num_envs, actions=actions, seed=seed, **self.config)

    def supports_continuous_actions(self) -> bool:
        return self._spec.controls > 0

    def supports_discrete_actions(self) -> bool:
        """BenchMARL's models make one choice for each agent."""
        return self._spec.choices[0] == 1

    def max_steps(self, env: Any) -> int:
        return self._longest_slots

    def has_render(self, env: Any) -> bool:
        return False

    def group_map(self, env: Any) -> dict[str, list[str]]:
        return env.group_map

    def observation_spec(self, env: Any) -> Any:
        return _only(env, "observation")

    def action_mask_spec(self, env: Any) -> Any:
        return _only(env, "action_mask")

    def info_spec(self, env: Any) -> Any:
        return _only(env, "info")

    def state_spec(self, env: Any) -> None:
        """Without a state, critics get all agents' observations."""

    def action_spec(self, env: Any) -> Any:
        return env.full_action_spec_unbatched


def _only(env: Any, key: str) -> Any:
    spec = env.full_observation_spec_unbatched.clone()
    if key not in spec[GROUP]:
        return None
    del spec["info"]
    for other in set(spec[GROUP].keys()) - {key}:
        del spec[GROUP, other]
    return spec
