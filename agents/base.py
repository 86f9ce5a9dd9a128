"""The interfaces of agents and learners, built-in or a user's."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Action, Bools, Floats, Form, Spec, Step
from v2xlab.bridge.names import Settings


class AgentSettings(Settings):
    """An agent's own settings, which users give as `agent.KEY`."""


class Agent(ABC):
    """Decides for every agent row of a batch of worlds.

    An evaluation must not depend on how layouts are batched, so an agent that is not exploring takes any randomness
    from `v2xlab.bridge.draws`, keyed by `step.layout` and `step.slot`. `step.slot == 0` marks a new layout.
    """

    Settings: ClassVar[type[AgentSettings]] = AgentSettings
    sees: ClassVar[Literal["obs", "view", "oracle"]] = "obs"
    form: Form = "discrete"
    imposes: ClassVar[Mapping[str, Any]] = {}  # settings of the environment without which it is not this agent
    spares: ClassVar[Mapping[str, Any]] = {}  # settings that change none of its metrics, and make an evaluation faster

    def __init__(self, spec: Spec, settings: Any, seed: int) -> None:
        self.spec, self.settings, self.seed = spec, settings, seed

    @classmethod
    def refuses(cls, spec: Spec) -> str | None:
        """Why this agent cannot run on a task of these shapes, if it cannot."""
        return None

    @classmethod
    def settings_for(cls, spec: Spec, values: Mapping[str, Any]) -> AgentSettings:
        """Resolve the user's `values`. An agent whose defaults depend on the task's shapes overrides this."""
        return cls.Settings.parse(values, "agent.")

    @abstractmethod
    def act(self, step: Step, seen: Any, explore: bool) -> Action:
        """An action in `form`. `seen` is `step.obs`, the task's view or its oracle, as `sees` says."""


class Batch(NamedTuple):
    """One slot of every world, as a learner gets it. The rewards are those of this action, however late they came."""

    obs: NDArray[np.float32]  # (W, A, ...)
    mask: Bools  # (W, A, H, K)
    action: NDArray[Any]  # (W, A, H) or (W, A, controls)
    reward: Floats  # (W, A)
    parts: Floats  # (W, A, C)
    team: Floats  # (W,)
    next_obs: NDArray[np.float32]  # the true last one when an episode ends
    next_mask: Bools
    final: Bools  # (W, A) nothing after this slot counts towards a value
    episode_over: bool  # the next batch does not follow from this one
    progress: float  # the share of the training budget spent, this slot included
    acting: Bools | None = None  # (W, A) who decided; None for all
    slot: int = 0  # of the decision, counted from the start of the layout

    @property
    def playing(self) -> Bools | None:
        """(W,) the worlds in which anyone decided, unless that is all of them."""
        return None if self.acting is None or self.acting.all() else np.any(self.acting, axis=1)


class Learner(Agent):
    """An agent that trains.

    Checkpoints hold its attributes: torch modules (the policy), and for resuming also optimisers, tensors, arrays,
    generators, numbers, replays, and lists or dicts of those. Torch's global generator is seeded and saved for it.

    Attributes:
        device: Where it trains, and so where to put its inputs. Its modules, tensors and replays are moved there once
            it is built. Evaluation is on the CPU.
    """

    device = "cpu"

    @classmethod
    def memory_bytes(cls, spec: Spec, settings: Any, worlds: int) -> int:
        """About the most that training takes besides the worlds, so that too much is refused or warned of."""
        return 0

    @abstractmethod
    def update(self, batch: Batch) -> Mapping[str, float] | None:
        """Learn from one slot. Figures that it returns, such as losses, are logged."""
