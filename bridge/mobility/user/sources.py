"""Where a timeline comes from: SUMO on a user's map, or a user's trace."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Protocol

import numpy as np

from v2xlab.bridge.contracts import Terrain, Traffic
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.sumo import install
from v2xlab.bridge.mobility.user import fcd, xml_files
from v2xlab.bridge.mobility.user.members import Members, length_m
from v2xlab.bridge.mobility.user.network import area_of
from v2xlab.bridge.mobility.user.scenario import Scenario
from v2xlab.bridge.mobility.user.store import stored
from v2xlab.bridge.mobility.user.terrain import HIGHWAY_MPS, terrain_of
from v2xlab.bridge.mobility.user.timeline import Timeline, write_timeline

# A recording lasts at least `MIN_S` or four layouts, and then until it holds `RECORDS` or has lasted `MAX_S`.
MIN_S, MAX_S = 60, 3600
RECORDS = 500_000
MAX_RECORDS = 100_000_000  # 5 GB
MAX_WAIT_S = 2 * 86_400  # for two vehicles
ROOMY_SHARE = 0.1  # of a recording; if enough platoons are there for less of it, they try random routes
_FRAME_RECORDS = 20  # that cost as much as an empty frame


class Source(Protocol):
    path: Path
    inserts: bool  # platoons

    def timeline(self, seed: int, layout_ms: int) -> Path:
        """The folder of the timeline, which is made if need be."""

    def terrain(self) -> Terrain: ...


class Simulated:
    inserts = True

    def __init__(self, scenario: Scenario, traffic: Traffic, timeout_s: float) -> None:
        self.path, self._scenario, self._traffic, self._timeout_s = scenario.path, scenario, traffic, timeout_s
        self._roaming = False  # whether the platoons of the latest timeline take random routes

    def terrain(self) -> Terrain:
        return terrain_of(area_of(self._scenario))

    def generated(self) -> int:
        """How many vehicles are generated."""
        from v2xlab.bridge.mobility.user.generated import vehicles_for

        area = area_of(self._scenario)
        return 0 if area.has_traffic else vehicles_for(area, self._traffic.density_per_km)

    def timeline(self, seed: int, layout_ms: int) -> Path:
        def room(roaming: bool) -> tuple[float, int]:
            """The share of the frames at which a layout can start, and the most platoons that one can have."""
            self._roaming = roaming
            timeline = Timeline(self._recorded(seed, layout_ms))
            whole = Members(timeline, self._traffic, any_vehicle=False).whole(timeline.time_ms, layout_ms)
            return (whole >= self._traffic.platoons).sum() / max(1, len(whole)), whole.max(initial=0)

        if self._traffic.platoons and (own := room(roaming=False))[0] < ROOMY_SHARE:
            self._roaming = bool(room(roaming=True) > own)
        return self._recorded(seed, layout_ms)

    def _recorded(self, seed: int, layout_ms: int) -> Path:
        traffic, span_s = self._traffic, _span_s(layout_ms)

        def record(folder: Path) -> None:
            with closing(self.frames(seed, layout_ms)) as frames:
                write_timeline(folder, self._enough(frames, span_s * (2 if traffic.platoons else 1)), self.path)

        platoons = traffic.platoons and (
            traffic.platoons,
            length_m(traffic),
            traffic.min_speed_mps,
            traffic.max_speed_mps,
            self._roaming,
        )
        sumo = xml_files.identity(install.sumo_home() / "bin" / "sumo")[:2]
        return stored("timeline", (self._scenario.digest(), sumo, seed, self.generated(), platoons, span_s), record)

    def frames(self, seed: int, layout_ms: int, gui: bool = False) -> Generator[fcd.Frame, None, None]:
        """Those of the latest `timeline` with these arguments, whenever it is called."""
        from v2xlab.bridge.mobility.user.drive import drive
        from v2xlab.bridge.mobility.user.inserted import Inserter

        area, traffic = area_of(self._scenario), self._traffic
        roads = area.roads if self._roaming else None
        inserter = Inserter(traffic, _span_s(layout_ms), seed, roads) if traffic.platoons else None
        return drive(area, seed, self._timeout_s, self.generated(), inserter, gui)

    def _enough(self, frames: Iterable[fcd.Frame], span_s: float) -> Iterator[fcd.Frame]:
        """The frames from the first with two vehicles, for as long as a recording lasts."""
        begin_ms, first_ms, records = None, None, 0
        for frame in frames:
            begin_ms = frame.time_ms if begin_ms is None else begin_ms
            if first_ms is None and len(frame.names) < 2:
                if frame.time_ms > begin_ms + 1000 * MAX_WAIT_S:
                    return
                continue
            first_ms = frame.time_ms if first_ms is None else first_ms
            yield frame
            records, lasted_s = records + len(frame.names) + _FRAME_RECORDS, (frame.time_ms - first_ms) / 1000
            if lasted_s >= span_s and (records >= RECORDS or lasted_s >= MAX_S):
                return
            if records > MAX_RECORDS:
                raise ConfigError(
                    f"Layouts this long need more than {MAX_RECORDS:,} positions from {self.path}. "
                    "Lower episodes_per_layout."
                )


class Replayed:
    """A trace, on the roads of `scenario` if there is one."""

    inserts = False

    def __init__(self, trace: Path, scenario: Scenario | None) -> None:
        fcd.check_trace(trace)
        self.path, self._scenario = trace, scenario

    def terrain(self) -> Terrain:
        if self._scenario:
            return terrain_of(area_of(self._scenario))
        speed_mps = Timeline(self.timeline(0, 0)).spread(10_000)["speed_mps"]
        return Terrain(bool(2 * (speed_mps > 0.8 * HIGHWAY_MPS).sum() > len(speed_mps)), "open")

    def timeline(self, seed: int, layout_ms: int) -> Path:
        def convert(folder: Path) -> None:
            lengths_m = area_of(self._scenario).lengths_m if self._scenario else {}
            write_timeline(folder, fcd.read_trace(self.path, lengths_m), self.path)
            if self._scenario:
                self._check_on_map(Timeline(folder), self._scenario.path)

        return stored("trace", (xml_files.digest(self.path), self._scenario and self._scenario.digest()), convert)

    def _check_on_map(self, timeline: Timeline, map: Path) -> None:
        """The wrong map would block nearly every link, and nothing else would show it."""
        import shapely

        centre = timeline.spread(1000)["centre"]
        roads = shapely.STRtree([shapely.LineString(shape) for shape in self.terrain().roads])
        near = np.unique(roads.query(shapely.points(centre.real, centre.imag), "dwithin", 10)[0])
        if 2 * len(near) < len(centre):
            raise ConfigError(
                f"Most vehicles in {self.path} are not on the roads of {map}. Give --map the map on which the trace "
                "was recorded, or leave --map out."
            )


def _span_s(layout_ms: int) -> int:
    """Doubling, so that layouts of most lengths share one recording."""
    span_s = MIN_S
    while 1000 * span_s < 4 * layout_ms:
        span_s *= 2
    return span_s
