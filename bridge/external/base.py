"""What every external scenario offers, whatever protocol it speaks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gymnasium import Space
from pydantic import Field

from v2xlab.bridge.names import Settings

# ns3-gym's scenarios read their seed as 32 bits, and some as a signed number.
MAX_RUN = 2**31 - 1

Info = dict[str, Any]
Transition = tuple[Any, Any, bool, bool, Info]
"""The observation, reward, terminated, truncated and info of Gymnasium."""


class LaunchSettings(Settings):
    """The settings that all external scenarios share."""

    args: Mapping[str, bool | int | float | str | Path] = Field(
        {}, description="Passed to the scenario as `--KEY=VALUE`."
    )
    cwd: Path | None = Field(None, description="The scenario's working folder; by default Python's.")
    timeout_s: float = Field(60.0, gt=0, le=1e9, description="How long one step may take.")
    show_output: bool = Field(False, description="Copy what the scenario prints to standard error.")

    def arguments(self) -> list[str]:
        """`args` as ns-3's `CommandLine` reads them."""
        values = {key: str(value).lower() if isinstance(value, bool) else value for key, value in self.args.items()}
        return [f"--{key.lstrip('-')}={value}" for key, value in values.items()]


class ExternalScenario(ABC):
    """An ns-3 program that asks for decisions. Constructing one starts it, since only it knows its spaces.

    Attributes:
        agents: 0 for a lone agent. Otherwise observations, actions and rewards lead with an axis of this length, and
            the spaces are one agent's.
    """

    observation_space: Space[Any]
    action_space: Space[Any]
    agents = 0

    @abstractmethod
    def reset(self, run: int | None) -> tuple[Any, Info]:
        """Begin an episode under this ns-3 run number; None takes any, and so may save a start."""

    @abstractmethod
    def step(self, action: Any) -> Transition:
        """A bad action raises `ConfigError` and changes nothing."""

    @abstractmethod
    def close(self) -> None:
        """End the program. Harmless when repeated, and `reset` starts it again."""
