"""The vehicles: who is there, when each has a packet, and the resource that it holds.

V numbers the rows of all worlds together, world by world.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Bools, Floats, Ints, Kind, Scene
from v2xlab.bridge.tasks.broadcast.model import BroadcastSettings

_NEVER, _ONE = -(2**40), np.array(1)
_PHASE, _COUNTER, _KEEP = range(3)  # what a draw is for
_LONGEST_CAM_SLOTS, _CAM_REPEATS = 1000, 3

# Each vehicle's state, with the value that a newcomer starts from.
_STATE: dict[str, Any] = {
    "phase": -1,  # packets are generated in the slots that equal it, modulo the period
    "offset": 0,  # slots from there to the reserved one
    "subchannel": 0,
    "resource": -1,  # both in one number, once it has chosen
    "since": 0,  # the slot in which that last changed
    "power_mw": 0.0,
    "counter": 0,  # packets left on the resource; 0 if it holds none
    "due": _NEVER,  # the slot of its latest packet, sent or waiting
    "last_sent": _NEVER,
    "cam_slot": _NEVER,
    "cam_interval": _LONGEST_CAM_SLOTS,
    "cam_repeats": 0,
    "cam_state": np.zeros(4),  # x, y, speed and heading in the last CAM
}


class Choice(NamedTuple):
    """Of the vehicles that must choose; arrays are (D,)."""

    offset: Ints
    subchannel: Ints
    power_dbm: Floats


def grown(array: NDArray[Any], worlds: int, rows: int, fill: Any, axis: int = 0) -> NDArray[Any]:
    """With its axis V widened to `rows` rows in each world."""
    before, after, had = array.shape[:axis], array.shape[axis + 1 :], array.shape[axis] // worlds
    wider = np.full((*before, worlds, rows, *after), fill, array.dtype)
    wider[(slice(None),) * (axis + 1) + (slice(had),)] = array.reshape(*before, worlds, had, *after)
    return wider.reshape(*before, worlds * rows, *after)


class Fleet:
    phase: Ints
    offset: Ints
    subchannel: Ints
    resource: Ints
    since: Ints
    power_mw: Floats
    counter: Ints
    due: Ints
    last_sent: Ints
    cam_slot: Ints
    cam_interval: Ints
    cam_repeats: Ints
    cam_state: Floats

    def __init__(self, settings: BroadcastSettings, seed: int, layouts: Ints) -> None:
        self._settings, self._period = settings, settings.period_slots
        self._roots = draws.layout_keys(seed, layouts, draws.Stream.TASK)[:, None]
        self.worlds, self.rows = len(layouts), 0
        self.node_id = np.empty((self.worlds, 0), np.int64)
        self.world = self.row = np.empty(0, np.int64)  # (V,)
        self.motion = np.empty((0, 4))  # (V, 4) x, y and their rates
        self.told = np.empty((0, 4))  # that, as of each row's last packet, which outlasts a sender that has left
        self.keys = np.empty(0, np.uint64)
        for name, start in _STATE.items():
            setattr(self, name, np.empty((0, *np.shape(start)), np.asarray(start).dtype))

    def move(self, scene: Scene) -> tuple[Ints, Ints]:
        """Gives the rows (of V) that changed hands, and the ids (W, N) that they held before."""
        node_id = np.where(scene.kind == Kind.VEHICLE, scene.node_id, -1)
        worlds, rows = node_id.shape
        before = grown(self.node_id.ravel(), worlds, rows, -1).reshape(worlds, rows)
        if rows != self.rows:
            self.world, self.row = np.indices((worlds, rows)).reshape(2, -1)
            self.told = grown(self.told, worlds, rows, 0)
            for name, start in _STATE.items():
                setattr(self, name, grown(getattr(self, name), worlds, rows, start))
        changed = np.flatnonzero(node_id != before)
        if len(changed) or rows != self.rows:
            self.keys = draws.derive(self._roots, node_id).ravel()
            for name, start in _STATE.items():
                getattr(self, name)[changed] = start
            arrived = changed[node_id.take(changed) >= 0]
            self.phase[arrived] = self.uniform(arrived, 0, _PHASE) * self._period
        self.node_id, self.rows = node_id, rows
        xy, speed, heading = scene.position_m.reshape(-1, 3)[:, :2], scene.speed_mps.ravel(), scene.heading_deg.ravel()
        self.motion = np.column_stack([xy, speed * np.sin(np.radians(heading)), speed * np.cos(np.radians(heading))])
        # Drawn for all at once. A counter outlasts a mobility step, so no vehicle needs two.
        fewest, most = self._settings.counter_range
        lots = self.uniform(np.arange(node_id.size), scene.slot, _COUNTER)
        self._next_counter = fewest + (lots * (most - fewest + 1)).astype(np.int64)
        self._cam_now = np.column_stack([xy, speed, heading])
        return changed, before

    def uniform(self, vehicles: Ints, slot: int, purpose: int) -> Floats:
        return draws.uniform(draws.derive(self.keys[vehicles], slot << 2 | purpose))

    def generate(self, slot: int) -> Ints:
        """Queue the packets of `slot`. Gives the vehicles among their senders that hold no resource."""
        (fresh,) = (self.phase == slot % self._period).nonzero()
        if self._settings.generation == "etsi":
            fresh = fresh[self._cam_is_due(fresh, slot)]
        self.due[fresh] = self.offset[fresh] + slot
        return fresh[self.counter[fresh] == 0]

    def reserve(self, vehicles: Ints, choice: Choice, slot: int) -> None:
        resource = choice.offset * self._settings.subchannels + choice.subchannel
        self.since[vehicles[resource != self.resource[vehicles]]], self.resource[vehicles] = slot, resource
        self.offset[vehicles], self.subchannel[vehicles] = choice.offset, choice.subchannel
        self.power_mw[vehicles], self.due[vehicles] = 10 ** (choice.power_dbm / 10), choice.offset + slot
        self._draw_counter(vehicles)

    def send(self, slot: int) -> Ints:
        """The vehicles that send in `slot`. Those whose `counter` is then 0 announce no reservation."""
        (senders,) = (self.due == slot).nonzero()
        self.counter[senders] -= _ONE
        self.last_sent[senders], self.told[senders] = slot, self.motion.take(senders, 0)
        if self._settings.keep_probability and len(spent := senders[self.counter[senders] == 0]):
            self._draw_counter(spent[self.uniform(spent, slot, _KEEP) < self._settings.keep_probability])
        return senders

    def _draw_counter(self, vehicles: Ints) -> None:
        self.counter[vehicles] = self._next_counter[vehicles]

    def _cam_is_due(self, vehicles: Ints, slot: int) -> Bools:
        """ETSI EN 302 637-2, 6.1.3, checked once a period."""
        now, elapsed = self._cam_now[vehicles], slot - self.cam_slot[vehicles]
        x, y, speed, heading = (now - self.cam_state[vehicles]).T
        changed = (np.hypot(x, y) > 4) | (np.abs(speed) > 0.5) | (np.abs((heading + 180) % 360 - 180) > 4)
        timed_out = ~changed & (elapsed >= self.cam_interval[vehicles])
        repeats = np.where(changed, 0, self.cam_repeats[vehicles] + timed_out)
        interval = np.where(changed, np.minimum(elapsed, _LONGEST_CAM_SLOTS), self.cam_interval[vehicles])
        self.cam_interval[vehicles] = np.where(repeats >= _CAM_REPEATS, _LONGEST_CAM_SLOTS, interval)
        self.cam_repeats[vehicles] = repeats
        due: Bools = changed | timed_out
        self.cam_slot[vehicles[due]], self.cam_state[vehicles[due]] = slot, now[due]
        return due
