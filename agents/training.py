"""The training loop, the same for every learner."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch

from v2xlab.agents import checkpoint, devices
from v2xlab.agents.base import Batch, Learner
from v2xlab.agents.evaluation import known_mean
from v2xlab.agents.playing import play
from v2xlab.bridge.contracts import Action, Rewards, Step
from v2xlab.bridge.envs.base import Batched


@contextmanager
def own_torch_state(seed: int, threads: int = 1) -> Iterator[None]:
    """Seed torch's global generator and fix its thread count, and give the caller's back afterwards."""
    callers_threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(callers_threads)


class Episode(NamedTuple):
    """One training episode of all worlds, exploration included."""

    slots: int  # played so far, summed over worlds
    metrics: dict[str, float]  # means over worlds; empty for a warm-up, or if the budget ended first
    diagnostics: dict[str, float]  # the learner's latest


class Trainer:
    """Trains `learner` in `env` for `slots`, summed over worlds and rounded up to one step of all of them.

    The result depends on the environment's settings and seed, the learner's, `slots` and `threads`, and nothing else.
    A GPU rounds in its own way.

    Args:
        from_progress: Where the learner's schedules stand at the start; they end with the budget.
        cut: The budget ends an episode. Otherwise that one is finished, so that the learner can train on elsewhere.
        device: Where the learner is moved to, if not `cpu`.
    """

    def __init__(
        self,
        env: Batched,
        learner: Learner,
        slots: int,
        threads: int = 1,
        from_progress: float = 0,
        cut: bool = True,
        device: str = "cpu",
    ) -> None:
        self._from_progress, self._cut, self._device = from_progress, cut, device
        self.env, self.learner, self._threads = env, devices.move(learner, device), threads
        self.budget = math.ceil(slots / env.worlds) * env.worlds
        self.slots = 0
        self._episodes: float = 0  # one that the budget has cut short counts as half
        self._layout_episodes = env.config.warm_ups + env.config.options.episodes_per_layout
        # Not the stream that gave the learner its first weights.
        self._torch_state = torch.Generator().manual_seed(env.seed ^ 0x5EED5EED).get_state()

    @property
    def finished(self) -> bool:
        return self.slots >= self.budget

    @property
    def resumable(self) -> bool:
        """Between layouts, where the environment has no state worth saving."""
        return self._episodes % self._layout_episodes == 0

    def episode(self) -> Episode:
        env = self.env
        diagnostics: dict[str, float] = {}
        unrewarded: deque[tuple[Step, Action, Step]] = deque()
        with own_torch_state(0, self._threads), devices.seeded(self._device, env.seed + self.slots):
            torch.set_rng_state(self._torch_state)
            layout = int(self._episodes) // self._layout_episodes * env.worlds
            first = env.reset(layout=layout if self.resumable else None)
            steps_left = (self.budget - self.slots) // env.worlds if self._cut else None
            for step, action, after in itertools.islice(play(env, self.learner, first, explore=True), steps_left):
                self.slots += env.worlds
                unrewarded.append((step, action, after))
                prompt = (Rewards(after.reward, after.parts, after.team),)
                for rewards in prompt if after.settled is None else after.settled:
                    batch = self._batch(*unrewarded.popleft(), rewards, env.done and not unrewarded)
                    diagnostics.update(self.learner.update(batch) or {})
            self._torch_state = torch.get_rng_state()
        self._episodes += 1 if env.done else 0.5
        metrics = env.metrics() if env.done and not env.warm_up else {}
        return Episode(self.slots, {name: float(known_mean(value)) for name, value in metrics.items()}, diagnostics)

    def _batch(self, step: Step, action: Action, after: Step, rewards: Rewards, episode_over: bool) -> Batch:
        final = after.terminated | after.truncated if self.env.spec.deadline else after.terminated
        agents = step.obs.shape[1]  # a team that is not fixed may have grown since
        return Batch(
            step.obs,
            step.mask,
            np.asarray(action),
            rewards.reward[:, :agents],
            rewards.parts[:, :agents],
            rewards.team,
            after.obs[:, :agents],
            after.mask[:, :agents],
            final[:, :agents],
            episode_over,
            progress=self._from_progress + (1 - self._from_progress) * min(self.slots / self.budget, 1),
            acting=step.acting,
            slot=step.slot,
        )

    def state(self) -> dict[str, torch.Tensor]:
        """Everything needed to go on from here, while `resumable`. The tensors are not copies."""
        if not self.resumable:
            raise RuntimeError("Training can only be saved between layouts; check `resumable` first.")
        own = {"trainer/slots": torch.tensor(self.slots), "trainer/torch": self._torch_state}
        own["trainer/episodes"] = torch.tensor(int(self._episodes))
        return checkpoint.whole_state(self.learner) | own

    def restore(self, state: Mapping[str, torch.Tensor]) -> None:
        """Take up `state()` of a trainer with the same settings."""
        checkpoint.restore_whole(self.learner, {k: v for k, v in state.items() if not k.startswith("trainer/")})
        self.slots, self._torch_state = int(state["trainer/slots"]), state["trainer/torch"].clone()
        self._episodes = int(state["trainer/episodes"])
