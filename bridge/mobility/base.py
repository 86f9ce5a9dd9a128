"""The interface of a mobility, and the rules that all of them keep."""

from abc import ABC, abstractmethod

from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, Floats, Ints, Scene, Terrain

VEHICLE_ANTENNA_M = 1.5
STATION_ANTENNA_M = 25.0


class Mobility(ABC):
    """Moves the vehicles of a batch of worlds."""

    @abstractmethod
    def reset(self, seed: int, layouts: Ints, slots: int) -> Scene:
        """Start the numbered `layouts` (W,), each a function of `seed` and its number alone, to run `slots` slots."""

    @abstractmethod
    def step(self, speed_mps: Floats | None = None) -> Scene:
        """Advance by `MOBILITY_STEP_SLOTS`, up to and including the scene at `slots`.

        Driven traffic takes `speed_mps` (W, N): each platoon member's mean speed over this step.
        """

    @abstractmethod
    def terrain(self) -> Terrain:
        """The map, as every scene holds it. It starts no simulation."""

    def close(self) -> None:  # noqa: B027
        """End any simulator. Harmless when repeated, and `reset` starts it again."""


def next_slot(slot: int | None, slots: int) -> int:
    """Where `step` takes a layout of `slots` slots from `slot`, which is None outside a layout."""
    if slot is None:
        raise RuntimeError("The mobility has no layout to go on with. Call reset() first.")
    if slot + MOBILITY_STEP_SLOTS > slots:
        raise RuntimeError(f"The layout was started for {slots} slots and is over. Call reset().")
    return slot + MOBILITY_STEP_SLOTS
