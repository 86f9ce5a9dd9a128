"""A task with the bookkeeping done, for the usual case: a fixed team with one discrete choice each in every slot."""

import zlib
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import (
    Action,
    Band,
    Feature,
    Floats,
    Form,
    Gains,
    GainsOf,
    Ints,
    Kind,
    Outcome,
    Report,
    Rewards,
    Scene,
    Sent,
    Spec,
    Step,
    Traffic,
)
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import blamed, reference
from v2xlab.bridge.tasks.base import Task, pairs, platoon_rows, read_only, station_rows
from v2xlab.bridge.tasks.shaping import as_obs, as_rewards, checked, chosen_function, no_rewards

_PLAUSIBLE_GAIN = 1e-10


class SimpleTask(Task):
    """Write the abstract methods; all that they return is checked.

    Constructing it plays one slot among stand-in nodes, so that a fault shows before any simulator starts.

    Attributes:
        slot: Slots played in this episode. In `transmissions` and `receive` it is the number of the present one.
        scene: Where the nodes are.
        members: (W, platoons, platoon_size) the rows of the vehicles that `traffic` asks for, leaders first.
        stations: (W, stations) their rows.
    """

    needs = frozenset({Feature.PROMPT_REPORTS, Feature.COMING_FADING, Feature.SIDELINK})
    agents: int
    choices: int
    episode_slots = 100
    discount = 0.9  # a learner's default

    @abstractmethod
    def setup(self) -> None:
        """From `self.settings`, set `traffic`, `agents` and `choices`, and perhaps `episode_slots` and `discount`."""

    @abstractmethod
    def begin(self) -> None:
        """Set all state afresh, as an episode begins."""

    @abstractmethod
    def transmissions(self, action: Ints) -> Sent:
        """What goes on the air, given each agent's choice (W, A)."""

    @abstractmethod
    def view(self) -> Any:
        """What the agents know before they choose: the argument of observations, rewards and schedulers.

        It may be called any number of times, so it changes nothing.
        """

    @abstractmethod
    def observation(self, view: Any) -> ArrayLike:
        """(W, A, values) of about unit size, unless `observation_fn` names another."""

    @abstractmethod
    def reward(self, view: Any) -> ArrayLike | Rewards:
        """(W, A) for the slot just played, unless `reward_fn` names another."""

    @abstractmethod
    def scores(self) -> Mapping[str, ArrayLike]:
        """The episode's metrics, each (W,), the main ones first. NaN is no value. `reward` is added to them."""

    def mask(self, view: Any) -> ArrayLike:
        """Which choices are of any use; it broadcasts to (W, A, choices)."""
        return True

    def gains(self, tx: Ints, rx: Ints) -> Gains:
        """Between rows that broadcast to (W, ...): `mean` of that shape, and `now` with a last axis of subchannels."""
        if (shape := np.broadcast_shapes(tx.shape, rx.shape))[:1] != (self.worlds,):
            raise ConfigError(f"gains() got rows of shape {shape}; lead with the {self.worlds} worlds, as members do.")
        mean, now = self._gains(self._rows("gains() got", pairs(tx, rx)))
        return Gains(read_only(mean.reshape(shape)), read_only(now.reshape(*shape, -1)))

    def uniform(self, name: str, *shape: int) -> Floats:
        """(W, *shape) between 0 and 1, decided by the seed, the layout, the slot and `name`, and not by the agent."""
        keys = draws.derive(draws.derive(self._keys, zlib.crc32(name.encode())), self._first_slot + self.slot)
        return draws.uniform(draws.derive(keys[:, None], np.arange(np.prod(shape, dtype=int)))).reshape(-1, *shape)

    def __init__(self, settings: Any, worlds: int, band: Band) -> None:
        super().__init__(settings, worlds, band)
        self._name = type(self).__name__
        self._observation_fn, self._observer = self._chosen("observation")
        self._reward_fn, self._rewarder = self._chosen("reward")
        with blamed(f"The task {self._name}"):
            self.setup()
            if not isinstance(getattr(self, "traffic", None), Traffic):
                raise ConfigError(f"{self._name}.setup() must set self.traffic to a v2xlab.Traffic.")
            for name in ("agents", "choices", "episode_slots"):
                if not (isinstance(value := getattr(self, name, None), int | np.integer) and value > 0):
                    raise ConfigError(f"{self._name}.setup() must set self.{name} to a whole number above 0.")
            step = self._rehearse()
        self.spec = Spec(
            agents=int(self.agents),
            obs_shape=step.obs.shape[2:],
            choices=(1, int(self.choices)),
            controls=0,
            parts=step.parts.shape[2],
            episode_slots=int(self.episode_slots),
            fixed_team=True,
            deadline=False,
            prior_logits=np.zeros((1, self.choices)),
            discount=self.discount,
        )

    @property
    def warm_up_slots(self) -> int:
        return 0

    def reset(self, seed: int, layouts: Ints) -> None:
        self._layouts, self._keys = layouts, draws.layout_keys(seed, layouts, draws.Stream.TASK)
        self._first_slot = self.slot = 0

    def move(self, scene: Scene, gains: GainsOf) -> None:
        self.scene, self._gains, self.stations = scene, gains, read_only(station_rows(scene))
        self.members = read_only(platoon_rows(scene, self.traffic.platoons, self.traffic.platoon_size))

    def begin_episode(self) -> None:
        self._first_slot, self.slot, self._played = self._first_slot + self.slot, 0, False
        self._earned = np.zeros((self.worlds, self.agents))
        self.begin()

    def decode(self, action: Action, form: Form) -> Any:
        if form != "discrete" or isinstance(action, Mapping):
            raise ConfigError(f"{self._name} takes discrete actions, not {form} ones. Give each agent's choice.")
        return read_only(action[..., 0])

    def send(self, decision: Ints) -> Sent:
        sent, self._played = self.transmissions(decision), True
        source = f"from {self._name}.transmissions()"
        if not isinstance(sent, Sent) or np.ndim(sent.tx) != 2:
            raise ConfigError(f"The result {source} must be a v2xlab.Sent, with tx of shape (worlds, transmissions).")
        shape = self.worlds, np.shape(sent.tx)[1]
        bits = checked(f"Sent.bits {source}", sent.bits, shape)
        power_mw = checked(f"Sent.power_mw {source}", sent.power_mw, (*shape, self.band.subchannels))
        if (bits < 0).any() or (power_mw < 0).any():
            raise ConfigError(f"The Sent {source} has negative bits or power. Powers are in mW, not dBm.")
        tx = checked(f"Sent.tx {source}", sent.tx, shape, dtype=np.int64)
        rx = checked(f"Sent.rx {source}", sent.rx, (*shape, np.atleast_3d(sent.rx).shape[2]), dtype=np.int64)
        mcs = None if sent.mcs is None else checked(f"Sent.mcs {source}", sent.mcs, shape, dtype=np.int64)
        return Sent(self._rows("Sent.tx holds", tx), bits, power_mw, self._rows("Sent.rx holds", rx), mcs)

    def observe(self, gains: GainsOf) -> Step:
        self.slot += self._played
        view, shape = self.view(), self._earned.shape
        if self._played:
            rewards = as_rewards(self._rewarder, self._reward_fn(view), shape)
            self._earned, self._parts = self._earned + rewards.reward, rewards.parts.shape[2]
        else:
            rewards = no_rewards(*shape, self._parts)
        mask = np.broadcast_to(np.array(self.mask(view), bool), (*shape, self.choices))
        if not mask.any(axis=2).all():
            raise ConfigError(f"{self._name}.mask() leaves an agent no choice. Always allow one, such as silence.")
        over = np.full(shape, self.slot == self.episode_slots)
        return Step(
            slot=self._first_slot + self.slot,
            layout=self._layouts,
            obs=as_obs(self._observer, self._observation_fn(view), shape),
            mask=mask[:, :, None].copy(),
            agent_id=np.indices(shape)[1],
            acting=~over,
            terminated=np.zeros(shape, bool),
            truncated=over,
            **rewards._asdict(),
        )

    def metrics(self) -> dict[str, Floats]:
        """With `reward`: per agent and slot."""
        found = {"reward": self._earned.mean(axis=1) / self.slot} | dict(self.scores())
        for name, value in found.items():
            if np.shape(value) != (self.worlds,):
                raise ConfigError(
                    f"{name} from {self._name}.scores() has shape {np.shape(value)}; return {(self.worlds,)}, "
                    "one value for each world."
                )
        return {name: np.array(value, np.float64) for name, value in found.items()}

    def _chosen(self, what: str) -> tuple[Any, str]:
        """The function for observations or rewards, and its name."""
        chosen = getattr(self.settings, f"{what}_fn")
        function = chosen_function(f"{what}_fn", chosen, {"default": getattr(self, what)})
        return function, f"{self._name}.{what}()" if chosen == "default" else reference(chosen)

    def _rows(self, what: str, rows: Ints) -> Ints:
        if rows.size and not -1 <= rows.min() <= rows.max() < self.scene.node_id.shape[1]:
            raise ConfigError(f"{what} a row that the scene lacks. Take rows from self.members and self.stations.")
        return rows

    def _rehearse(self) -> Step:
        """One slot in which every link has the same gain, and all that is sent arrives."""

        def gains(pairs: Ints) -> Gains:
            now = np.full((*pairs.shape[:2], self.band.subchannels), _PLAUSIBLE_GAIN)
            return Gains(now[..., 0], now)

        self._parts = 1
        self.reset(0, np.arange(self.worlds))
        self.move(scene := _stand_in(self.traffic, self.worlds), gains)
        self.begin_episode()
        sent = self.send(self.observe(gains).mask[:, :, 0].argmax(axis=2))
        signal_mw = (sent.power_mw * _PLAUSIBLE_GAIN)[:, :, None].repeat(sent.rx.shape[2], axis=2)
        bits = np.where(signal_mw.any(axis=3), sent.bits[..., None], 0.0)
        outcome = np.where(bits > 0, Outcome.OK, Outcome.LOST).astype(np.int8)
        noise_mw = np.full_like(signal_mw, self.band.noise_mw)
        sensed_mw = np.full((*scene.kind.shape, self.band.subchannels), self.band.noise_mw) if self.sensing else None
        self.receive(sent, Report(0, bits, outcome, signal_mw, noise_mw, signal_mw / noise_mw, sensed_mw))
        step = self.observe(gains)
        with np.errstate(all="ignore"):  # one slot may leave a metric nothing to measure
            names = self.metrics().keys()
        if absent := self.shares - names:
            raise ConfigError(f"{self._name}.shares names {min(absent)!r}, which scores() does not return.")
        return step


def _stand_in(traffic: Traffic, worlds: int) -> Scene:
    """The nodes that `traffic` asks for, at rest along a line."""
    row = np.tile(np.arange(traffic.vehicles + traffic.stations), (worlds, 1))
    kind = np.where(row < traffic.vehicles, Kind.VEHICLE, Kind.STATION)
    group = np.where(row < traffic.platoons * traffic.platoon_size, row // traffic.platoon_size, -1)
    zeros = np.zeros(row.shape)
    return Scene(0, row, kind, group, np.dstack([10.0 * row, zeros, zeros + 1.5]), zeros, zeros, zeros)
