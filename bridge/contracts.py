"""What mobilities, radios, tasks and agents hand to each other.

Axes: W worlds, N node rows, T transmissions, R receivers of each, S subchannels, Q node pairs, A agent rows,
H choices among K in a discrete action, C reward parts. Nodes are addressed by row; -1 is an empty index.
Arrays are never changed after they are handed over, by either side, so anyone may keep them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

SLOT_S = 1e-3
MOBILITY_STEP_SLOTS = 100
FIRST_EVALUATION_LAYOUT = 2**40  # training counts up from 0
RESOURCE_BLOCK_HZ = 180e3
CONTROL_BLOCKS = 2  # the resource blocks of a packet's control message

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Command = Mapping[str, NDArray[Any]]
"""An action in physical units: named arrays that lead with (W, A). Each task documents its own."""
Action = NDArray[Any] | Command
Form = Literal["discrete", "continuous", "command"]


class Kind(IntEnum):
    VEHICLE = 0
    STATION = 1  # a roadside unit or base station


class Outcome(IntEnum):
    LOST = 0  # fewer bits arrived than were offered, or none was offered
    OK = 1
    HEADER_ONLY = 2  # the control message was decoded, and the data was not
    TOO_WEAK = 3  # below the receiver's sensitivity
    HALF_DUPLEX = 4  # the receiver was sending


class Feature(Enum):
    """What a task may need of a radio; the value is how an error puts it."""

    PROMPT_REPORTS = "each slot's result before the next slot"
    COMING_FADING = "the coming slot's fading"
    SIDELINK = "vehicles that send"


@dataclass(frozen=True)
class Band:
    """The spectrum that a task may use."""

    subchannels: int
    subchannel_hz: float
    noise_mw: float  # in one subchannel


@dataclass(frozen=True)
class Traffic:
    """The vehicles and stations that a task asks of the mobility. A user's scenario brings its own lone vehicles."""

    platoons: int = 0
    platoon_size: int = 1
    gap_m: float = 1.0  # antenna to antenna, along the road
    min_speed_mps: float = 15.0
    max_speed_mps: float = 15.0
    driven: bool = False  # the task gives the platoons' speeds at every step
    density_per_km: float = 0.0  # of lone vehicles, all lanes together
    road_m: float = 5000.0  # the highway's length; times the density, the lone vehicles of any built-in map
    stations: int = 1
    stations_m: tuple[float, ...] = ()  # how far along the highway each stands; evenly spread if empty
    evenly: bool = False  # on a built-in map each lone vehicle starts in its own equal stretch of lane, not anywhere

    @property
    def lone_vehicles(self) -> int:
        return round(self.density_per_km * self.road_m / 1000)

    @property
    def vehicles(self) -> int:
        """On a built-in map."""
        return self.platoons * self.platoon_size + self.lone_vehicles


@dataclass(frozen=True)
class Terrain:
    """What a map holds besides nodes. Points are (x, y) in the coordinates of `Scene.position_m`."""

    highway: bool = False  # else urban
    # What decides the line of sight: streets parallel to the axes, nothing, or `blocked` by one of the last two.
    sight: Literal["axes", "open", "buildings", "road graph"] = "axes"
    blocked: Callable[[Floats, Floats], Bools] | None = None  # (Q,) from both ends (Q, 2) of each link
    roads: Sequence[Floats] = ()  # the centre line of every lane, each (points, 2)
    buildings: Sequence[Floats] = ()  # outlines, each (points, 2)
    ends_m: Sequence[tuple[float, float]] = ()  # where a road that stands for an endless one is cut off

    @property
    def from_map(self) -> bool:
        """Whether `blocked` decides the line of sight, as on a user's map, and not a rule."""
        return self.sight not in ("axes", "open")


