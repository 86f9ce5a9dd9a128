"""Plays layouts from a timeline."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, SLOT_S, Floats, Ints, Kind, Scene, Terrain, Traffic
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.base import STATION_ANTENNA_M, VEHICLE_ANTENNA_M, Mobility, next_slot
from v2xlab.bridge.mobility.user import stations
from v2xlab.bridge.mobility.user.members import Members, length_m
from v2xlab.bridge.mobility.user.rows import Rows
from v2xlab.bridge.mobility.user.sources import Source
from v2xlab.bridge.mobility.user.stretches import Stretches
from v2xlab.bridge.mobility.user.timeline import Sample, Timeline
from v2xlab.bridge.mobility.user.window import Window

MAX_ROWS = 10_000_000  # of all worlds


class _Stage(NamedTuple):
    """All that the layouts of one seed and length share."""

    key: tuple[int, int]  # the seed, and a layout's slots
    timeline: Timeline
    terrain: Terrain
    members: Members | None
    stations_xy: Floats
    stretches: Stretches


class TimelineMobility(Mobility):
    """A scene's rows are the platoons' members, then the stations, and then the vehicles that come and go.

    A slot is a millisecond, so slots and the timeline's times add up.
    """

    def __init__(
        self, source: Source, traffic: Traffic, sites: Sequence[tuple[float, float]], window: Window | None = None
    ) -> None:
        self._source, self._traffic, self._sites, self._window = source, traffic, sites, window
        self._stage: _Stage | None = None
        self._slot: int | None = None  # None outside a layout
        self._slots = 0

    def terrain(self) -> Terrain:
        return self._source.terrain()

    def reset(self, seed: int, layouts: Ints, slots: int) -> Scene:
        self._slot, self._slots = None, slots
        if self._stage is None or self._stage.key != (seed, slots):
            self._stage = self._open(seed, slots)
        stage = self._stage
        if len(layouts) * (most := int(stage.timeline.vehicles.max())) > MAX_ROWS:
            raise ConfigError(
                f"{len(layouts):,} worlds of up to {most:,} vehicles are over the limit of {MAX_ROWS:,}. Lower worlds."
            )
        self._start_ms, self._rows = stage.stretches.starts_ms(seed, layouts), Rows(len(layouts))
        if stage.members:
            keys = draws.layout_keys(seed, layouts, draws.Stream.PLACEMENT)
            self._platoons = stage.members.choose(keys, self._start_ms, slots)
            self._leading = (np.arange(len(layouts))[:, None] << 32 | stage.members.tracks[self._platoons]).ravel()
            self._start_m = stage.members.at(self._platoons, self._start_ms)[3]
        if self._window:
            self._window.begin(seed, slots, int(self._start_ms[0]))
        return self._scene(stage, 0)

    def step(self, speed_mps: Floats | None = None) -> Scene:
        slot = next_slot(self._slot, self._slots)
        assert self._stage is not None
        if self._window:
            self._window.show(int(self._start_ms[0]) + slot, MOBILITY_STEP_SLOTS * SLOT_S)
        return self._scene(self._stage, slot)

    def close(self) -> None:
        self._slot = self._stage = None
        if self._window:
            self._window.close()

    def _open(self, seed: int, slots: int) -> _Stage:
        terrain, traffic = self.terrain(), self._traffic
        timeline = Timeline(self._source.timeline(seed, slots))
        if timeline.vehicles.max(initial=0) < 2:
            raise ConfigError(f"{self._source.path} never has two vehicles on the road at once. Give it more traffic.")
        traffic_xy = timeline.spread(4000)["centre"].copy().view(np.float64).reshape(-1, 2)
        stations.check_sites(self._sites, traffic_xy)
        if not traffic.stations:
            stations_xy = np.zeros((0, 2))
        else:
            stations_xy = (
                np.array(self._sites) if self._sites else stations.place_stations(traffic_xy, traffic.stations)
            )
        members = Members(timeline, traffic, any_vehicle=not self._source.inserts) if traffic.platoons else None
        stretches = Stretches(self._possible_starts_ms(timeline, members, slots), slots)
        return _Stage((seed, slots), timeline, terrain, members, stations_xy, stretches)

    def _possible_starts_ms(self, timeline: Timeline, members: Members | None, slots: int) -> Ints:
        traffic, path = self._traffic, self._source.path
        time_ms, vehicles = timeline.time_ms, timeline.vehicles
        # A task with stations serves a set number of vehicles: it waits for them, if the scenario often has as many.
        wanted = min(traffic.lone_vehicles if traffic.stations else 0, np.median(vehicles[vehicles >= 2]))
        starts_ms = time_ms[vehicles >= 2]
        fitting = time_ms + slots <= time_ms[vehicles > 0][-1]
        if not (possible := fitting & (vehicles >= 2)).any():
            if vehicles[-1]:
                raise ConfigError(
                    f"{path} ends {(time_ms[-1] - starts_ms[0]) / 1000:g} s after it first has two vehicles, and a "
                    f"layout lasts {slots / 1000:g} s. Make it longer, or lower episodes_per_layout."
                )
            possible = time_ms == starts_ms[0]  # the traffic ends by itself, and the road then stays empty
        starts_ms = time_ms[busy if (busy := possible & (vehicles >= wanted)).any() else possible]
        if members:
            whole = members.whole(starts_ms, slots)
            if whole.max() < traffic.platoons:
                raise ConfigError(
                    f"{path} has room for {whole.max()} platoons of {length_m(traffic):g} m that stay on its roads for "
                    f"a layout of {slots / 1000:g} s, and not for {traffic.platoons}. Lower platoons, platoon_size, "
                    "gap_m or episodes_per_layout."
                )
            starts_ms = starts_ms[whole >= traffic.platoons]
        return starts_ms

    def _scene(self, stage: _Stage, slot: int) -> Scene:
        time_ms, traffic = self._start_ms + slot, self._traffic
        sample = stage.timeline.at(time_ms)
        if stage.members:
            lone = np.ones(len(sample.world), bool)
            lone[(sample.world << 32 | sample.track).searchsorted(self._leading)] = False
            sample = Sample._make(field[lone] for field in sample)
        rows, odometer_m = self._rows.assign(sample)
        members = traffic.platoons * traffic.platoon_size
        fixed = members + len(stage.stations_xy)
        shape = len(time_ms), fixed + self._rows.count
        node_id, kind, group = np.full(shape, -1), np.full(shape, int(Kind.VEHICLE)), np.full(shape, -1)
        position_m, scalars = np.zeros((*shape, 3)), np.zeros((3, *shape))
        node_id[:, :fixed], kind[:, members:fixed] = np.arange(fixed), Kind.STATION
        group[:, :members] = np.arange(members) // traffic.platoon_size
        # Empty rows lie on the map too, so that no distance to one is out of all scale.
        anywhere = stage.timeline.records["centre"][0]
        position_m[...] = anywhere.real, anywhere.imag, VEHICLE_ANTENNA_M
        position_m[:, members:fixed, :2], position_m[:, members:fixed, 2] = stage.stations_xy, STATION_ANTENNA_M
        if stage.members:
            xy_m, speed_mps, heading_deg, along_m = stage.members.at(self._platoons, time_ms)
            position_m[:, :members, 0], position_m[:, :members, 1] = xy_m.real, xy_m.imag
            scalars[:, :, :members] = speed_mps, heading_deg, along_m - self._start_m
        cells = sample.world * shape[1] + fixed + rows
        node_id.ravel()[cells] = fixed + sample.track
        position_m.ravel()[3 * cells], position_m.ravel()[3 * cells + 1] = sample.xy_m.real, sample.xy_m.imag
        for into, values in zip(scalars, (sample.speed_mps, sample.heading_deg, odometer_m), strict=True):
            into.ravel()[cells] = values
        self._slot, events = slot, stage.timeline.events(self._start_ms, time_ms)
        return Scene(slot, node_id, kind, group, position_m, scalars[0], scalars[1], scalars[2], stage.terrain, events)
