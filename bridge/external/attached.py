"""An unchanged scenario of ns3-ai or ns3-gym. Neither has a message for a reset, so each episode is a new process."""

import contextlib
import copy
import logging
import os
import secrets
import weakref
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal, NoReturn, Self

from gymnasium import Space
from pydantic import Field, model_validator

from v2xlab.bridge.errors import ConfigError, SimulatorError
from v2xlab.bridge.external import messages
from v2xlab.bridge.external.actions import conform
from v2xlab.bridge.external.ai_link import AiAgentLink, Finished
from v2xlab.bridge.external.base import MAX_RUN, ExternalScenario, Info, LaunchSettings, Transition, no_episode
from v2xlab.bridge.external.codec import NOTHING, Codec
from v2xlab.bridge.external.gym_link import GymLink
from v2xlab.bridge.external.link import Link
from v2xlab.bridge.external.pauser import Pauser
from v2xlab.bridge.external.segment import MESSAGE_BYTES, Names
from v2xlab.bridge.supervisor import DYING_S, Child, forked
from v2xlab.bridge.transport.layout import ChannelError, Stopped
from v2xlab.bridge.transport.peer import MIN_START_TIMEOUT_S, ns3_environment

log = logging.getLogger(__name__)

_ONLY = {
    "ns3-ai": ("names", "observation_struct", "action_struct", "action_bounds", "reward"),
    "ns3-gym": ("port", "port_option"),
}


class AttachSettings(LaunchSettings):
    protocol: Literal["ns3-ai", "ns3-gym"] = Field(description="The one that the scenario speaks.")
    seed_option: str | None = Field(
        None, description="The option that takes the run number; `simSeed` for ns3-gym. Empty for none."
    )
    doubles: bool = Field(False, description="Send the actions of a DOUBLE Box as doubles, not floats.")
    port: int = Field(0, ge=0, le=65_535, description="ns3-gym: by default a free one for each episode.")
    port_option: str = Field("openGymPort", description="ns3-gym: takes the port. Empty for none.")
    names: Names = Field(Names(), description="ns3-ai: of the segment and its three objects.")
    observation_struct: Any = Field(None, description="ns3-ai's struct interface: the fields that the scenario sends.")
    action_struct: Any = Field(None, description="Struct: the fields that the scenario receives.")
    action_bounds: dict[str, tuple[float, float]] = Field({}, description="Struct: the range of an action's field.")
    reward: str | Callable[..., float] | None = Field(
        None, description="Struct: a field, or a function of all; else 0."
    )

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        for protocol, keys in _ONLY.items():
            for key in keys:
                if protocol != self.protocol and not _is_default(self, key):
                    raise ValueError(f"{key} is a setting of {protocol}, not of {self.protocol}. Leave it out.")
        if (self.observation_struct is None) != (self.action_struct is None):
            raise ValueError("The struct interface needs both observation_struct and action_struct.")
        if self.observation_struct is None and (self.reward or self.action_bounds):
            raise ValueError("reward and action_bounds belong to the struct interface. Give the two structs too.")
        if not (self.port or self.port_option):
            raise ValueError("Without port_option the scenario cannot be told a port. Give the port that it uses.")
        if len(set(self.names[1:])) < 3 or not all(self.names) or "/" in self.names.segment:
            raise ValueError("names must be four names that differ, the first without a slash.")
        return self


def _is_default(settings: AttachSettings, key: str) -> bool:
    value, default = getattr(settings, key), AttachSettings.model_fields[key].default
    return value is None if default is None else value == default


