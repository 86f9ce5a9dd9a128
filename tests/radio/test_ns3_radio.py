"""What only the ns-3 radio has: round trips, and refusals of bad input."""

import numpy as np
import pytest

from v2xlab.bridge.errors import SimulatorError
from v2xlab.bridge.radio import ns3, programs
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.transport.peer import Peer

POINTS_M = [(0, 0), (40, 0), (90, 3)]


def test_nothing_starts_before_the_first_reset(tmp_path, monkeypatch, scene_at):
    monkeypatch.setenv("V2XLAB_CACHE", str(tmp_path))
    radio = ns3.Ns3Radio(ChannelConfig(), 3)
    with pytest.raises(SimulatorError, match="reset"):
        radio.place(scene_at(POINTS_M))
    radio.close()
    assert any(not present for _, present, _ in programs.checks())
    assert not list(tmp_path.iterdir())


@pytest.mark.ns3
def test_all_checks_pass_once_prepared():
    programs.prepare()
    assert [what for what, present, _ in programs.checks() if not present] == []
    assert sum("LTE" in what for what, _, _ in programs.checks()) == 2


@pytest.mark.ns3
def test_a_slot_is_one_round_trip_and_unasked_pairs_are_dropped(start, scene_at, sent, monkeypatch):
    def recording(peer, verb, arrays, ask=Peer.ask):
        answer = ask(peer, verb, arrays)
        trips.append((verb, answer["mean"].shape[1]))
        return answer

    radio, trips = start("ns3+shm", scene_at(POINTS_M)), []
    monkeypatch.setattr(Peer, "ask", recording)
    task, oracle = [[0, 1]], [[0, 2], [1, 2]]
    for slot, sets in enumerate([(task, oracle), (oracle, task), (task, oracle), (task,), (task,)]):
        if slot == 2:
            radio.place(scene_at(POINTS_M, slot=slot))
        for pairs in sets:
            radio.gains(np.array([pairs]))
        radio.transmit(sent((0, [1, 0, 0], [1])))

    assert trips[:2] == [("watch", 1), ("watch", 3)]
    assert trips[2:] == [("slot", 3), ("slot", 3), ("place", 3), ("slot", 3), ("slot", 1), ("slot", 1)]


@pytest.mark.ns3
@pytest.mark.parametrize("backend", ["ns3+shm", "ns3+zmq"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tx": [[3]]}, "tx holds 3"),
        ({"rx": [[[-2]]]}, "rx holds -2"),
        ({"power_mw": [[[1, np.nan, 0]]]}, "power_mw holds nan"),
        ({"power_mw": [[[1, -1, 0]]]}, "power_mw holds -1"),
        ({"power_mw": [[[1, 1]]]}, r"power_mw has the shape \(1, 1, 2\), not \(1, 1, 3\)"),
        ({"tx": [[0], [0]]}, "tx has the shape"),
        ({"rx": [1]}, "rx has too few axes"),
    ],
)
def test_a_bad_slot_is_refused_by_name(backend, start, scene_at, sent, change, cause):
    radio, good = start(backend, scene_at(POINTS_M)), sent((0, [1, 0, 0], [1]))
    with pytest.raises(SimulatorError, match=rf"ns-3 refused.*{cause}"):
        radio.transmit(good._replace(**{name: np.array(value) for name, value in change.items()}))

    radio.reset(0, np.arange(1))
    radio.place(scene_at(POINTS_M))
    assert radio.transmit(good).bits.item() > 0


@pytest.mark.ns3
def test_bad_scenes_and_pairs_are_refused_by_name(start, scene_at):
    with pytest.raises(SimulatorError, match="node 1 has a position or odometer of inf"):
        start("ns3+shm", scene_at([(0, 0), (np.inf, 0)]))
    with pytest.raises(SimulatorError, match="node_id holds 2147483648"):
        start("ns3+shm", scene_at([(0, 0)], ids=[2**31]))
    with pytest.raises(SimulatorError, match="pairs holds 3"):
        start("ns3+shm", scene_at(POINTS_M)).gains(np.array([[[0, 3]]]))
