"""Tasks: what agents see, what they may do and how they are scored. Each runs on every radio."""

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.names import lookup
from v2xlab.bridge.tasks.base import Task, TaskSettings

TASKS = {
    "platoon": "v2xlab.bridge.tasks.platoon.task:PlatoonTask",
    "downlink": "v2xlab.bridge.tasks.downlink.task:DownlinkTask",
    "broadcast": "v2xlab.bridge.tasks.broadcast.task:BroadcastTask",
}


def task_class(name: str | type[Task]) -> type[Task]:
    """One of `TASKS`, a user's `file.py:Class`, or the class itself."""
    found = lookup("task", name, TASKS) if isinstance(name, str) else name
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise ConfigError(f"{name} is not a task: make it a subclass of v2xlab.SimpleTask or v2xlab.Task.")
    if found.__abstractmethods__:
        raise ConfigError(f"{name} is incomplete: define {', '.join(sorted(found.__abstractmethods__))}.")
    if not (isinstance(found.Settings, type) and issubclass(found.Settings, TaskSettings)):
        raise ConfigError(f"The Settings of {name} must be a subclass of v2xlab.TaskSettings.")
    return found
