"""The interface of a task, built-in or a user's."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from v2xlab.bridge.contracts import (
    Action,
    Band,
    Bools,
    Feature,
    Floats,
    Form,
    GainsOf,
    Ints,
    Kind,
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
from v2xlab.bridge.names import Settings, blamed, reference
from v2xlab.bridge.tasks.shaping import as_obs, as_rewards, chosen_function


class Effort(NamedTuple):
    """How much a run plays unless the user says."""

    slots: int = 512_000  # of training, summed over worlds
    episodes: int = 500  # of evaluation
    training_worlds: int = 64
    evaluation_worlds: int = 128


def read_only(value: Any) -> Any:
    """An array as users' code gets it: an edit in place would rewrite the task's state, and so its metrics."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.setflags(False)
    return value


def pairs(tx: Ints, rx: Ints) -> Ints:
    """(W, Q, 2) for `gains`, from rows that broadcast to (W, ...)."""
    ends = np.stack(np.broadcast_arrays(tx, rx), axis=-1)
    return ends.reshape(len(ends), -1, 2)


def platoon_rows(scene: Scene, platoons: int, size: int) -> Ints:
    """(W, platoons, size), each platoon from its leader backwards."""
    by_platoon = np.where(scene.group < 0, platoons, scene.group).argsort(axis=1, kind="stable")
    return by_platoon[:, : platoons * size].reshape(len(by_platoon), platoons, size)


def station_rows(scene: Scene) -> Ints:
    """(W, stations)."""
    return np.nonzero(scene.kind == Kind.STATION)[1].reshape(len(scene.kind), -1)


def stations_at_sites(given: Mapping[str, Any]) -> dict[str, Any]:
    """For `Task.defaults`: as many `stations` as the user's unchecked `sites` name."""
    sites = given.get("sites")
    return {"stations": len(sites)} if isinstance(sites, list | tuple) and sites else {}


class TaskSettings(Settings):
    subchannels: int = Field(1, ge=1, le=256, description="Subchannels that the nodes share.")
    observation_fn: str | Callable[..., Any] = Field(
        "default", description="The observation: a name of the task's, or your own."
    )
    reward_fn: str | Callable[..., Any] = Field("default", description="The reward: a name of the task's, or your own.")


class Task(ABC):
    """A batch of worlds' rules. Constructing one is cheap and starts nothing.

    The environment calls `reset` and `move` when layouts start and `begin_episode` before each episode. In each
    slot it calls `decode`, `send`, `receive`, then `drive` and `move` if the vehicles are due to move, and `observe`.
    """

    Settings: ClassVar[type[TaskSettings]] = TaskSettings
    needs: frozenset[Feature] = frozenset()
    sensing: ClassVar[bool] = False  # whether reports hold `sensed_mw`
    agent_name: ClassVar[str] = "agent"
    shares: ClassVar[frozenset[str]] = frozenset()  # the metrics that are fractions from 0 to 1
    # The presets that the task offers, each with the flat settings that it adds to the radio's preset of that name.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"standard": {}, "literature": {}}

    spec: Spec
    traffic: Traffic
    effort = Effort()

    def __init__(self, settings: Any, worlds: int, band: Band) -> None:
        self.settings, self.worlds, self.band = settings, worlds, band

    @classmethod
    def defaults(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The task's own defaults for flat settings such as `map` and `channel.KEY`, given the user's, unchecked."""
        return {}

    @property
    def warm_up_slots(self) -> int:
        """The length of the unscored episode that opens a layout; 0 if nothing carries over into an episode."""
        return self.spec.episode_slots

    @abstractmethod
    def reset(self, seed: int, layouts: Ints) -> None:
        """Forget everything; the numbered `layouts` (W,) start at slot 0."""

    @abstractmethod
    def move(self, scene: Scene, gains: GainsOf) -> None: ...

    @abstractmethod
    def begin_episode(self) -> None: ...

    @abstractmethod
    def decode(self, action: Action, form: Form) -> Any:
        """Turn an action into what `send` takes, changing nothing. Arrays arrive checked; a command does not."""

    @abstractmethod
    def send(self, decision: Any) -> Sent: ...

    @abstractmethod
    def receive(self, sent: Sent, report: Report) -> None:
        """Take a report with the transmissions that caused it, which are earlier ones if the radio is late."""

    @abstractmethod
    def observe(self, gains: GainsOf) -> Step: ...

    @abstractmethod
    def metrics(self) -> dict[str, Floats]:
        """The figures of the episode that has just ended, each of shape (W,)."""

    def profiles(self) -> dict[str, Profile]:
        """The metrics of that episode that are curves."""
        return {}

    def links(self) -> int:
        """About how many pairs of a sender and a listener one world has, which decides how many worlds fit."""
        return self.spec.agents * self.traffic.vehicles

    def memory_bytes(self) -> int:
        """About the most that one world takes, with the simulators and an agent. The factors were measured."""
        observed = self.spec.agents * math.prod(self.spec.obs_shape)
        return self.links() * (260 + 33 * self.band.subchannels) + 64 * observed + 3000 * self.traffic.vehicles

    def drive(self) -> Floats | None:
        """For driven traffic, (W, N): each platoon member's mean speed over the mobility step that is ending."""
        return None

    def gauges(self) -> dict[str, Floats]:
        """For replays: what to plot over time, as it stands now. Names end in their unit, and shapes are (W, any)."""
        return {}

    def bounds(self) -> dict[str, float]:
        """For the metrics that have one, the value that no agent can beat with these settings."""
        return {}

    def lost(self, sent: Sent, report: Report) -> Bools:
        """(W, T), for pictures: which of the transmissions just received missed their purpose."""
        return ((report.outcome != Outcome.OK) & (sent.rx >= 0)).any(axis=2)

    def view(self) -> Any:
        """What each agent can know by itself, in physical units."""
        raise ConfigError(f"{type(self).__name__} has no view(); define one, or let the agent see 'obs'.")

    def oracle(self, gains: GainsOf) -> Any:
        """Everything, for central schedulers."""
        raise ConfigError(f"{type(self).__name__} has no oracle(); define one, or let the agent see 'obs'.")

    def state(self, step: Step) -> NDArray[np.float32]:
        """What a central critic may know, shape (W, size): by default all the observations."""
        return step.obs.reshape(self.worlds, -1)

    def shaping(
        self,
        agents: int | Callable[[], int],
        observations: dict[str, Any],
        rewards: dict[str, Any],
        rewarded: Callable[[], Any] | None = None,
    ) -> tuple[Callable[[Any], NDArray[np.float32]], Callable[[Any], Rewards]]:
        """The chosen `observation_fn` and `reward_fn`: made by one of the factories named, or the user's.

        A user's gets `view()`, and not the task's own state. It is tried once, so that a fault shows before any work.

        Args:
            agents: The number of agent rows, or what tells it if it may grow.
            rewarded: What a user's reward gets in place of `view()`, if that must not hold the results.
        """

        def leading() -> tuple[int, int]:
            return self.worlds, agents() if callable(agents) else agents

        def choose(
            setting: str, built_in: dict[str, Any], finish: Callable[..., Any], given: Callable[[], Any]
        ) -> Callable[[Any], Any]:
            chosen = getattr(self.settings, setting)
            function, source = chosen_function(setting, chosen, built_in), f"{setting}={reference(chosen)}"
            if function in built_in.values():
                return function()
            with blamed(source):
                finish(source, function(given()), leading())
            return lambda _: finish(source, function(given()), leading())

        return (
            choose("observation_fn", observations, as_obs, self.view),
            choose("reward_fn", rewards, as_rewards, rewarded or self.view),
        )
