"""What a learner may need of a task. Each gives the reason for `refuses` where the task lacks it."""

from v2xlab.bridge.contracts import Spec


def discrete_actions(spec: Spec) -> str | None:
    return None if spec.choices[0] else "its actions are discrete; for continuous ones use ddpg"


def fixed_team(spec: Spec) -> str | None:
    return None if spec.fixed_team else "it needs the same agents in every slot"
