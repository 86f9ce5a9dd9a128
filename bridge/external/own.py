"""A user's own ns-3 program that includes `v2xlab/env.h`, which is the other half."""

import math
import os
import secrets
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NoReturn

import numpy as np
from gymnasium import Space, spaces
from pydantic import Field

from v2xlab.bridge.cache import cache_dir
from v2xlab.bridge.errors import ConfigError, SimulatorError, no_episode
from v2xlab.bridge.external.actions import conform
from v2xlab.bridge.external.base import MAX_RUN, ExternalScenario, Info, LaunchSettings, Transition
from v2xlab.bridge.external.launcher import ByHand, Forking
from v2xlab.bridge.supervisor import DYING_S, forked
from v2xlab.bridge.transport.channel import Channel
from v2xlab.bridge.transport.layout import Arrays, ChannelError, Stopped
from v2xlab.bridge.transport.peer import MIN_START_TIMEOUT_S, open_channel
from v2xlab.ns3_scenarios import build
from v2xlab.ns3_scenarios.store import BuildError

TERMINATED, TRUNCATED = 1, 2
# How long a program that has been told to end may take.
GRACE_S = 1.0


class OwnSettings(LaunchSettings):
    transport: Literal["shm", "zmq"] = Field("shm", description="How decisions reach it.")
    ns3: Path | None = Field(None, description="An ns-3 installation or built source tree, in place of the wheel.")
    flags: tuple[str, ...] = Field((), description="More for the compiler: options, sources, libraries.")
    by_hand: bool = Field(False, description="Wait for the user to start it, as under a debugger.")

    def recipe(self) -> build.Recipe:
        flags = ("-g", "-O0", *self.flags) if self.by_hand else self.flags
        return build.Recipe(self.transport == "zmq", flags, self.ns3 and self.ns3.expanduser().resolve())


def program_of(source: Path, settings: OwnSettings) -> Path:
    """The program built from a C++ `source`; any other file is taken to be built already."""
    if not source.is_file():
        raise ConfigError(f"The scenario {source} is not a file. Give the path of a C++ source or of a built program.")
    if source.suffix not in build.SUFFIXES:
        return source
    try:
        return build.build(source, cache_dir(), settings.recipe())
    except (BuildError, FileNotFoundError) as error:
        raise SimulatorError(f"ns-3 cannot start. {error}") from None


