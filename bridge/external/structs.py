"""ns3-ai's struct interface: the scenario sends one C struct and receives another, in turns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.external.ai_link import AiAgentLink
from v2xlab.bridge.external.attach_settings import AttachSettings
from v2xlab.bridge.external.attached import Attached
from v2xlab.bridge.external.base import Transition
from v2xlab.bridge.external.codec import whole_range
from v2xlab.bridge.external.link import Link
from v2xlab.bridge.names import unknown


def struct_type(setting: str, fields: Any) -> np.dtype[Any]:
    """A numpy type as it is; or fields such as `[("cwnd", "u4"), ("rtt", "f8", 4)]`, padded as a C compiler does."""
    try:
        dtype = fields if isinstance(fields, np.dtype) else np.dtype(list(map(tuple, fields)), align=True)
    except (TypeError, ValueError):
        dtype = np.dtype([])
    if not dtype.names or not all(dtype[name].base.kind in "biuf" and dtype[name].itemsize for name in dtype.names):
        raise ConfigError(f'{setting}={fields!r} is not possible: give fields of numbers, as in [("cwnd", "u4")].')
    return dtype


class StructAttached(Attached):
    """Observations and actions are dicts of the structs' fields. The interface itself has no reward."""

    def __init__(self, command: Sequence[str] | None, settings: AttachSettings) -> None:
        self._sent = struct_type("observation_struct", settings.observation_struct)
        self._received = struct_type("action_struct", settings.action_struct)
        self._spaces = _space(self._sent, {}), _space(self._received, settings.action_bounds)
        if isinstance(settings.reward, str) and settings.reward not in self._spaces[0].spaces:
            raise unknown("field for the reward", settings.reward, self._spaces[0].spaces)
        super().__init__(command, settings)

    def _open(self, timeout_s: float) -> Link:
        return AiAgentLink(timeout_s, self.settings.names, (self._sent.itemsize, self._received.itemsize))

    def _greet(self, link: Link) -> tuple[Space[Any], Space[Any]]:
        return self._spaces

    def _read(self, link: Link) -> Transition:
        struct, reward = np.frombuffer(link.receive(), self._sent)[0], self.settings.reward
        obs = {name: np.array(struct[name], space.dtype) for name, space in self._spaces[0].spaces.items()}
        value = 0.0 if reward is None else obs[reward].sum() if isinstance(reward, str) else reward(obs)
        return obs, float(value), False, False, {}

    def _write(self, action: Any) -> bytes:
        struct = np.zeros((), self._received)
        for name, value in action.items():
            struct[name] = value
        return struct.tobytes()

    def _dismiss(self, link: Link) -> float:
        return 0.0  # the interface has no such request


def _space(struct: np.dtype[Any], bounds: dict[str, tuple[float, float]]) -> spaces.Dict:
    names = struct.names or ()
    for name in bounds.keys() - names:
        raise unknown("field in action_bounds", name, names)

    def box(name: str) -> spaces.Box:
        dtype = struct[name].base
        least, most = (0, 1) if dtype.kind == "b" else whole_range(dtype)
        low, high = bounds.get(name, (least, most))
        if not least <= low <= high <= most:
            raise ConfigError(f"The bounds of {name} must rise and lie from {least} to {most}, not {low} to {high}.")
        return spaces.Box(low, high, struct[name].shape, np.uint8 if dtype.kind == "b" else dtype.type)

    return spaces.Dict([(name, box(name)) for name in names])
