"""The batched environment: the one place where a mobility, a radio and a task meet."""

import secrets
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, Action, Floats, Form, Ints, Profile, Report, Scene, Sent, Step
from v2xlab.bridge.envs import limits
from v2xlab.bridge.envs.actions import Checker
from v2xlab.bridge.envs.config import MAX_SEED, EnvConfig
from v2xlab.bridge.errors import ConfigError, no_episode, no_metrics
from v2xlab.bridge.radio import make_radio
from v2xlab.bridge.tasks.base import Task

# Freeing one large block raises glibc's thresholds for handing memory back to the system. Without that it does so
# between a slot's temporaries, at the cost of some 250 page faults an episode.
np.empty(30 * 2**20, np.uint8)


class Env:
    """Worlds that step together: arrays in, arrays out. Simulators start at the first `reset`.

    Each world plays a numbered layout: first a warm-up episode if the task has one, which is not to be scored, then
    `episodes_per_layout` more. The environment never resets itself.

    Attributes:
        done: The episode is over, or none has begun.
        warm_up: This episode is its layouts' warm-up.
        scene: Where the nodes are.
        layouts: (W,) the number of each world's layout.
        last: The latest report, with the transmissions that caused it.
        sent_in: The scene in which those were sent.
        on_report: If set, it is told of each report once the task has it.
    """

    scene: Scene
    sent_in: Scene
    layouts: Ints

    def __init__(self, config: EnvConfig, seed: int | None = None) -> None:
        options = config.options
        limits.warn_if_tight("The worlds", config.memory_bytes, limits.FEWER_WORLDS)
        self.config, self.worlds = config, options.worlds
        self.task = config.build_task(options.worlds)
        self.spec = self.task.spec
        self.seed = secrets.randbits(63) if seed is None else _checked("seed", seed)
        self._given_seed = seed  # copies of an environment without one must differ
        self.done = self.warm_up = True
        self.last: tuple[Sent, Report] | None = None
        self.on_report: Callable[[Sent, Report], None] | None = None
        self._mobility = config.build_mobility(self.task)
        self._radio = make_radio(
            options.radio,
            config.channel,
            config.settings.subchannels,
            sensing=self.task.sensing,
            transport=options.transport,
            remote=options.endpoint(),
            timeout_s=options.timeout_s,
        )
        self._check = Checker(self.spec, self.worlds, options.actions, self.task.agent_name).check
        self._layout_slots = config.layout_slots(self.task)
        self._next_layout = self._slot = self._episode_end = 0
        self._in_layout = False
        self._unanswered: deque[tuple[Sent, Scene]] = deque()

    def start(self) -> None:
        """Build and start the simulators now, so that a timing can leave that out. It abandons any episode."""
        self.done, self._in_layout = True, False
        try:
            self._mobility.reset(self.seed, np.arange(1), self._layout_slots)
            self._radio.reset(self.seed, np.arange(1))
        except BaseException:
            self.close()
            raise

    def reset(self, seed: int | None = None, layout: int | None = None) -> Step:
        """Begin an episode.

        With neither argument, the layouts run on if their last episode was finished and they have more; otherwise
        the next ones start. `seed` forgets everything and starts from layout 0; `layout` is world 0's number.
        """
        if seed is not None:
            self.seed, self._next_layout = _checked("seed", seed), 0
        if layout is not None:
            self._next_layout = _checked("layout", layout)
        runs_on = self._in_layout and self.done and self._slot < self._layout_slots
        fresh = not runs_on or seed is not None or layout is not None
        self.warm_up = fresh and self.task.warm_up_slots > 0
        try:
            if fresh:
                self._start_layouts()
            self.task.begin_episode()
            self._step = self.task.observe(self._radio.gains)
        except BaseException:
            self.close()
            raise
        self.done = False
        self._episode_end = self._slot + (self.task.warm_up_slots if self.warm_up else self.spec.episode_slots)
        return self._step

    def step(self, action: Action, form: Form | None = None) -> Step:
        """Play one slot.

        Args:
            action: Discrete (W, A, H), continuous (W, A, controls), or the task's command: a mapping of arrays.
            form: Which of the first two an array is, if not as the setting `actions` says.
        """
        if self.done:
            raise no_episode()
        task, radio = self.task, self._radio
        agents = self.spec.agents if self.spec.fixed_team else self._step.acting.shape[1]
        decision = task.decode(*self._check(action, form, agents))
        try:
            sent = task.send(decision)
            self._unanswered.append((sent, self.scene))
            if (report := radio.transmit(sent)) is not None:
                self._receive(report)
            self._slot += 1
            if self._slot == self._episode_end:
                for report in radio.drain():
                    self._receive(report)
            if self._slot % MOBILITY_STEP_SLOTS == 0:
                self._move(self._mobility.step(task.drive()))
            self._step = task.observe(radio.gains)
        except BaseException:
            self.close()  # half a slot cannot be taken back, and no simulator should outlive its peer
            raise
        self.done = self._slot == self._episode_end
        return self._step

    def metrics(self) -> dict[str, Floats]:
        """The figures of the episode that has just ended, each of shape (W,)."""
        return self._ended().metrics()

    def profiles(self) -> dict[str, Profile]:
        """Its metrics that are curves."""
        return self._ended().profiles()

    def view(self) -> Any:
        """What each agent can know by itself, in physical units."""
        return self._started().view()

    def oracle(self) -> Any:
        """Everything, for central schedulers."""
        return self._started().oracle(self._radio.gains)

    def state(self) -> NDArray[np.float32]:
        """What a central critic may know, shape (W, size)."""
        return self._started().state(self._step)

    def close(self) -> None:
        """End the simulators. Harmless when repeated, and a later `reset` starts them again."""
        self.done, self._in_layout = True, False
        try:
            self._radio.close()
        finally:
            self._mobility.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """An environment pickles as its settings: simulators cannot travel."""
        return _rebuild, (self.config.task, self.config.flat(), self._given_seed)

    def _receive(self, report: Report) -> None:
        sent, self.sent_in = self._unanswered.popleft()
        self.last = sent, report
        self.task.receive(sent, report)
        if self.on_report:
            self.on_report(sent, report)

    def _started(self) -> Task:
        if not self._in_layout:
            raise ConfigError("There is nothing to see yet: call reset() first.")
        return self.task

    def _ended(self) -> Task:
        if not (self._in_layout and self.done):
            raise no_metrics()
        return self.task

    def _start_layouts(self) -> None:
        self.layouts = layouts = self._next_layout + np.arange(self.worlds)
        scene = self._mobility.reset(self.seed, layouts, self._layout_slots)
        self._radio.reset(self.seed, layouts)
        self.task.reset(self.seed, layouts)
        self._next_layout += self.worlds
        self._slot, self._in_layout, self.last = 0, True, None
        self._unanswered.clear()
        self._move(scene)

    def _move(self, scene: Scene) -> None:
        self.scene = scene
        self._radio.place(scene)
        self.task.move(scene, self._radio.gains)


def make(task: str, seed: int | None = None, **settings: Any) -> Env:
    """The batched environment of a task's name or `file.py:Class`. `seed` serves until `reset` is given one."""
    return _rebuild(task, settings, seed)


def _rebuild(task: str, settings: Mapping[str, Any], seed: int | None) -> Env:
    return Env(EnvConfig.resolve(task, settings), seed)


def _checked(what: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or not 0 <= value <= MAX_SEED:
        raise ConfigError(f"{what}={value!r} is not possible: give a whole number from 0 to 2**63 - 1.")
    return int(value)
