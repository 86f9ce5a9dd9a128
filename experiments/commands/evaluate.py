"""`v2xlab eval`: score a scheduler, a pretrained policy or a trained run."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from v2xlab import agents
from v2xlab.bridge.envs.kinds import config_class
from v2xlab.experiments import statistics, terminal, texts
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.choosing import plan_of
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.runs.scoring import Score, score


def evaluate(target: str, agent: str | None, values: dict[str, Any], as_json: bool, links: Path | None = None) -> None:
    with terminal.working(), ExitStack() as stack:
        plan, folder = plan_of(target, agent, values)
        tap = None
        if links:
            from v2xlab.experiments.link_table import saved_as  # pandas is slow to import

            tap = stack.enter_context(saved_as(links))
        with terminal.progress(f"Evaluating {user_files.short(plan.agent)}") as advance:
            found = score(plan, folder, advance, tap.watch if tap else None)
    if tap:
        terminal.say(f"Links: {links}, {tap.rows:,} rows")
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
        "path_loss": None,
        **texts.origin(settings),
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
    origin = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in texts.origin(plan.trial.settings).items())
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
