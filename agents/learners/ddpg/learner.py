"""The DDPG family's update rule. A variant chooses which critics there are; the head, the form of the actions."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss, mse_loss

from v2xlab.agents.base import AgentSettings, Batch, Learner
from v2xlab.agents.learners import footprint, needs
from v2xlab.agents.learners.ddpg.heads import SoftmaxHead, TanhHead
from v2xlab.agents.learners.ddpg.settings import BY_CHOICE, RECIPES, DdpgSettings
from v2xlab.agents.learners.networks import Joint, adam, as_input, frozen_copy
from v2xlab.agents.learners.replay import MAX_BYTES, Replay
from v2xlab.bridge.contracts import Action, Spec, Step
from v2xlab.bridge.errors import ConfigError


def next_value(targets: Tensor, beta: float) -> Tensor:
    """(B,) from the global target critics' values (E, B): a single one, twins, or twins and the third's snapshots.

    The cascade is beta min(G1, G2) + (1 - beta) mean(snapshots): the first errs low and the second high.
    """
    pessimistic = targets[:2].amin(0)
    return pessimistic if len(targets) <= 2 else torch.lerp(targets[2:].mean(0), pessimistic, beta)


class Ddpg(Learner):
    Settings = DdpgSettings
    settings: DdpgSettings

    defaults: ClassVar[Mapping[str, Any]] = {}
    joint_actor: ClassVar[bool] = False
    global_count: ClassVar[int]  # 3 is the cascade
    global_reward: ClassVar[Literal["team", "mean"]] = "team"
    local_reward: ClassVar[Literal["each part", "sum of parts", "reward"] | None]

    @classmethod
    def refuses(cls, spec: Spec) -> str | None:
        return needs.fixed_team(spec)

    @classmethod
    def settings_for(cls, spec: Spec, values: Mapping[str, Any]) -> AgentSettings:
        of_task: dict[str, Any] = {"gamma": spec.discount, "head": "softmax" if spec.choices[0] else "tanh"}
        if spec.obs_by_choice:
            of_task |= BY_CHOICE
        values = {**of_task, **cls.defaults, **RECIPES.get(str(values.get("recipe")), {}), **values}
        if values["head"] == "softmax" and not spec.choices[0]:
            raise ConfigError("agent.head=softmax needs discrete actions, and these are continuous. Leave it out.")
        return super().settings_for(spec, values)

    @classmethod
    def memory_bytes(cls, spec: Spec, settings: DdpgSettings, worlds: int) -> int:
        decisions = settings.batch * spec.agents
        local_count = spec.parts if cls.local_reward == "each part" else int(cls.local_reward is not None)
        # An audit takes a whole episode through the global critics, if the replay holds it.
        audited = min(
            worlds * spec.episode_slots, settings.replay_slots, MAX_BYTES // footprint.stored(spec, spec.agents)
        )
        return (
            footprint.replay(spec, settings.replay_slots)
            + footprint.networks(spec, settings.actor_widths, 1, settings.shared and not cls.joint_actor, decisions)
            + footprint.networks(spec, settings.local_widths, local_count, settings.shared, decisions)
            + footprint.networks(spec, settings.global_widths, cls.global_count, True, decisions)
            + 4 * cls.global_count * settings.global_widths[0] * audited * spec.agents * max(1, spec.choices[0])
        )

    def __init__(self, spec: Spec, settings: DdpgSettings, seed: int) -> None:
        super().__init__(spec, settings, seed)
        self.head = head = (SoftmaxHead if settings.head == "softmax" else TanhHead)(spec, settings)
        self.form = "discrete" if settings.head == "softmax" else "continuous"
        sizes = [head.features, *settings.actor_widths, head.outputs]
        self.actor = Joint(spec.agents, sizes) if self.joint_actor else head.actors()
        local_count = spec.parts if self.local_reward == "each part" else 1
        self.local = head.local_critics(local_count) if self.local_reward else None
        self.joint = head.global_critics(self.global_count) if self.global_count else None

        self.actor_target = frozen_copy(self.actor)
        self.local_target = self.local and frozen_copy(self.local)
        self.joint_target = None
        if self.joint is not None:
            # The third critic's older snapshots stand behind the targets, so that one pass computes them all.
            copies = self.global_count + (settings.snapshots - 1) * (self.global_count == 3)
            self.joint_target = head.global_critics(copies).requires_grad_(False)
            for target, online in zip(self.joint_target.parameters(), self.joint.parameters(), strict=True):
                target.copy_(online.detach()[torch.arange(copies).clamp_(max=self.global_count - 1)])

        self.replay = Replay(settings.replay_slots)
        self.centres = {"local_reward": torch.zeros(local_count), "global_reward": torch.zeros(())}
        self.reward_scale = 1.0
        self.slots = self.updates = self._episode_slots = 0

    @cached_property
    def optimisers(self) -> dict[str, torch.optim.Adam]:
        nets = {"actor": self.actor, "local": self.local, "joint": self.joint}
        return {name: adam(net) for name, net in nets.items() if net is not None}

    @torch.inference_mode()
    def act(self, step: Step, seen: Any, explore: bool) -> Action:
        output = self.head.output(self.actor, as_input(seen, explore, self.device))
        return self.head.act(output, torch.tensor(step.mask).to(self.device), explore).cpu().numpy()

    def update(self, batch: Batch) -> dict[str, float]:
        settings = self.settings
        learned_in = self.centres["global_reward"], self.reward_scale  # `_remember` renews them when an episode ends
        self._remember(batch)
        due = (self.slots - settings.warm_up_slots) // settings.slots_per_update - self.updates
        losses: dict[str, float] = {}
        for _ in range(due):
            # Without the cache, since the weights change between the passes of one update.
            with torch.autocast(self.device.partition(":")[0], torch.bfloat16, settings.bfloat16, cache_enabled=False):
                losses |= self.learn(self.replay.sample(settings.batch), batch.progress)
        # A world that ends early leaves gaps in the replay's rows, which an audit cannot follow.
        self._episode_slots += len(batch.obs) if batch.playing is None else self.replay.capacity
        if batch.episode_over:
            if self.joint is not None and batch.final.all() and self._episode_slots <= len(self.replay):
                losses |= self._audit(self.joint, self.replay.latest(self._episode_slots), len(batch.obs), *learned_in)
            self._episode_slots = 0
        return losses

    @torch.no_grad()
    def _audit(
        self, critics: nn.Module, episode: dict[str, Tensor], worlds: int, centre: Tensor, scale: float
    ) -> dict[str, float]:
        """The first global critic against the Monte Carlo returns of the episode just played, in the reward's units."""
        returns = (episode["global_reward"] - centre).view(-1, worlds)
        for slot in reversed(range(len(returns) - 1)):
            returns[slot] += self.settings.gamma * returns[slot + 1]
        error = critics(episode["obs"], episode["action"])[0] * scale - returns.view(-1)
        return {"critic_bias": error.mean().item(), "critic_error": error.square().mean().sqrt().item()}

    def learn(self, sample: dict[str, Tensor], progress: float) -> dict[str, float]:
        """One update on `sample`, a batch of the replay's columns."""
        settings, head, losses = self.settings, self.head, {}
        obs, action, next_obs, next_mask = (sample[name] for name in ("obs", "action", "next_obs", "next_mask"))
        discount = settings.gamma * ~sample["final"]
        next_output = head.output(self.actor_target, next_obs)
        local_reward, global_reward = (
            (sample[name] - centre) / self.reward_scale for name, centre in self.centres.items()
        )
        error = huber_loss if settings.huber else mse_loss
        self.updates += 1

        if self.joint is not None and self.joint_target is not None:
            future = next_value(self.joint_target(next_obs, head.target_action(next_output, next_mask)), settings.beta)
            target = global_reward + discount.amax(1) * future
            values = self.joint(obs, action)
            losses["global_loss"] = self._descend("joint", error(values, target.expand_as(values)), progress)
            if self.updates % (settings.delay if self.global_count > 1 else 1):
                return losses

        if self.local is not None and self.local_target is not None:
            future = head.local_policy_value(self.local_target, next_obs, next_output, next_mask)
            target = local_reward.permute(2, 0, 1) + discount * future
            loss = error(head.local_value(self.local, obs, action), target)
            losses["local_loss"] = self._descend("local", loss, progress)

        if self.updates > settings.head_start:
            output = head.output(self.actor, obs)
            objective = head.objective(output, obs, sample["mask"], self.local, self.joint, progress)
            self._descend("actor", -objective, progress)
        self._move_targets()
        return losses

    def _remember(self, batch: Batch) -> None:
        local = {"each part": batch.parts, "sum of parts": batch.parts.sum(2, keepdims=True)}
        rewards = {
            "local_reward": local.get(str(self.local_reward), batch.reward[..., None]),
            "global_reward": batch.team if self.global_reward == "team" else batch.reward.mean(1),
        }
        self.replay.add_slot(batch, final=batch.final, **rewards)
        worlds = len(batch.obs)
        first_update = self.slots <= self.settings.warm_up_slots < self.slots + worlds
        self.slots += worlds
        if self.settings.standardise_rewards and (batch.episode_over or first_update):
            self._standardise()

    def _standardise(self) -> None:
        """One scale for all the rewards, so that their balance is kept: that of the sum which an actor maximises."""
        local, joint = (self.replay.columns[name][: len(self.replay)] for name in self.centres)
        self.centres = {"local_reward": local.mean((0, 1)), "global_reward": joint.mean()}
        total = local.sum(2) * (self.local is not None) + joint[:, None] * (self.joint is not None)
        self.reward_scale = total.std(correction=0).item() or 1.0

    def _descend(self, name: str, loss: Tensor, progress: float) -> float:
        settings, optimiser = self.settings, self.optimisers[name]
        share = 1 - (1 - settings.final_rate_share) * max(0.0, 2 * progress - 1)
        optimiser.param_groups[0]["lr"] = share * (settings.actor_rate if name == "actor" else settings.critic_rate)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        return loss.item()

    @torch.no_grad()
    def _move_targets(self) -> None:
        pairs = [(self.actor, self.actor_target), (self.local, self.local_target), (self.joint, self.joint_target)]
        for net, follower in pairs:
            if net is not None and follower is not None:
                for online, target in zip(net.parameters(), follower.parameters(), strict=True):
                    if len(target) > (copies := len(online)):
                        target[copies:] = target[copies - 1 : -1].clone()
                    target[:copies].lerp_(online, self.settings.tau)
