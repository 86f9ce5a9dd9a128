"""What the radios alone cost under the tasks' patterns of traffic: `python benchmarks/radio.py [CASE ...]`.

Scenes and transmissions are made beforehand. CPU time includes ns-3's, and so its start and any spinning.
"""

import argparse
import os
import resource
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import v2xlab.bridge.envs.core  # noqa: F401 (sets the allocator up as it is in a run)
from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, Floats, Ints, Kind, Scene, Sent, Terrain
from v2xlab.bridge.radio import make_radio
from v2xlab.bridge.radio.config import PRESETS, ChannelConfig

SIDELINK = {"carrier_ghz": 5.9, "subchannel_hz": 2.16e6, "noise_dbm": -110.7, "half_duplex": True, "range_m": 1000.0}
SIDELINK |= {"quick_shadowing": True}
CELLULAR = {"subchannel_hz": 1.08e6, "site_correlation": 0.5}


class Load(NamedTuple):
    """One mobility step, which is played again and again with the odometers moved on."""

    scene: Scene
    slots: list[Sent]
    pairs: Ints | None = None  # asked for in every slot
    survey: Ints | None = None  # asked for once, at the start of a new layout


def scene_of(xy_m: Floats, stations: int, terrain: Terrain) -> Scene:
    shape = xy_m.shape[:2]
    rows = np.broadcast_to(np.arange(shape[1]), shape)
    station = rows < stations
    position_m = np.dstack([xy_m, np.where(station, 25.0, 1.5)])
    speed_mps, zeros = np.where(station, 0.0, 20.0), np.zeros(shape)
    return Scene(0, rows, station * int(Kind.STATION), rows * 0 - 1, position_m, speed_mps, zeros, zeros, terrain)


def broadcast(vehicles: int, extent_m: tuple[float, float], terrain: Terrain, reach_m: float) -> Load:
    """Every vehicle sends one packet a step, on one of 4 subchannels, to all within `reach_m`."""
    rng = np.random.default_rng(0)
    scene = scene_of(rng.random((1, vehicles, 2)) * extent_m, 0, terrain)
    neighbours, turn = scene.neighbours(reach_m), rng.integers(MOBILITY_STEP_SLOTS, size=vehicles)
    slots = []
    for slot in range(MOBILITY_STEP_SLOTS):
        tx = np.flatnonzero(turn == slot)[None]
        power_mw = 200.0 * np.eye(4)[rng.integers(4, size=tx.shape)]
        slots.append(Sent(tx, np.full(tx.shape, 1520.0), power_mw, neighbours[:, tx[0]], np.full(tx.shape, -1)))
    return Load(scene, slots)


def downlink(worlds: int, stations: int, served: int) -> Load:
    """Each station gives each of 8 subchannels to one of its vehicles, picked from a pool five times as large."""
    rng, rows = np.random.default_rng(0), stations * served
    scene = scene_of(
        rng.random((worlds, stations + 5 * rows, 2)) * (500 * stations, 24), stations, Terrain(True, "open")
    )
    tx = np.tile(np.arange(stations).repeat(served), (worlds, 1))
    rx = stations + rng.random((worlds, 5 * rows)).argsort(axis=1)[:, :rows]
    chosen = rng.integers(served, size=(MOBILITY_STEP_SLOTS, worlds, stations, 1, 8)) == np.arange(served)[:, None]
    slots = [Sent(tx, np.full(tx.shape, 1e6), 200.0 * each.reshape(worlds, rows, 8), rx[..., None]) for each in chosen]
    survey = np.indices((stations, 5 * rows)).reshape(2, -1).T + np.array([0, stations])
    return Load(scene, slots, np.dstack([tx, rx]), np.tile(survey, (worlds, 1, 1)))


def far_apart(a_xy: Floats, b_xy: Floats) -> Any:
    """Stands for buildings, without their cost."""
    return np.abs(a_xy - b_xy).min(axis=1) > 10


highway = partial(broadcast, 500, (5000, 24), Terrain(True, "open"), 500)
city = partial(broadcast, 5000, (4000, 4000), Terrain(False, "buildings", far_apart), 500)
# Each case's load, settings and mobility steps.
CASES: dict[str, tuple[Callable[[], Load], dict[str, Any], int]] = {
    "highway": (highway, SIDELINK | {"control_gain_db": 8}, 20),
    "highway-3gpp": (highway, SIDELINK | PRESETS["3gpp"], 10),
    "highway-gonzalez-martin": (highway, PRESETS["gonzalez-martin"], 20),
    "city": (city, SIDELINK, 2),
    "downlink": (partial(downlink, 64, 3, 3), CELLULAR, 10),
    "downlink-blocks": (partial(downlink, 64, 3, 3), CELLULAR | {"link": "blocks"}, 5),
    "downlink-19": (partial(downlink, 4, 19, 10), CELLULAR, 2),
}


def measure(name: str, load: Load, settings: dict[str, Any], steps: int) -> tuple[float, float]:
    """Milliseconds of wall and of CPU time for one slot of all worlds."""
    scene, subchannels = load.scene, load.slots[0].power_mw.shape[2]
    layouts, cpu_s = np.arange(len(scene.node_id)), sum(os.times()[:4])
    with closing(make_radio(name, ChannelConfig(**settings), subchannels, sensing=load.pairs is None)) as radio:
        radio.reset(0, layouts)
        wall_s = time.perf_counter()
        for step in range(steps):
            if load.survey is None:
                radio.place(scene._replace(slot=step * MOBILITY_STEP_SLOTS, odometer_m=scene.speed_mps * step / 10))
            else:
                radio.reset(0, layouts + step)
                radio.place(scene)
                radio.gains(load.survey)
            for sent in load.slots:
                if load.pairs is not None:
                    radio.gains(load.pairs)
                radio.transmit(sent)
        wall_s = time.perf_counter() - wall_s
    slots = steps * MOBILITY_STEP_SLOTS
    return 1000 * wall_s / slots, 1000 * (sum(os.times()[:4]) - cpu_s) / slots


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--radios", nargs="+", default=["numpy", "ns3"])
    arguments = parser.parse_args()
    print(f"{'case':25}{'radio':7}{'worlds':>7}{'wall ms':>9}{'CPU ms':>9}{'slots/s':>10}")
    for case in arguments.cases:
        make, settings, steps = CASES[case]
        load = make()
        for name in arguments.radios:
            wall_ms, cpu_ms = measure(name, load, settings, steps)
            worlds = len(load.scene.node_id)
            print(f"{case:25}{name:7}{worlds:7}{wall_ms:9.3f}{cpu_ms:9.3f}{1000 * worlds / wall_ms:10,.0f}")
    peaks = (resource.getrusage(who).ru_maxrss // 1024 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print("Peak memory on Linux: Python {} MB, a child {} MB".format(*peaks))


if __name__ == "__main__":
    main()
