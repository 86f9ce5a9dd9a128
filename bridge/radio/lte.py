"""The `ns3-lte` radio: ns-3's LTE stack, one process for each world, scheduled TTI by TTI from Python.

The gains are the numpy radio's own, and travel with each decision. All that happens on that channel is ns-3's.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Floats, Gains, Ints, Report, Scene, Sent
from v2xlab.bridge.errors import SimulatorError
from v2xlab.bridge.radio import lte_carrier, programs
from v2xlab.bridge.radio.base import Radio
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.radio.links import Links, Pairs
from v2xlab.bridge.radio.lte_links import Attachment
from v2xlab.bridge.transport.peer import Peer
from v2xlab.ns3_scenarios import build

DELAY_SLOTS = 3
# Before the first transmission. A UE measures interference in one TTI and CQI within the next two, its report takes
# five to arrive, and the decision that uses it two to reach the air.
WARM_UP_SLOTS = 10
USUAL_BLOCK_MW = 10**2.3  # until a world sends anything
_LEAST_BITS = np.array(1e-300)
_PLANES = 4  # signal, interference, SINR, and what comes from other cells; an answer adds the estimated gains


class LteRadio(Radio):
    """Vehicles attach at the first `transmit`, outside the task's time, and stay until `drain` or `reset`."""

    def __init__(
        self, channel: ChannelConfig, subchannels: int, transport: str = "shm", timeout_s: float = 60.0
    ) -> None:
        self._channel, self._subchannels, self._transport, self._timeout_s = channel, subchannels, transport, timeout_s
        self._peers: list[Peer] = []
        self._attached: Attachment | None = None
        self._offered: deque[Floats] = deque()

    def reset(self, seed: int, layouts: Ints) -> None:
        lte_carrier.check(self._channel, self._subchannels, len(layouts))
        with self._closing_on_error():
            if len(self._peers) > len(layouts) or not all(peer.usable for peer in self._peers):
                self.close()
            while len(self._peers) < len(layouts):
                self._peers.append(programs.start(self._transport, self._timeout_s, build.LTE))
                self._peers[-1].ask("configure", lte_carrier.settings(self._channel, self._subchannels))
        self._seed, self._layouts, self._slot = seed, layouts, 0
        self._detach()

    def place(self, scene: Scene) -> None:
        self._require_running()
        self._scene = scene
        self._means: dict[bytes, Floats] = {}
        self._air: Links | None = None

    def gains(self, pairs: Ints) -> Gains:
        """`now` is the mean, except on an attached link.

        There it is the gain that, against the other cells' interference as last reported, gives the SINR of its CQI.
        """
        self._require_running()
        pairs = np.asarray(pairs, np.int64)
        if (mean := self._means.get(key := pairs.tobytes())) is None:
            mean = self._means[key] = self._links(pairs[..., 0], pairs[..., 1]).mean
        if self._attached is not None and key == self._attached.pairs_content:
            return Gains(mean, self._estimates)
        now = mean[..., None].repeat(self._subchannels, axis=2)
        if self._attached is not None:
            if (found := self._estimated.get(key)) is None:
                link = self._attached.links_of(pairs).ravel()
                found = self._estimated[key] = np.flatnonzero(link >= 0), link[link >= 0]
            now.reshape(-1, self._subchannels)[found[0]] = self._estimates.reshape(-1, self._subchannels)[found[1]]
        return Gains(mean, now)

    def transmit(self, sent: Sent) -> Report | None:
        self._require_running()
        offered, power_mw = np.asarray(sent.bits, np.float64), np.asarray(sent.power_mw, np.float64)
        try:
            attached = self._attached or self._attach(sent)
            attached.require_fit(sent)
            gains = self._reach(attached).now(self._slot, again=True)
            bits, planes = np.zeros(attached.tx.shape), self._quiet.copy()
            for world in self._served:
                request = {"power_mw": power_mw[world], "bits": offered[world], "gains": gains[attached.own[world]]}
                answer = self._peers[world].ask("slot", request)
                bits[world], planes[:, world] = answer["bits"], answer["planes"]
        except BaseException:  # as `_closing_on_error`, which is too slow for every slot
            self.close()
            raise
        self._estimates = planes[_PLANES]
        self._offered.append(offered)
        self._slot += 1
        return self._report(bits, planes) if len(self._offered) > DELAY_SLOTS else None

    def drain(self) -> list[Report]:
        """Also ends the network: the next episode starts with empty queues, and may have other links."""
        if (attached := self._attached) is None:
            return []
        owed = [(np.zeros(attached.tx.shape), self._quiet[:_PLANES].copy()) for _ in self._offered]
        with self._closing_on_error():
            for world in self._served:
                answer = self._peers[world].ask("drain", {})
                for slot, (bits, planes) in enumerate(owed):
                    bits[world], planes[:, world] = answer["bits"][slot], answer["planes"][slot]
        reports = [self._report(bits, planes) for bits, planes in owed]
        self._detach()
        return reports

    def close(self) -> None:
        peers, self._peers = self._peers, []
        self._detach()
        with ExitStack() as stack:
            for peer in peers:
                stack.callback(peer.close)

    def _attach(self, sent: Sent) -> Attachment:
        attached = Attachment(sent, self._scene)
        self._air = None
        earlier = [self._reach(attached).now(self._slot - back, again=True) for back in range(WARM_UP_SLOTS, 0, -1)]
        error_keys = draws.derive(draws.layout_keys(self._seed, self._layouts, draws.Stream.ERRORS), self._slot)
        block_mw = np.max(sent.power_mw, axis=(1, 2), where=np.isfinite(sent.power_mw), initial=0)
        self._served = np.flatnonzero((attached.cell >= 0).any(axis=1)).tolist()
        for world in self._served:
            request = {
                "cell": attached.cell[world],
                "gains": np.array([gains[attached.own[world]] for gains in earlier]),
                "block_mw": np.array(float(block_mw[world]) or USUAL_BLOCK_MW),
                "error_key": np.array(error_keys[world]),
            }
            self._peers[world].ask("attach", request)
        self._quiet = np.zeros((_PLANES + 1, *attached.tx.shape, self._subchannels))  # a world without vehicles
        self._quiet[1::2] = self._channel.noise_mw
        self._attached = attached
        return attached

    def _detach(self) -> None:
        self._attached = None
        self._estimated: dict[bytes, tuple[Ints, Ints]] = {}  # which of a set of pairs are links, and which links
        self._offered.clear()

    def _reach(self, attached: Attachment) -> Links:
        """(W, U, C) from every cell to every attached vehicle."""
        if self._air is None:
            self._air = self._links(attached.stations[:, None], attached.vehicles[..., None])
        return self._air

    def _links(self, tx: Ints, rx: Ints) -> Links:
        pairs = Pairs(self._channel, self._seed, self._layouts, self._scene, tx, rx)
        return pairs.links(self._scene, self._subchannels)

    def _report(self, bits: Floats, planes: Floats) -> Report:
        """Of the oldest slot that has none."""
        slot, offered = self._slot - len(self._offered), self._offered.popleft()
        bits = np.minimum(bits, offered)[..., None]  # the stack carries whole bytes
        outcome = (bits >= np.maximum(offered, _LEAST_BITS)[..., None]).view(np.int8)
        planes = planes[:, :, :, None]
        return Report(slot, bits, outcome, planes[0], planes[1], planes[2], None, from_others_mw=planes[3])

    def _require_running(self) -> None:
        if not self._peers:
            raise SimulatorError("ns-3 is not running. Call reset(), which starts it.")

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()  # the worlds are no longer in step
            raise
