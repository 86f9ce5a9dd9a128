"""Writes the generated parts of settings.md and commands.md: `python docs/reference.py`."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo
from typer.cli import get_docs_for_click

from v2xlab import agents
from v2xlab.agents.learners.ddpg.settings import RECIPES, DdpgSettings
from v2xlab.bridge.envs.config import EnvConfig, Options, section
from v2xlab.bridge.envs.scenario_batch import ScenarioOptions
from v2xlab.bridge.external.attach_settings import AttachSettings
from v2xlab.bridge.external.base import LaunchSettings
from v2xlab.bridge.external.own import OwnSettings
from v2xlab.bridge.names import Settings
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.tasks import TASKS, task_class
from v2xlab.experiments.cli import app
from v2xlab.experiments.results.index import Figure
from v2xlab.experiments.runs.plan import BATCHING, Budget, Plan
from v2xlab.experiments.sweeps.definition import Definition

COMMAND = "python docs/reference.py"
MARK = f"<!-- The rest of this page is written by `{COMMAND}`. -->\n"

Values = Mapping[str, Any]


def shown(value: Any) -> str:
    """As `--set` takes it, with floats to six digits."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(shown, value))}]"
    if isinstance(value, float):
        return f"{float(f'{value:.6g}'):.12g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def code(value: Any) -> str:
    return "" if value in (None, "", (), [], {}, [{}]) else f"`{shown(value)}`"


def bound(number: float) -> str:
    return "2^63 - 1" if number == 2**63 - 1 else f"{number:,.7g}".replace("e+0", "e").replace("e+", "e")


def span(low: float | None, high: float | None) -> str:
    if low is None:
        return "" if high is None else f"up to {bound(high)}"
    return f"{bound(low)} or more" if high is None else f"{bound(low)} to {bound(high)}"


def allowed(field: FieldInfo) -> str:
    """The names or the bounds that the field's own check accepts."""
    origin, arguments = get_origin(field.annotation), get_args(field.annotation)
    if origin is Literal:
        return ", ".join(map(code, arguments))
    ge, gt, le, shortest, longest = (
        next((getattr(rule, name) for rule in field.metadata if hasattr(rule, name)), None)
        for name in ("ge", "gt", "le", "min_length", "max_length")
    )
    parts = ["" if gt is None else f"above {bound(gt)}", span(ge, le)]
    if shortest or longest:
        parts.append(f"a list of {span(shortest, longest)}")
    if origin in (list, tuple) and get_origin(arguments[0]) is Annotated:
        parts.append(f"each {allowed(FieldInfo.from_annotation(arguments[0]))}")
    return ", ".join(filter(None, parts))


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def default(key: str, field: FieldInfo, by_task: Mapping[str, Values]) -> str:
    """One value, or each task's where they differ."""
    tasks: dict[str, list[str]] = {}
    for task, values in by_task.items():
        if key in values:
            tasks.setdefault(code(values[key]), []).append(task)
    if len(tasks) > 1:
        return "; ".join(f"{value} ({', '.join(names)})" for value, names in tasks.items())
    return next(iter(tasks), "" if field.is_required() else code(field.default))


def fields(model: type[Settings], by_task: Mapping[str, Values] = {}, without: Iterable[str] = ()) -> str:
    rows = []
    for key, field in model.model_fields.items():
        if key not in without:
            if not field.description:
                raise ValueError(f"{model.__name__}.{key} needs Field(description=...).")
            rows.append([f"`{key}`", default(key, field, by_task), allowed(field), field.description])
    return table(["Setting", "Default", "Values", "Meaning"], rows)


def changes(what: str, base: Values, variants: Mapping[str, Values]) -> Iterator[str]:
    """A table of what each variant sets differently from `base`, if any does."""
    rows = [
        [f"`{name}`", ", ".join(f"`{key}={shown(value)}`" for key, value in changed.items())]
        for name, values in variants.items()
        if (changed := {key: value for key, value in values.items() if value != base[key] and key != what.lower()})
    ]
    if rows:
        yield table([what, "Changes these defaults"], rows)


