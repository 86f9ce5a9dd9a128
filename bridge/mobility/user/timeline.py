"""Where every vehicle was, frame after frame: written once, and then read from disk as needed.

A track is one unbroken stay of a vehicle on the road. After a teleport or a parking stop, another begins.
"""

import array
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Floats, Ints
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.user.fcd import Frame

PREFIX = "v2xlab-platoon"  # of the vehicles that stand for platoons
# A vehicle has jumped if it is this much further on than its speeds explain.
JUMP_M = 25.0
_UNKNOWN_SPEED_MPS = 70.0
# Frame after frame, each sorted by track. `before` is the same track's place in the frame before, or -1.
# Points are x + iy: the vehicle's centre, and its front bumper for the odometer and for platoons.
RECORD = np.dtype(
    [
        ("track", "i4"),
        ("before", "i4"),
        ("centre", "c16"),
        ("to_front", "c8"),
        ("heading_deg", "f4"),
        ("speed_mps", "f8"),
        ("odometer_m", "f8"),
    ]
)


class Sample(NamedTuple):
    """The vehicles of several worlds, sorted by world and then track; each field is (vehicles,)."""

    world: Ints
    track: Ints
    xy_m: NDArray[np.complex128]  # x + iy
    speed_mps: Floats
    heading_deg: Floats
    odometer_m: Floats


def write_timeline(folder: Path, frames: Iterable[Frame], source: Path) -> None:
    """Write what `Timeline` reads. Memory holds two frames, and 32 bytes for each of the others."""
    index, leaders, tracks = array.array("q"), [], 0
    last, last_ms, places = np.zeros(0, RECORD), 0, dict[str, int]()
    moved_m = claimed_m = 0.0
    with (folder / "records").open("wb") as out:
        for frame in frames:
            before = np.array([places.get(name, -1) for name in frame.names], np.int64)
            records, jumps, moved, claimed = _linked(frame, before, last, (frame.time_ms - last_ms) / 1000)
            moved_m, claimed_m = moved_m + moved, claimed_m + claimed
            for new in np.flatnonzero(records["before"] < 0).tolist():
                records["track"][new], tracks = tracks, tracks + 1
                leaders += [tracks - 1] if frame.names[new].startswith(PREFIX) else []
            order = records["track"].argsort()
            last, last_ms = records.take(order), frame.time_ms
            places = dict(zip(frame.names, order.argsort().tolist(), strict=True))
            out.write(last.tobytes())
            index.extend([frame.time_ms, len(last), frame.teleports + jumps, frame.parkings])
    if moved_m < claimed_m / 1000 and moved_m > 0:
        raise ConfigError(
            f"The vehicles in {source} move far less than their speeds say, as they do in longitude and latitude. "
            "Write the trace in metres, without --fcd-output.geo."
        )
    np.savez(folder / "index.npz", frames=np.array(index, np.int64).reshape(-1, 4), leaders=np.array(leaders, np.int64))


