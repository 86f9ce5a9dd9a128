"""The C++ takes any message without a bad access or undefined behaviour. V2XLAB_FUZZ_EXAMPLES lengthens the search."""

import contextlib
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import v2xlab
from v2xlab import SimulatorError
from v2xlab.bridge.radio import programs
from v2xlab.bridge.transport.layout import ChannelError, Layout
from v2xlab.bridge.transport.peer import Conversation, Peer
from v2xlab.ns3_scenarios import build

pytestmark = pytest.mark.ns3
fuzz = settings(max_examples=int(os.environ.get("V2XLAB_FUZZ_EXAMPLES", 40)), derandomize=True, deadline=None)


@contextlib.contextmanager
def answered_or_refused(program, transport):
    """A sanitizer that finds something ends the program before it can refuse."""
    with contextlib.closing(Peer("ns-3", [str(program)], transport, 20)) as peer:
        try:
            yield peer
        except SimulatorError as error:
            assert "refused the message" in str(error)


@pytest.fixture(scope="module")
def sidelink(sanitized):
    return sanitized(build.SIDELINK)


@pytest.fixture(scope="module")
def conversation(sidelink):
    """Every message of a few real slots, which the sanitized scenario has played."""
    messages = []

    def recording(peer, verb, arrays, ask=Conversation.ask):
        messages.append((verb, {name: array.copy() for name, array in arrays.items()}))
        return ask(peer, verb, arrays)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Conversation, "ask", recording)
        patch.setattr(programs, "program", lambda source, zmq: sidelink)
        with v2xlab.make("platoon", mobility="kinematic", worlds=2, platoons=2) as env:
            env.reset(seed=0)
            for choice in (1, 5):
                env.step(np.full((2, 2, 1), choice))
    return messages


EXTREMES = [0, -1, 2, 2**16, 2**31, -(2**63), 1e-320, 1e12, 1e308, -1e308, np.inf, np.nan]
CHANGES = ["drop", "empty", "longer", "retype", *EXTREMES]


@fuzz
@given(changes=st.dictionaries(st.integers(0, 75), st.sampled_from(CHANGES), min_size=1, max_size=2))
@example(changes={"fading": 2})  # a byte that is neither true nor false
def test_the_sidelink_scenario_plays_or_refuses_any_arrays(sidelink, conversation, changes):
    def changed(array, change):
        if isinstance(change, str):
            flat = array.reshape(array.shape or 1)
            return {"empty": flat[:0], "longer": flat.repeat(2, -1), "retype": array.astype("f4")}.get(change, array)
        array = array.copy()
        with np.errstate(all="ignore"):
            (array.view("u1") if array.dtype == bool else array).flat[:1] = np.array(change, float)
        return array

    numbers = iter(range(10**6))
    with answered_or_refused(sidelink, "shm") as peer:
        for verb, arrays in conversation:
            chosen = {name: changes.get(next(numbers), changes.get(name, "none")) for name in arrays}
            peer.ask(verb, {name: changed(arrays[name], how) for name, how in chosen.items() if how != "drop"})


WORDS = [b"\n", b" ", b"\na f8", b"\nb i1", b" 0", b" 1", b" -1", b" 2000000000", b" 99999999999999999999", b"\xff"]


@fuzz
@given(st.sampled_from(["shm", "zmq"]), st.lists(st.sampled_from(WORDS)), st.sampled_from([0, 8, 16]))
@example("shm", [b"\na f8", b" 0", b" 2000000000", b" 2000000000"], 0)
def test_the_cpp_parser_takes_or_refuses_any_layout(sanitized, transport, words, data_bytes):
    layout = Layout(b"echo" + b"".join(words), "echo", {}, data_bytes)
    with answered_or_refused(sanitized(Path(__file__).with_name("echo.cc")), transport) as peer:
        peer._channel._reserve(layout)
        peer._channel._announce(layout)
        try:
            verb, _ = peer._channel.trade()
        except ChannelError as error:  # Python is the stricter of the two
            assert "has a message" in str(error)
        else:
            assert verb.startswith(("echo", "error"))
