"""Vehicles that enter, leave, park and are teleported, through real SUMO up to the agents."""

import contextlib
import subprocess
from collections import Counter

import numpy as np
import pytest

import v2xlab
from v2xlab.bridge.mobility.sumo import install

pytestmark = pytest.mark.sumo

# On a road of one lane: `stuck` waits behind `block` and is teleported, `parker` parks for 2 s, and `late` enters
# after the others' start. All have left by 11 s, and the layout runs on to 13 s.
ROUTES = """<routes>
  <vType id="DEFAULT_VEHTYPE" sigma="0" speedDev="0" accel="9" decel="9"/>
  <route id="on" edges="A0B0 B0C0"/>
  <vehicle id="block" depart="0" departPos="30"><route edges="A0B0"/>
    <stop lane="A0B0_0" endPos="30" duration="8"/></vehicle>
  <vehicle id="stuck" route="on" depart="0" departPos="22"/>
  <vehicle id="parker" depart="0" departPos="20"><route edges="C0B0"/>
    <stop lane="C0B0_0" endPos="30" duration="2" parking="true"/></vehicle>
  <vehicle id="late" depart="5.5"><route edges="B0A0"/></vehicle>
</routes>"""


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    options = ["--grid", "--grid.x-number=3", "--grid.y-number=1", "--grid.length=50", "--output-file=road.net.xml"]
    subprocess.run([install.sumo_home() / "bin/netgenerate", *options], cwd=folder, check=True, capture_output=True)
    (folder / "road.rou.xml").write_text(ROUTES)
    values = {"n": "road.net.xml", "r": "road.rou.xml", "step-length": 0.5, "time-to-teleport": 5}
    lines = "".join(f'<{key} value="{value}"/>' for key, value in values.items())
    (folder / "road.sumocfg").write_text(f"<configuration>{lines}</configuration>")
    return str(folder / "road.sumocfg")


@pytest.mark.parametrize("radio", ["numpy", pytest.param("ns3", marks=pytest.mark.ns3)])
def test_agents_come_and_go_and_no_placeholder_reaches_them(road, radio):
    endings, counted, scenes, was_empty = Counter(), {}, [], False
    with contextlib.closing(v2xlab.parallel_env("broadcast", map=road, radio=radio, episodes_per_layout=3)) as env:
        for episode in range(4):
            observations, _ = env.reset(seed=None if episode else 0)
            assert not endings.keys() & observations.keys()
            while not env.core.done:
                live, was_empty = set(env.agents), was_empty or not env.agents
                observations, rewards, terminated, _, infos = env.step(dict.fromkeys(live, 0))
                assert live <= observations.keys() and not endings.keys() & observations.keys()
                endings.update(name for name, ended in terminated.items() if ended)
                counted |= {key: info[key] for info in infos.values() for key in ("teleports", "parkings")}
                assert all(np.abs(value).max() < 1e3 for value in [*observations.values(), *rewards.values()])
                scenes += [env.core.scene] * (env.core.scene.slot > (scenes[-1].slot if scenes else -1))
    assert counted == {"teleports": 1, "parkings": 1} and was_empty
    assert list(endings.values()) == [1] * 6  # four vehicles, of which two come back as new ones

    last = {}
    for scene in scenes:
        for node, position_m in zip(scene.node_id[0], scene.position_m[0], strict=True):
            assert np.abs(position_m).max() < 110
            assert node < 0 or np.linalg.norm(position_m - last.get(node, position_m)) < 1.5  # 14 m/s, and no jump
            last[node] = position_m


@pytest.mark.slow
def test_a_learner_trains_while_vehicles_come_and_go(road, tmp_path):
    from v2xlab.experiments.cli import main

    options = f"train broadcast --agent mappo --radio numpy --slots 7000 --set episodes=1 --map {road} --out {tmp_path}"
    with pytest.raises(SystemExit) as ended:
        main(options.split())
    assert ended.value.code == 0 and (tmp_path / "policy.safetensors").is_file()
