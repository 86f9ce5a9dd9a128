"""A run's folder: what is where in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.versions import versions

RECORD = "run.json"
POLICY = "policy.safetensors"  # written last: training is over once it exists
PROGRESS = "resume.safetensors"
CURVE = "training.csv"
EVENTS = "tensorboard"
EVALUATIONS = "evaluations"


class Record(BaseModel):
    plan: Plan  # packed: it refers to the user's files from inside the folder
    versions: dict[str, str]


def pack(plan: Plan) -> tuple[Plan, dict[str, bytes]]:
    """The plan as a folder stores it, and the user's files that it refers to."""
    values, copies = user_files.packed(plan.model_dump())
    return Plan.model_validate(values), copies


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @cached_property
    def record(self) -> Record:
        if not self.exists():
            raise ConfigError(f"{self.path} is not a run: it has no {RECORD}. Name the --out of `v2xlab train`.")
        return files.read_record(self.path / RECORD, Record)

    def exists(self) -> bool:
        return (self.path / RECORD).is_file()

    def is_trained(self) -> bool:
        return (self.path / POLICY).is_file()

    def fill(self, packed: Plan, copies: Mapping[str, bytes]) -> None:
        """Write whatever is absent of the plan and the user's files."""
        if not self.exists():
            stage = packed.training or packed.trial
            files.write_record(self.path / RECORD, Record(plan=packed, versions=versions(stage.settings)))
        for name, content in copies.items():
            if not (self.path / name).is_file():
                files.write(self.path / name, content)

    def unpacked(self, packed: Plan) -> Plan:
        """A plan that can run from anywhere, with this folder's copies of the user's files."""
        return Plan.model_validate(user_files.unpacked(packed.model_dump(), self.path))

    def evaluation(self, name: str) -> Path:
        return self.path / EVALUATIONS / f"{name}.safetensors"
