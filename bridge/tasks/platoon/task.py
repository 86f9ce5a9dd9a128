"""The platoon task's rules, slot by slot."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from v2xlab.bridge.contracts import (
    SLOT_S,
    Band,
    Bools,
    Feature,
    Floats,
    Form,
    GainsOf,
    Ints,
    Kind,
    Report,
    Rewards,
    Scene,
    Sent,
    Spec,
    Step,
    Traffic,
)
from v2xlab.bridge.tasks.base import Task, read_only
from v2xlab.bridge.tasks.platoon import actions, prior, rewards
from v2xlab.bridge.tasks.platoon.edge import EdgeQueues
from v2xlab.bridge.tasks.platoon.model import (
    EPISODE_SLOTS,
    MAX_AOI_MS,
    MAX_POWER_MW,
    SILENT,
    V2I,
    V2V,
    PlatoonOracle,
    PlatoonSettings,
    PlatoonView,
)
from v2xlab.bridge.tasks.platoon.observations import Observer

# With one world the cost is the number of numpy calls. Those on arrays of one shape and type, or with an array of
# no dimensions, take a third as long as those that broadcast or convert.
_ZERO, _FRESH_MS = np.array(0.0), np.array(1)
_OLDER_MS = np.arange(1, MAX_AOI_MS + 2).clip(max=MAX_AOI_MS)

# The edge node answers at 46 dBm. Its 18 dBi antenna and a vehicle's noise figure leave the downlink 6 dB above the
# uplink, which has the roadside unit's 8 dBi and noise figure.
_DOWNLINK_MW = 10 ** ((46 + 6) / 10)

_view_fields = attrgetter(*PlatoonView.__match_args__)


class PlatoonTask(Task):
    """Each slot a leader is silent, updates the roadside unit (V2I) or sends part of its CAM to its followers (V2V)."""

    Settings = PlatoonSettings
    needs = frozenset({Feature.PROMPT_REPORTS, Feature.COMING_FADING, Feature.SIDELINK})
    agent_name = "platoon"
    shares = frozenset({"cam_delivery", "mec_failed"})
    settings: PlatoonSettings

    def __init__(self, settings: PlatoonSettings, worlds: int, band: Band) -> None:
        super().__init__(settings, worlds, band)
        platoons, followers = settings.platoons, settings.platoon_size - 1
        self.traffic = Traffic(
            platoons, settings.platoon_size, settings.gap_m, settings.min_speed_mps, settings.max_speed_mps
        )
        self._shape = shape = (worlds, platoons)
        self._choices, self._commands = actions.Choices(settings), actions.Commands(shape, band.subchannels)
        self._first_receiver = np.arange(worlds * platoons).reshape(shape) * followers
        self._agent_id = np.broadcast_to(np.arange(platoons), shape)
        self._all, self._none = np.broadcast_to(True, shape), np.broadcast_to(False, shape)
        self._first_cell = np.arange(worlds * platoons).reshape(shape)  # in an array (mode, W, A)
        self._mode_start = np.array([0, worlds * platoons])
        update_bits = settings.v2i_bits_per_hz * band.subchannel_hz * SLOT_S
        self._update_bits, self._enough_bits = np.array([[update_bits, 0], [update_bits, np.inf]])  # by mode
        self._own_shape = worlds, settings.platoon_size, platoons, band.subchannels
        self._roles = b""

        self._view = view = self._opening_view()
        view.slot = view.episode_slot = 1  # for trying the functions on: a reward never sees slot 0
        self._observation_fn, self._reward_fn = self.shaping(
            platoons,
            {kind: partial(Observer, kind, view) for kind in ("reuse", "turn", "paper")},
            {
                "urgency": partial(rewards.Urgency, view),
                "deadline": lambda: rewards.deadline,
                "paper": lambda: rewards.paper,
            },
        )
        self._no_rewards = Rewards(*(np.broadcast_to(0.0, value.shape) for value in self._reward_fn(self._view)))
        self.spec = Spec(
            agents=platoons,
            obs_shape=self._observation_fn(view).shape[2:],
            choices=(1, len(self._choices.table.mode)),
            controls=actions.CONTROLS,
            parts=self._no_rewards.parts.shape[2],
            episode_slots=EPISODE_SLOTS,
            fixed_team=True,
            deadline=True,
            prior_logits=prior.logits(self._choices.table, settings),
            # `urgency` pays for CAM bits at once, so only the age needs looking ahead.
            discount=0.7 if settings.reward_fn == "urgency" else 0.9,
            prior_weights=prior.weights(self._choices.table, settings, self._observation_fn),
        )

    def _opening_view(self) -> PlatoonView:
        """Nothing sent yet. Positions and gains are only plausible, until the first `move` and `observe`."""
        shape, by_subchannel = self._shape, (*self._shape, self.band.subchannels)
        return PlatoonView(
            self.settings,
            self.band,
            slot=0,
            episode_slot=0,
            aoi_ms=np.full(shape, MAX_AOI_MS),
            cam_bits=np.full(shape, self.settings.cam_bits),
            cam_done=self._none,
            position_m=np.ones((*shape, 2)),
            mean_v2i_gain=np.full(shape, 1e-10),
            mean_v2v_gain=np.full(shape, 1e-10),
            mean_v2v_sir=np.ones((*shape, shape[1])),
            v2i_gain=np.full(by_subchannel, 1e-10),
            v2v_gain=np.full(by_subchannel, 1e-10),
            backlog_bits=np.zeros(shape),
            subchannel=np.full(shape, SILENT),
            mode=np.zeros(shape, np.int64),
            power_dbm=np.zeros(shape),
            cam_bits_before=np.full(shape, self.settings.cam_bits),
            v2i_success=self._none,
            interference_mw=np.full(by_subchannel, self.band.noise_mw),
        )

    def reset(self, seed: int, layouts: Ints) -> None:
        self._layouts, self._view = layouts, self._opening_view()
        self._edge = EdgeQueues(self.settings, seed, layouts) if self.settings.mec_jobs_per_s else None

    def move(self, scene: Scene, gains: GainsOf) -> None:
        if self._roles != (roles := scene.group.tobytes() + scene.kind.tobytes()):
            self._roles = roles
            self._find_roles(scene)
        (worlds, platoons), view = self._shape, self._view
        mean = gains(self._all_pairs).mean.reshape(worlds, platoons, -1)
        # (followers, W, platoon, sending leader)
        heard = np.ascontiguousarray(mean[..., 1:].reshape(worlds, platoons, platoons, -1).transpose(3, 0, 2, 1))
        own = heard.diagonal(axis1=2, axis2=3)
        view.mean_v2i_gain, view.mean_v2v_gain, self._one_gap_gain = mean[..., 0], np.minimum.reduce(own), own[0]
        view.mean_v2v_sir = np.minimum.reduce(own[..., None] / heard)
        world = np.arange(worlds)[:, None]
        view.position_m = scene.position_m[world, self._leaders, :2] - scene.position_m[world, self._station, :2]

    def _find_roles(self, scene: Scene) -> None:
        (worlds, platoons), size = self._shape, self.settings.platoon_size
        by_platoon = np.argsort(np.where(scene.group < 0, platoons, scene.group), axis=1, kind="stable")
        members = by_platoon[:, : platoons * size].reshape(worlds, platoons, size)
        self._station = np.argmax(scene.kind == Kind.STATION, axis=1)[:, None]
        self._leaders, followers = np.ascontiguousarray(members[..., 0]), members[..., 1:]
        to_station = np.full_like(followers, -1)
        to_station[..., 0] = self._station
        self._receivers = np.stack([to_station, followers[..., ::-1]]).reshape(-1, size - 1)  # of each cell
        # Receivers before leaders: numpy takes a minimum over an outer axis much faster.
        targets = np.concatenate([to_station[..., :1], followers], axis=2).swapaxes(1, 2)
        self._own_pairs = _pairs(self._leaders[:, None], targets)
        everyone = np.concatenate([self._station, followers.reshape(worlds, -1)], axis=1)
        self._all_pairs = _pairs(self._leaders[..., None], everyone[:, None])

    def begin_episode(self) -> None:
        view = self._view
        view.episode_slot, view.cam_bits, view.cam_done = 0, np.full(self._shape, self.settings.cam_bits), self._none
        # Each leader has a queue for each mode: edge jobs, which ride behind its status updates, and the CAM.
        self._queued_bits = np.array([view.backlog_bits, view.cam_bits])
        # A slot's row holds what arrives in it until the slot is played, and then the queues after it.
        self._queue_log = np.zeros((EPISODE_SLOTS, 2, *self._shape))
        if self._edge:
            received_mw = np.array([self._one_gap_gain * MAX_POWER_MW, view.mean_v2i_gain * _DOWNLINK_MW])
            clear_bps = self.band.subchannel_hz / np.log(2) * np.log1p(received_mw / self.band.noise_mw)
            jobs = self._edge.begin(view.slot, *clear_bps)
            self._queue_log[:, V2I] = jobs.reshape(EPISODE_SLOTS, *self._shape) * self.settings.mec_job_bits
        self._rewards, self._return = self._no_rewards, np.zeros(self._shape)
        self._aoi_log: list[Ints] = []

    def decode(self, action: Any, form: Form) -> actions.Decision:
        if form == "discrete":
            return self._choices.decision(action)
        if form == "continuous":
            return actions.decide(actions.from_controls(action, self.band.subchannels), self.settings)
        return actions.decide(self._commands.checked(action), self.settings)

    def send(self, decision: actions.Decision) -> Sent:
        view = self._view
        view.subchannel, view.mode, view.power_dbm, power_mw = decision
        queued_bits = self._queue_log[view.episode_slot]
        queued_bits += self._queued_bits
        cell = self._first_cell + self._mode_start[view.mode]
        self._queued_bits, self._cell, self._served_bits = queued_bits, cell, queued_bits.take(cell)
        bits = self._served_bits + self._update_bits[view.mode]
        return Sent(self._leaders, bits, power_mw, self._receivers.take(cell, 0))

    def receive(self, sent: Sent, report: Report) -> None:
        view, queued_bits = self._view, self._queued_bits
        # The follower with the fewest bits, the rearmost on a tie. Other rows have one receiver: the first.
        worst = report.bits.argmin(2) * view.mode + self._first_receiver
        view.interference_mw = report.interference_mw.reshape(-1, self.band.subchannels).take(worst, 0)
        delivered = report.bits.ravel()[worst]
        view.v2i_success = success = delivered >= self._enough_bits[view.mode]
        # A queue shrinks by what got through after the update, if there was one.
        queued_bits.put(self._cell, np.minimum(sent.bits - delivered, self._served_bits))
        view.cam_bits_before, view.backlog_bits, view.cam_bits = view.cam_bits, queued_bits[V2I], queued_bits[V2V]
        view.cam_done = view.cam_bits == _ZERO
        view.aoi_ms = aoi_ms = _OLDER_MS[view.aoi_ms]
        np.putmask(aoi_ms, success, _FRESH_MS)
        view.slot += 1
        view.episode_slot += 1
        self._rewards = self._reward_fn(view)
        self._return += self._rewards.reward
        self._aoi_log.append(aoi_ms)
        if view.episode_slot == EPISODE_SLOTS and self._edge:
            self._edge.end(self._queue_log[:, V2I].reshape(EPISODE_SLOTS, -1))

    def observe(self, gains: GainsOf) -> Step:
        view = self._view
        now = gains(self._own_pairs).now.reshape(self._own_shape)
        view.v2i_gain, view.v2v_gain = now[:, 0], np.minimum.reduce(now[:, 1:], 1)
        over = view.episode_slot == EPISODE_SLOTS
        reward, parts, team = self._rewards
        return Step(
            view.slot,
            self._layouts,
            self._observation_fn(view),
            self._choices.mask(view.cam_done),
            self._agent_id,
            self._none if over else self._all,
            reward,
            self._none,
            self._all if over else self._none,
            parts,
            team,
        )

    def metrics(self) -> dict[str, Floats]:
        aoi_ms, unfinished = np.stack(self._aoi_log, axis=2), self._queue_log[:, V2V] > 0
        cam_slots = np.minimum(unfinished.sum(axis=0) + 1, EPISODE_SLOTS)
        return {
            "reward": self._return.mean(axis=1) / EPISODE_SLOTS,
            "aoi_ms": aoi_ms.mean(axis=(1, 2)),
            "cam_delivery": (~unfinished[-1]).mean(axis=1),
            "aoi_p95_ms": np.percentile(aoi_ms, 95, axis=(1, 2)),
            "worst_aoi_ms": aoi_ms.mean(axis=2).max(axis=1),
            "cam_time_ms": cam_slots.mean(axis=1) * (SLOT_S * 1e3),
        } | (self._edge.metrics() if self._edge else {})

    def gauges(self) -> dict[str, Floats]:
        return {"aoi_ms": self._view.aoi_ms.astype(np.float64), "cam_left_bytes": self._view.cam_bits / 8}

    def bounds(self) -> dict[str, float]:
        """With a threshold above 0 dB one update at most gets through on a subchannel, so at most S leaders have each
        age.
        """
        if self.settings.v2i_bits_per_hz < 1:
            return {"aoi_ms": 1.0}
        ages_ms = np.arange(self.settings.platoons) // self.band.subchannels + 1
        return {"aoi_ms": float(np.minimum(ages_ms, MAX_AOI_MS).mean())}

    def lost(self, sent: Sent, report: Report) -> Bools:
        """Only an update can be lost. A CAM or an edge job that does not fit one slot goes on in the next."""
        view = self._view
        return (view.subchannel != SILENT) & (view.mode == V2I) & ~view.v2i_success

    def view(self) -> PlatoonView:
        return PlatoonView(*map(read_only, _view_fields(self._view)))

    def oracle(self, gains: GainsOf) -> PlatoonOracle:
        now = read_only(gains(self._all_pairs).now).reshape(*self._shape, -1, self.band.subchannels)
        to_followers = now[:, :, 1:].reshape(*self._shape, self.settings.platoons, -1, self.band.subchannels)
        return PlatoonOracle(self.view(), now[:, :, 0], to_followers)


def _pairs(tx: Ints, rx: Ints) -> Ints:
    """(W, Q, 2) from rows that broadcast to (W, ...)."""
    return np.stack(np.broadcast_arrays(tx, rx), axis=-1).reshape(len(tx), -1, 2)
