"""An unchanged scenario of ns3-ai or ns3-gym. Neither has a message for a reset, so each episode is a new process."""

import copy
import os
import secrets
import weakref
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, NoReturn

from gymnasium import Space

from v2xlab.bridge.errors import ConfigError, SimulatorError, no_episode
from v2xlab.bridge.external.actions import conform
from v2xlab.bridge.external.ai_link import Finished
from v2xlab.bridge.external.attach_settings import AttachSettings
from v2xlab.bridge.external.base import MAX_RUN, ExternalScenario, Info, Transition
from v2xlab.bridge.external.gym_link import GymLink
from v2xlab.bridge.external.link import Link
from v2xlab.bridge.external.pauser import Pauser
from v2xlab.bridge.supervisor import DYING_S, Child, forked
from v2xlab.bridge.transport.layout import ChannelError, Stopped
from v2xlab.bridge.transport.peer import MIN_START_TIMEOUT_S, ns3_environment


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
