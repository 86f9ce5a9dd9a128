"""The interface of a radio."""

from abc import ABC, abstractmethod

from v2xlab.bridge.contracts import Gains, Ints, Report, Scene, Sent


class Radio(ABC):
    """Computes channels and interference for a batch of worlds. It knows nodes and powers, never a task."""

    @abstractmethod
    def reset(self, seed: int, layouts: Ints) -> None:
        """Forget everything and set the clock to slot 0 of the numbered `layouts` (W,)."""

    @abstractmethod
    def place(self, scene: Scene) -> None:
        """Move the nodes. `scene.slot` is the radio's coming slot; N may differ from the last scene's."""

    @abstractmethod
    def gains(self, pairs: Ints) -> Gains:
        """Gains from `pairs[..., 0]` to `pairs[..., 1]` (W, Q, 2). Cheap when the same pairs are asked every slot."""

    @abstractmethod
    def transmit(self, sent: Sent) -> Report | None:
        """Play one slot. A radio that reports late answers for an earlier slot, and with None until there is one."""

    def drain(self) -> list[Report]:
        """At an episode's end, the reports still owed, oldest first. The clock stays where it is."""
        return []

    def close(self) -> None:  # noqa: B027
        """End any simulator. Harmless when repeated, and `reset` starts it again."""
