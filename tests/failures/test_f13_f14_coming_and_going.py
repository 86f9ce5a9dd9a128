"""Vehicles that enter, leave, park and are teleported, through real SUMO up to the agents."""

import contextlib
import subprocess
from collections import Counter

import numpy as np
import pytest

import v2xlab
from v2xlab.bridge.mobility.sumo import install

pytestmark = pytest.mark.sumo

# On a road of one lane: `stuck` waits behind `block` and is teleported, `parker` parks for 1 s, and `late` enters
# after the others' start. All have left by 7 s, when the layout ends.
ROUTES = """<routes>
  <vType id="DEFAULT_VEHTYPE" sigma="0" speedDev="0" accel="9" decel="9"/>
  <route id="on" edges="A0B0 B0C0"/>
  <vehicle id="block" depart="0" departPos="17"><route edges="A0B0"/>
    <stop lane="A0B0_0" endPos="17" duration="4.5"/></vehicle>
  <vehicle id="stuck" route="on" depart="0" departPos="9"/>
  <vehicle id="parker" depart="0" departPos="12"><route edges="C0B0"/>
    <stop lane="C0B0_0" endPos="17" duration="1" parking="true"/></vehicle>
  <vehicle id="late" depart="4.5"><route edges="B0A0"/></vehicle>
</routes>"""


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    options = ["--grid", "--grid.x-number=3", "--grid.y-number=1", "--grid.length=20", "--output-file=road.net.xml"]
    subprocess.run([install.sumo_home() / "bin/netgenerate", *options], cwd=folder, check=True, capture_output=True)
    (folder / "road.rou.xml").write_text(ROUTES)
    values = {"n": "road.net.xml", "r": "road.rou.xml", "step-length": 0.5, "time-to-teleport": 2}
    lines = "".join(f'<{key} value="{value}"/>' for key, value in values.items())
    (folder / "road.sumocfg").write_text(f"<configuration>{lines}</configuration>")
    return str(folder / "road.sumocfg")


@pytest.mark.ns3
def test_agents_come_and_go_and_no_placeholder_reaches_them(road):
    endings, counted, scenes = Counter(), {}, []
    with contextlib.closing(v2xlab.parallel_env("broadcast", map=road)) as env:
        for episode in range(2):
            observations, _ = env.reset(seed=None if episode else 0)
            assert not endings.keys() & observations.keys()
            while live := set(env.agents):
                assert env.state_space.contains(env.state())
                observations, rewards, terminated, _, infos = env.step(dict.fromkeys(live, 0))
                assert live <= observations.keys() and not endings.keys() & observations.keys()
                endings.update(name for name, ended in terminated.items() if ended)
                counted |= {key: info[key] for info in infos.values() for key in ("teleports", "parkings")}
                assert all(np.abs(value).max() < 1e3 for value in [*observations.values(), *rewards.values()])
                scenes += [env.core.scene] * (env.core.scene.slot > (scenes[-1].slot if scenes else -1))
            assert env.core.done and all("metrics" in info for info in infos.values())
        was_empty = (env.core.scene.node_id < 0).all()
    assert counted == {"teleports": 1, "parkings": 1} and was_empty
    assert list(endings.values()) == [1] * 6  # four vehicles, of which two come back as new ones

    last = {}
    for scene in scenes:
        for node, position_m in zip(scene.node_id[0], scene.position_m[0], strict=True):
            assert np.abs(position_m).max() < 50
            assert node < 0 or np.linalg.norm(position_m - last.get(node, position_m)) < 1.5  # 14 m/s, and no jump
            last[node] = position_m


def test_a_learner_trains_while_vehicles_come_and_go(road):
    from v2xlab.agents import checkpoint, make_agent
    from v2xlab.agents.training import Trainer

    with v2xlab.make("broadcast", 0, map=road, radio="numpy", rate_hz=50) as env:
        learner = make_agent("broadcast", "mappo", env.spec, {"rollout_slots": 4}, 0)
        before = {name: value.clone() for name, value in checkpoint.policy_state(learner).items()}
        Trainer(env, learner, 3100).episode()
    after = checkpoint.policy_state(learner)
    assert all(value.isfinite().all() for value in after.values())
    assert any(not value.equal(before[name]) for name, value in after.items())
