"""What the mobilities on a built-in map share: the layouts, the clock and the rows of a scene."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, SLOT_S, Floats, Ints, Kind, Scene, Terrain, Traffic
from v2xlab.bridge.mobility.base import STATION_ANTENNA_M, VEHICLE_ANTENNA_M, Mobility, next_slot
from v2xlab.bridge.mobility.layouts import Plan, Planner, setbacks_m
from v2xlab.bridge.mobility.limits import check_queues, check_stretch
from v2xlab.bridge.mobility.stations import place_stations
from v2xlab.sumo_maps.network import SPEED_LIMIT_MPS, Network


class Motion(NamedTuple):
    """The state of a batch's vehicles, in the order of `Plan.start_m`."""

    xy_m: Floats  # (W M, 2)
    speed_mps: Floats  # (W M,)
    heading_deg: Floats  # (W M,)
    odometer_m: Floats  # (W M,)


class BuiltInMobility(Mobility):
    """Vehicle k of platoon p is row p V + k, with k = 0 leading. Then come the lone vehicles, and last the stations."""

    name: ClassVar[str]

    def __init__(self, network: Network, traffic: Traffic, sites: Sequence[tuple[float, float]] = ()) -> None:
        check_queues(network, traffic)
        self._network, self._traffic = network, traffic
        self._stations_m = place_stations(network, traffic, sites)
        self._planner = Planner(network, traffic)
        self._scene: Scene | None = None  # None until a reset succeeds, and again once a step has failed
        self._slots, self._terrain = 0, self.terrain()

    @abstractmethod
    def _depart(self, plan: Plan) -> Motion:
        """Replace all vehicles by those of `plan`, and give their state at slot 0."""

    @abstractmethod
    def _drive(self, slot: int) -> Motion:
        """Advance by one mobility step at `_speed_mps`, to `slot` and so to `_odometer_m`; both are (W M,)."""

    def reset(self, seed: int, layouts: Ints, slots: int) -> Scene:
        self._scene, self._slots = None, slots
        check_stretch(self.name, self._traffic, len(layouts), slots)
        plan = self._planner.draw(seed, layouts, slots)
        self._speed_mps: Floats = plan.speed_mps
        self._odometer_m: Floats = np.zeros(len(plan.speed_mps))
        motion = self._depart(plan)
        self._scene = self._moved(self._rows(len(layouts)), 0, motion)
        return self._scene

    def step(self, speed_mps: Floats | None = None) -> Scene:
        slot, scene = next_slot(self._scene.slot if self._scene else None, self._slots), self._scene
        assert scene is not None
        if self._traffic.driven:
            speed_mps = self._obeyed(scene, speed_mps)
        elif speed_mps is not None:
            raise RuntimeError("Speeds were given for traffic that is not driven. Set `Traffic.driven`.")
        self._scene = None
        self._advance(slot, speed_mps)
        self._scene = self._moved(scene, slot, self._drive(slot))
        return self._scene

    def terrain(self) -> Terrain:
        # A lead-in is drawn only as far back as a platoon can reach.
        network, traffic = self._network, self._traffic
        reach_m = traffic.gap_m * (traffic.platoon_size - 1) + setbacks_m(network, traffic).max(initial=0)
        shapes = [link.shape for link in network.roads]
        shapes += [(start.behind(reach_m), start.ends[0]) for start in network.starts[: traffic.platoons]]
        return Terrain(
            highway=bool(network.ends),
            sight="open" if network.ends else "axes",
            roads=[np.array([(point.real, point.imag) for point in shape]) for shape in shapes],
            ends_m=[(end.real, end.imag) for end in network.ends],
        )

    def close(self) -> None:
        self._scene = None

    def _advance(self, slot: int, speed_mps: Floats | None) -> None:
        """Bring `_speed_mps` and `_odometer_m` up to `slot`."""
        if speed_mps is None:
            self._odometer_m = self._speed_mps * (slot * SLOT_S)
        else:
            self._speed_mps, self._odometer_m = speed_mps, self._odometer_m + speed_mps * (MOBILITY_STEP_SLOTS * SLOT_S)

    def _obeyed(self, scene: Scene, speed_mps: Floats | None) -> Floats:
        """(W M,): the platoons' speeds as given, while lone vehicles hold theirs."""
        if speed_mps is None or speed_mps.shape != scene.speed_mps.shape:
            raise RuntimeError(f"Driven traffic needs speeds of shape {scene.speed_mps.shape} from `Task.drive`.")
        obeyed = np.where(scene.group >= 0, speed_mps, scene.speed_mps)[:, : self._traffic.vehicles].ravel()
        if not ((obeyed >= 0) & (obeyed <= SPEED_LIMIT_MPS)).all():
            raise RuntimeError(f"`Task.drive` must give speeds from 0 to {SPEED_LIMIT_MPS:g} m/s.")
        return obeyed

    def _rows(self, worlds: int) -> Scene:
        """A scene with all that never changes."""
        traffic, rows = self._traffic, np.arange(self._traffic.vehicles + self._traffic.stations)
        group = np.where(rows < traffic.platoons * traffic.platoon_size, rows // traffic.platoon_size, -1)
        kind = np.where(rows < traffic.vehicles, Kind.VEHICLE, Kind.STATION)
        position_m = np.full((worlds, len(rows), 3), VEHICLE_ANTENNA_M)
        position_m[:, traffic.vehicles :, :2] = self._stations_m
        position_m[:, traffic.vehicles :, 2] = STATION_ANTENNA_M
        node_id, kind, group = (np.tile(row, (worlds, 1)) for row in (rows, kind, group))
        zeros = np.zeros(group.shape)
        return Scene(0, node_id, kind, group, position_m, zeros, zeros, zeros, self._terrain)

    def _moved(self, scene: Scene, slot: int, motion: Motion) -> Scene:
        (worlds, rows), vehicles = scene.node_id.shape, self._traffic.vehicles
        position_m = scene.position_m.copy()
        for axis in range(2):  # numpy copies one long axis several times faster than many short ones
            position_m[:, :vehicles, axis] = motion.xy_m[:, axis].reshape(worlds, vehicles)
        scalars = np.zeros((3, worlds, rows))
        for into, values in zip(scalars, motion[1:], strict=True):
            into[:, :vehicles] = values.reshape(worlds, vehicles)
        speed_mps, heading_deg, odometer_m = scalars
        return Scene(slot, *scene[1:4], position_m, speed_mps, heading_deg, odometer_m, scene.terrain)
