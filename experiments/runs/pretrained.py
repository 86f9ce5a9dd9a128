"""The policies that ship with the package: run folders, cut down to their record and their policy."""

import json
import shlex
from pathlib import Path

from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import Plan

SHIPPED = Path(__file__).parents[1] / "pretrained"


def pretrained(task: str) -> dict[str, RunFolder]:
    """A task's shipped policies by name."""
    return {path.name: RunFolder(path) for path in sorted(SHIPPED.glob("*/*")) if path.parent.name == task}


def command(plan: Plan) -> str:
    """The command line that trains the policy of `plan` again."""
    assert plan.training is not None
    default = Plan.resolve(plan.task, plan.agent, {})
    assert default.training is not None
    own = {f"agent.{key}": value for key, value in plan.agent_settings.items() if value != default.agent_settings[key]}
    settings, usual = plan.config(plan.training).flat(), default.config(default.training).flat()
    own |= {key: value for key, value in settings.items() if value != usual[key]}
    words = ["v2xlab", "train", plan.task, "--agent", plan.agent, "--seed", str(plan.seed)]
    words += ["--slots", str(plan.training.slots)]
    for key, value in own.items():
        words += ["--set", f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
    return shlex.join(words)
