"""`v2xlab serve` hands an agent of either peer the very episode that the Gymnasium view plays."""

import json
import mmap
import socket
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import v2xlab
from v2xlab.bridge.external import messages
from v2xlab.bridge.external.codec import Codec

pytestmark = pytest.mark.slow

SEGMENT = Path("/dev/shm/My Seg")
SERVE = [sys.executable, "-m", "v2xlab", "serve", "platoon", "--radio", "numpy", "--mobility", "kinematic"]


def view(**settings):
    return gymnasium.make("v2xlab/Platoon-v0", radio="numpy", mobility="kinematic", **settings)


@pytest.mark.parametrize("episodes", [1, 2])
def test_the_served_episode_is_the_views(protocol, episodes):
    options = ["--set", "platoons=3", "--set", "episodes_per_layout=1", *["--whole-layout"] * (episodes > 1)]
    with v2xlab.attach(
        [*SERVE, "--protocol", protocol, *options], protocol, seed_option="", args={"seed": 4}
    ) as served:
        own, obs = view(platoons=3), served.reset()[0]
        assert_array_equal(obs, own.reset(seed=4)[0])
        for slot in range(1, 100 * episodes + 1):
            action = served.action_space.sample()
            obs, reward, terminated, truncated, info = served.step(action)
            own_obs, own_reward, *_, own_info = own.step(action)
            assert_array_equal(obs, own.reset()[0] if slot == 100 < 100 * episodes else own_obs)
            assert (reward, terminated, truncated) == (np.float32(own_reward), False, slot == 100 * episodes)
        assert json.loads(info["info"])["metrics"]["aoi_ms"] == own_info["metrics"]["aoi_ms"]
        assert served.scenario._child.wait(10) == 0


def test_a_whole_layout_without_a_warm_up_ends_with_its_last_episode():
    command = [*SERVE[:4], "downlink", *SERVE[5:], "--protocol", "ns3-gym", "--whole-layout"]
    with v2xlab.attach(command, "ns3-gym", seed_option="") as served:
        served.reset()
        ends = [any(served.step(np.zeros(24, np.int32))[2:4]) for _ in range(100)]
    assert ends == [False] * 99 + [True]


def test_an_agent_that_binds_its_port_anew_for_each_episode_gets_each_once():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    own = view(seed=0)
    with subprocess.Popen([*SERVE, "--protocol", "ns3-gym", "--port", str(port), "--episodes", "0"]) as job:
        try:
            with v2xlab.attach(None, "ns3-gym", port=port) as served:
                for _ in range(3):
                    assert_array_equal(served.reset()[0], own.reset()[0])
                    for _ in range(100):
                        served.step(action := served.action_space.sample())
                        own.step(action)
                    time.sleep(0.1)  # the old socket is still there when the server connects again
        finally:
            job.kill()


def test_a_task_too_large_for_ns3_ai_is_refused_up_front():
    result = subprocess.run([*SERVE, "--protocol", "ns3-ai", "--set", "platoons=20"], capture_output=True, text=True)
    assert result.returncode == 2
    assert "ns3-ai has room for 1024. Use --protocol ns3-gym" in result.stderr


@pytest.mark.parametrize(("layout", "out", "back", "sync"), [(1, 280, 1384, 2488), (2, 272, 1376, 2480)])
def test_the_launcher_serves_a_real_ns3_ai_segment_whose_agent_kills_and_forgets(
    captures, tmp_path, layout, out, back, sync
):
    def receive():
        deadline_s = time.monotonic() + 30
        while not memory[sync + 1]:
            assert time.monotonic() < deadline_s
            time.sleep(0.001)
        memory[sync + 1], wire = 0, memory[out : out + int.from_bytes(memory[out + 1024 : out + 1028], "little")]
        memory[sync] = 1
        return wire

    def send(wire):
        memory[sync + 2], memory[back : back + 1028] = 0, wire.ljust(1024) + len(wire).to_bytes(4, "little")
        memory[sync + 3] = 1

    folder, codec, own = tmp_path / "a földer", Codec("ns3-ai"), view(platoons=2, seed=0)
    subprocess.run([*SERVE, "--protocol", "ns3-ai", "--launcher", folder], check=True)
    with SEGMENT.open("x+b", 0) as file:
        try:
            file.write((captures / "segments" / f"layout{layout}-fresh.bin").read_bytes())
            memory = mmap.mmap(file.fileno(), 0)
            for number, settings in enumerate([["--", "--platoons=2"], []]):
                with subprocess.Popen([folder / "ns3", "run", "any", *settings], stderr=subprocess.PIPE) as job:
                    try:
                        space, _ = codec.read_init(receive())
                        send(messages.ACKNOWLEDGE)
                        obs = codec.read(space, messages.parse("State", receive()).obs)
                        assert_array_equal(obs, own.reset(options={"layout": number})[0])
                        if number:
                            SEGMENT.unlink()
                            assert (job.wait(5), job.stderr.read()[:24]) == (1, b"Error: The agent stopped")
                    finally:
                        job.kill()
                send(messages.STOP)  # which nobody takes
        finally:
            SEGMENT.unlink(missing_ok=True)


def test_a_real_ns3_launcher_is_never_overwritten(tmp_path):
    (tmp_path / "ns3").write_text("theirs")
    result = subprocess.run([*SERVE, "--protocol", "ns3-gym", "--launcher", tmp_path], capture_output=True)
    assert (result.returncode, (tmp_path / "ns3").read_text()) == (2, "theirs")
