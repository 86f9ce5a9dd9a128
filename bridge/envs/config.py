"""An environment's settings: one flat mapping from the user, checked whole before anything starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from v2xlab.bridge import mobility, radio
from v2xlab.bridge.contracts import Band, Spec
from v2xlab.bridge.envs import limits
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.base import Mobility
from v2xlab.bridge.names import Settings, unknown
from v2xlab.bridge.radio.config import PRESETS, ChannelConfig
from v2xlab.bridge.tasks import task_class
from v2xlab.bridge.tasks.base import Effort, Task, TaskSettings

if TYPE_CHECKING:
    from v2xlab.bridge.envs.core import Env
    from v2xlab.bridge.transport.remote import Endpoint

MAX_WORLDS = 65_536
MAX_SEED = 2**63 - 1


class Options(Settings):
    """The settings that every task shares."""

    radio: str = Field("ns3", description="What computes the channel: `ns3`, `ns3-lte` or the fallback `numpy`.")
    mobility: str = Field("sumo", description="What moves the vehicles: `sumo`, `trace` or the fallback `kinematic`.")
    transport: Literal["shm", "zmq"] = Field("shm", description="How slots reach ns-3; it changes no result.")
    map: str = Field("crossroads", description="The roads: a name, or a .sumocfg, .net.xml or .osm file.")
    trace: str = Field("", description="The file of floating car data that the mobility `trace` replays.")
    sites: tuple[tuple[float, float], ...] = Field((), description="Each station's [x, y] in the map's coordinates.")
    gui: bool = Field(
        False, description="Show the first world's traffic in sumo-gui; a stored run does not remember it."
    )
    preset: str = Field("standard", description="A named set of settings, mostly the channel's.")
    worlds: int = Field(
        1, ge=1, le=MAX_WORLDS, description="Worlds stepped together. It changes training, but no evaluation."
    )
    actions: Literal["discrete", "continuous"] = Field("discrete", description="The form of an array action.")
    episodes_per_layout: int = Field(2, ge=1, description="Scored episodes in each layout, after any warm-up.")
    timeout_s: float = Field(60.0, gt=0, le=1e6, description="How long a simulator may take to answer.")
    remote: str = Field("", description="HOST:PORT where `v2xlab host` runs ns-3; by default it runs here.")
    remote_keys: str = Field("", description="The folder from `v2xlab keys`, for a remote beyond loopback.")

    @model_validator(mode="before")
    @classmethod
    def _remote_is_over_zmq(cls, values: Any) -> Any:
        return {**values, "transport": "zmq"} if values.get("remote") and "transport" not in values else values

    def endpoint(self) -> "Endpoint | None":
        """Where ns-3 runs, if not here."""
        return radio.endpoint(self.radio, self.transport, self.remote, self.remote_keys) if self.remote else None


@dataclass(frozen=True)
class EnvConfig:
    task: str
    options: Options
    settings: TaskSettings
    channel: ChannelConfig

    @classmethod
    def resolve(cls, task: str, values: Mapping[str, Any]) -> Self:
        """From shared options, the task's settings and `channel.KEY` (or a `channel` table), all in one mapping."""
        task_settings = task_class(task).Settings
        if taken := task_settings.model_fields.keys() & {*Options.model_fields, "seed"}:
            raise ConfigError(f"The task {task} has a setting {min(taken)}, which is v2xlab's own name. Rename it.")
        values = flatten(values)
        known = [
            *Options.model_fields,
            *task_settings.model_fields,
            *(f"channel.{k}" for k in ChannelConfig.model_fields),
        ]
        for key in values:
            if key not in known:
                raise unknown("setting", key, known)
        implied = _implied(task, values)
        values = implied | values
        options = Options.parse({key: value for key, value in values.items() if key in Options.model_fields})
        for what, valid in [("radio", radio.RADIOS), ("mobility", mobility.MOBILITIES)]:
            if getattr(options, what) not in valid:
                raise unknown(what, getattr(options, what), valid)
        settings = task_settings.parse({k: value for k, value in values.items() if k in task_settings.model_fields})
        channel = ChannelConfig.parse(section(values, "channel"), "channel.")
        if channel.v2v_loss != implied.get("channel.v2v_loss", "standard"):
            raise ConfigError(
                f"channel.v2v_loss={channel.v2v_loss!r} would run under the name of the preset {options.preset}. "
                "Choose the preset that has it instead."
            )
        config = cls(task, options, settings, channel)
        config._check_together()
        return config

    @classmethod
    def shares(cls, task: str) -> frozenset[str]:
        return task_class(task).shares

    @cached_property
    def _described(self) -> Task:
        """A task of one world that only answers questions, and never plays."""
        return self.build_task()

    @property
    def spec(self) -> Spec:
        return self._described.spec

    @property
    def warm_ups(self) -> int:
        return int(self.warm_up_slots > 0)

    @property
    def warm_up_slots(self) -> int:
        return self._described.warm_up_slots

    @property
    def effort(self) -> Effort:
        return self._described.effort

    @property
    def memory_bytes(self) -> int:
        return self.options.worlds * self._described.memory_bytes()

    @cached_property
    def sight(self) -> str:
        return self.build_mobility(self._described).terrain().sight

    def bounds(self) -> dict[str, float]:
        return self._described.bounds()

    def open(self, seed: int) -> "Env":
        from v2xlab.bridge.envs.core import Env

        return Env(self, seed)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is cached: a task may hold functions that cannot travel."""
        return self.resolve, (self.task, self.flat())

    def flat(self) -> dict[str, Any]:
        """Every setting, defaults included, as `resolve` takes them."""
        return dict(self.options) | dict(self.settings) | flatten({"channel": dict(self.channel)})

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """With `changes`. A setting that was at its default follows if they move that default, as a preset does."""
        values, changes = self.flat(), flatten(changes)
        models: list[tuple[str, type[Settings]]] = [
            ("", Options),
            ("", type(self.settings)),
            ("channel.", ChannelConfig),
        ]
        plain = {prefix + key: field.default for prefix, model in models for key, field in model.model_fields.items()}
        before, after = (plain | _implied(self.task, given) for given in (values, values | changes))
        kept = {key: value for key, value in values.items() if before[key] == after[key] or value != before[key]}
        return self.resolve(self.task, kept | changes)

    def build_task(self, worlds: int = 1) -> Task:
        """The task alone; its `spec` does not depend on `worlds`."""
        channel = self.channel.fitted(self.settings.subchannels)
        band = Band(self.settings.subchannels, channel.subchannel_hz, channel.noise_mw)
        task = task_class(self.task)(self.settings, worlds, band)
        if unset := [name for name in ("spec", "traffic") if not hasattr(task, name)]:
            raise ConfigError(f"The task {self.task} has no {unset[0]}. Set self.{unset[0]} in its __init__.")
        return task

    def build_mobility(self, task: Task) -> Mobility:
        options = self.options
        return mobility.make_mobility(
            options.mobility,
            options.map,
            task.traffic,
            timeout_s=options.timeout_s,
            sites=options.sites,
            trace=options.trace,
            gui=options.gui,
        )

    def layout_slots(self, task: Task) -> int:
        """A layout's length: the warm-up and the scored episodes."""
        return task.warm_up_slots + self.options.episodes_per_layout * task.spec.episode_slots

    def _check_together(self) -> None:
        options, task = self.options, self._described
        options.endpoint()
        radio.require(options.radio, self.channel, task.needs, f"The task {self.task}")
        radio.check(options.radio, self.channel, self.settings.subchannels, options.worlds)
        limits.check_batch(options.worlds * task.links() * self.settings.subchannels, self.memory_bytes)
        self.build_mobility(task)
        mobility.check_stretch(options.mobility, task.traffic, options.worlds, self.layout_slots(task))


def _implied(task: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that the task and the preset put in place of the general ones."""
    cls, preset = task_class(task), given.get("preset", "standard")
    if not isinstance(preset, str) or preset not in cls.presets:
        raise unknown("preset", preset, cls.presets)
    return {**cls.defaults(given), **flatten({"channel": PRESETS.get(preset, {})}), **cls.presets[preset]}


def flatten(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nested tables as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": item for inner, item in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def section(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The dotted keys under `name`, without it."""
    return {key.removeprefix(f"{name}."): value for key, value in values.items() if key.startswith(f"{name}.")}
