"""ns-3's own MAC schedulers, as baselines on the radio `ns3-lte`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from v2xlab.agents.schedulers.downlink import Scheduler
from v2xlab.bridge.contracts import Ints, Step


class _InStack(Scheduler):
    """The scheduler in the stack decides. Of these actions the radio takes only the power of a block in use."""

    sees = "view"  # as far as results go: it knows its own cell's queues and CQI

    def act(self, step: Step, seen: object, explore: bool) -> Ints:
        return step.mask.shape[-1] - 1 - step.mask[..., ::-1].argmax(axis=-1)


class ProportionalFair(_InStack):
    """ns-3's PfFfMacScheduler; needs the radio ns3-lte."""

    imposes: ClassVar[Mapping[str, Any]] = {"channel.lte_scheduler": "proportional-fair"}


class RoundRobin(_InStack):
    """ns-3's RrFfMacScheduler; needs the radio ns3-lte."""

    imposes: ClassVar[Mapping[str, Any]] = {"channel.lte_scheduler": "round-robin"}
