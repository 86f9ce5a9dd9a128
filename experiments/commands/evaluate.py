"""`v2xlab eval`: score a scheduler, a pretrained policy or a trained run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from v2xlab import agents
from v2xlab.bridge.envs.kinds import config_class, is_scenario
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import unknown, user_file
from v2xlab.bridge.tasks import TASKS
from v2xlab.experiments import statistics, terminal
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import OF_TRAINING, Plan, for_evaluation
from v2xlab.experiments.runs.pretrained import command, pretrained
from v2xlab.experiments.runs.scoring import Score, score


def evaluate(target: str, agent: str | None, values: dict[str, Any], as_json: bool) -> None:
    with terminal.working():
        plan, folder = plan_of(target, agent, values)
        with terminal.progress(f"Evaluating {user_files.short(plan.agent)}") as advance:
            found = score(plan, folder, advance)
    if as_json:
        terminal.print_json(summary(plan, found))
    else:
        print_scores([(plan, found)])
        for name, profile in found.profiles.items():
            print(f"\n{name}, pooled over the layouts\n")
            rows = [
                [f"{x:g}", "" if y is None else f"{y:.4g}"] for x, y in zip(*profile.pooled().values(), strict=True)
            ]
            terminal.print_table([profile.x_name, profile.y_name], rows)
        print(f"\n{found.slots_per_s:,.0f} slots/s")


def summary(plan: Plan, found: Score) -> dict[str, Any]:
    settings = plan.trial.settings
    return {
        "phase": "evaluation",
        "task": user_files.short(plan.task),
        "agent": user_files.short(plan.agent),
        "sees": agents.agent_class(plan.task, plan.agent).sees,
        **{key: settings[key] for key in ("radio", "mobility", "preset")},
        "sight": plan.config(plan.trial).sight or None,
        "recipe": plan.agent_settings.get("recipe"),
        "seed": plan.seed,
        "episodes": found.episodes,
        "layouts": found.layouts,
        "slots_per_s": found.slots_per_s,
        "metrics": {name: interval.as_json() for name, interval in _intervals(plan, found).items()}
        | {name: profile.pooled() for name, profile in found.profiles.items()},
        "settings": settings | plan.flat() | {"episodes": found.episodes},
        "versions": found.versions,
    }


def print_scores(scored: Sequence[tuple[Plan, Score]], most_metrics: int | None = None) -> None:
    """Agents that met the same layouts, side by side."""
    plan, first = scored[0]
    origin = ", ".join(f"{key} {plan.trial.settings[key]}" for key in ("radio", "mobility", "preset"))
    origin += f", sight {sight}" if (sight := plan.config(plan.trial).sight) else ""
    print(f"\n{user_files.short(plan.task)}: {origin}, seed {plan.seed}")
    print(f"Evaluation: {first.episodes:,} episodes on {first.layouts:,} unseen layouts; means with 95% intervals\n")
    columns, between = [_intervals(*pair) for pair in scored], "\n" if len(scored) > 1 else " "
    names = list(first.by_layout)[:most_metrics]
    rows = [[name, *(between.join(column[name].texts()) for column in columns)] for name in names]
    rows.append(["sees", *(agents.agent_class(one.task, one.agent).sees for one, _ in scored)])
    terminal.print_table(["", *(user_files.short(one.agent) for one, _ in scored)], rows)


def _intervals(plan: Plan, found: Score) -> dict[str, statistics.Interval]:
    shares = config_class(plan.task).shares(plan.task)
    return {name: statistics.interval(v, name, name in shares, found.layouts) for name, v in found.by_layout.items()}


def plan_of(target: str, agent: str | None, values: dict[str, Any]) -> tuple[Plan, RunFolder | None]:
    folder = RunFolder(Path(target))
    is_task = (target in TASKS or user_file(target) or is_scenario(target)) and (agent or not folder.exists())
    if is_task or not (folder.path.is_dir() or ("/" in target and not target.endswith(".py"))):
        config_class(target).shares(target)  # refuses an unknown name
        if agent is None:
            raise ConfigError(f"Add --agent, with one of: {', '.join(agents.suitable_names(target))}.")
        if shipped := pretrained(target).get(agent):
            plan = shipped.record.plan.evaluated_with(values)
            terminal.say(f"{agent} is the pretrained policy from: {command(shipped.record.plan)}")
            return plan, shipped
        if not (user_file(agent) or agent.endswith(".py") or agent in agents.agent_names(target)):
            raise unknown("agent", agent, {*agents.agent_names(target), *pretrained(target)})
        plan = Plan.resolve(target, agent, for_evaluation(values))
        if unused := [key for key in values if key.startswith("train.") or key in OF_TRAINING]:
            raise ConfigError(f"{unused[0]} is a setting of training, and eval trains nothing. Leave it out.")
        return plan, None
    plan = folder.unpacked(folder.record.plan)
    if agent is not None and user_files.short(agent) != user_files.short(plan.agent):
        raise ConfigError(f"{target} holds {user_files.short(plan.agent)}, not {agent}. Leave --agent out.")
    return plan.evaluated_with(values), folder
