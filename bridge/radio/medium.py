"""What the `numpy` radio asks of the air: which power arrives where."""

from abc import ABC, abstractmethod

from v2xlab.bridge.contracts import Floats, Ints, Scene
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.radio.links import Links


class Medium(ABC):
    def __init__(self, channel: ChannelConfig, subchannels: int, sensing: bool) -> None:
        self._channel, self._subchannels, self._sensing = channel, subchannels, sensing

    @abstractmethod
    def reset(self, seed: int, layouts: Ints) -> None: ...

    @abstractmethod
    def place(self, scene: Scene) -> None: ...

    @abstractmethod
    def links(self, tx: Ints, rx: Ints) -> Links:
        """From the rows `tx` to the rows `rx`, both (W, Q)."""

    @abstractmethod
    def superpose(self, slot: int | None, tx: Ints, power_mw: Floats, rx: Ints) -> tuple[Floats, Floats, Floats | None]:
        """What arrives in `slot`, or on average if that is None; without noise, and as new arrays.

        Returns:
            Each receiver's own signal and all that it hears, both (W, T, R, S); with sensing, all that each node
            hears, (W, N, S). Sums run in the order of the rows, as ns-3's do.
        """
