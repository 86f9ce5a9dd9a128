"""The PettingZoo view: one world, one entry per agent."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from v2xlab.bridge.contracts import Step
from v2xlab.bridge.envs import single
from v2xlab.bridge.errors import ConfigError

ByAgent = dict[str, Any]


class ParallelView(ParallelEnv):  # type: ignore[misc]
    """Discrete agents find an `action_mask` in `info`; an episode's first and last say `warm_up`, and its last
    holds `metrics`.

    Where the team is not fixed, `info["acting"]` says whose action counts, and the others may give none. On a user's
    map agents come and go, and `possible_agents` grows as they come. Slots without any agent are played through, as
    an empty `agents` means that the episode is over. `max_agents` is the number of rows in `state()`.
    """

    def __init__(
        self, task: str, render_mode: str | None = None, max_agents: int | None = None, **settings: Any
    ) -> None:
        self._world, self.render_mode = single.OneWorld(task, render_mode, max_agents, settings), render_mode
        self.core = core = self._world.core
        self.metadata = {"name": f"v2xlab_{core.task.agent_name}_v0", "is_parallelizable": True} | single.RENDERING
        self.possible_agents: list[str] = []
        self.agents: list[str] = []
        self.observation_spaces: dict[str, spaces.Space[Any]] = {}
        self.action_spaces: dict[str, spaces.Space[Any]] = {}
        self._observation_space = single.observation_box(core.spec.obs_shape)
        self._discrete = core.config.options.actions == "discrete"
        self._idle = np.zeros(single.action_space(core, 1).shape or (), np.int64)
        self._seat(np.arange(core.spec.agents))
        self.state_space = self._world.joint_space

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """`options={"layout": k}` starts that layout."""
        self._step = self.core.reset(seed, (options or {}).get("layout"))
        step = self._await_agents()
        self.agents = [] if self.core.done else self._names.copy()
        return self._named(step.obs[0].copy()), self._infos(step, {"warm_up": self.core.warm_up})

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        before, core = self._step if self.agents else None, self.core
        self._step = step = self._world.step(self._joint(actions) if not core.done else self._idle)
        if not core.spec.fixed_team and (before is None or step.agent_id is not before.agent_id):
            self._seat(step.agent_id[0])
        results = self._results(step)
        if not (self.agents or core.done):
            for of_leavers, of_newcomers in zip(results, self._results(self._await_agents()), strict=True):
                of_leavers |= of_newcomers
            shared = self._world.info()
            for info in results[4].values():
                info |= shared
        return results

    def state(self) -> NDArray[np.float32]:
        state = self.core.state()[0]
        if len(self._by_row) != self._world.rows:
            state = self._world.padded(state.reshape(len(self._by_row), -1))
        return state.flatten()

    def render(self) -> NDArray[np.uint8] | None:
        return self._world.frame()

    def close(self) -> None:
        self.core.close()

    def _await_agents(self) -> Step:
        """Play on until there is an agent, or the episode ends."""
        while not (self.core.done or ((self._step.agent_id >= 0) & ~self._step.terminated).any()):
            self._step = self._world.step(np.zeros((*self._step.acting.shape, self._idle.size), np.int64))
        self._seat(self._step.agent_id[0])
        return self._step

    def _results(self, step: Step) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """What `step` returns. It also brings `agents` up to date."""
        core, terminated = self.core, self._named(step.terminated.tolist()[0])
        if core.done or not core.spec.fixed_team:
            self.agents = [] if core.done else [name for name, ended in terminated.items() if not ended]
        return (
            self._named(step.obs[0].copy()),
            self._named(step.reward.tolist()[0]),
            terminated,
            self._named(step.truncated.tolist()[0]),
            self._infos(step, self._world.info()),
        )

    def _seat(self, agent_id: NDArray[np.int64]) -> None:
        """Name the rows' agents; an empty row has no name."""
        self._by_row = [f"{self.core.task.agent_name}_{number}" if number >= 0 else "" for number in agent_id.tolist()]
        self._names = [name for name in self._by_row if name]
        for name in self._names:
            if name not in self.action_spaces:
                self.possible_agents.append(name)
                self.observation_spaces[name] = self._observation_space
                self.action_spaces[name] = single.action_space(self.core, 1)

    def _named(self, by_row: Any) -> ByAgent:
        named = dict(zip(self._by_row, by_row, strict=False))
        named.pop("", None)
        return named

    def _joint(self, actions: Mapping[str, Any]) -> NDArray[Any]:
        acting = self._step.acting.tolist()[0]
        try:
            joint = np.array(
                [actions[name] if acts else self._idle for name, acts in zip(self._by_row, acting, strict=False)]
            )
            if joint.dtype.kind in "iuf":
                return joint.reshape(1, len(acting), -1)
        except (KeyError, ValueError):
            pass
        for name in itertools.compress(self._by_row, acting):
            space = self.action_spaces[name]
            if name not in actions:
                raise ConfigError(f"{name} has no action; give one to every agent in env.agents.")
            if np.shape(actions[name]) != space.shape or np.asarray(actions[name]).dtype.kind not in "iuf":
                raise ConfigError(f"{name} has the action {actions[name]!r}; give one from {space}.")
        raise AssertionError("some action must have been at fault")

    def _infos(self, step: Step, shared: dict[str, Any]) -> ByAgent:
        if self._discrete:
            masks = step.mask[0].view(np.int8)
            # Gymnasium samples a MultiDiscrete space with a tuple of masks.
            infos = [
                {"action_mask": mask, **shared} for mask in (masks[:, 0] if masks.shape[1] == 1 else map(tuple, masks))
            ]
        else:
            infos = [shared.copy() for _ in self._by_row]
        if not self.core.spec.fixed_team:
            for info, acts in zip(infos, step.acting.tolist()[0], strict=True):
                info["acting"] = acts
        return self._named(infos)