def environment_sections(configs: Mapping[str, EnvConfig]) -> Iterator[str]:
    flat = {task: config.flat() for task, config in configs.items()}
    yield "## Shared options"
    yield fields(Options, flat)
    yield "## The budget"
    yield fields(Budget, {task: config.effort._asdict() for task, config in configs.items()})
    yield "The command line batches each stage as follows, or with as many worlds as fit."
    plans = {task: Plan.resolve(task, "mappo", {}) for task in TASKS}
    rows = [
        [f"`{name}.{key}`", *(code(getattr(plan, stage).settings[key]) for plan in plans.values())]
        for key in BATCHING
        for name, stage in [("train", "training"), ("evaluate", "trial")]
    ]
    yield table(["Setting", *TASKS], rows)
    for task, config in configs.items():
        yield f"## {task.title()}"
        yield f"[The task's page]({task}.md) has its rules."
        yield fields(type(config.settings), {task: flat[task]})
        presets = {name: EnvConfig.resolve(task, {"preset": name}).flat() for name in task_class(task).presets}
        yield from changes("Preset", flat[task], presets)
    yield "## The channel"
    yield "Each is `channel.KEY`. [The channel's page](channel.md) has the models."
    yield fields(ChannelConfig, {task: section(values, "channel") for task, values in flat.items()})


def agent_sections(configs: Mapping[str, EnvConfig]) -> Iterator[str]:
    def resolved(task: str, name: str, **values: Any) -> Values:
        return dict(agents.agent_settings(task, name, configs[task].spec, values))

    families: dict[type[Settings], dict[str, list[str]]] = {}
    for task in TASKS:
        for name in agents.suitable_names(task):
            if (model := agents.agent_class(task, name).Settings).model_fields:
                families.setdefault(model, {}).setdefault(name, []).append(task)
    yield "## Agents"
    yield "Each is `agent.KEY`. [Agents](agents.md) describes the algorithms; one that is not here has no settings."
    for model, members in families.items():
        first, tasks = next(iter(members.items()))
        by_task = {task: resolved(task, first) for task in tasks}
        yield f"### {', '.join(members)}"
        parent = model.__base__ if model.__base__ in families else None
        if parent:
            yield f"Those of {', '.join(map(code, families[parent]))}, and:"
        yield fields(model, by_task, parent.model_fields if parent else ())
        yield from changes("Agent", by_task[tasks[0]], {name: resolved(tasks[0], name) for name in members})
        if model is DdpgSettings:
            recipes = {name: resolved(tasks[0], first, recipe=name) for name in RECIPES}
            yield from changes("Recipe", by_task[tasks[0]], recipes)


def settings() -> str:
    configs = {task: EnvConfig.resolve(task, {}) for task in TASKS}
    fixed = ScenarioOptions.model_fields.keys() - {"episode_slots"}
    sections = [
        *environment_sections(configs),
        *agent_sections(configs),
        "## Study files",
        "The keys of a [study](studies.md), besides [`extends`](studies.md#sharing-runs).",
        fields(Definition),
        "### Figures",
        fields(Figure),
        "## External scenarios",
        "Keywords of [`scenario_env`](own-scenarios.md) and [`attach`](ns3-ai-and-ns3-gym.md), or `--set`.",
        fields(LaunchSettings),
        "### scenario_env",
        fields(OwnSettings, without=LaunchSettings.model_fields),
        "### attach",
        fields(AttachSettings, without=LaunchSettings.model_fields),
        "### In train and eval",
        fields(ScenarioOptions, without=fixed),
    ]
    return "\n\n".join(sections)


def commands() -> str:
    group: Any = typer.main.get_command(app)
    sections = [
        get_docs_for_click(
            obj=command, ctx=typer.Context(command, help_option_names=[]), indent=1, call_prefix="v2xlab"
        )
        for command in group.commands.values()
        if not command.hidden
    ]
    return "".join(sections).replace("**Usage**:\n\n```console\n$ ", "```text\n").rstrip()


PAGES = {Path(__file__).with_name("settings.md"): settings, Path(__file__).with_name("commands.md"): commands}


def current(page: Path) -> str:
    """The page as it should be: its own text down to `MARK`, and then what the code says."""
    return f"{page.read_text('utf-8').partition(MARK)[0]}{MARK}\n{PAGES[page]()}\n"


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(current(path), "utf-8")
