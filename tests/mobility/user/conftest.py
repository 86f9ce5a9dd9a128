import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from v2xlab.bridge.mobility.sumo import install

ROUTES = """<routes>
  <vehicle id="bus" type="bus" depart="100"><route edges="A0B0 B0B1 B1C1 C1C2"/></vehicle>
  <flow id="east" type="car" begin="103" end="400" period="7"><route edges="A1B1 B1C1 C1C2 C2B2 B2A2"/></flow>
  <flow id="north" type="car" begin="104" end="400" period="9"><route edges="B0B1 B1B2 B2A2 A2A1 A1A0"/></flow>
</routes>"""
ADDITIONAL = """<additional>
  <include href="../demand/types.xml"/>
  <inductionLoop id="loop" lane="A1B1_0" pos="20" period="5" file="out/loop.xml"/>
  <edgeData id="edges" file="{folder}/edges.xml"/>
  <timedEvent type="SaveTLSStates" source="B1" dest="signals.xml"/>
  <poly id="house" type="building.yes" shape="20,20 180,20 180,180 20,180"/>
  <poly id="park" type="leisure.park" shape="220,20 380,20 380,180 220,180"/>
</additional>"""
TYPES = """<additional><vType id="bus" vClass="bus"/>
<vType id="car" length="4"><param key="has.ssm.device" value="false"/>
<param key="device.ssm.file" value="ssm.xml"/></vType>
</additional>"""
CONFIG = """<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <input>
    <net-file value="town.net.xml"/> <route-files value="demand/the%20cars.xml"/> <a value="more/types.xml"/>
  </input>
  <time><begin value="100"/><end value="{end}"/><step-length value="{step_s}"/></time>
  <output><summary value="summary.xml"/><tripinfo-output value="{folder}/trips.xml"/>
    <save-state.times value="110"/></output>
  <report><log value="sumo.log"/></report>
</configuration>"""


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("V2XLAB_CACHE", str(tmp_path_factory.mktemp("cache, é")))
        yield


@pytest.fixture(scope="session")
def tool():
    """Runs one of SUMO's programs."""

    def tool(name, *words, cwd=None):
        command = [install.sumo_home() / "bin" / name, *map(str, words)]
        subprocess.run(command, cwd=cwd, env=install.environment(), check=True, capture_output=True, timeout=60)

    return tool


@pytest.fixture(scope="session")
def grid(tool, tmp_path_factory):
    """3 by 3 junctions, 200 m apart, with a signal in the middle."""
    file = tmp_path_factory.mktemp("net") / "town.net.xml"
    tool("netgenerate", "--grid", "--grid.number", 3, "--grid.length", 200, "-L", 2, "--tls.set", "B1", "-o", file)
    return file


@pytest.fixture(scope="session")
def town(grid, tmp_path_factory):
    """Writes a scenario that names outputs in every way, as Windows saves files, and gives its .sumocfg."""

    def town(step_s=1.0, end=160):
        folder = tmp_path_factory.mktemp("my town ü")
        texts = {"town.net.xml": grid.read_text(), "demand/the cars.xml": ROUTES, "demand/types.xml": TYPES}
        for name, text in (texts | {"more/types.xml": ADDITIONAL, "town.sumocfg": CONFIG}).items():
            (folder / name).parent.mkdir(exist_ok=True)
            text = text.format(folder=folder, step_s=step_s, end=end)
            (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
        return folder / "town.sumocfg"

    return town


@pytest.fixture(scope="session")
def scenes():
    """Runs layouts to their end."""

    def scenes(mobility, layouts, slots, seed=0):
        return [mobility.reset(seed, np.array(layouts), slots)] + [mobility.step() for _ in range(slots // 100)]

    return scenes


@pytest.fixture(scope="session")
def write_trace():
    """From {time: [(id, x, y, angle, speed), ...]}."""

    def write_trace(file, steps):
        line = '<vehicle id="{}" x="{}" y="{}" angle="{}" speed="{}" type="DEFAULT_VEHTYPE"/>'
        body = (
            f'<timestep time="{t}">{"".join(line.format(*v) for v in rows)}</timestep>' for t, rows in steps.items()
        )
        file.write_text(f"<fcd-export>{''.join(body)}</fcd-export>")
        return str(file)

    return write_trace


@pytest.fixture(scope="session")
def real_maps():
    if not (folder := os.environ.get("V2XLAB_REFERENCE_DATA")):
        pytest.skip("V2XLAB_REFERENCE_DATA is not set")
    return Path(folder) / "maps"
