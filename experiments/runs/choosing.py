"""What a user means by a task and an agent, or by a folder: a scheduler, a pretrained policy or a trained run."""

from pathlib import Path
from typing import Any

from v2xlab import agents
from v2xlab.bridge.envs.kinds import config_class, is_scenario
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import unknown, user_file
from v2xlab.bridge.tasks import TASKS
from v2xlab.experiments import terminal
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import OF_TRAINING, Plan, for_evaluation
from v2xlab.experiments.runs.pretrained import command, pretrained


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
