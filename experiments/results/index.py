"""The runs that are meant to exist, by entry, point and seed, and the figures to draw of them."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from v2xlab import agents
from v2xlab.bridge.names import Settings
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.plan import BATCHING, Plan
from v2xlab.experiments.texts import value_text

HEADLINE_METRICS = 3  # a task gives its main ones first


class Figure(Settings):
    name: str = Field(pattern=r"^\w[\w.-]{0,99}$", description="Of its files, `figures/NAME.pdf` and `.png`.")
    x: str = Field(description="A swept setting; 'training' for learning curves, 'agent' for one point each.")
    y: str = Field(description="A metric, or in learning curves `learner.NAME`. One that is a curve takes x='agent'.")
    where: dict[str, Any] = Field(default={}, description="Swept settings, each with the value or values to keep.")
    agents: list[str] | None = Field(default=None, description="The entries to draw; all by default.")
    yscale: Literal["linear", "log"] = Field(default="linear", description="Of the vertical axis.")
    ymin: float | None = Field(default=None, description="Where the metric's axis begins; by default below all data.")
    ymax: float | None = Field(default=None, description="Where it ends; by default above all data.")
    xlabel: str | None = Field(default=None, description="By default the name with its unit.")
    ylabel: str | None = Field(default=None, description="By default the name with its unit.")
    caption: str = Field(default="", description="Shown with the figure in the report.")

    @model_validator(mode="after")
    def _axis_is_possible(self) -> Self:
        ends = [end for end in (0.0 if self.yscale == "log" else None, self.ymin, self.ymax) if end is not None]
        if ends != sorted(set(ends)):
            raise ValueError(f"The figure {self.name} needs ymin below ymax, and both above 0 if yscale is 'log'.")
        return self

    def shows(self, cell: "Cell") -> bool:
        """A setting that the cell's entry does not have, such as a learner's for a scheduler, excludes nothing."""
        found = [(cell.point[key], wanted) for key, wanted in self.where.items()]
        kept = all(own in (None, wanted) or (isinstance(wanted, list) and own in wanted) for own, wanted in found)
        return kept and (self.agents is None or cell.label in self.agents)


class Cell(BaseModel):
    """One entry at one point of the swept settings."""

    label: str
    algorithm: str
    sees: str
    learner: bool
    point: dict[str, Any]  # None for a setting that the entry does not have
    settings: dict[str, Any]  # `Plan.flat()`, less what the index holds for all cells
    bounds: dict[str, float]
    runs: dict[int, str]  # each seed's "POLICY/TRIAL"
    sight: str = ""  # what decided the line of sight, where that was recorded

    @property
    def title(self) -> str:
        return ", ".join([self.label, *(f"{k}={value_text(v)}" for k, v in self.point.items() if v is not None)])

    @classmethod
    def of(cls, label: str, plan: Plan, packed: Plan, point: dict[str, Any], seeds: list[int]) -> Self:
        seeded = [packed.model_copy(update={"seed": seed}) for seed in seeds]
        config = plan.config(plan.trial)
        return cls(
            label=label,
            algorithm=packed.agent,
            sees=agents.agent_class(plan.task, plan.agent).sees,
            learner=plan.training is not None,
            point=point,
            settings=packed.flat(),
            bounds=config.bounds(),
            sight=config.sight,
            runs={one.seed: f"{one.policy_id()}/{one.trial_id()}" for one in seeded},
        )


class Index(BaseModel):
    """Every run that is meant to exist, finished or not."""

    title: str
    task: str
    quick: bool = False
    reference: str  # the entry that the others are subtracted from
    shares: list[str]
    swept: list[str] = []
    figures: list[Figure] = []
    store: str | None = None  # where a study's runs are, from the index's folder
    metrics: list[str] = []
    profiles: dict[str, tuple[str, str]] = {}  # the metrics that are curves, with the names of their axes
    chosen: list[str] = []  # a study's own `headline`
    versions: list[dict[str, str]] = []  # each distinct set among the finished runs
    common: dict[str, Any] = {}
    cells: list[Cell]

    @property
    def headline(self) -> list[str]:
        """The metrics of the default figures and of the printed and LaTeX tables."""
        return self.chosen or self.metrics[:HEADLINE_METRICS]

    @property
    def runs(self) -> set[str]:
        return {run for cell in self.cells for run in cell.runs.values()}

    def settings(self, cell: Cell) -> dict[str, Any]:
        return self.common | cell.settings

    def compact(self) -> Self:
        """With the settings that all cells agree on held once."""
        first, *others = every = [self.settings(cell) for cell in self.cells]
        common = {k: v for k, v in first.items() if all(k in other and other[k] == v for other in others)}
        cells = [
            cell.model_copy(update={"settings": {key: value for key, value in own.items() if key not in common}})
            for cell, own in zip(self.cells, every, strict=True)
        ]
        return self.model_copy(update={"common": common, "cells": cells})


def point_of(settings: dict[str, Any], swept: list[str]) -> dict[str, Any]:
    """The values that `Plan.flat()` gives to swept keys, written as in a study file."""

    def value(key: str) -> Any:
        if key in BATCHING or key.startswith("train."):
            plain = key.removeprefix("train.")
            return settings.get(f"train.{plain}", settings.get(plain)) if "slots" in settings else None
        return settings.get(key.removeprefix("evaluate."))

    return user_files.short({key: value(key) for key in swept})
