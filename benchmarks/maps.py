"""Time a user's map in CPU seconds: `python benchmarks/maps.py [MAP]`. The default is 5,000 cars on a town's grid."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from v2xlab.bridge.contracts import Traffic
from v2xlab.bridge.mobility import make_mobility
from v2xlab.bridge.mobility.sumo.install import sumo_home

RANGE_M = 500


@contextmanager
def timed(what: str, times: int = 1) -> Iterator[None]:
    before_s = sum(os.times()[:4])
    yield
    print(f"{(sum(os.times()[:4]) - before_s) / times:9.4f} s  {what}")


def measure(map: str) -> None:
    mobility = make_mobility("sumo", map, Traffic(density_per_km=30.3, stations=4))
    with timed("the first reset, which records the scenario"):
        mobility.reset(0, np.arange(1), 7000)
    for worlds, slots in [(128, 200), (1, 7000)]:
        mobility.reset(0, np.arange(1), slots)
        with timed(f"{worlds} layouts of {slots} slots side by side", 10):
            for batch in range(1, 11):
                scene = mobility.reset(0, batch * worlds + np.arange(worlds), slots)
                for _ in range(slots // 100):
                    scene = mobility.step()
    near, xy_m, blocked = scene.neighbours(RANGE_M)[0], scene.position_m[0, :, :2], scene.terrain.blocked
    a, place = np.nonzero(near > np.arange(len(near))[:, None])
    a_xy, b_xy = xy_m[a], xy_m[near[a, place]]
    print(f"{(scene.node_id >= 0).sum():,} nodes, {len(a):,} pairs within {RANGE_M} m, sight by {scene.terrain.sight}")
    with timed("their lines of sight, the first time"):
        share = blocked(a_xy, b_xy).mean()
    with timed("and after a step of a metre", 5):
        for _ in range(5):
            blocked(a_xy + 0.7, b_xy + 0.7)
    print(f"{share:.0%} blocked; peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["V2XLAB_CACHE"], grid = folder, Path(folder, "grid.net.xml")
        options = ["--grid", "--grid.number=22", "--grid.length=200", "--default.lanenumber=2", "--tls.guess"]
        if len(sys.argv) < 2:
            subprocess.run([sumo_home() / "bin/netgenerate", *options, "-o", grid], check=True, capture_output=True)
        measure(sys.argv[1] if len(sys.argv) > 1 else str(grid))
