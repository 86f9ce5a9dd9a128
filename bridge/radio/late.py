"""Late reports, as a protocol stack gives them, on any radio."""

from collections import deque

from v2xlab.bridge.contracts import Gains, Ints, Report, Scene, Sent
from v2xlab.bridge.radio.base import Radio


class LateRadio(Radio):
    """Holds each of `radio`'s reports back for `delay_slots`."""

    def __init__(self, radio: Radio, delay_slots: int) -> None:
        self._radio, self._delay_slots = radio, delay_slots

    def reset(self, seed: int, layouts: Ints) -> None:
        self._radio.reset(seed, layouts)
        self._held: deque[Report | None] = deque([None] * self._delay_slots)

    def place(self, scene: Scene) -> None:
        self._radio.place(scene)

    def gains(self, pairs: Ints) -> Gains:
        return self._radio.gains(pairs)

    def transmit(self, sent: Sent) -> Report | None:
        self._held.append(self._radio.transmit(sent))
        return self._held.popleft()

    def drain(self) -> list[Report]:
        owed, self._held = self._held, deque([None] * self._delay_slots)
        return [report for report in owed if report is not None]

    def close(self) -> None:
        self._radio.close()
