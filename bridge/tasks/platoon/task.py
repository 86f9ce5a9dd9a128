"""The platoon task's rules, slot by slot."""

from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar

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
    Report,
    Scene,
    Sent,
    Spec,
    Step,
)
from v2xlab.bridge.tasks.base import Task, read_only
from v2xlab.bridge.tasks.platoon import actions, prior, rewards
from v2xlab.bridge.tasks.platoon.edge import EdgeQueues, clear_rates_bps
from v2xlab.bridge.tasks.platoon.loop import ClosedLoop
from v2xlab.bridge.tasks.platoon.model import (
    MAX_AOI_MS,
    PERIOD_SLOTS,
    SILENT,
    V2I,
    V2V,
    PlatoonOracle,
    PlatoonSettings,
    PlatoonView,
    opening_view,
)
from v2xlab.bridge.tasks.platoon.observations import Observer
from v2xlab.bridge.tasks.platoon.presets import CLOSED_LOOP_EFFORT, PRESETS, defaults
from v2xlab.bridge.tasks.platoon.roles import Roles, traffic
from v2xlab.bridge.tasks.platoon.scores import Scores, least_aoi_ms
from v2xlab.bridge.tasks.shaping import no_rewards

# With one world the cost is the number of numpy calls. Those on arrays of one shape and type, or with an array of
# no dimensions, take a third as long as those that broadcast or convert.
_ZERO, _FRESH_MS = np.array(0.0), np.array(1)
_OLDER_MS = np.arange(1, MAX_AOI_MS + 2).clip(max=MAX_AOI_MS)

_view_fields = attrgetter(*PlatoonView.__match_args__)


