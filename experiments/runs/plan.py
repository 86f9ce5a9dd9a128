"""Everything that decides a run, resolved in full so that later releases' defaults cannot change it."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import to_jsonable_python

from v2xlab import agents
from v2xlab.agents.base import Learner
from v2xlab.bridge.envs.base import Config
from v2xlab.bridge.envs.config import MAX_SEED, section
from v2xlab.bridge.envs.kinds import config_class
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import Settings, UnknownName, unknown
from v2xlab.experiments.files import digest
from v2xlab.experiments.runs import fitting
from v2xlab.experiments.runs.additions import ADDITIONS, without_additions

OF_TRAINING = ("slots", "tuning_slots", "threads", "device")  # in `Budget`
BATCHING = ("worlds", "episodes_per_layout")  # given plainly, these are training's; evaluation has its own
NO_EFFECT = ("transport", "timeout_s", "remote", "remote_keys", "show_output", "gui")  # how a simulator is reached
_SECTIONS = ("agent.", "train.", "evaluate.")


class Budget(Settings):
    seed: int = Field(0, ge=0, le=MAX_SEED, description="Decides the traffic, the channel and the learner.")
    slots: int = Field(ge=1, le=10**12, description="Of training, summed over worlds.")
    tuning_slots: int = Field(0, ge=0, le=10**12, description="Of further training, under the evaluation's settings.")
    threads: int = Field(1, ge=1, le=1024, description="Torch's, in training; an evaluation uses one.")
    device: str = Field("cpu", description="Where torch trains: cpu, cuda or cuda:N. An evaluation uses the CPU.")
    episodes: int = Field(ge=1, le=10**7, description="Of evaluation, rounded up to whole layouts.")

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", device):
            raise ValueError("give cpu, cuda, or cuda:N for the GPU numbered N")
        return device


class Stage(BaseModel):
    model_config = ConfigDict(frozen=True)

    settings: dict[str, Any]  # `Config.flat()`

    @property
    def simulators(self) -> tuple[str, ...]:
        return tuple(self.settings.get(key, "") for key in ("radio", "mobility", "transport"))


class Training(Stage):
    slots: int
    threads: int
    device: str = "cpu"


class Trial(Stage):
    """An evaluation."""

    episodes: int


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True)

    task: str
    agent: str
    agent_settings: dict[str, Any]
    seed: int
    training: Training | None  # None for a scheduler
    tuning: Training | None = None  # goes on from `training`
    trial: Trial

    @classmethod
    def resolve(cls, task: str, agent: str, values: Mapping[str, Any]) -> Self:
        """Check flat `values`: `Budget`'s, `agent.KEY`, and the environment's, plain or `train.` or `evaluate.KEY`."""
        shared = {k: v for k, v in values.items() if k not in Budget.model_fields and not k.startswith(_SECTIONS)}
        resolve, imposed = partial(config_class(task).resolve, task), agents.imposed(task, agent, values)
        to_train = {**shared, **section(values, "train"), **imposed}
        to_evaluate = {**_without(shared, *BATCHING), **section(values, "evaluate"), **imposed}
        try:
            config = fitting.evaluation_config(resolve, to_evaluate)
        except UnknownName as error:
            if error.what != "setting":
                raise
            of_agent = [f"agent.{key}" for key in agents.agent_class(task, agent).Settings.model_fields]
            raise unknown("setting", error.name, [*error.valid, *Budget.model_fields, *of_agent]) from None
        if taken := config.flat().keys() & Budget.model_fields.keys():
            raise ConfigError(f"The task {task} has a setting {min(taken)}, which is v2xlab's own name. Rename it.")
        spec, training, tuning = config.spec, None, None
        usual = {"slots": config.effort.slots, "episodes": config.effort.episodes}
        budget = Budget.parse(usual | {key: value for key, value in values.items() if key in Budget.model_fields})
        own = agents.agent_settings(task, agent, spec, section(values, "agent"))
        if is_learner(task, agent):
            trained = fitting.training_config(resolve, to_train)
            fitting.check_fits_memory(task, agent, own, trained)
            fitting.check_carries_over(task, agent, section(values, "agent"), trained.spec, spec)
            stage = partial(Training, threads=budget.threads, device=budget.device)
            training = stage(settings=_plain(trained.flat()), slots=budget.slots)
            if budget.tuning_slots:
                fitting.check_trains_on(trained.spec, spec)
                batching = {key: to_train[key] for key in BATCHING if key in to_train}
                tuned = fitting.training_config(resolve, _without(to_evaluate, *BATCHING) | batching)
                tuning = stage(settings=_plain(tuned.flat()), slots=budget.tuning_slots)
        trial = Trial(settings=_plain(config.flat()), episodes=budget.episodes)
        return cls(
            task=config.task,
            agent=agent,
            agent_settings=_plain(dict(own)),
            seed=budget.seed,
            training=training,
            tuning=tuning,
            trial=trial,
        )

    def evaluated_with(self, changes: Mapping[str, Any]) -> Self:
        """The same policy under other settings, with another `seed` or for other `episodes`."""
        if fixed := [key for key in changes if key.startswith(("agent.", "train.")) or key in OF_TRAINING]:
            raise ConfigError(f"{fixed[0]} was fixed when the run was trained. Leave it out, or train another run.")
        agents.imposed(self.task, self.agent, changes)
        rest = {key.removeprefix("evaluate."): v for key, v in changes.items() if key not in Budget.model_fields}
        stored = self.config(Stage(settings=_without(self.trial.settings, "gui")))  # a window is asked for each time
        kept = {"episodes_per_layout": stored.options.episodes_per_layout}
        config = fitting.evaluation_config(stored.replace, kept | rest) if rest else stored
        episodes = self.trial.episodes if config.effort == stored.effort else config.effort.episodes
        own = {"seed": self.seed, "episodes": episodes, "slots": 1}
        budget = Budget.parse({key: changes.get(key, value) for key, value in own.items()})
        trial = Trial(settings=_plain(config.flat()), episodes=budget.episodes)
        return self.model_copy(update={"seed": budget.seed, "trial": trial})

    def of_scheduler(self, name: str) -> Self:
        """A scheduler that meets the same layouts and fading."""
        released = {key: value for key, value in agents.RESERVED.items() if key in self.trial.settings}
        config = self.config(self.trial).replace({**released, **agents.agent_class(self.task, name).imposes})
        own = _plain(dict(agents.agent_settings(self.task, name, config.spec, {})))
        trial = Trial(settings=_plain(config.flat()), episodes=self.trial.episodes)
        return self.model_copy(
            update={"agent": name, "agent_settings": own, "training": None, "tuning": None, "trial": trial}
        )

    def shown(self, gui: bool) -> Self:
        """With SUMO's window in every stage or in none: it is asked for each time."""
        stages = {name: stage for name in ("training", "tuning", "trial") if (stage := getattr(self, name))}
        return self.model_copy(
            update={
                name: stage.model_copy(update={"settings": stage.settings | {"gui": gui}})
                for name, stage in stages.items()
                if stage.settings.get("gui", False) != gui
            }
        )

    @property
    def trainings(self) -> list[Training]:
        return [stage for stage in (self.training, self.tuning) if stage]

    def config(self, stage: Stage) -> Config:
        config = config_class(self.task).resolve(self.task, stage.settings)
        then = {key: ADDITIONS[key] for key in config.flat() if key in ADDITIONS and key not in stage.settings}
        return config.replace(then) if then else config

    def flat(self) -> dict[str, Any]:
        """The evaluation's settings, the agent's, and those of training that differ; without the seed."""
        values = _without(self.trial.settings, "worlds", *NO_EFFECT) | {"episodes": self.trial.episodes}
        if training := self.training:
            own = _without(training.settings, *NO_EFFECT).items()
            values |= {"slots": training.slots, "threads": training.threads, "device": training.device}
            values["tuning_slots"] = self.tuning.slots if self.tuning else 0
            values |= {f"train.{key}": value for key, value in own if key in BATCHING or value != values.get(key)}
        return values | {f"agent.{key}": value for key, value in self.agent_settings.items()}

    def policy_id(self) -> str:
        """Names the policy. Take it once the user's files are packed, so that it covers their content."""
        stage = self.training or self.trial
        budget: list[Any] | None = [self.training.slots, self.training.threads] if self.training else None
        if budget and self.training and self.training.device != "cpu":  # it rounds otherwise, whatever its number
            budget.append(self.training.device.partition(":")[0])
        if budget and self.tuning:
            budget += [self.tuning.slots, without_additions(_without(self.tuning.settings, *NO_EFFECT))]
        settings = _without(stage.settings, *NO_EFFECT, *([] if self.training else ["worlds"]))
        return digest([self.task, self.agent, self.agent_settings, self.seed, without_additions(settings), budget])

    def trial_id(self) -> str:
        """Names the evaluation among those of one policy."""
        settings = _without(self.trial.settings, "worlds", *NO_EFFECT)
        return digest([self.seed, self.trial.episodes, without_additions(settings)])


def is_learner(task: str, agent: str) -> bool:
    return issubclass(agents.agent_class(task, agent), Learner)


def for_evaluation(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` where nothing trains, so that plain `BATCHING` settings can only mean the evaluation's."""
    return {f"evaluate.{key}" if key in BATCHING else key: value for key, value in values.items()}


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    """As JSON gives them back, so that a stored plan equals a fresh one."""
    return to_jsonable_python(values)


def _without(values: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}
