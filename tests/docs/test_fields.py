"""docs/fields.md against the classes that it describes."""

import re
from pathlib import Path

import pytest

import v2xlab
from v2xlab.bridge.tasks.broadcast.model import BroadcastOracle, BroadcastView, Packets, Sensed
from v2xlab.bridge.tasks.downlink.model import DownlinkOracle, DownlinkView
from v2xlab.bridge.tasks.platoon.model import PlatoonOracle, PlatoonView

PAGE = Path(__file__).parents[2] / "docs" / "fields.md"
OF_TASKS = [PlatoonView, PlatoonOracle, DownlinkView, DownlinkOracle, BroadcastView, Sensed, BroadcastOracle, Packets]
LEFT_OUT = {"settings", "band", "slot", "deadline", "main_metrics"}  # the first three stand once, for all views


@pytest.mark.parametrize("kind", [*OF_TASKS, v2xlab.Step, v2xlab.Batch, v2xlab.Spec])
def test_a_table_names_its_class_s_fields(kind):
    (table,) = [part for part in PAGE.read_text("utf-8").split("\n\n") if part.startswith(f"| `{kind.__name__}`")]
    named = {name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert kind.__annotations__.keys() - LEFT_OUT <= named <= {*kind.__annotations__, *dir(kind)}
