"""The Gym interface of ns3-gym and ns3-ai: protobuf messages that declare the spaces, and then take turns."""

import contextlib
import logging
from collections.abc import Sequence
from typing import Any

from gymnasium import Space

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.external import messages
from v2xlab.bridge.external.ai_link import AiAgentLink
from v2xlab.bridge.external.attach_settings import AttachSettings
from v2xlab.bridge.external.attached import Attached
from v2xlab.bridge.external.base import Transition
from v2xlab.bridge.external.codec import NOTHING, Codec
from v2xlab.bridge.external.gym_link import GymLink
from v2xlab.bridge.external.link import Link
from v2xlab.bridge.external.segment import MESSAGE_BYTES
from v2xlab.bridge.transport.layout import ChannelError

log = logging.getLogger(__name__)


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
