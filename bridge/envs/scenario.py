"""The Gymnasium and PettingZoo views of an external scenario."""

import copy
import functools
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

from v2xlab.bridge.errors import ConfigError, no_episode
from v2xlab.bridge.external.actions import conform
from v2xlab.bridge.external.attach_settings import AttachSettings
from v2xlab.bridge.external.base import MAX_RUN, ExternalScenario, Info, Transition
from v2xlab.bridge.external.gym_attached import GymAttached
from v2xlab.bridge.external.own import OwnScenario, OwnSettings
from v2xlab.bridge.external.structs import StructAttached

Opener = Callable[[], ExternalScenario]
Command = str | os.PathLike[str] | Sequence[Any]
ByAgent = dict[str, Any]


def own_opener(source: str | os.PathLike[str], settings: Mapping[str, Any]) -> Opener:
    return functools.partial(OwnScenario, Path(source).expanduser().absolute(), OwnSettings.parse(settings))


def attached_opener(command: Command | None, settings: Mapping[str, Any]) -> Opener:
    parsed = AttachSettings.parse(settings)
    words = None if command is None else command_words(command, parsed)
    return functools.partial(GymAttached if parsed.observation_struct is None else StructAttached, words, parsed)


def command_words(command: Command, settings: AttachSettings) -> list[str]:
    """A `command` in one string is split as a shell would, unless it names a file. No shell runs it."""
    if isinstance(command, str | os.PathLike):
        path = Path(settings.cwd or "", command)
        try:
            command = [path.absolute()] if os.path.isfile(path) else shlex.split(os.fspath(command))  # noqa: PTH113
        except ValueError as error:
            raise ConfigError(f"The command {command!r} cannot be split into words: {error}.") from None
    if not (words := list(map(str, command))):
        raise ConfigError("The command is empty. Name the scenario's program.")
    if "/" in words[0]:  # as the scenario's working folder sees it
        words[0] = str(Path(settings.cwd or "", Path(words[0]).expanduser()).absolute())
    return words


def view(opener: Opener) -> "ScenarioEnv | ParallelScenarioEnv":
    scenario = opener()
    return (ParallelScenarioEnv if scenario.agents else ScenarioEnv)(scenario, opener)


class _View:
    """An episode's ns-3 run number is `options["run"]`, else the next from the generator that `seed` last set."""

    def __init__(self, scenario: ExternalScenario, opener: Opener) -> None:
        self.scenario, self._opener = scenario, opener
        self._runs: np.random.Generator | None = None

    def close(self) -> None:
        self.scenario.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """It pickles as its settings: simulators cannot travel."""
        return view, (self._opener,)

    def _reset(self, seed: int | None, options: Mapping[str, Any] | None) -> tuple[Any, Info]:
        run = (options or {}).get("run")
        for name, value, least, most in [("seed", seed, 0, 2**64), ("run", run, 1, MAX_RUN)]:
            if value is not None and not (isinstance(value, int | np.integer) and least <= value <= most):
                raise ConfigError(f"{name}={value!r} is not possible: give a whole number from {least} to {most}.")
        if seed is not None:
            self._runs = np.random.default_rng(seed)
        if run is None and self._runs is not None:
            run = self._runs.integers(1, MAX_RUN, endpoint=True)
        return self.scenario.reset(run and int(run))


class ScenarioEnv(_View, gymnasium.Env[Any, Any]):
    """A scenario with one agent."""

    def __init__(self, scenario: ExternalScenario, opener: Opener) -> None:
        super().__init__(scenario, opener)
        self.observation_space, self.action_space = scenario.observation_space, scenario.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        first = self._reset(seed, options)
        gymnasium.Env.reset(self, seed=None if seed is None else int(seed))
        return first

    def step(self, action: Any) -> Transition:
        return self.scenario.step(action)


class ParallelScenarioEnv(_View, ParallelEnv):  # type: ignore[misc]
    """A scenario with several agents, which decide together and end together."""

    def __init__(self, scenario: ExternalScenario, opener: Opener) -> None:
        super().__init__(scenario, opener)
        self.metadata, self.render_mode = {"name": "v2xlab_scenario_v0", "render_modes": []}, None
        self.possible_agents = [f"agent_{row}" for row in range(scenario.agents)]
        self.agents: list[str] = []
        self.observation_spaces = {name: copy.deepcopy(scenario.observation_space) for name in self.possible_agents}
        self.action_spaces = {name: copy.deepcopy(scenario.action_space) for name in self.possible_agents}

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        obs, info = self._reset(seed, options)
        self.agents = self.possible_agents.copy()
        return dict(zip(self.agents, obs, strict=True)), {name: dict(info) for name in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not (names := self.agents):
            raise no_episode()
        for name in names:
            if name not in actions:
                raise ConfigError(f"{name} has no action; give one to every agent in env.agents.")
        joint = np.array([conform(self.scenario.action_space, actions[name], name) for name in names])
        obs, rewards, terminated, truncated, info = self.scenario.step(joint)
        if terminated or truncated:
            self.agents = []
        return (
            dict(zip(names, obs, strict=True)),
            dict(zip(names, rewards.tolist(), strict=True)),
            dict.fromkeys(names, terminated),
            dict.fromkeys(names, truncated),
            {name: dict(info) for name in names},
        )

    def render(self) -> None:
        """There is no render mode."""