class PlatoonTask(Task):
    """Each slot a leader is silent, updates the roadside unit (V2I) or sends part of its CAM to its followers (V2V)."""

    Settings = PlatoonSettings
    needs = frozenset({Feature.PROMPT_REPORTS, Feature.COMING_FADING, Feature.SIDELINK})
    agent_name = "platoon"
    shares = frozenset({"cam_delivery", "mec_failed"})
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = PRESETS
    settings: PlatoonSettings

    def __init__(self, settings: PlatoonSettings, worlds: int, band: Band) -> None:
        super().__init__(settings, worlds, band)
        platoons, followers = settings.platoons, settings.platoon_size - 1
        self.traffic = traffic(settings)
        if settings.closed_loop:
            self.effort = CLOSED_LOOP_EFFORT
        self._shape = shape = (worlds, platoons)
        self._choices, self._commands = actions.Choices(settings), actions.Commands(shape, band.subchannels)
        self._first_receiver = np.arange(worlds * platoons).reshape(shape) * followers
        self._agent_id = np.broadcast_to(np.arange(platoons), shape)
        self._all, self._none = np.broadcast_to(True, shape), np.broadcast_to(False, shape)
        self._first_cell = np.arange(worlds * platoons).reshape(shape)  # in an array (mode, W, A)
        self._mode_start = np.array([0, worlds * platoons])
        update_bits = settings.v2i_bits_per_hz * band.subchannel_hz * SLOT_S
        self._update_bits, self._enough_bits = np.array([[update_bits, 0], [update_bits, np.inf]])  # by mode
        self._roles = Roles(platoons, settings.platoon_size)

        self._view = view = opening_view(settings, band, worlds)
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
        self._no_rewards = no_rewards(*self._reward_fn(self._view).parts.shape)
        self.spec = Spec(
            agents=platoons,
            obs_shape=self._observation_fn(view).shape[2:],
            choices=(1, len(self._choices.table.mode)),
            controls=actions.CONTROLS,
            parts=self._no_rewards.parts.shape[2],
            episode_slots=settings.periods * PERIOD_SLOTS,
            fixed_team=True,
            deadline=not settings.closed_loop,  # the time left that leaders observe is then only the period's
            prior_logits=prior.logits(self._choices.table, settings),
            # `urgency` pays for CAM bits at once, so only the age needs looking ahead.
            discount=0.7 if settings.reward_fn == "urgency" else 0.9,
            prior_weights=prior.weights(self._choices.table, settings, self._observation_fn),
            main_metrics=5 if settings.closed_loop else 3,
        )

    @classmethod
    def defaults(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        return defaults(given)

    @property
    def warm_up_slots(self) -> int:
        return PERIOD_SLOTS

    def reset(self, seed: int, layouts: Ints) -> None:
        self._seed, self._layouts, self._view = seed, layouts, opening_view(self.settings, self.band, self.worlds)
        self._edge = EdgeQueues(self.settings, seed, layouts) if self.settings.mec_jobs_per_s else None
        self._loop: ClosedLoop | None = None

    def move(self, scene: Scene, gains: GainsOf) -> None:
        self._scene = scene
        self._roles.move(self._view, scene, gains)
        if self.settings.closed_loop and self._loop is None:
            cruise_mps = np.take_along_axis(scene.speed_mps, self._roles.leaders, axis=1)
            self._loop = ClosedLoop(self.settings, self._seed, self._layouts, cruise_mps)

    def drive(self) -> Floats | None:
        if self._loop is None:
            return None
        speed_mps, members = np.zeros(self._scene.speed_mps.shape), self._roles.members.reshape(self.worlds, -1)
        np.put_along_axis(speed_mps, members, self._loop.drive().reshape(members.shape), axis=1)
        self._view.spacing_error_m = np.abs(self._loop.gap_m - self.settings.gap_m).mean(axis=2)
        return speed_mps

    def begin_episode(self) -> None:
        self._periods = self.settings.periods if self._view.slot else 1
        self._rewards, self._scores = self._no_rewards, Scores(self._shape)
        if self._loop:
            self._loop.begin_episode()
        self._begin_period()

    def _begin_period(self) -> None:
        view = self._view
        view.episode_slot, view.cam_bits, view.cam_done = 0, np.full(self._shape, self.settings.cam_bits), self._none
        # Each leader has a queue for each mode: edge jobs, which ride behind its status updates, and the CAM.
        self._queued_bits = np.array([view.backlog_bits, view.cam_bits])
        # A slot's row holds what arrives in it until the slot is played, and then the queues after it.
        self._queue_log = np.zeros((PERIOD_SLOTS, 2, *self._shape))
        if self._edge:
            clear_bps = clear_rates_bps(self.settings, self.band, self._roles.one_gap_gain, view.mean_v2i_gain)
            jobs = self._edge.begin(view.slot, clear_bps[0], clear_bps[1], same_episode=self._scores.periods > 0)
            self._queue_log[:, V2I] = jobs.reshape(PERIOD_SLOTS, *self._shape) * self.settings.mec_job_bits
        if self._scene.terrain.from_map:  # there other traffic can stretch a platoon
            self._scores.gaps_m.append(self._roles.gap_m(self._scene))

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
        return Sent(self._roles.leaders, bits, power_mw, self._roles.receivers.take(cell, 0))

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
        self._scores.reward += self._rewards.reward
        self._scores.aoi_log.append(aoi_ms)
        if self._loop:
            self._loop.hear(report.bits, view.mode, view.cam_done)
        if view.episode_slot == PERIOD_SLOTS:
            self._scores.end_period(self._queue_log[:, V2V] > 0)
            if self._edge:
                self._edge.end(self._queue_log[:, V2I].reshape(PERIOD_SLOTS, -1))

    def observe(self, gains: GainsOf) -> Step:
        view = self._view
        view.v2i_gain, view.v2v_gain = self._roles.own_gains(gains)
        over = self._scores.periods == self._periods
        if view.episode_slot == PERIOD_SLOTS and not over:
            self._begin_period()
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
        found = self._scores.metrics() | (self._edge.metrics() if self._edge else {})
        if self._loop:  # next to the headline figures
            found = dict(list(found.items())[:3]) | self._loop.metrics() | found
        return found | ({"achieved_gap_m": np.stack(self._scores.gaps_m, 1).mean(1)} if self._scores.gaps_m else {})

    def gauges(self) -> dict[str, Floats]:
        found = {"aoi_ms": self._view.aoi_ms.astype(np.float64), "cam_left_bytes": self._view.cam_bits / 8}
        return found | ({"shortest_gap_m": self._loop.gap_m.min(axis=2)} if self._loop else {})

    def bounds(self) -> dict[str, float]:
        return {"aoi_ms": least_aoi_ms(self.settings)}

    def links(self) -> int:
        return self.spec.agents * (self.traffic.vehicles + self.traffic.stations - 1)

    def lost(self, sent: Sent, report: Report) -> Bools:
        """Only an update can be lost. A CAM or an edge job that does not fit one slot goes on in the next."""
        view = self._view
        return (view.subchannel != SILENT) & (view.mode == V2I) & ~view.v2i_success

    def view(self) -> PlatoonView:
        return PlatoonView(*map(read_only, _view_fields(self._view)))

    def oracle(self, gains: GainsOf) -> PlatoonOracle:
        return PlatoonOracle(self.view(), *map(read_only, self._roles.coming_gains(gains)))
