"""Shows the first world's traffic in sumo-gui, by running the recorded scenario once more."""

import time
from collections.abc import Generator

from v2xlab.bridge.mobility.user.fcd import Frame
from v2xlab.bridge.mobility.user.sources import Simulated


class Window:
    def __init__(self, source: Simulated) -> None:
        self._source = source
        self._frames: Generator[Frame, None, None] | None = None
        self._key, self._shown_ms, self._due_s = (0, 0), 0, 0.0

    def begin(self, seed: int, layout_ms: int, start_ms: int) -> None:
        """Wind on to `start_ms`. SUMO cannot go back, so an earlier time opens the window anew."""
        if self._frames is None or self._key != (seed, layout_ms) or start_ms < self._shown_ms:
            self.close()
            self._frames, self._key = self._source.frames(seed, layout_ms, gui=True), (seed, layout_ms)
            self._shown_ms = -(2**62)
        self.show(start_ms, 0)

    def show(self, time_ms: int, after_s: float) -> None:
        """Go on to `time_ms`, no sooner than `after_s` after the last picture."""
        time.sleep(max(0, self._due_s + after_s - time.monotonic()))
        frames, self._frames = self._frames, None  # one that fails has ended
        while frames and self._shown_ms < time_ms and (frame := next(frames, None)):
            self._shown_ms = frame.time_ms
        self._frames, self._due_s = frames, time.monotonic()

    def close(self) -> None:
        if self._frames:
            self._frames.close()
        self._frames = None
