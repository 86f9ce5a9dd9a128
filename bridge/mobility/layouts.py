"""Where each vehicle of a layout starts, how fast it drives and which way it turns.

A journey is that of a platoon or of a lone vehicle. A world has J journeys and M vehicles, the platoons' first.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import SLOT_S, Floats, Ints, Traffic
from v2xlab.sumo_maps.network import LEAD_IN_M, SPEED_LIMIT_MPS, Network

_START, _SPEED, _TURNS = range(3)  # what a journey's draws are for
_FIRST_LONE = 2**32  # lone vehicles draw under numbers of their own, whatever the count of platoons
_SPARE_M = 1.0  # of route beyond the layout's end, because SUMO takes a vehicle away just before its route ends

Links = NDArray[np.int16]


class Plan(NamedTuple):
    """The journeys of a batch of layouts. Vehicles are counted world after world, and so are journeys."""

    route: Links  # (W J, L) link numbers; only L depends on the batch and on the layouts' length
    journey: Ints  # (W M,)
    start_m: Floats  # (W M,) along the route's first link
    speed_mps: Floats  # (W M,)


def setbacks_m(network: Network, traffic: Traffic) -> Floats:
    """(P,) how far each leader starts behind the first of its lane, where platoons queue up."""
    if network.queue_gap_m is None:
        return np.zeros(traffic.platoons)
    each_m = traffic.gap_m * (traffic.platoon_size - 1) + network.queue_gap_m
    return np.arange(traffic.platoons) // len(network.starts) * np.float64(each_m)


class Planner:
    """Draws the layouts of `traffic` on `network`."""

    def __init__(self, network: Network, traffic: Traffic) -> None:
        self._traffic = traffic
        self._length_m = np.array([link.length_m for link in network.links])

        # Rows are padded with thresholds that no draw reaches.
        shape = len(network.links), max(map(len, network.successors))
        self._successors, self._thresholds = np.zeros(shape, np.int16), np.ones(shape)
        for number, onward in enumerate(network.successors):
            self._successors[number, : len(onward)] = onward
            self._thresholds[number, : len(onward) - 1] = np.cumsum([network.links[k].probability for k in onward[:-1]])

        lead_ins = np.array([0, *accumulate(len(start.ends) for start in network.starts)], np.int16)
        platoons, lone = np.arange(traffic.platoons), np.arange(traffic.lone_vehicles)
        start = platoons % len(network.starts)
        self._first_lead_in = lead_ins[start]
        self._span_m = self._length_m[lead_ins[start + 1] - 1] - LEAD_IN_M
        self._first_m = LEAD_IN_M - setbacks_m(network, traffic)
        # A queue of platoons makes its draws together.
        self._numbers = np.append(platoons if network.queue_gap_m is None else start, _FIRST_LONE + lone)
        self._journey = np.append(platoons.repeat(traffic.platoon_size), traffic.platoons + lone)
        places = np.tile(np.arange(traffic.platoon_size), traffic.platoons)
        self._behind_m = traffic.gap_m * np.append(places, 0 * lone)

        # All lanes, laid end to end.
        self._stretch_ends_m = np.cumsum([stretch.length_m for stretch in network.stretches])
        self._stretch_link = np.array([stretch.link for stretch in network.stretches], np.int16)
        self._stretch_shift_m = np.array([s.from_m + s.length_m for s in network.stretches]) - self._stretch_ends_m

    def draw(self, seed: int, layouts: Ints, slots: int) -> Plan:
        """The journeys of `layouts` (W,), with routes that last for `slots` slots."""
        traffic, platoons = self._traffic, self._traffic.platoons
        keys = draws.derive(draws.layout_keys(seed, layouts, draws.Stream.PLACEMENT)[:, None], self._numbers)
        spread_mps = traffic.max_speed_mps - traffic.min_speed_mps
        speed_mps = traffic.min_speed_mps + spread_mps * draws.uniform(draws.derive(keys, _SPEED))
        speed_mps[speed_mps < np.finfo(np.float64).smallest_normal] = 0  # SUMO cannot parse these

        share = draws.uniform(draws.derive(keys, _START))
        link, first_m = np.empty(share.shape, np.int16), np.empty(share.shape)
        link[:, :platoons], first_m[:, :platoons] = self._place_leaders(share[:, :platoons])
        if traffic.lone_vehicles:
            link[:, platoons:], first_m[:, platoons:] = self._place_lone(share[:, platoons:])

        reach_m = first_m + speed_mps * (slots * SLOT_S)
        if traffic.driven:
            reach_m[:, :platoons] = first_m[:, :platoons] + SPEED_LIMIT_MPS * (slots * SLOT_S)
        return Plan(
            route=self._routes(keys.ravel(), link.ravel(), reach_m.ravel()),
            journey=(np.arange(len(layouts))[:, None] * len(self._numbers) + self._journey).ravel(),
            start_m=(first_m.take(self._journey, 1) - self._behind_m).ravel(),
            speed_mps=speed_mps.take(self._journey, 1).ravel(),
        )

    def _place_leaders(self, share: Floats) -> tuple[Links, Floats]:
        along_m = self._first_m + self._span_m * share
        link = np.broadcast_to(self._first_lead_in, along_m.shape)
        while (beyond := along_m > self._length_m[link]).any():
            link = link + beyond
        return link, along_m

    def _place_lone(self, share: Floats) -> tuple[Links, Floats]:
        if self._traffic.evenly:
            share = (np.arange(share.shape[1]) + share) / share.shape[1]
        along_m = share * self._stretch_ends_m[-1]
        stretch = self._stretch_ends_m.searchsorted(along_m)
        return self._stretch_link.take(stretch), along_m + self._stretch_shift_m.take(stretch)

    def _routes(self, keys: draws.Keys, link: Links, reach_m: Floats) -> Links:
        route, turns = [link], draws.derive(keys, _TURNS)
        missing_m = reach_m + _SPARE_M - self._length_m.take(link)
        while (missing_m > 0).any():
            if self._successors.shape[1] == 1:
                link = self._successors.take(link)
            else:
                choice = draws.uniform(draws.derive(turns, len(route)))
                link = self._successors[link, (choice[:, None] > self._thresholds.take(link, 0)).sum(-1)]
            route.append(link)
            missing_m -= self._length_m.take(link)
        return np.stack(route, -1)
