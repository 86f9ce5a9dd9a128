"""The ns-3 radio behind `v2xlab host`."""

import concurrent.futures
import contextlib
import re
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import zmq
from numpy.testing import assert_array_equal

import v2xlab
from v2xlab import ConfigError, SimulatorError
from v2xlab.bridge.radio import programs
from v2xlab.bridge.transport import channel, keys
from v2xlab.bridge.transport.remote import Endpoint
from v2xlab.bridge.transport.zeromq import unwrap, wrap

CLIENT = """
import sys, v2xlab
env = v2xlab.make("platoon", mobility="kinematic", remote=sys.argv[1])
env.reset()
print(flush=True)
input()
"""


@contextlib.contextmanager
def hosting(*options):
    command = [sys.executable, "-m", "v2xlab", "host", "--bind", "127.0.0.1:0", *options]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as host:
        try:
            host.address = next(found[1] for line in host.stderr if (found := re.search(r"at tcp://(\S+),", line)))
            yield host
        finally:
            host.kill()


@pytest.fixture(scope="module")
def host():
    with hosting("--max-clients", "2", "--max-message-mb", "1") as host:
        yield host


def trajectory(**settings):
    with v2xlab.make("platoon", mobility="kinematic", worlds=2, **settings) as env:
        env.reset(seed=3)
        return [env.step(np.full((2, 7, 1), slot % 5)).obs for slot in range(100)]


def becomes_childless(host):
    deadline_s = time.monotonic() + 8
    while host.children() and time.monotonic() < deadline_s:
        time.sleep(0.02)
    return not host.children()


@pytest.mark.parametrize("address", ["0.0.0.0:5600", "example.org:5600", "10.0.0.1:5600"])
@pytest.mark.parametrize("serving", [True, False])
def test_any_address_but_loopback_needs_keys(address, serving):
    with pytest.raises(ConfigError, match="needs CURVE keys"):
        Endpoint.checked(address, None, serving=serving)


def test_keys_are_private_checked_and_never_overwritten(tmp_path):
    keys.create(tmp_path)
    assert {path.stat().st_mode & 0o077 for path in tmp_path.iterdir()} == {0}
    with pytest.raises(ConfigError, match="never overwritten"):
        keys.create(tmp_path)
    (tmp_path / "host.key").write_text('public-key = "short"')
    with pytest.raises(ConfigError, match="a key is damaged"):
        v2xlab.make("platoon", remote="127.0.0.1:1", remote_keys=str(tmp_path))


@pytest.mark.ns3
def test_remote_results_equal_local_ones_for_clients_side_by_side(host):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        results = [pool.submit(trajectory, remote=host.address) for _ in range(2)]
    assert_array_equal([result.result() for result in results], [trajectory()] * 2)
    assert becomes_childless(host)


@pytest.mark.ns3
def test_only_the_holder_of_the_keys_is_served(tmp_path):
    for name in ("ours", "other", "stranger"):
        keys.create(tmp_path / name)
    (tmp_path / "stranger" / "host.key").write_bytes((tmp_path / "ours" / "host.key").read_bytes())
    with hosting("--keys", tmp_path / "ours") as host:
        for folder in ("", str(tmp_path / "other"), str(tmp_path / "stranger")):
            with pytest.raises(SimulatorError, match="key"):
                trajectory(remote=host.address, remote_keys=folder)
        assert not host.children()
        assert_array_equal(trajectory(remote=host.address, remote_keys=str(tmp_path / "ours")), trajectory())


