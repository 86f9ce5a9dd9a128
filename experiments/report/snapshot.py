"""The start of one evaluation episode, kept so that a report can draw it without the simulators."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from v2xlab.bridge.contracts import Kind, Scene, Terrain
from v2xlab.bridge.envs.kinds import is_scenario
from v2xlab.experiments.replay.recording import record
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import Plan

FILE = "episode.json"
_MOST_SLOTS = 200  # that a figure can tell apart


class Snapshot(BaseModel):
    roads_m: list[list[tuple[float, float]]]
    buildings_m: list[list[tuple[float, float]]] = []
    # By node, as the episode starts:
    position_m: list[tuple[float, float]]
    group: list[int]
    station: list[bool]
    # Each use of a subchannel:
    slot: list[int]
    subchannel: list[int]
    sender: list[int]  # an index into the lists above, or past their end for a node that joined later
    to_station: list[bool]  # or from one
    delivered: list[bool]
    slots: int
    subchannels: int

    @classmethod
    def take(cls, plan: Plan, folder: RunFolder) -> Self | None:
        """Of the first layout that the evaluation scores. An external scenario shows no roads or radio to draw."""
        if is_scenario(plan.task):
            return None
        recording = record(plan, folder, most_slots=_MOST_SLOTS)
        scene, shown = recording.scenes[0], recording.links[:_MOST_SLOTS]
        present = scene.node_id[0] >= 0
        index = {node: number for number, node in enumerate(scene.node_id[0, present].tolist())}
        uses = [
            (slot, subchannel, index.setdefault(int(one.sender[k]), len(index)), one.cellular[k], not one.lost[k])
            for slot, one in enumerate(shown)
            for k, subchannel in np.argwhere(one.uses)
        ]
        slot, subchannel, sender, to_station, delivered = np.array(uses, np.int64).reshape(-1, 5).T.tolist()
        return cls(
            roads_m=[lane.round(1).tolist() for lane in scene.terrain.roads],
            buildings_m=[outline.round(1).tolist() for outline in scene.terrain.buildings],
            position_m=scene.position_m[0, present, :2].round(1).tolist(),
            group=scene.group[0, present].tolist(),
            station=(scene.kind[0, present] == Kind.STATION).tolist(),
            slot=slot,
            subchannel=subchannel,
            sender=sender,
            to_station=list(map(bool, to_station)),
            delivered=list(map(bool, delivered)),
            slots=len(shown),
            subchannels=recording.subchannels,
        )

    def scene(self) -> Scene:
        """Of one world, with as much as was kept."""
        xy_m = np.reshape(self.position_m, (1, -1, 2))
        node_id, zeros = np.where(np.isnan(xy_m[..., 0]), -1, np.arange(xy_m.shape[1])), np.zeros(xy_m.shape[:2])
        kind, group = np.where([self.station], Kind.STATION, Kind.VEHICLE), np.array([self.group], np.int64)
        terrain = Terrain(roads=list(map(np.array, self.roads_m)), buildings=list(map(np.array, self.buildings_m)))
        return Scene(0, node_id, kind, group, np.dstack([xy_m, zeros]), zeros, zeros, zeros, terrain)
