"""The DDPG family's settings. The defaults are our tuned recipe; `recipe=paper` changes them to the paper's."""

from typing import Any, Literal

from pydantic import Field

from v2xlab.agents.base import AgentSettings
from v2xlab.agents.learners.networks import Widths

_PAPER = {
    "head": "tanh",
    "shared": False,
    "actor_widths": (1024, 512),
    "local_widths": (512, 256),
    "global_widths": (1024, 512, 256),
    "gamma": 0.99,
    "tau": 0.005,
    "batch": 64,
    "replay_slots": 50_000,
    "slots_per_update": 1,
    "warm_up_slots": 64,
    "actor_rate": 1e-4,
    "critic_rate": 1e-3,
    "final_rate_share": 1.0,
    "head_start": 0,
    "standardise_rewards": False,
    "huber": False,
    "saturation_penalty": 0.0,
}
# The paper's prose gives other figures than its table of parameters.
_PAPER_PROSE = {"actor_widths": (300, 400), "local_widths": (300, 400), "global_widths": (300, 400)}
# A network that runs once for each choice gets more out of a sample, and costs more.
BY_CHOICE = {
    "actor_widths": (32, 32),
    "local_widths": (32, 32),
    "global_widths": (32, 32),
    "batch": 32,
    "replay_slots": 25_600,
    "head_start": 100,
    "temperature_start": 0.02,
    "temperature_end": 0.002,
}
RECIPES: dict[str, dict[str, Any]] = {
    "tuned": {},
    "paper": _PAPER,
    "paper-prose": _PAPER | _PAPER_PROSE | {"batch": 100, "actor_rate": 1e-3, "noise": 0.1, "smoothing": 0.1},
}


class DdpgSettings(AgentSettings):
    recipe: Literal["tuned", "paper", "paper-prose"] = Field("tuned", description="The defaults of all the others.")
    head: Literal["softmax", "tanh"] = Field("softmax", description="Discrete actions, or the paper's continuous ones.")
    shared: bool = Field(True, description="All agents use one actor and one set of local critics.")
    actor_widths: Widths = Field((64, 64), description="The actor's hidden layers.")
    local_widths: Widths = Field((64, 64), description="The local critics' hidden layers.")
    global_widths: Widths = Field(
        (64, 64, 64),
        description="The global critics' hidden layers; under softmax the first runs for each agent and is summed.",
    )
    beta: float = Field(0.95, ge=0, le=1, description="Weight of the twin minimum in the cascaded target.")
    snapshots: int = Field(3, ge=1, le=32, description="Targets of the third critic that are averaged.")
    delay: int = Field(2, ge=1, le=100, description="Updates of the global critics to one of everything else.")
    global_weight: float = Field(1.0, ge=0, description="Of the global critic against the local ones, for the actor.")
    gamma: float = Field(ge=0, le=1, description="The discount; by default the task's.")
    tau: float = Field(0.02, gt=0, le=1, description="Step of the target networks.")
    batch: int = Field(128, ge=1, le=65_536, description="Slots of one world in an update.")
    replay_slots: int = Field(150_000, ge=1, description="The replay's capacity; it never passes 1 GiB.")
    slots_per_update: int = Field(64, ge=1, description="Slots between updates, summed over worlds.")
    warm_up_slots: int = Field(3200, ge=0, description="Slots played before the first update.")
    head_start: int = Field(400, ge=0, description="Updates of the critics before the actor's first.")
    actor_rate: float = Field(1e-3, gt=0, le=1, description="The actor's learning rate.")
    critic_rate: float = Field(2e-3, gt=0, le=1, description="The critics' learning rate.")
    final_rate_share: float = Field(0.05, ge=0, le=1, description="Rates fall to this share over the second half.")
    standardise_rewards: bool = Field(True, description="Centre and scale the rewards by those in the replay.")
    huber: bool = Field(True, description="Huber's loss for the critics, in place of the squared error.")
    temperature_start: float = Field(0.1, gt=0, description="softmax: the pull towards the prior at first.")
    temperature_end: float = Field(0.005, gt=0, description="softmax: what that pull falls to, geometrically.")
    prior: bool = Field(True, description="softmax: start from the task's suggestion of where to explore.")
    counterfactuals: int = Field(224, ge=1, description="softmax: samples x agents in the actor's global term.")
    noise: float = Field(0.3, ge=0, description="tanh: deviation of the exploration noise.")
    smoothing: float = Field(0.2, ge=0, description="tanh: deviation of the target action's noise, clipped at 0.5.")
    saturation_penalty: float = Field(0.05, ge=0, description="tanh: weight of the squared outputs before tanh.")
    bfloat16: bool = Field(False, description="Updates in half precision: faster only on a processor that has it.")
