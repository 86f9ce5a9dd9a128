"""The `ns3` radio: one ns-3 process plays every world's slot in one round trip."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import SLOT_S, Gains, Ints, Report, Scene, Sent
from v2xlab.bridge.errors import SimulatorError
from v2xlab.bridge.radio import programs, wire
from v2xlab.bridge.radio.base import Radio
from v2xlab.bridge.radio.briefing import Briefing
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.transport.layout import Arrays
from v2xlab.bridge.transport.peer import Conversation

if TYPE_CHECKING:
    from v2xlab.bridge.transport.remote import Endpoint

SLOT_NS = round(SLOT_S * 1e9)
_KEYS = {"fading_key": draws.Stream.FADING, "shadowing_key": draws.Stream.SHADOWING, "error_key": draws.Stream.ERRORS}


@dataclass(slots=True)
class _Watched:
    """A set of pairs whose gains come back with every answer."""

    content: bytes
    pairs: Ints
    columns: tuple[slice, ...] = ()  # its place in the answer
    asked: bool = True  # since the last slot


class Ns3Radio(Radio):
    def __init__(
        self,
        channel: ChannelConfig,
        subchannels: int,
        sensing: bool = False,
        transport: str = "shm",
        timeout_s: float = 60.0,
        remote: "Endpoint | None" = None,
    ) -> None:
        self._sensing, self._transport, self._timeout_s, self._remote = sensing, transport, timeout_s, remote
        self._settings, self._range_m = wire.settings(channel, subchannels, sensing), channel.range_m
        self._briefing: Briefing | None = None
        self._peer: Conversation | None = None
        self._watched: list[_Watched] = []
        self._answer: Arrays = {}
        self._slot = self._nodes = self._worlds = 0
        self._verb = ""

    def reset(self, seed: int, layouts: Ints) -> None:
        if self._peer is None or not self._peer.usable:
            self._start()
        self._watched, self._slot, self._nodes, self._worlds = [], 0, 0, len(layouts)
        self._briefing = None
        self._ask("reset", {name: draws.layout_keys(seed, layouts, stream) for name, stream in _KEYS.items()})

    def place(self, scene: Scene) -> None:
        if scene.node_id.shape[1] != self._nodes:  # ns-3 forgets them too, as they may name rows that are gone
            self._watched, self._nodes = [], scene.node_id.shape[1]
        self._briefing = Briefing(scene, self._range_m, self._sensing) if scene.terrain.from_map else None
        self._ask("place", {**wire.placement(scene), **self._brief(self._watch(self._watched, self._worlds))})

    def gains(self, pairs: Ints) -> Gains:
        pairs = np.asarray(pairs, np.int64)
        content = pairs.tobytes()
        for watched in self._watched:
            if watched.content == content:
                watched.asked = True
                break
        else:
            watched = _Watched(content, pairs.copy())
            self._ask("watch", {**self._brief(pairs), "pairs": self._watch([*self._watched, watched], len(pairs))})
        return Gains(self._answer["mean"][watched.columns].copy(), self._answer["now"][watched.columns].copy())

    def transmit(self, sent: Sent) -> Report:
        arrays: dict[str, NDArray[Any]] = {
            "tx": np.asarray(sent.tx, np.int64),
            "bits": np.asarray(sent.bits, np.float64),
            "power_mw": np.asarray(sent.power_mw, np.float64),
            "rx": np.asarray(sent.rx, np.int64),
        }
        if sent.mcs is not None:
            arrays["mcs"] = np.asarray(sent.mcs, np.int64)
        if self._briefing is not None:
            arrays |= self._briefing.for_slot(arrays["tx"], arrays["rx"])
        still_asked = [watched for watched in self._watched if watched.asked]
        if len(still_asked) < len(self._watched):
            arrays["pairs"] = self._watch(still_asked, len(sent.tx))
        for watched in still_asked:
            watched.asked = False
        self._slot += 1
        answer = self._ask("slot", arrays)
        return Report(
            self._slot - 1,
            answer["bits"].copy(),
            answer["outcome"].copy(),
            answer["signal_mw"].copy(),
            answer["interference_mw"].copy(),
            answer["sinr"].copy(),
            answer["sensed_mw"].copy() if self._sensing else None,
        )

    def close(self) -> None:
        peer, self._peer, self._watched, self._answer = self._peer, None, [], {}
        if peer is not None:
            peer.close()

    def _start(self) -> None:
        self.close()
        peer: Conversation
        if self._remote is None:
            peer = programs.start(self._transport, self._timeout_s)
        else:
            from v2xlab.bridge.transport.remote import RemotePeer

            remedy = f"Check that `v2xlab host` runs there; reset() connects again. {programs.FALLBACK}"
            peer = RemotePeer("ns-3", self._remote, programs.edition(), self._timeout_s, remedy)
        peer.ask("configure", self._settings)
        self._peer = peer

    def _brief(self, pairs: Ints) -> Arrays:
        return {} if self._briefing is None else self._briefing.for_pairs(pairs)

    def _watch(self, sets: list[_Watched], worlds: int) -> Ints:
        """Watch just `sets` from now on; returns all their pairs, side by side."""
        pairs = np.concatenate([np.empty((worlds, 0, 2), np.int64), *(watched.pairs for watched in sets)], axis=1)
        self._watched, start = sets, 0
        for watched in sets:
            watched.columns = np.s_[:, start : (start := start + watched.pairs.shape[1])]
        return pairs

    def _ask(self, verb: str, arrays: Arrays) -> Arrays:
        if self._peer is None:
            raise SimulatorError("ns-3 is not running. Call reset(), which starts it.")
        try:
            if (answer := self._peer.ask(verb, arrays)) is not self._answer or verb != self._verb:  # a new layout
                self._check_shapes(verb, arrays, answer)
            self._answer, self._verb = answer, verb
            if (clock_ns := self._answer["clock_ns"].item()) != self._slot * SLOT_NS:
                raise SimulatorError(f"ns-3's clock reads {clock_ns} ns in slot {self._slot}. Call reset().")
        except BaseException:
            self.close()  # so that no stale gains are ever handed out
            raise
        return self._answer

    def _check_shapes(self, verb: str, request: Arrays, answer: Arrays) -> None:
        """An answer may come from another machine."""
        band, pairs = self._settings["subchannels"].item(), sum(one.pairs.shape[1] for one in self._watched)
        wanted = {"clock_ns": (), "mean": (self._worlds, pairs), "now": (self._worlds, pairs, band)}
        if verb == "slot":
            cells = request["rx"].shape
            wanted |= dict.fromkeys(("bits", "outcome"), cells)
            wanted |= dict.fromkeys(("signal_mw", "interference_mw", "sinr"), (*cells, band))
            wanted |= {"sensed_mw": (self._worlds, self._nodes, band)} if self._sensing else {}
        if (found := {name: array.shape for name, array in answer.items()}) != wanted:
            raise SimulatorError(f"ns-3 answered {verb!r} with {found}, which lacks some of {wanted}. Call reset().")
