"""What the mobilities of platoons on a built-in map share: the layouts, the clock and the rows of a scene."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, Floats, Ints, Kind, Mobility, Scene, Terrain, Traffic
from v2xlab.bridge.mobility.layouts import Plan, Planner
from v2xlab.bridge.mobility.limits import check_stretch, check_traffic
from v2xlab.sumo_maps.network import Network

VEHICLE_ANTENNA_M = 1.5
STATION_ANTENNA_M = 25.0


class Motion(NamedTuple):
    """The state of a batch's M = W P V vehicles, in the order of `Plan.start_m`."""

    xy_m: Floats  # (M, 2)
    speed_mps: Floats  # (M,)
    heading_deg: Floats  # (M,)
    odometer_m: Floats  # (M,)


class PlatoonMobility(Mobility):
    """Vehicle k of platoon p is row p V + k, with k = 0 leading. The roadside unit is the last row."""

    name: ClassVar[str]

    def __init__(self, network: Network, traffic: Traffic) -> None:
        check_traffic(self.name, traffic)
        self._network, self._traffic = network, traffic
        self._planner = Planner(network, traffic)
        self._scene: Scene | None = None  # None until a reset succeeds, and again once a step has failed
        self._slots, self._terrain = 0, self.terrain()

    @abstractmethod
    def _depart(self, plan: Plan) -> Motion:
        """Replace all vehicles by those of `plan`, and give their state at slot 0."""

    @abstractmethod
    def _drive(self, slot: int) -> Motion:
        """Advance by one mobility step, to `slot`."""

    def reset(self, seed: int, layouts: Ints, slots: int) -> Scene:
        self._scene, self._slots = None, slots
        check_stretch(self.name, self._traffic, len(layouts), slots)
        motion = self._depart(self._planner.draw(seed, layouts, slots))
        self._scene = _moved(self._rows(len(layouts)), 0, motion)
        return self._scene

    def step(self, speed_mps: Floats | None = None) -> Scene:
        if (scene := self._scene) is None:
            raise RuntimeError("The mobility has no layout to go on with. Call reset() first.")
        slot = scene.slot + MOBILITY_STEP_SLOTS
        if slot > self._slots:
            raise RuntimeError(f"The layout was started for {self._slots} slots and is over. Call reset().")
        self._scene = None
        self._scene = _moved(scene, slot, self._drive(slot))
        return self._scene

    def terrain(self) -> Terrain:
        # A lead-in is drawn only as far back as a platoon can reach.
        platoon_m = self._traffic.gap_m * (self._traffic.platoon_size - 1)
        starts = self._network.starts[: self._traffic.platoons]
        shapes = [link.shape for link in self._network.roads] + [(s.behind(platoon_m), s.ends[0]) for s in starts]
        return Terrain(roads=[np.array([(point.real, point.imag) for point in shape]) for shape in shapes])

    def close(self) -> None:
        self._scene = None

    def _rows(self, worlds: int) -> Scene:
        """A scene with all that never changes."""
        group = np.append(np.repeat(np.arange(self._traffic.platoons), self._traffic.platoon_size), -1)
        kind = np.where(group < 0, Kind.STATION, Kind.VEHICLE)
        position_m = np.full((worlds, len(group), 3), VEHICLE_ANTENNA_M)
        position_m[:, -1] = self._network.station.real, self._network.station.imag, STATION_ANTENNA_M
        node_id, kind, group = (np.tile(row, (worlds, 1)) for row in (np.arange(len(group)), kind, group))
        zeros = np.zeros(group.shape)
        return Scene(0, node_id, kind, group, position_m, zeros, zeros, zeros, self._terrain)


def _moved(scene: Scene, slot: int, motion: Motion) -> Scene:
    worlds, rows = scene.node_id.shape
    position_m = scene.position_m.copy()
    for axis in range(2):  # numpy copies one long axis several times faster than many short ones
        position_m[:, :-1, axis] = motion.xy_m[:, axis].reshape(worlds, rows - 1)
    scalars = np.zeros((3, worlds, rows))
    for into, values in zip(scalars, motion[1:], strict=True):
        into[:, :-1] = values.reshape(worlds, rows - 1)
    speed_mps, heading_deg, odometer_m = scalars
    return Scene(slot, *scene[1:4], position_m, speed_mps, heading_deg, odometer_m, scene.terrain)
