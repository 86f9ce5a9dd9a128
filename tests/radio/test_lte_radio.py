"""The radio ns3-lte as a whole: whole episodes, ns-3's own schedulers, processes and refusals."""

import signal
import subprocess

import numpy as np
import psutil
import pytest

from v2xlab import agents
from v2xlab.agents.evaluation import evaluate
from v2xlab.bridge.contracts import Sent
from v2xlab.bridge.envs.config import EnvConfig
from v2xlab.bridge.errors import ConfigError, SimulatorError
from v2xlab.bridge.radio import programs
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.transport.layout import Layout
from v2xlab.bridge.transport.peer import Peer
from v2xlab.ns3_scenarios import build

POINTS_M = [(0, 0), (500, 0), (10, 30), (250, 30)]
SENT = Sent(np.array([[0, 1]]), np.full((1, 2), 1e6), np.full((1, 2, 8), 200.0), np.array([[[2], [3]]]))


def configured(**values):
    return EnvConfig.resolve("downlink", {"radio": "ns3-lte", "mobility": "kinematic", "worlds": 1} | values)


def throughputs(name, layouts, **values):
    cls = agents.agent_class("downlink", name)
    config = configured(**values, **cls.imposes)
    agent = cls(config.spec, cls.settings_for(config.spec, {}), 0)
    return evaluate(config, agent, 0, layouts).by_layout["throughput_mbps"]


def stacks():
    return [child for child in psutil.Process().children() if child.name() == "ns3-lte"]


@pytest.mark.ns3
def test_a_round_robin_in_python_is_within_5_percent_of_ns3s_own():
    ours, theirs = throughputs("round-robin", 12), throughputs("ns3-round-robin", 12)
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.05)
    assert (ours != theirs).any()
    assert 60 < ours.mean() < 130  # of the 144 Mbps that would finish every payload


@pytest.mark.ns3
def test_ns3s_proportional_fair_gains_on_its_round_robin_when_fading_is_slow():
    slow = {"channel.fading_hold_slots": 1000, "payload_kb": 2000}
    assert throughputs("ns3-proportional-fair", 3, **slow).sum() > 1.1 * throughputs("ns3-round-robin", 3, **slow).sum()


@pytest.mark.ns3
def test_a_layout_depends_on_no_batch_transport_or_earlier_layout():
    in_turn = throughputs("max-rate", 3)
    assert len(set(in_turn)) == 3
    np.testing.assert_array_equal(throughputs("max-rate", 3, worlds=3, transport="zmq"), in_turn)
    assert stacks() == []


@pytest.mark.ns3
def test_the_program_alone_delivers_what_it_does_over_the_bridge(tmp_path, monkeypatch):
    def recording(peer, verb, arrays, ask=Peer.ask):
        data = (array.tobytes() + bytes(-array.nbytes % 8) for array in arrays.values())
        requests.extend([Layout.of(verb, arrays).text, b"\0", *data])
        return ask(peer, verb, arrays)

    requests, file = [], tmp_path / "requests"
    monkeypatch.setattr(Peer, "ask", recording)
    bits = throughputs("ns3-round-robin", 2).sum() * 1e5
    command = [programs.program(build.LTE, zmq=False), file]

    file.write_bytes(b"".join([*requests, b"close\0"]))
    assert int(subprocess.check_output(command)) == round(bits)
    file.write_bytes(b"".join(requests)[:5000])
    assert b"does not end with the message close" in subprocess.run(command, capture_output=True, check=False).stderr


@pytest.mark.ns3
def test_a_world_without_vehicles_hears_noise(start, scene_at):
    radio = start("ns3-lte+shm", scene_at(POINTS_M, stations=[0, 1], worlds=2), 8)
    radio.transmit(Sent(*(np.concatenate([part] * 2) for part in SENT[:3]), np.array([[[-1], [-1]], [[2], [3]]])))
    [report] = radio.drain()
    assert (report.bits[0].sum(), report.signal_mw[0].sum()) == (0, 0)
    assert (report.interference_mw[0] == ChannelConfig().noise_mw).all()
    assert report.bits[1, 0] > 0


