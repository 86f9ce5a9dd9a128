"""What a map consists of.

A point is the complex number x + iy in metres, so a quarter turn is a product with i. Lanes are parallel to the axes
and the coordinate across one is a multiple of 1/8 m, which floating point holds exactly.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

EAST, NORTH, WEST, SOUTH = 1 + 0j, 1j, -1 + 0j, -1j
LEFT, RIGHT = 1j, -1j

LEAD_IN_M = 10_000.0  # how far a start lane reaches back, so that a platoon of up to this length starts in line
SPEED_LIMIT_MPS = 100.0
_TURN_M = 25.0  # a shorter straight piece only leads across a junction or over to the other side


@dataclass(frozen=True)
class Link:
    """One lane from one choice of route to the next. It is straight or has one corner, and at least 50 m long."""

    shape: tuple[complex, ...]
    probability: float = 1.0  # of being taken by a vehicle that arrives at its first point

    @property
    def length_m(self) -> float:
        return sum(abs(end - begin) for begin, end in pairwise(self.shape))


@dataclass(frozen=True)
class Start:
    """A straight lane on which a leader may start anywhere between `first` and the last of `ends`."""

    first: complex
    ends: tuple[complex, ...]  # the points on it where links begin, in driving order

    def behind(self, distance_m: float) -> complex:
        """The point `distance_m` before `first`."""
        ahead = self.ends[0] - self.first
        return self.first - distance_m * (ahead / abs(ahead))

    @property
    def lead_ins(self) -> tuple[Link, ...]:
        """A link up to each of `ends`, so that a whole platoon starts on one, wherever its leader is."""
        return tuple(Link((self.behind(LEAD_IN_M), end)) for end in self.ends)


@dataclass(frozen=True)
class Stretch:
    """A straight piece of the link numbered `link`, which begins `from_m` along it."""

    link: int
    from_m: float
    begin: complex
    end: complex

    @property
    def length_m(self) -> float:
        return abs(self.end - self.begin)


@dataclass(frozen=True)
class Network:
    """Roads without a dead end. A link leads on to those that begin where it ends."""

    name: str
    roads: tuple[Link, ...]
    starts: tuple[Start, ...]  # platoon p starts on number p, counted round and round
    station: complex  # where a single one stands
    lane_width_m: float
    ends: tuple[complex, ...] = ()  # where a highway is cut off; a town has none
    # If set, platoons that share a start lane queue up on it at one speed, this far from tail to leader.
    queue_gap_m: float | None = None

    @cached_property
    def links(self) -> tuple[Link, ...]:
        """The lead-ins of each start, then the roads. A link's number is its index here."""
        return tuple(link for start in self.starts for link in start.lead_ins) + self.roads

    @cached_property
    def successors(self) -> tuple[tuple[int, ...], ...]:
        """For each link, the numbers of those that it leads on to."""
        leaving = defaultdict(list)
        for number, link in enumerate(self.links):
            leaving[link.shape[0]].append(number)
        return tuple(tuple(leaving[link.shape[-1]]) for link in self.links)

    @cached_property
    def stretches(self) -> tuple[Stretch, ...]:
        """Every lane once, although links that merge share their last piece."""
        pieces = [
            Stretch(number, abs(begin - link.shape[0]), begin, end)
            for number, link in enumerate(self.roads, len(self.links) - len(self.roads))
            for begin, end in pairwise(link.shape)
        ]
        longest = {piece.end: piece for piece in sorted(pieces, key=lambda p: p.length_m) if piece.length_m > _TURN_M}
        return tuple(longest.values())
