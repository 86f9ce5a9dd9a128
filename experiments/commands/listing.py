"""`v2xlab list`: the names that other commands take."""

from typing import Any

from pydantic_core import to_jsonable_python

from v2xlab import agents
from v2xlab.bridge.mobility import MAPS, MOBILITIES
from v2xlab.bridge.radio import RADIOS
from v2xlab.bridge.tasks import TASKS, task_class
from v2xlab.experiments import terminal
from v2xlab.experiments.runs.pretrained import pretrained
from v2xlab.experiments.sweeps.definition import built_in_studies
from v2xlab.experiments.texts import value_text


def list_names(as_json: bool) -> None:
    tasks = {
        name: {
            "agents": agents.suitable_names(name),
            "pretrained": list(pretrained(name)),
            "presets": list(task_class(name).presets),
            "settings": _defaults(name),
        }
        for name in TASKS
    }
    presets = list(dict.fromkeys(preset for name in TASKS for preset in task_class(name).presets))
    names = {"radios": RADIOS, "mobilities": MOBILITIES, "maps": MAPS, "presets": presets}
    names["studies"] = built_in_studies()
    if as_json:
        terminal.print_json({"tasks": tasks} | names)
        return
    for name in TASKS:
        print(f"Task {name}\nAgents: {', '.join(agents.suitable_names(name))}")
        print(f"Presets: {', '.join(task_class(name).presets)}")
        print(f"Pretrained, for eval: {', '.join(pretrained(name)) or 'none'}\n")
        fields = task_class(name).Settings.model_fields
        rows = [[key, value_text(value), fields[key].description or ""] for key, value in _defaults(name).items()]
        terminal.print_table(["setting", "default", ""], rows, text_columns=3)
        print()
    for what, valid in names.items():
        print(f"{what.capitalize()}: {', '.join(valid)}")


def _defaults(task: str) -> dict[str, Any]:
    cls = task_class(task)
    own = {key: value for key, value in cls.defaults({}).items() if key in cls.Settings.model_fields}
    return to_jsonable_python(dict(cls.Settings.parse(own)))
