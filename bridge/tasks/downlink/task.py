"""The downlink task's rules, slot by slot."""

from collections import deque
from collections.abc import Mapping
from functools import cache, partial, reduce
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import (
    Band,
    Bools,
    Feature,
    Floats,
    Form,
    GainsOf,
    Ints,
    Report,
    Rewards,
    Scene,
    Sent,
    Spec,
    Step,
)
from v2xlab.bridge.tasks.base import Effort, Task, pairs, read_only
from v2xlab.bridge.tasks.downlink import cells, metrics, observations, presets, rewards
from v2xlab.bridge.tasks.downlink.actions import Choices
from v2xlab.bridge.tasks.downlink.model import (
    EPISODE_SLOTS,
    DownlinkOracle,
    DownlinkSettings,
    DownlinkView,
    opening_view,
)
from v2xlab.bridge.tasks.downlink.reuse import Reuse, ReuseCqi
from v2xlab.bridge.tasks.shaping import no_rewards

_view_fields = attrgetter(*DownlinkView.__match_args__)


class DownlinkTask(Task):
    """Each slot every station shares the resource blocks among its vehicles, or leaves some silent for its neighbours.

    A cell has V + P links, which are its rows of `Sent`: first to the served vehicles, then its V2V pairs.
    """

    Settings = DownlinkSettings
    agent_name = "station"
    shares = frozenset({"success_rate", "v2v_success_rate", "fluid_bound"})
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = presets.PRESETS
    settings: DownlinkSettings

    def __init__(self, settings: DownlinkSettings, worlds: int, band: Band) -> None:
        super().__init__(settings, worlds, band)
        stations, vehicles, v2v_pairs = settings.stations, int(settings.loads.max()), settings.v2v_pairs
        if v2v_pairs:
            self.needs = frozenset({Feature.SIDELINK})
        # A large network gives as many samples in fewer episodes.
        self.effort = Effort(slots=256_000, episodes=int(np.clip(15_000 // settings.loads.sum(), 32, 1000)))
        self.traffic = cells.traffic(settings)
        self._shape = worlds, stations, vehicles, band.subchannels
        self._served, self._v2v = np.s_[:, :, :vehicles], np.s_[:, :, vehicles:]
        self._choices = Choices(settings.allocation == "per_rb", self._shape)
        self._agent_id, self._nobody = (np.broadcast_to(x, (worlds, stations)) for x in (np.arange(stations), False))
        self._power_mw, self._noise_mw = np.array(settings.power_mw), np.array(band.noise_mw)
        self._payload_bits = np.repeat([settings.payload_bits, settings.v2v_payload_bits], [vehicles, v2v_pairs])
        self._v2v_block = np.arange(stations * v2v_pairs).reshape(stations, v2v_pairs) % band.subchannels
        self._v2v_mw = np.eye(band.subchannels)[self._v2v_block] * 10 ** (settings.v2v_power_dbm / 10)

        # Plausible links, for trying the functions on.
        mean_gain = np.broadcast_to(1e-11 + 1e-9 * np.eye(stations)[:, None], (*self._shape[:3], stations))
        self._open(0, np.ones((worlds, stations, vehicles + v2v_pairs), bool), mean_gain)
        self._observation_fn, self._reward_fn = self.shaping(
            stations,
            {
                "reuse": Reuse,
                "cqi": ReuseCqi,
                "gain": observations.Gain,
                "paper": observations.Paper,
                "none": lambda: observations.nothing,
            },
            {
                "paper": lambda: rewards.paper,
                "airtime": lambda: rewards.airtime,
                "recurring": lambda: partial(rewards.paper, recurring=True),
            },
        )
        self._no_rewards = no_rewards(*self._reward_fn(self._view).parts.shape)
        obs_shape = self._observation_fn(self._view).shape[2:]
        weights = observations.prior_weights(self._observation_fn, self._view, obs_shape[:-1] == self._choices.shape)
        logits = np.zeros(self._choices.shape)
        logits[:, 0] -= self._choices.per_block  # silence
        self.spec = Spec(
            agents=stations,
            obs_shape=obs_shape,
            choices=self._choices.shape,
            controls=logits.size,
            parts=self._no_rewards.parts.shape[2],
            episode_slots=EPISODE_SLOTS,
            fixed_team=True,
            deadline=True,
            prior_logits=logits,
            discount=0.0 if settings.reward_fn == "airtime" else 0.9,
            prior_weights=weights,
            obs_by_choice=weights is not None,
        )

    @classmethod
    def defaults(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        return presets.defaults(given)

    @property
    def warm_up_slots(self) -> int:
        return 0

    def reset(self, seed: int, layouts: Ints) -> None:
        self._layouts, self._keys = layouts, draws.layout_keys(seed, layouts, draws.Stream.TASK)

    def move(self, scene: Scene, gains: GainsOf) -> None:
        """Vehicles move only between episodes, and the last scene of a layout needs no cells."""
        self._next_cells = partial(cells.associate, self.settings, scene, gains, self._keys)
        self._scene_slot = scene.slot

    def begin_episode(self) -> None:
        found = self._next_cells()
        tx, rx = found.links()
        self._tx, self._rx = tx.reshape(self.worlds, -1), rx.reshape(self.worlds, -1, 1)
        self._own_pairs = pairs(found.stations[..., None], found.served)
        self._all_pairs = cache(found.all_pairs)
        self._open(self._scene_slot, rx >= 0, found.mean_gain)

    def _open(self, slot: int, present: Bools, mean_gain: Floats) -> None:
        """Give a payload to the links that are `present` (W, A, V + P)."""
        self._left_bits = present * self._payload_bits
        self._open_slots = np.zeros(present.shape)  # those that began with bits left
        self._return = np.zeros(self._shape[:2])
        self._unanswered: deque[tuple[Bools, Floats, Floats]] = deque()
        self._settled: list[Rewards] = []
        self._late = False
        self._view = opening_view(self.settings, self.band, slot, present, self._left_bits, mean_gain, self._v2v_block)
        self._find_unfinished()

    def _find_unfinished(self) -> None:
        """What changes only when a link finishes."""
        self._unfinished_count, unfinished = np.count_nonzero(self._left_bits), self._left_bits > 0
        self._unfinished, self._mask = unfinished.astype(np.float64), self._choices.mask(unfinished[self._served])
        self._wanted = unfinished[self._served][..., None].repeat(self.band.subchannels, 3)
        running = np.logical_or.reduce(unfinished, (1, 2))[:, None].repeat(self.settings.stations, 1)
        self._running, self._ended, self._all_run = read_only(running), read_only(~running), running.all()

    def decode(self, action: Any, form: Form) -> Bools:
        if form == "discrete":
            return self._choices.from_discrete(action)
        if form == "continuous":
            return self._choices.from_scores(action, self._mask)
        return self._choices.from_command(action)

    def send(self, decision: Bools) -> Sent:
        view = self._view
        blocks = np.logical_and(decision, self._wanted, order="C")
        power_mw = blocks.astype(np.float64)
        power_mw *= self._power_mw
        self._unanswered.append((blocks, power_mw, view.gain))
        if self.settings.v2v_pairs:
            power_mw = np.concatenate([power_mw, self._pairs_mw()], axis=2)
        view.slot += 1
        view.episode_slot += 1
        return Sent(self._tx, self._left_bits.reshape(self._tx.shape), power_mw.reshape(*self._tx.shape, -1), self._rx)

    def _pairs_mw(self) -> Floats:
        """(W, A, P, X) a V2V pair sends on its block until it is done."""
        return (self._view.v2v_left_bits > 0)[..., None] * self._v2v_mw

    def receive(self, sent: Sent, report: Report) -> None:
        view, served, v2v, before = self._view, self._served, self._v2v, self._left_bits
        view.blocks, power_mw, gain = self._unanswered.popleft()
        if report.from_others_mw is None:
            # A report counts as interference all that a vehicle's own station sends to its other vehicles.
            own_cell_mw = np.einsum("wavx->wax", power_mw)[:, :, None] - power_mw
            own_cell_mw *= gain
            heard_mw = report.interference_mw.reshape(*before.shape, -1)[served] - own_cell_mw
        else:
            heard_mw = report.from_others_mw.reshape(*before.shape, -1)[served]
        view.interference_mw = np.maximum(heard_mw, self._noise_mw)
        # On a late radio the bits still in flight were offered again.
        delivered = np.minimum(report.bits.reshape(before.shape), before)
        self._left_bits = left = before - delivered
        self._open_slots += self._unfinished
        view.left_bits, view.delivered_bits = left[served], delivered[served]
        view.v2v_left_bits, view.v2v_delivered_bits = left[v2v], delivered[v2v]
        view.reported_slots += 1

        found = self._reward_fn(view)
        if not self._all_run:
            running = self._running
            found = Rewards(found.reward * running, found.parts * running[..., None], found.team * running[:, 0])
        self._settled.append(found)
        self._return += found.reward
        if np.count_nonzero(left) != self._unfinished_count:
            self._find_unfinished()

    def observe(self, gains: GainsOf) -> Step:
        view, settled = self._view, tuple(self._settled)
        self._settled.clear()
        self._late |= view.reported_slots < view.episode_slot or len(settled) > 1
        if not (over := view.episode_slot == EPISODE_SLOTS):  # or else the rows may have changed hands
            view.gain = gains(self._own_pairs).now.reshape(self._shape)
        reward, parts, team = reduce(rewards.added, settled or [self._no_rewards])
        return Step(
            view.slot,
            self._layouts,
            self._observation_fn(view),
            self._mask,
            self._agent_id,
            self._nobody if over else self._running,
            reward,
            self._ended,
            self._running if over else self._nobody,
            parts,
            team,
            settled if self._late else None,
        )

    def metrics(self) -> dict[str, Floats]:
        return metrics.of_episode(self._view, self._open_slots, self._return)

    def gauges(self) -> dict[str, Floats]:
        left_kb = {"left_kb": self._view.left_bits, "v2v_left_kb": self._view.v2v_left_bits}
        return {name: bits.reshape(self.worlds, -1) / 8000 for name, bits in left_kb.items() if bits.size}

    def memory_bytes(self) -> int:
        return super().memory_bytes() + 200 * self._v2v_block.size**2  # each pair's sender reaches all the others

    def lost(self, sent: Sent, report: Report) -> Bools:
        """A link whose slot carried no bit, or that has missed its deadline. What does not fit a slot is not lost."""
        missed = (self._left_bits > 0).reshape(sent.tx.shape) & (self._view.reported_slots == EPISODE_SLOTS)
        return missed | (sent.power_mw.any(axis=2) & (report.bits[..., 0] == 0))

    def view(self) -> DownlinkView:
        return DownlinkView(*map(read_only, _view_fields(self._view)))

    def oracle(self, gains: GainsOf) -> DownlinkOracle:
        worlds, stations, vehicles, blocks = self._shape
        now = read_only(gains(self._all_pairs()).now).reshape(worlds, stations, vehicles, -1, blocks)
        noise_mw = np.broadcast_to(self.band.noise_mw, self._shape)
        if self.settings.v2v_pairs:
            pairs_mw = self._pairs_mw().reshape(worlds, 1, 1, -1, blocks)
            noise_mw = noise_mw + (now[:, :, :, stations:] * pairs_mw).sum(axis=3)
        return DownlinkOracle(self.view(), now[:, :, :, :stations], noise_mw)
