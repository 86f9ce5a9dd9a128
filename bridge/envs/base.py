"""What training and evaluation need of an environment, be it one of our tasks or a user's scenario."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

from v2xlab.bridge.contracts import Action, Floats, Form, Profile, Spec, Step
from v2xlab.bridge.tasks.base import Effort


class Batching(Protocol):
    @property
    def worlds(self) -> int: ...

    @property
    def episodes_per_layout(self) -> int: ...


class Config(Protocol):
    """Checked settings, from which any number of environments can be opened."""

    @property
    def warm_ups(self) -> int:
        """Unscored episodes at the start of each layout."""

    @property
    def warm_up_slots(self) -> int:
        """Their length."""

    @property
    def effort(self) -> Effort: ...

    @property
    def memory_bytes(self) -> int:
        """About the most that all the worlds take; 0 if that is not ours to know."""

    @property
    def task(self) -> str: ...

    @property
    def options(self) -> Batching: ...

    @property
    def sight(self) -> str:
        """What decides the line of sight; empty if that is not ours to know."""

    @property
    def spec(self) -> Spec: ...

    @classmethod
    def resolve(cls, task: str, values: Mapping[str, Any]) -> Self: ...

    @classmethod
    def shares(cls, task: str) -> frozenset[str]:
        """The metrics that are fractions from 0 to 1."""

    def bounds(self) -> dict[str, float]:
        """For the metrics that have one, the value that no agent can beat."""

    def flat(self) -> dict[str, Any]: ...

    def replace(self, changes: Mapping[str, Any]) -> Self: ...

    def open(self, seed: int) -> "Batched": ...


class Batched(Protocol):
    """Worlds that step together and play numbered layouts; `core.Env` describes each member."""

    worlds: int
    spec: Spec
    seed: int
    done: bool
    warm_up: bool

    @property
    def config(self) -> Config: ...

    def start(self) -> None: ...

    def reset(self, seed: int | None = None, layout: int | None = None) -> Step: ...

    def step(self, action: Action, form: Form | None = None) -> Step: ...

    def metrics(self) -> dict[str, Floats]: ...

    def profiles(self) -> dict[str, Profile]: ...

    def view(self) -> Any: ...

    def oracle(self) -> Any: ...

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...
