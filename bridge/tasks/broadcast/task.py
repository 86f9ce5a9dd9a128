"""The broadcast task's rules, slot by slot."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from v2xlab.bridge.contracts import (
    Band,
    Bools,
    Feature,
    Floats,
    Form,
    GainsOf,
    Ints,
    Outcome,
    Profile,
    Report,
    Rewards,
    Scene,
    Sent,
    Spec,
    Step,
    Traffic,
)
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.tasks.base import Effort, Task, read_only
from v2xlab.bridge.tasks.broadcast import actions, carrier, observations, rewards, sizes
from v2xlab.bridge.tasks.broadcast.burst import burst
from v2xlab.bridge.tasks.broadcast.fleet import Choice, Fleet, grown
from v2xlab.bridge.tasks.broadcast.ledger import Ledger
from v2xlab.bridge.tasks.broadcast.model import (
    EPISODE_SLOTS,
    WARM_UP_SLOTS,
    BroadcastOracle,
    BroadcastSettings,
    BroadcastView,
    Packets,
)
from v2xlab.bridge.tasks.broadcast.neighbours import Neighbours
from v2xlab.bridge.tasks.broadcast.sensing import Senses
from v2xlab.bridge.tasks.shaping import no_rewards
from v2xlab.sumo_maps import NETWORKS

_OK = np.array(Outcome.OK, np.int8)
_NONE = np.empty(0, np.int64)
_ONE, _WHOLE = np.array(1), np.array(1.0)


class BroadcastTask(Task):
    """A vehicle acts when it has a packet and no reservation, and keeps its choice until the counter runs out."""

    Settings = BroadcastSettings
    needs = frozenset({Feature.PROMPT_REPORTS, Feature.SIDELINK})
    sensing = True
    agent_name = "vehicle"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "standard": {},
        "3gpp": {},
        # The authors' model spaces vehicles evenly, and its control messages carry this far.
        "gonzalez-martin": {"evenly": True, "range_m": 750.0},
    }
    settings: BroadcastSettings
    _rewards: Rewards  # of the last slot
    _earned: Floats  # (W, A) in this mobility step

    @classmethod
    def defaults(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        # On a user's network the density is that of every street, and 100 per km would lock a town up.
        density = {} if str(given.get("map", "highway")) in NETWORKS else {"density_per_km": 20.0}
        return {"map": "highway", "episodes_per_layout": 1, **density, **carrier.defaults(given)}

    def __init__(self, settings: BroadcastSettings, worlds: int, band: Band) -> None:
        super().__init__(settings, worlds, band)
        carrier.check_fits(settings, band)
        self.traffic = Traffic(
            min_speed_mps=settings.min_speed_mps,
            max_speed_mps=settings.max_speed_mps,
            density_per_km=settings.density_per_km,
            road_m=settings.road_m,
            stations=0,
            evenly=settings.evenly,
        )
        vehicles, choices = max(1, self.traffic.vehicles), settings.candidates * len(settings.power_steps_db)
        self.effort = Effort(112_000, min(4, max(2, 2000 // vehicles)), training_worlds=1, evaluation_worlds=1)
        self._shape, self._lister = (worlds, vehicles), observations.ShortList(settings, band)
        self._with_harm = settings.harm_weight > 0 or settings.reward_fn != "default"

        self.reset(0, np.arange(worlds))
        nothing = self._senses.sensed(_NONE, 0)
        self._idle = self._view = BroadcastView(
            settings, band, 0, self._shape, nothing, _NONE.reshape(0, settings.candidates)
        )
        self._packets = Packets(settings, self._shape, _NONE, _NONE, np.empty(0), _NONE, np.empty(0))
        self._observation_fn, self._reward_fn = self.shaping(
            lambda: self._shape[1],
            {"default": lambda: self._features, "none": lambda: lambda _: self._no_obs},
            {"default": lambda: rewards.delivery},
            lambda: Packets(*map(read_only, self._packets)),
        )
        by_choice = settings.observation_fn in ("default", "none")
        features = len(observations.FEATURES)
        self.spec = Spec(
            agents=vehicles,
            obs_shape=(1, choices, features) if by_choice else self._observation_fn(self._view).shape[2:],
            choices=(1, choices),
            controls=actions.CONTROLS,
            parts=self._reward_fn(self._packets).parts.shape[2],
            episode_slots=EPISODE_SLOTS,
            fixed_team=False,
            deadline=False,
            prior_logits=np.zeros((1, choices)),
            discount=0.0,  # a choice has no bearing on the vehicle's next one
            prior_weights=observations.prior_weights() if by_choice else None,
            obs_by_choice=by_choice,
        )

    @property
    def warm_up_slots(self) -> int:
        return WARM_UP_SLOTS

    def links(self) -> int:
        return sizes.links(self.settings, self.spec.agents)

    def memory_bytes(self) -> int:
        return sizes.memory_bytes(self.settings, self.spec.agents)

    def reset(self, seed: int, layouts: Ints) -> None:
        self._layouts, self._slot, self._generated = layouts, 0, -1
        self._fleet = Fleet(self.settings, seed, layouts)
        self._senses, self._ledger = Senses(self.settings, self._fleet), Ledger(self.worlds)

    def move(self, scene: Scene, gains: GainsOf) -> None:
        fleet = self._fleet
        if scene.slot:
            present = (fleet.node_id >= 0).sum(axis=1)
            self._ledger.close_step(scene.slot, self._earned.ravel(), *self._senses.busy(scene.slot), present)
        changed, before = fleet.move(scene)
        self._senses.move(changed)
        self._neighbours = Neighbours(scene, fleet.node_id, self.settings.range_m)
        self._ledger.move(self._neighbours, scene.slot)
        if not scene.slot or self._shape != fleet.node_id.shape:
            self._lay_out(keep_rewards=scene.slot > 0)
        self._earned = np.zeros(self._shape)
        left = (before >= 0) & (fleet.node_id < 0)
        self._leaving = (np.where(left, before, fleet.node_id), left) if left.any() else None

    def _lay_out(self, keep_rewards: bool) -> None:
        """What is constant while the number of rows is."""
        self._shape = shape = worlds, rows = self._fleet.node_id.shape
        self._idle = self._idle._replace(shape=shape)
        self._nobody, self._mask = np.broadcast_to(False, shape), np.broadcast_to(True, shape + self.spec.choices)
        self._no_obs = np.broadcast_to(np.float32(0), shape + self.spec.obs_shape)
        self._no_rewards = no_rewards(worlds, rows, self.spec.parts)
        if keep_rewards:
            reward, parts, team = self._rewards
            reward = grown(reward.ravel(), worlds, rows, 0).reshape(shape)
            parts = grown(parts.reshape(-1, self.spec.parts), worlds, rows, 0).reshape(*shape, self.spec.parts)
            self._rewards = Rewards(reward, parts, team)

    def begin_episode(self) -> None:
        self._ledger.begin_episode()
        self._rewards, self._leaving = self._no_rewards, None
        self._end = self._slot + (EPISODE_SLOTS if self._slot else WARM_UP_SLOTS)

    def decode(self, action: Any, form: Form) -> Choice | None:
        if not len(self._deciders):
            return None
        if form == "discrete":
            if self.settings.observation_fn == "none":
                raise ConfigError("observation_fn=none makes no short list to choose from. Leave it out.")
            return actions.from_choices(action, self._view)
        return (actions.from_controls if form == "continuous" else actions.from_command)(action, self._view)

    def send(self, decision: Choice | None) -> Sent:
        if decision:
            self._fleet.reserve(self._deciders, decision, self._slot)
        self._burst = burst(self._fleet, self._fleet.send(self._slot), self._neighbours, self.settings)
        return self._burst.sent

    def receive(self, sent: Sent, report: Report) -> None:
        fleet, neighbours, (senders, world, row, places, receivers, _) = self._fleet, self._neighbours, self._burst
        outcome = report.outcome.reshape(sent.tx.size, -1).take(places, 0)
        self._senses.record(senders, places, receivers, outcome, report)
        delivered, latency_ms = outcome == _OK, fleet.offset[senders] + _ONE
        self._ledger.log(self._slot, senders, latency_ms, delivered)
        missed = np.add.reduce(neighbours.near.take(senders, 0) > delivered, 1, np.float64)
        delivery = _WHOLE - missed * neighbours.near_share[senders]
        if self._with_harm and len(senders):
            harm = rewards.harm(senders, places, fleet.subchannel[senders], neighbours, report)
        else:
            harm = np.zeros(len(senders))
        self._packets = Packets(self.settings, self._shape, world, row, delivery, latency_ms, harm)
        self._rewards = self._reward_fn(self._packets)
        self._earned += self._rewards.reward
        self._slot += 1

    def observe(self, gains: GainsOf) -> Step:
        slot, acting = self._slot, self._nobody
        if self._generated != slot:  # an episode's last slot is also the next one's first
            self._generated, self._deciders = slot, self._fleet.generate(slot)
        if len(deciders := self._deciders):
            sensed = self._senses.sensed(deciders, slot)
            short_list = self._idle.short_list
            if self.settings.observation_fn != "none":
                short_list = self._lister.make(sensed, self._fleet.keys[deciders], slot)
            for array in (*sensed, short_list):
                array.setflags(write=False)  # an edit would change what an action means
            self._view = BroadcastView(self.settings, self.band, slot, self._shape, sensed, short_list)
            acting = np.zeros(self._shape, bool)
            acting.put(deciders, True)
            obs = self._observation_fn(self._view)
        else:
            self._view, obs = self._idle, self._no_obs
        agent_id, terminated = self._leaving or (self._fleet.node_id, self._nobody)
        self._leaving, truncated = None, self._nobody
        if slot == self._end:
            acting, truncated = self._nobody, self._fleet.node_id >= 0
        reward, parts, team = self._rewards
        return Step(slot, self._layouts, obs, self._mask, agent_id, acting, reward, terminated, truncated, parts, team)

    def _features(self, view: BroadcastView) -> Any:
        obs = observations.blank(self._no_obs.shape)
        obs[view.sensed.world, view.sensed.row, 0] = self._lister.features(view)
        return obs

    def metrics(self) -> dict[str, Floats]:
        return self._ledger.metrics()

    def profiles(self) -> dict[str, Profile]:
        return {"pdr_by_distance": self._ledger.by_distance()}

    def gauges(self) -> dict[str, Floats]:
        return {"aoi_ms": self._ledger.ages_ms(self._slot).reshape(self._shape)}

    def lost(self, sent: Sent, report: Report) -> Bools:
        """A packet is lost if it missed most of the vehicles within 150 m."""
        lost = np.zeros(sent.tx.shape, bool)
        lost.put(self._burst.places, self._packets.delivery < 0.5)
        return lost

    def view(self) -> BroadcastView:
        view = self._view
        return BroadcastView(view.settings, view.band, self._slot, *view[3:]) if view is self._idle else view

    def oracle(self, gains: GainsOf) -> BroadcastOracle:
        fleet, shape = self._fleet, self._shape
        reserved_slot = np.where(fleet.counter > 0, fleet.due % self.settings.period_slots, -1).reshape(shape)
        position_m = read_only(fleet.motion[:, :2].reshape(*shape, 2))
        return BroadcastOracle(self.view(), position_m, reserved_slot, fleet.subchannel.reshape(shape).copy())
