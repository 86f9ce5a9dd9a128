"""The settings of `v2xlab.attach`."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from v2xlab.bridge.external.base import LaunchSettings
from v2xlab.bridge.external.segment import Names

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