@pytest.mark.ns3
def test_heartbeats_notice_a_lost_host_and_a_lost_client_but_not_an_idle_one(host):
    client = psutil.Popen([sys.executable, "-c", CLIENT, host.address], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with client, hosting() as lost, contextlib.ExitStack() as stack:
        stack.callback(client.kill)
        client.stdout.readline()
        idle, bereft = (v2xlab.make("platoon", mobility="kinematic", remote=one.address) for one in (host, lost))
        for env in (idle, bereft):
            stack.enter_context(env).reset()
        with pytest.raises(SimulatorError, match="--max-clients"):
            trajectory(remote=host.address)
        client.suspend()
        lost.suspend()
        with pytest.raises(SimulatorError, match=r"ns-3 at tcp://.* was lost"):
            bereft.step(np.ones((1, 7, 1), int))
        assert idle.step(np.ones((1, 7, 1), int)).slot == 1
        idle.close()
        assert becomes_childless(host)


@pytest.mark.ns3
def test_f01_a_remote_simulators_death_is_named_and_a_reset_recovers(host):
    with v2xlab.make("platoon", mobility="kinematic", remote=host.address) as env:
        before = env.reset(seed=0).obs
        host.children()[0].kill()
        with pytest.raises(SimulatorError, match="exit status -9"):
            env.step(np.ones((1, 7, 1), int))
        assert_array_equal(env.reset(seed=0).obs, before)


@pytest.mark.ns3
def test_f18_the_host_refuses_bad_messages_and_goes_on(host, monkeypatch):
    hello = wrap("hello", {"protocol": np.array(1), "edition": np.frombuffer(programs.edition(), "u1")})
    for *before, frames in [([b"\xff"],), ([b"a", b"b"],), ([b""],), (hello, [b"\x0a\x07a\nb f8 "]), (hello, [hello])]:
        with zmq.Context() as context, context.socket(zmq.DEALER) as raw:
            raw.rcvtimeo, raw.linger = 10_000, 0
            raw.connect(f"tcp://{host.address}")
            for message in (*([wire] for wire in before), frames):
                raw.send_multipart(message)
                answer = next(filter(None, iter(raw.recv, None)))
            assert unwrap(answer)[0].startswith(b"error")
    with pytest.raises(SimulatorError, match=r"takes messages of 1000000 bytes, not \d+: raise its --max-message-mb"):
        v2xlab.make("platoon", mobility="kinematic", worlds=2000, remote=host.address).reset()
    for module, name, value, cause in [
        (channel, "PROTOCOL_VERSION", 99, "protocol 99, but the host needs 1"),
        (programs, "edition", lambda: b"older", "install the same release"),
    ]:
        with monkeypatch.context() as patch, pytest.raises(SimulatorError, match=cause):
            patch.setattr(module, name, value)
            trajectory(remote=host.address)
    assert becomes_childless(host)
    assert len(trajectory(remote=host.address)) == 100


@pytest.mark.ns3
def test_the_host_drops_a_client_whose_message_is_oversized(host):
    with zmq.Context() as context, context.socket(zmq.DEALER) as raw:
        raw.linger = 0
        with raw.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
            raw.connect(f"tcp://{host.address}")
            raw.send(bytes(2_000_000))
            assert monitor.poll(10_000)
    assert len(trajectory(remote=host.address)) == 100


HELLO = wrap("hello", {"protocol": np.array(1), "room_bytes": np.array(10**6)})


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([b"\xff"], "not a protobuf Envelope"),
        ([wrap("hello", {"protocol": np.array(2)})], "protocol 2, but this package needs 1"),
        ([wrap("error", {})], "no cause given"),
        ([b"\x0a\x14hello\na f8 999999999"], "needs 7999999992 bytes"),
        ([wrap("hello", {"protocol": np.array(1), "room_bytes": np.array(np.nan)})], "takes messages of 0 bytes"),
        ([HELLO, HELLO, wrap("answer", {})], "lacks"),
    ],
)
def test_f18_the_client_refuses_bad_messages(answers, cause):
    def answer():
        for wire in answers:
            fake.send_multipart([fake.recv_multipart()[0], wire])

    with zmq.Context() as context, context.socket(zmq.ROUTER) as fake, concurrent.futures.ThreadPoolExecutor() as pool:
        fake.rcvtimeo = 10_000
        port = fake.bind_to_random_port("tcp://127.0.0.1")
        pool.submit(answer)
        with pytest.raises(SimulatorError, match=cause):
            trajectory(remote=f"127.0.0.1:{port}")


def test_f02_a_host_that_is_not_there_is_named_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(SimulatorError, match=r"(?s)cannot be reached.*v2xlab host"):
            trajectory(remote=f"127.0.0.1:{unused.getsockname()[1]}")