def _linked(frame: Frame, before: Ints, last: np.ndarray, elapsed_s: float) -> tuple[np.ndarray, int, float, float]:
    """The frame's records but for new tracks' numbers; the jumps; the distances moved and implied by the speeds."""
    x, y, heading_deg, speed_mps, length_m = frame.values.T
    front, known = x + 1j * y, before >= 0
    old = last.take(before) if len(last) else np.zeros(len(before), RECORD)
    move = front - old["centre"] - old["to_front"]
    distance_m = np.abs(move)
    fastest_mps = np.maximum(np.where(np.isnan(speed_mps), _UNKNOWN_SPEED_MPS, np.abs(speed_mps)), old["speed_mps"])
    linked = known & (distance_m <= (1.5 * fastest_mps + elapsed_s) * elapsed_s + JUMP_M)
    distance_m = np.where(linked & (distance_m > 1e-5), distance_m, 0)  # less is the rounding of `to_front`
    claimed_m = np.nansum(speed_mps[linked]) * elapsed_s
    # What a trace leaves out follows from the positions. A vehicle without a heading is a point.
    speed_mps = np.where(np.isnan(speed_mps), distance_m / (elapsed_s or 1), np.abs(speed_mps))
    to_front = np.nan_to_num(0.5j * length_m * np.exp(-1j * np.radians(heading_deg)))
    if (unknown := np.isnan(heading_deg)).any():
        course_deg = np.where(distance_m > 0, 90 - np.angle(move, deg=True), old["heading_deg"] * linked)
        heading_deg = np.where(unknown, course_deg, heading_deg)
    records = np.empty(len(before), RECORD)
    records["track"], records["before"] = old["track"], np.where(linked, before, -1)
    records["centre"], records["to_front"] = front - to_front, to_front
    records["heading_deg"], records["speed_mps"] = heading_deg % 360, speed_mps
    records["odometer_m"] = old["odometer_m"] * linked + distance_m
    return records, int(known.sum() - linked.sum()), np.abs(move[linked]).sum(), claimed_m


class Timeline:
    """Attributes:
    time_ms: (frames,) rising.
    vehicles: (frames,) how many each holds.
    first: (frames,) where each begins in `records`.
    leaders: The tracks that stand for platoons.
    """

    def __init__(self, folder: Path) -> None:
        with np.load(folder / "index.npz") as index:
            frames, self.leaders = index["frames"], index["leaders"]
        self.time_ms, self.vehicles = frames[:, 0].copy(), frames[:, 1].copy()
        self.first, self._events = self.vehicles.cumsum() - self.vehicles, frames[:, 2:].cumsum(axis=0)
        self.records = np.asarray(
            np.memmap(folder / "records", RECORD, "r") if self.vehicles.any() else np.zeros(0, RECORD)
        )

    def at(self, time_ms: Ints) -> Sample:
        """The vehicles at each world's time (W,). Between two frames they are those of both, on a straight line."""
        frame = np.minimum(self.time_ms.searchsorted(time_ms), len(self.time_ms) - 1)
        ahead_ms, previous = self.time_ms[frame] - time_ms, np.maximum(frame - 1, 0)
        counts = np.where(ahead_ms < 0, 0, self.vehicles[frame])
        world = np.arange(len(frame)).repeat(counts)
        now = self.records.take(np.arange(len(world)) + (self.first[frame] - counts.cumsum() + counts)[world])
        fields = [now[name] for name in ("centre", "speed_mps", "heading_deg", "odometer_m")]
        if (ahead_ms > 0).any():
            back = (ahead_ms / np.maximum(self.time_ms[frame] - self.time_ms[previous], 1))[world]
            there = (now["before"] >= 0) | (back == 0)
            world, now, back = world[there], now[there], back[there]
            old = self.records.take(self.first[previous][world] + now["before"])
            turn_deg = (old["heading_deg"] - now["heading_deg"] + 180) % 360 - 180
            fields = [now[name] + back * (old[name] - now[name]) for name in ("centre", "speed_mps", "odometer_m")]
            fields.insert(2, now["heading_deg"] + back * turn_deg)
        fields[2] = fields[2].astype(np.float64) % 360
        return Sample(world, now["track"].astype(np.int64), *fields)

    def events(self, since_ms: Ints, until_ms: Ints) -> dict[str, Ints]:
        """How many vehicles were teleported or parked between the two times, (W,) each.

        They leave right after their last frame, and so are counted then, and not at the next one.
        """
        since, until = (np.minimum(self.time_ms.searchsorted(ms), len(self.time_ms) - 1) for ms in (since_ms, until_ms))
        return dict(zip(("teleports", "parkings"), (self._events[until] - self._events[since]).T, strict=True))

    def spread(self, most: int) -> np.ndarray:
        """Up to `most` records from all over the timeline."""
        count = len(self.records)
        return self.records.take(np.sort(np.random.default_rng(0).integers(count, size=min(most, count))))