class OwnScenario(ExternalScenario):
    """An episode's process first tells its spaces, then waits for its run number, and then takes turns."""

    def __init__(self, source: Path, settings: OwnSettings) -> None:
        command = [str(program_of(source, settings)), *settings.arguments()]
        self._transport, self._owner = settings.transport, os.getpid()
        self._timeout_s = math.inf if settings.by_hand else settings.timeout_s
        self._launcher = ByHand(command) if settings.by_hand else Forking(command, settings)
        self._channel: Channel | None = None
        self._phase: Literal["none", "described", "running", "ended"] = "none"
        self._state: Arrays = {}
        self.agents, self.observation_space, self.action_space = self._spaces = self._begin()
        self._shape = (self.agents,) * bool(self.agents) + (self.action_space.shape or ())
        self._dtype = self.action_space.dtype

    def reset(self, run: int | None) -> tuple[Any, Info]:
        if os.getpid() != self._owner:
            raise forked("ns-3")
        fresh = self._phase == "described" and self._channel is not None and self._channel.alive()
        if not fresh and (found := self._begin()) != self._spaces:
            self.close()
            raise SimulatorError(f"ns-3 declared the spaces {found} after {self._spaces}. Keep them the same.")
        assert self._channel is not None
        try:
            self._channel.prepare("reset", {"run": np.array(run or secrets.randbelow(MAX_RUN) + 1, np.uint64)})
            self._channel.timeout_s = self._timeout_s
            self._follow(*self._channel.trade())
            if self._ending[()]:
                raise ChannelError("ended the episode before its first decision")
            self._action = self._channel.prepare("step", {"action": np.zeros(self._shape, self._dtype)})["action"]
        except BaseException as error:
            self._abandon(error)
        self._phase, self._trade = "running", self._channel.trade
        return self._observe(), {name: value[()] for name, value in self._info}

    def step(self, action: Any) -> Transition:
        if os.getpid() != self._owner:
            raise forked("ns-3")
        if self._phase != "running":
            raise no_episode()
        array = action
        # The scenario checks the values, which takes it no time. Numpy would need longer than the whole round trip.
        if type(array) is not np.ndarray or array.dtype is not self._dtype or array.shape != self._shape:
            array = self._conform(action)
        try:
            self._action[...] = array
            verb, state = self._trade()
            if state is not self._state and verb != "refused":
                self._follow(verb, state)
        except BaseException as error:
            self._abandon(error)
        if verb == "refused":
            self._conform(action)
            raise ConfigError(f"The action {action!r} is not within {self.action_space}.")
        info = {name: value[()] for name, value in self._info} if self._info else {}
        if ending := self._ending[()]:
            self._phase = "ended"
        return self._observe(), self._reward(), ending == TERMINATED, ending == TRUNCATED, info

    def close(self) -> None:
        if os.getpid() == self._owner:
            try:
                self._end_episode()
                self._launcher.stop(GRACE_S)
            finally:
                self._drop()

    def _conform(self, action: Any) -> Any:
        if self.agents:
            return [conform(self.action_space, own, f"agent_{row}") for row, own in enumerate(action)]
        space = self.action_space
        plain = type(action) in (int, np.int64) and isinstance(space, spaces.Discrete) and 0 <= action < space.n
        return action if plain else conform(space, action)

    def _begin(self) -> tuple[int, Space[Any], Space[Any]]:
        """Start an episode's process; returns its agents and spaces."""
        try:
            self._end_episode()
            self._channel = channel = open_channel(self._transport, max(self._timeout_s, MIN_START_TIMEOUT_S))
            self._close_channel = weakref.finalize(self, channel.close)
            self._launcher.begin(channel)
            channel.greet()
            channel.prepare("describe", {})
            found = read_spaces(*channel.trade())
        except BaseException as error:
            self._abandon(error)
        self._phase = "described"
        return found

    def _follow(self, verb: str, state: Arrays) -> None:
        """Keep the quickest way to read each part of a state, for as long as states have this layout."""
        leading = (self.agents,) * bool(self.agents)
        space = self.observation_space
        wanted = {
            "ending": (np.int64, ()),
            "reward": (float, leading),
            "obs": (space.dtype, leading + (space.shape or ())),
        }
        wanted |= {name: (float, ()) for name in state if name.startswith("info_")}
        if verb != "state" or {name: (array.dtype, array.shape) for name, array in state.items()} != wanted:
            raise ChannelError(f"sent a message {verb!r} that is no state of its spaces")
        obs, reward = state["obs"], state["reward"]
        self._state, self._ending = state, state["ending"].data
        self._observe: Callable[[], Any] = (
            (lambda: obs[()]) if isinstance(space, spaces.Discrete) and not self.agents else obs.copy
        )
        self._reward = reward.copy if self.agents else reward.item
        self._info = [(name.removeprefix("info_"), state[name].data) for name in state if name.startswith("info_")]

    def _end_episode(self) -> None:
        """An episode that has ended by itself may run the rest of its `main`; any other is cut off."""
        phase, self._phase = self._phase, "none"
        if self._channel is None:
            return
        if phase != "ended":
            self._channel.dismiss()
        patience_s = self._timeout_s if phase == "ended" and isinstance(self._launcher, Forking) else GRACE_S
        if not self._launcher.ends_well(patience_s):
            self._launcher.stop(0)
        self._close_channel()
        self._channel = None

    def _drop(self) -> None:
        self._launcher.stop(0)
        if self._channel is not None:
            self._close_channel()
        self._channel, self._phase = None, "none"

    def _abandon(self, error: BaseException) -> NoReturn:
        try:
            if isinstance(error, Stopped) and self._launcher.ends_well(DYING_S):
                raise self._launcher.failure("left main without calling env.Truncate or env.Terminate") from None
            if isinstance(error, ChannelError):
                raise self._launcher.failure(str(error)) from None
            raise error
        finally:
            self._drop()


def read_spaces(verb: str, arrays: Arrays) -> tuple[int, Space[Any], Space[Any]]:
    """The agents and the observation and action spaces in the message `spaces`."""

    def space(name: str) -> Space[Any]:
        kind, low, high = (arrays[f"{name}_{part}"].copy() for part in ("kind", "low", "high"))
        if kind.item() == 0:
            return spaces.Box(low, high, low.shape, low.dtype.type)
        return spaces.Discrete(high.item() + 1) if kind.item() == 1 else spaces.MultiDiscrete(high + 1)

    try:
        return int(arrays["agents"].item()), space("obs"), space("action")
    except (KeyError, ValueError, TypeError, AssertionError) as error:
        raise ChannelError(f"sent a message {verb!r} that holds no spaces: {error!r}") from None
