"""The fallback mobility: each vehicle is at x0 + v t along its route."""

from collections.abc import Sequence

import numpy as np

from v2xlab.bridge.contracts import Traffic
from v2xlab.bridge.mobility.built_in import BuiltInMobility, Motion
from v2xlab.bridge.mobility.layouts import Plan
from v2xlab.sumo_maps.network import Network


class KinematicMobility(BuiltInMobility):
    """The layouts that SUMO drives, in numpy alone."""

    name = "kinematic"

    def __init__(self, network: Network, traffic: Traffic, sites: Sequence[tuple[float, float]] = ()) -> None:
        super().__init__(network, traffic, sites)
        # Link k has the straight pieces 2k and 2k + 1, before and after its corner. They are equal if it has none.
        begins = np.array([(link.shape[0], link.shape[-2]) for link in network.links])
        ends = np.array([(link.shape[1], link.shape[-1]) for link in network.links])
        direction = np.round((ends - begins) / np.abs(ends - begins))  # complex division may miss 1 by a bit
        self._length_m = np.array([link.length_m for link in network.links])
        self._corner_m = np.abs(ends - begins)[:, 0]
        self._direction = direction.ravel()
        self._origin = (ends - direction * np.stack([self._corner_m, self._length_m], -1)).ravel()
        self._heading_deg = (90 - np.angle(self._direction, deg=True)) % 360

    def _depart(self, plan: Plan) -> Motion:
        self._routes, self._start_m = plan.route.ravel(), plan.start_m
        # For each vehicle: its link's index in `_routes`, and the length of the links behind it.
        self._leg = plan.journey * plan.route.shape[1]
        self._passed_m = np.zeros(len(self._leg))
        return self._drive(0)

    def _drive(self, slot: int) -> Motion:
        odometer_m = self._odometer_m
        along_route_m = self._start_m + odometer_m
        length_m = self._length_m.take(self._routes.take(self._leg))
        leaving = along_route_m - self._passed_m > length_m  # no step is long enough to pass a whole link
        self._leg += leaving
        self._passed_m += leaving * length_m

        link, along_m = self._routes.take(self._leg), along_route_m - self._passed_m
        piece = 2 * link + (along_m > self._corner_m.take(link))
        point = self._origin.take(piece) + self._direction.take(piece) * along_m
        return Motion(point.view(np.float64).reshape(-1, 2), self._speed_mps, self._heading_deg.take(piece), odometer_m)
