"""The built-in agents of each task. They are named as `module:Class`, so that listing them imports none."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

_DDPG = "v2xlab.agents.learners.ddpg.variants"
_DOWNLINK = "v2xlab.agents.schedulers.downlink"
_PLATOON = "v2xlab.agents.schedulers.platoon"

LEARNERS = {
    "cmaddpg": f"{_DDPG}:Cmaddpg",
    "maddpg-global": f"{_DDPG}:MaddpgGlobal",
    "maddpg-decentralized": f"{_DDPG}:MaddpgDecentralized",
    "ddpg-centralized": f"{_DDPG}:DdpgCentralized",
    "maddpg": f"{_DDPG}:Maddpg",
    "ddpg": f"{_DDPG}:MaddpgDecentralized",
    "option-critic": "v2xlab.agents.learners.option_critic:OptionCritic",
    "qmix": "v2xlab.agents.learners.qmix:Qmix",
    "mappo": "v2xlab.agents.learners.mappo:Mappo",
}
# Settings that put another scheduler in the agent's place, each with the value that does not. They say who plays, and
# not in what scenario, so only an agent's `imposes` may change them.
RESERVED = {"channel.lte_scheduler": "agent"}


class Lineup(NamedTuple):
    """One task's agents. The defaults are those of a user's task."""

    schedulers: Mapping[str, str] = {"random": "v2xlab.agents.schedulers.uniform:Uniform"}
    baselines: tuple[str, ...] = ("random",)  # shown beside a trained agent
    baselines_on: Mapping[str, tuple[str, ...]] = {}  # by radio, where they differ
    learners: Collection[str] = LEARNERS.keys()  # the others refuse the task, but to ask them would load torch

    @property
    def agents(self) -> dict[str, str]:
        return {**LEARNERS, **self.schedulers}


_LINEUPS = {
    "platoon": Lineup(
        schedulers={
            "random": f"{_PLATOON}:Random",
            "round-robin": f"{_PLATOON}:Paced",
            "cam-first": f"{_PLATOON}:CamFirst",
            "underlay": f"{_PLATOON}:Underlay",
            "greedy": "v2xlab.agents.schedulers.platoon_greedy:Greedy",
        },
        baselines=("random", "round-robin", "greedy"),
    ),
    "downlink": Lineup(
        schedulers={
            "random": f"{_DOWNLINK}:Random",
            "round-robin": f"{_DOWNLINK}:RoundRobin",
            "least-remaining": f"{_DOWNLINK}:LeastRemaining",
            "earliest-finish": f"{_DOWNLINK}:EarliestFinish",
            "reuse-3": f"{_DOWNLINK}:ReuseThree",
            "max-rate": f"{_DOWNLINK}:MaxRate",
            "proportional-fair": f"{_DOWNLINK}:ProportionalFair",
            "greedy": "v2xlab.agents.schedulers.downlink_greedy:Greedy",
            "ns3-proportional-fair": "v2xlab.agents.schedulers.lte:ProportionalFair",
            "ns3-round-robin": "v2xlab.agents.schedulers.lte:RoundRobin",
        },
        baselines=("random", "proportional-fair", "greedy"),
        # `greedy` lives on the coming fading, which the stack hides.
        baselines_on={"ns3-lte": ("random", "earliest-finish", "ns3-proportional-fair")},
    ),
    "broadcast": Lineup(
        schedulers={
            "random": "v2xlab.agents.schedulers.broadcast:Random",
            "sps": "v2xlab.agents.schedulers.sps:Sps",
            "reuse-distance": "v2xlab.agents.schedulers.broadcast:ReuseDistance",
        },
        baselines=("random", "sps"),
        learners=("mappo",),
    ),
}


def lineup(task: str) -> Lineup:
    return _LINEUPS.get(task, Lineup())
