"""Broadcast schedulers: what they share, the floor, and the central reference."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from v2xlab.agents.base import Agent, AgentSettings
from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Command, Floats, Ints, Step
from v2xlab.bridge.tasks.broadcast.model import NEAR_M, BroadcastOracle, BroadcastView


class Chooser(Agent):
    """Picks a resource for each vehicle that needs one, and sends at full power."""

    sees: ClassVar[Literal["obs", "view", "oracle"]] = "view"
    form = "command"
    spares: ClassVar[Mapping[str, Any]] = {"observation_fn": "none"}
    _layouts: Ints | None = None

    @abstractmethod
    def choose(self, seen: Any, lots: Floats) -> Ints:
        """(D,) resources, each as k x S + s. `lots` (D, 1 + L x S) are uniform draws, to pick and to break ties."""

    def act(self, step: Step, seen: Any, explore: bool) -> Command:
        view: BroadcastView = seen.view if self.sees == "oracle" else seen
        settings, world, row = view.settings, view.sensed.world, view.sensed.row
        command: dict[str, Any] = {"offset_slots": 0, "subchannel": 0, "power_dbm": settings.power_dbm}
        if len(row):
            if self._layouts is not step.layout:
                self._layouts, self._roots = step.layout, draws.layout_keys(self.seed, step.layout, draws.Stream.AGENT)
                self._lot_keys = draws.mix(np.arange(settings.window_slots * settings.subchannels + 1))
            keys = self._roots[world] ^ (step.agent_id[world, row] << 32 | step.slot).view(np.uint64)
            lots = draws.uniform(draws.derive(keys[:, None], self._lot_keys))
            chosen = np.zeros((2, *view.shape), np.int64)
            chosen[0][world, row], chosen[1][world, row] = np.divmod(self.choose(seen, lots), settings.subchannels)
            command["offset_slots"], command["subchannel"] = chosen[0], chosen[1]
        return command


class Random(Chooser):
    """Any resource of the window, whatever was sensed."""

    def choose(self, seen: BroadcastView, lots: Floats) -> Ints:
        return (lots[:, 0] * (lots.shape[1] - 1)).astype(np.int64)


class ReuseSettings(AgentSettings):
    reuse_m: float = Field(1000.0, gt=0, description="A resource counts as free if nobody this near holds it.")


class ReuseDistance(Chooser):
    """Mode 3: a base station that knows every position and reservation assigns the resources.

    It gives a free one or, if none is, the one whose nearest holder is farthest. Among equals it takes the slot with
    the fewest senders within 150 m, who could not hear each other, and then draws lots.
    """

    Settings = ReuseSettings
    settings: ReuseSettings
    sees = "oracle"

    def choose(self, seen: BroadcastOracle, lots: Floats) -> Ints:
        view, reuse_m = seen.view, self.settings.reuse_m
        period, window, subchannels = view.settings.period_slots, view.settings.window_slots, view.band.subchannels
        ahead = (seen.reserved_slot - view.slot) % period
        held = np.where((seen.reserved_slot >= 0) & (ahead < window), ahead * subchannels + seen.subchannel, -1)
        for world, row, own_lots in zip(view.sensed.world, view.sensed.row, lots[:, 1:], strict=True):
            distance_m = np.hypot(*(seen.position_m[world] - seen.position_m[world, row]).T)
            holding = held[world] >= 0
            resource, distance_m = held[world, holding], distance_m[holding]
            clear_m = np.full(window * subchannels, reuse_m)
            np.minimum.at(clear_m, resource, distance_m)
            near = np.bincount(resource[distance_m <= NEAR_M] // subchannels, minlength=window).repeat(subchannels)
            held[world, row] = np.where(clear_m == clear_m.max(), near + own_lots, np.inf).argmin()
        return held[view.sensed.world, view.sensed.row]