class Scene(NamedTuple):
    """Where every node is at the start of `slot`."""

    slot: int
    node_id: Ints  # (W, N) below 2**31, never reused within a layout; -1 in an empty row
    kind: Ints  # (W, N) a `Kind`
    group: Ints  # (W, N) the platoon, or -1; a platoon's rows run from its leader backwards
    position_m: Floats  # (W, N, 3) of the antenna
    speed_mps: Floats  # (W, N)
    heading_deg: Floats  # (W, N) clockwise from north, as in SUMO
    odometer_m: Floats  # (W, N) driven since the layout began
    terrain: Terrain = Terrain()
    events: Mapping[str, Ints] = {}  # each (W,), counted since the layout began: on a user's map teleports and parkings

    def pairs_within(self, range_m: float) -> Ints:
        """(2, P) each pair of nodes within `range_m` on the ground, as places in the flattened (W, N), lower first."""
        from scipy.spatial import KDTree

        present, rows = np.flatnonzero(self.node_id >= 0), max(self.node_id.shape[1], 1)
        # Worlds are stacked out of each other's range, so that one tree serves them all.
        points = np.column_stack([self.position_m.reshape(-1, 3)[present, :2], present // rows * (2 * range_m + 1)])
        return present.take(KDTree(points).query_pairs(range_m, output_type="ndarray").T)

    def neighbours(self, range_m: float) -> Ints:
        """(W, N, most) the rows within `range_m` of each node on the ground, in rising order and then -1."""
        (worlds, rows), (a, b) = self.node_id.shape, self.pairs_within(range_m)
        node, other = np.divmod(np.sort(np.concatenate([a * rows + b % rows, b * rows + a % rows])), rows)
        counts = np.bincount(node, minlength=worlds * rows)
        found = np.full((worlds * rows, counts.max(initial=0)), -1)
        found[node, np.arange(len(node)) - (counts.cumsum() - counts)[node]] = other
        return found.reshape(worlds, rows, -1)


class Sent(NamedTuple):
    """One slot's transmissions. T and R may vary by slot, and a node may fill several rows."""

    tx: Ints  # (W, T)
    bits: Floats  # (W, T) offered
    power_mw: Floats  # (W, T, S); a row of zeros sends nothing, but its receivers still measure
    rx: Ints  # (W, T, R)
    # With transport blocks: (W, T) the scheme of a packet that arrives whole or not at all. None leaves it to the
    # radio, which then carries as many of the bits as the block holds.
    mcs: Ints | None = None


class Report(NamedTuple):
    """What became of the transmissions of `slot`. An empty receiver has no signal, and noise alone."""

    slot: int
    bits: Floats  # (W, T, R) delivered, at most those offered
    outcome: NDArray[np.int8]  # (W, T, R) an `Outcome`
    signal_mw: Floats  # (W, T, R, S)
    interference_mw: Floats  # (W, T, R, S) noise plus every other row's signal, on all subchannels
    sinr: Floats  # (W, T, R, S) linear
    sensed_mw: Floats | None  # (W, N, S) noise plus all that other nodes sent, if the task asked for it
    # (W, T, R, S) noise plus other nodes' signals alone, from a radio whose `Gains.now` is too rough to work that out.
    from_others_mw: Floats | None = None


class Gains(NamedTuple):
    """Received over transmitted power, antennas and noise figure included; 0 for an empty or a self pair."""

    mean: Floats  # (W, Q) path loss and shadowing
    now: Floats  # (W, Q, S) with the coming slot's fading; without `COMING_FADING`, an estimate from reports


GainsOf = Callable[[Ints], Gains]
"""`Radio.gains`, as a task receives it."""


class Rewards(NamedTuple):
    """What a `reward_fn` returns when it tells critics more than one reward per agent."""

    reward: Floats  # (W, A) for learners that take a single reward
    parts: Floats  # (W, A, C) each agent's own objectives
    team: Floats  # (W,)


class Step(NamedTuple):
    """What agents get before deciding in `slot`; the rewards are those of the slot before.

    Unless the team is fixed, A may grow from step to step, and a row may change hands after its agent's final step.
    """

    slot: int  # counted from the start of the layout
    layout: Ints  # (W,)
    obs: NDArray[np.float32]  # (W, A, ...)
    mask: Bools  # (W, A, H, K) the discrete choices that are of any use
    agent_id: Ints  # (W, A)
    acting: Bools  # (W, A)
    reward: Floats  # (W, A)
    terminated: Bools  # (W, A)
    truncated: Bools  # (W, A)
    parts: Floats  # (W, A, C) each agent's own objectives, for local critics
    team: Floats  # (W,) for joint critics
    # On a radio that reports late: the rewards of each earlier decision whose results have just come in, oldest first.
    # The three fields above hold their sum.
    settled: tuple[Rewards, ...] | None = None


class Profile(NamedTuple):
    """A metric that is a curve: at each `x`, `total` over `counted`. Both add up over worlds and episodes."""

    x_name: str  # with its unit, such as "distance_m"
    y_name: str
    x: Floats  # (X,)
    total: Floats  # (W, X)
    counted: Floats  # (W, X)

    def pooled(self) -> dict[str, list[Any]]:
        """Over all worlds, as JSON holds it: None where nothing was counted."""
        sums = zip(self.total.sum(axis=0).tolist(), self.counted.sum(axis=0).tolist(), strict=True)
        return {self.x_name: self.x.tolist(), self.y_name: [total / count if count else None for total, count in sums]}


@dataclass(frozen=True)
class Spec:
    """The shapes of a task: all that a learner knows about it."""

    agents: int  # A
    obs_shape: tuple[int, ...]
    choices: tuple[int, int]  # (H, K); (0, 0) if all actions are continuous
    controls: int  # the length of a continuous action, each value in [-1, 1]
    parts: int  # C
    episode_slots: int
    fixed_team: bool  # the same agents act in every slot, as joint critics need
    deadline: bool  # the time left is observed and nothing counts after it, so values end with the episode
    prior_logits: Floats  # (H, K) where exploration should start
    discount: float = 0.99  # the shortest horizon that does the reward justice: a learner's default
    prior_weights: Floats | None = None  # (*obs_shape, H, K) what each observed value adds to those logits
    # The observation is (H, K, F), with F features of each choice, so that one small network can score them all.
    # `prior_weights` is then (F,).
    obs_by_choice: bool = False
    main_metrics: int = 3  # how many of the task's metrics, from the first, a trained run's summary shows
