"""The batched core as a TorchRL environment."""

from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from v2xlab.bridge.envs.lockstep import Lockstep
from v2xlab.bridge.errors import ConfigError

GROUP = "agents"
_ENDS = ("done", "terminated", "truncated")


class TorchRlView(EnvBase):  # type: ignore[misc]
    """Its batch is the worlds, whose episodes all end in the same step.

    The group `agents` has a row for each agent: `observation`, `action`, `reward`, `action_mask` if actions are
    discrete, and in `info` whether it is `acting` and its `agent_id`. `("info", "warm_up")` marks unscored episodes.
    """

    def __init__(self, task: str, device: Any = "cpu", max_agents: int | None = None, **settings: Any) -> None:
        batch = Lockstep(task, max_agents, settings)
        super().__init__(device=device, batch_size=[batch.core.worlds])
        self._batch, self.core, self._coming_seed = batch, batch.core, None
        self.group_map = {GROUP: [f"{self.core.task.agent_name}_{row}" for row in range(batch.rows)]}
        worlds, (heads, choices) = self.core.worlds, self.core.spec.choices
        self._shape = shape = worlds, batch.rows
        self._choosing = (*shape, heads) if heads > 1 else shape

        def flag(*leading: int) -> Any:
            return Categorical(2, leading, dtype=torch.bool)

        def grouped(**specs: Any) -> Any:
            return Composite({GROUP: Composite(specs, shape=shape)}, shape=[worlds])

        seen = grouped(
            observation=Unbounded((*shape, batch.features)),
            info=Composite(acting=flag(*shape, 1), agent_id=Unbounded((*shape, 1), dtype=torch.int64), shape=shape),
        )
        seen["info"] = Composite(warm_up=flag(worlds, 1), shape=[worlds])
        if batch.discrete:
            seen[GROUP, "action_mask"] = flag(*self._choosing, choices)
            self.action_spec = grouped(action=Categorical(choices, self._choosing))
        else:
            self.action_spec = grouped(action=Bounded(-1.0, 1.0, (*shape, self.core.spec.controls)))
        self.observation_spec = seen
        self.reward_spec = grouped(reward=Unbounded((*shape, 1)))
        self.done_spec = Composite({name: flag(worlds, 1) for name in _ENDS}, shape=[worlds])

    def _set_seed(self, seed: Any) -> None:
        self._coming_seed = seed

    def _reset(self, tensordict: TensorDictBase | None = None, layout: int | None = None) -> TensorDictBase:
        if tensordict is not None and "_reset" in tensordict and not tensordict["_reset"].all():
            raise ConfigError("The worlds share one clock and can only be reset together.")
        self._batch.reset(self._coming_seed, layout)
        self._coming_seed = None
        return self._seen()

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        reward, _ = self._batch.step(tensordict.get((GROUP, "action")).numpy(force=True))
        return self._seen(reward=reward[..., None].astype(np.float32))

    def close(self, *, raise_if_closed: bool = True) -> None:
        self.core.close()
        super().close(raise_if_closed=raise_if_closed)

    def _seen(self, **rows: Any) -> TensorDictBase:
        batch, core = self._batch, self.core
        rows["observation"] = batch.obs(*self._shape, -1)
        rows["info"] = {"acting": batch.acting()[..., None], "agent_id": batch.agent_id()[..., None]}
        if batch.discrete:
            rows["action_mask"] = batch.mask().reshape(*self._choosing, -1)
        terminated = batch.terminated().all(axis=1, keepdims=True)
        done = np.full_like(terminated, core.done)
        seen: dict[str, Any] = dict(zip(_ENDS, (done, terminated, done & ~terminated), strict=True))
        seen |= {GROUP: TensorDict(rows, self._shape), "info": {"warm_up": np.full_like(done, core.warm_up)}}
        return TensorDict(seen, self.batch_size, self.device)