@pytest.mark.ns3
@pytest.mark.parametrize("transport", ["shm", "zmq"])
@pytest.mark.parametrize(("number", "cause"), [(signal.SIGKILL, "exit status -9"), (signal.SIGSTOP, "timeout_s=1 ")])
def test_a_dead_or_frozen_stack_raises_ends_the_others_and_a_reset_recovers(transport, number, cause):
    with configured(worlds=2, transport=transport, timeout_s=1).open(0) as env:
        action = np.ones((2, 3, 8), np.int64)

        def rewards():
            env.reset(layout=0)
            return [env.step(action).reward.tolist() for _ in range(6)]

        before = rewards()
        stacks()[-1].send_signal(number)
        with pytest.raises(SimulatorError, match=rf"(?s)ns-3.*{cause}.*--radio numpy"):
            for _ in range(50):
                env.step(action)
        assert stacks() == []
        assert rewards() == before


@pytest.mark.ns3
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tx": [[2, 1]]}, "only stations send"),
        ({"rx": [[[2], [4]]]}, "from -1 to 3"),
        ({"rx": [[[2], [2]]]}, "a vehicle has one link"),
        ({"rx": [[[2, 3], [3, 2]]]}, "one receiver"),
        ({"mcs": [[5, 5]]}, "link adaptation"),
        ({"power_mw": [[[200.0] * 8, [100.0] * 8]]}, "one power"),
        ({"power_mw": [[[200.0] * 8, [np.nan] * 8]]}, "one power"),
        ({"power_mw": [[[200.0], [200.0]]]}, "power_mw has the shape"),
        ({"bits": [[1, np.nan]]}, "bits holds"),
    ],
)
def test_a_bad_slot_is_refused_by_name(start, scene_at, change, cause):
    radio = start("ns3-lte+shm", scene_at(POINTS_M, stations=[0, 1]), 8)
    with pytest.raises((ConfigError, SimulatorError), match=cause):
        radio.transmit(SENT._replace(**{name: np.array(value) for name, value in change.items()}))
    with pytest.raises(SimulatorError, match="Call reset"):
        radio.transmit(SENT)


@pytest.mark.ns3
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_position_that_is_no_number_is_refused(start, scene_at):
    with pytest.raises(SimulatorError, match="check the nodes' positions"):
        start("ns3-lte+shm", scene_at([*POINTS_M[:3], (np.nan, 0)], stations=[0, 1]), 8).transmit(SENT)


@pytest.mark.ns3
def test_links_change_only_between_episodes(start, scene_at):
    radio, swapped = start("ns3-lte+shm", scene_at(POINTS_M, stations=[0, 1]), 8), SENT._replace(tx=SENT.tx[:, ::-1])
    radio.transmit(SENT)
    radio.drain()
    radio.transmit(swapped)
    assert [report.slot for report in radio.drain()] == [1]
    radio.transmit(swapped)
    with pytest.raises(ConfigError, match="stay the same for an episode"):
        radio.transmit(SENT)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"worlds": 9}, "at most 8"),
        ({"subchannels": 26}, "has 25 groups"),
        ({"channel.lte_resource_blocks": 6}, "has 6 groups"),
        ({"subchannels": 13, "channel.lte_scheduler": "round-robin"}, "cover 52 of 100"),
        ({"preset": "3gpp"}, "channel.link='blocks' does not apply"),
        ({"channel.report_delay_slots": 3}, "does not apply"),
        ({"v2v_pairs": 1}, "vehicles that send"),
        ({"radio": "numpy", "channel.lte_scheduler": "round-robin"}, "--radio ns3-lte"),
    ],
)
def test_what_cannot_run_is_refused_before_anything_starts(values, cause):
    with pytest.raises(ConfigError, match=cause):
        configured(**values)
