"""What the PettingZoo and Gymnasium views share: one world of the core."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Step
from v2xlab.bridge.envs.seats import Seats, observation_box
from v2xlab.bridge.errors import ConfigError

RENDERING: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}


class OneWorld(Seats):
    """The core with one world, whose episode ends when all its agents have finished."""

    def __init__(self, task: str, render_mode: str | None, max_agents: int | None, settings: dict[str, Any]) -> None:
        if render_mode not in (None, *RENDERING["render_modes"]):
            raise ConfigError(f"render_mode={render_mode!r} is not offered; give 'rgb_array', or use `v2xlab replay`.")
        super().__init__(task, max_agents, settings)
        core = self.core
        if core.worlds != 1:
            raise ConfigError(
                f"This view holds one world, not {core.worlds}; use gymnasium.make_vec or v2xlab.make for a batch."
            )
        self.joint_space = observation_box(self.rows * self.features)
        self._painter = None
        if render_mode:
            from v2xlab.bridge.render.painter import Painter

            self._painter = Painter(core.config.settings.subchannels, core.spec.episode_slots)

    def step(self, action: NDArray[Any]) -> Step:
        core = self.core
        self.latest = step = core.step(action)
        if core.spec.fixed_team and step.terminated.item(0) and step.terminated.all():
            while not core.done:  # the clock runs on, so that the next episode starts where it does in a batch
                core.step(action)
        return step

    def info(self) -> dict[str, Any]:
        """A user's map's event counts; and at an episode's end its `metrics`, and whether it was a `warm_up`."""
        core = self.core
        events = core.scene.events
        info: dict[str, Any] = {name: count.item() for name, count in events.items()} if events else {}
        if core.done:
            metrics = {name: value.item(0) for name, value in core.metrics().items()}
            curves = {name: profile.pooled() for name, profile in core.profiles().items()}
            info |= {"warm_up": core.warm_up, "metrics": metrics | curves}
        return info

    def frame(self) -> NDArray[np.uint8] | None:
        if self._painter is None:
            return None
        core = self.core
        if not hasattr(core, "scene"):
            raise ConfigError("There is nothing to render yet: call reset() first.")
        return self._painter.frame(core.scene, core.last, core.task.lost(*core.last) if core.last else None)
