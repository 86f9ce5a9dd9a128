"""The PettingZoo view: one world, one entry per agent."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from v2xlab.bridge.contracts import Ints, Step
from v2xlab.bridge.envs import single
from v2xlab.bridge.envs.roster import ByAgent, Roster
from v2xlab.bridge.envs.seats import observation_box
from v2xlab.bridge.errors import ConfigError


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
        self._observation_space = observation_box(*core.spec.obs_shape)
        self._action_size = math.prod(self._world.action_space(1).shape or ())
        self._seat(np.arange(core.spec.agents)[None])
        self.state_space = self._world.joint_space

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """`options={"layout": k}` starts that layout."""
        self._world.reset(seed, (options or {}).get("layout"))
        step = self._await_agents()
        self.agents = [] if self.core.done else self._roster.names.copy()
        return self._roster.observations(step.obs), self._roster.infos(step, {"warm_up": self.core.warm_up})

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        core = self.core
        step = self._world.step(np.empty(0) if core.done else self._joint(actions))
        if not core.spec.fixed_team and step.agent_id is not self._roster.agent_id:
            self._seat(step.agent_id)
        results = self._results(step)
        if not (self.agents or core.done):
            for of_leavers, of_newcomers in zip(results, self._results(self._await_agents()), strict=True):
                of_leavers |= of_newcomers
            shared = self._world.info()
            for info in results[4].values():
                info |= shared
        return results

    def state(self) -> NDArray[np.float32]:
        state, rows = self.core.state(), len(self._roster.by_row)
        if rows != self._world.rows:
            state = self._world.padded(state.reshape(1, rows, -1))
        return state.flatten()

    def render(self) -> NDArray[np.uint8] | None:
        return self._world.frame()

    def close(self) -> None:
        self.core.close()

    def _await_agents(self) -> Step:
        """Play on until there is an agent, or the episode ends."""
        step = self._world.latest
        while not (self.core.done or ((step.agent_id >= 0) & ~step.terminated).any()):
            step = self._world.step(self._joint({}))
        self._seat(step.agent_id)
        return step

    def _results(self, step: Step) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """What `step` returns. It also brings `agents` up to date."""
        core, roster = self.core, self._roster
        terminated = roster.flags("terminated", step.terminated)
        if core.done:
            self.agents = []
        elif not core.spec.fixed_team:
            leaving = np.count_nonzero(step.terminated)
            self.agents = [name for name in roster.names if not terminated[name]] if leaving else roster.names.copy()
        return (
            roster.observations(step.obs),
            roster.rewards(step.reward),
            terminated,
            roster.flags("truncated", step.truncated),
            roster.infos(step, self._world.info()),
        )

    def _seat(self, agent_id: Ints) -> None:
        self._roster = Roster(self.core.task.agent_name, agent_id, self._world.discrete, self.core.spec.fixed_team)
        for name in self._roster.names:
            if name not in self.action_spaces:
                self.possible_agents.append(name)
                self.observation_spaces[name] = self._observation_space
                self.action_spaces[name] = self._world.action_space(1)

    def _joint(self, actions: Mapping[str, Any]) -> NDArray[Any]:
        """(1, A, values), with zeros for those that do not act."""
        by_row, acting = self._roster.by_row, self._world.latest.acting
        everyone = b"\0" not in acting.tobytes()  # several times quicker than all()
        names = by_row if everyone else [by_row[row] for row in acting.ravel().nonzero()[0].tolist()]
        if not names:
            return np.zeros((*acting.shape, self._action_size), np.int64)
        try:
            given = np.array([actions[name] for name in names])
            if given.dtype.kind in "iuf" and given.size == len(names) * self._action_size:
                given = given.reshape(1, len(names), -1)
                if everyone:
                    return given
                joint = np.zeros((*acting.shape, given.shape[2]), given.dtype)
                joint[acting] = given[0]
                return joint
        except (KeyError, ValueError):
            pass
        for name in names:
            space = self.action_spaces[name]
            if name not in actions:
                raise ConfigError(f"{name} has no action; give one to every agent in env.agents.")
            if np.shape(actions[name]) != space.shape or np.asarray(actions[name]).dtype.kind not in "iuf":
                raise ConfigError(f"{name} has the action {actions[name]!r}; give one from {space}.")
        raise AssertionError("some action must have been at fault")