class Attached(ExternalScenario):
    """Starts, watches and ends the episodes' processes. Subclasses hold the conversation.

    Args:
        command: None if the user starts the scenario for each episode.
    """

    _obs: Any  # the latest

    def __init__(self, command: Sequence[str] | None, settings: AttachSettings) -> None:
        if command is None and settings.protocol == "ns3-gym" and not settings.port:
            raise ConfigError("A scenario that you start yourself needs a known port. Give one, such as port=5555.")
        self._command, self.settings, self._owner = command, settings, os.getpid()
        self._link: Link | None = None
        self._child: Child | None = None
        self._pauser: Pauser | None = None
        self._phase: Literal["none", "unused", "running", "ended"] = "none"
        self.observation_space, self.action_space = self._begin(secrets.randbelow(MAX_RUN) + 1)

    def reset(self, run: int | None) -> tuple[Any, Info]:
        if os.getpid() != self._owner:
            raise forked("ns-3")
        serves = self._child is None or (run is None and self._child.poll() is None)
        if self._phase != "unused" or not serves:
            found = self._begin(run or secrets.randbelow(MAX_RUN) + 1)
            if found != (self.observation_space, self.action_space):
                self.close()
                raise SimulatorError(f"ns-3 declared other spaces than in its first episode: {found}.")
        self._phase = "running"
        return copy.deepcopy(self._obs), self._first_info

    def step(self, action: Any) -> Transition:
        if os.getpid() != self._owner:
            raise forked("ns-3")
        if self._phase != "running" or self._link is None:
            raise no_episode()
        wire = self._write(conform(self.action_space, action))
        try:
            if self._pauser:
                self._pauser.resume()
            self._link.send(wire)
            obs, reward, terminated, truncated, info = self._read(self._link)
        except BaseException as error:
            if not self._left_in_order(error):
                self._abandon(error)
            obs, reward, terminated, truncated, info = self._obs, 0.0, False, True, {"unreported": True}
        self._obs = obs
        if terminated or truncated:
            self._phase = "ended"
        elif self._pauser:
            self._pauser.waits()
        return obs, reward, terminated, truncated, info

    def close(self) -> None:
        """An episode that has ended by itself may run the rest of its `main`; any other is cut off."""
        if os.getpid() != self._owner or self._link is None:
            return
        try:
            if self._pauser:
                self._pauser.resume()
            grace_s = self.settings.timeout_s if self._phase == "ended" else self._dismiss(self._link)
            if self._child:
                self._child.close(grace_s)
        finally:
            self._drop()

    @abstractmethod
    def _open(self, timeout_s: float) -> Link: ...

    @abstractmethod
    def _greet(self, link: Link) -> tuple[Space[Any], Space[Any]]:
        """All that comes before the first state; returns the spaces."""

    @abstractmethod
    def _read(self, link: Link) -> Transition: ...

    @abstractmethod
    def _write(self, action: Any) -> bytes: ...

    @abstractmethod
    def _dismiss(self, link: Link) -> float:
        """Ask a scenario that waits for an action to end; returns the seconds that it may take."""

    def _begin(self, run: int) -> tuple[Space[Any], Space[Any]]:
        self.close()
        settings = self.settings
        self._link = link = self._open(max(settings.timeout_s, MIN_START_TIMEOUT_S))
        self._close_link = weakref.finalize(self, link.close)
        try:
            if self._command is not None:
                self._child = child = self._start(self._command, link, run)
                link.alive = lambda: child.poll() is None
                self._pauser = Pauser(child) if settings.protocol == "ns3-ai" else None
            found = self._greet(link)
            self._obs, _, terminated, truncated, self._first_info = self._read(link)
            if terminated or truncated:
                raise ChannelError("ended the episode before its first decision")
        except BaseException as error:
            self._abandon(error)
        if self._pauser:
            self._pauser.waits()
        link.timeout_s, self._phase = settings.timeout_s, "unused"
        return found

    def _start(self, command: Sequence[str], link: Link, run: int) -> Child:
        settings, options = self.settings, {}
        seed_option = settings.seed_option
        if isinstance(link, GymLink):
            options[settings.port_option] = link.port
            seed_option = "simSeed" if seed_option is None else seed_option
        options[seed_option or ""] = run
        own = [f"--{key.lstrip('-')}={value}" for key, value in options.items() if key]
        # Every ns-3 program reads this, so even one without an option for its seed differs from episode to episode.
        global_values = ";".join(filter(None, [f"RngRun={run}", os.environ.get("NS_GLOBAL_VALUE")]))
        return Child(
            "ns-3",
            [*command, *own, *settings.arguments()],
            remedy=f"reset() starts it again. Check that it speaks {settings.protocol} and takes the options given: "
            f"{' '.join([*own, *settings.arguments()]) or 'none'}.",
            env=ns3_environment(NS_GLOBAL_VALUE=global_values),
            cwd=settings.cwd,
            launcher=True,
            show_output=settings.show_output,
        )

    def _left_in_order(self, error: BaseException) -> bool:
        """Whether the scenario has simply reached the end of its `main`, with no last state."""
        if not isinstance(error, Stopped):
            return False
        return isinstance(error, Finished) or (self._child is not None and self._child.wait(DYING_S) == 0)

    def _drop(self) -> None:
        if self._child:
            self._child.close(grace_s=0)
        self._close_link()
        self._link = self._child = self._pauser = None
        self._phase = "none"

    def _abandon(self, error: BaseException) -> NoReturn:
        try:
            if not isinstance(error, ChannelError):
                raise error
            if self._child is None:
                raise SimulatorError(f"ns-3 {error}. It was started by hand: see its own output.") from None
            raise self._child.failure(str(error)) from None
        finally:
            self._drop()


class GymAttached(Attached):
    """ns3-gym, or ns3-ai's Gym interface: the same messages over different links."""

    def __init__(self, command: Sequence[str] | None, settings: AttachSettings) -> None:
        self._codec, self._warned = Codec(settings.protocol, settings.doubles), False
        super().__init__(command, settings)

    def _open(self, timeout_s: float) -> Link:
        if self.settings.protocol == "ns3-ai":
            return AiAgentLink(timeout_s, self.settings.names)
        return GymLink(timeout_s, self.settings.port, as_agent=True)

    def _greet(self, link: Link) -> tuple[Space[Any], Space[Any]]:
        found = self._codec.read_init(link.receive())
        self._observations, self._obs = found[0], None
        link.send(messages.ACKNOWLEDGE)
        return found

    def _read(self, link: Link) -> Transition:
        state = messages.parse("State", link.receive())
        absent = state.over and not state.HasField("obs")
        obs = self._obs if absent else self._codec.read(self._observations, state.obs)
        if not (self._warned or absent or self._observations.contains(obs)):
            log.warning("ns-3 sent an observation outside its space %s; it is passed on as it is.", self._observations)
            self._warned = True
        if state.over:
            link.send(messages.STOP)  # after the simulation's end, any reply lets the rest of `main` run
        terminated = state.over and state.reason == messages.GAME_OVER
        info = {"info": state.info.decode(errors="replace")}
        return obs, state.reward, terminated, state.over and not terminated, info

    def _write(self, action: Any) -> bytes:
        data = None if self.action_space is NOTHING else self._codec.write(self.action_space, action)
        wire: bytes = messages.MESSAGES["Act"](action=data).SerializeToString()
        if self.settings.protocol == "ns3-ai" and len(wire) > MESSAGE_BYTES:
            raise ConfigError(f"The action needs {len(wire)} bytes, but ns3-ai has {MESSAGE_BYTES}. Use ns3-gym.")
        return wire

    def _dismiss(self, link: Link) -> float:
        link.timeout_s = 0
        with contextlib.suppress(ChannelError):
            link.send(messages.STOP)
        return 1.0
