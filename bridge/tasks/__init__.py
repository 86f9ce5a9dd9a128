"""Tasks: what agents see, what they may do and how they are scored. Each runs on every radio."""

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import lookup
from v2xlab.bridge.tasks.base import Task

TASKS = {
    "platoon": "v2xlab.bridge.tasks.platoon.task:PlatoonTask",
    "downlink": "v2xlab.bridge.tasks.downlink.task:DownlinkTask",
    "broadcast": "v2xlab.bridge.tasks.broadcast.task:BroadcastTask",
}


def task_class(name: str) -> type[Task]:
    """One of `TASKS`, or a user's `file.py:Class`."""
    found = lookup("task", name, TASKS)
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise ConfigError(f"{name} is not a task: make it a subclass of v2xlab.Task.")
    return found
