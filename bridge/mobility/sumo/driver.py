"""A built-in map's traffic, moved by SUMO."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from v2xlab.bridge.contracts import MOBILITY_STEP_SLOTS, SLOT_S, Traffic
from v2xlab.bridge.mobility.built_in import BuiltInMobility, Motion
from v2xlab.bridge.mobility.layouts import Plan
from v2xlab.bridge.mobility.sumo import install, protocol, window
from v2xlab.bridge.mobility.sumo.connection import Connection
from v2xlab.bridge.supervisor import forked
from v2xlab.sumo_maps.network import Network
from v2xlab.sumo_maps.sumo_files import VEHICLE_TYPE, lane_id

_OPTIONS = (
    *("--step-length", f"{MOBILITY_STEP_SLOTS * SLOT_S:g}"),
    *("--collision.action", "none"),
    *("--time-to-teleport", "-1"),
    "--no-step-log",
)
_STRAY_M = 1e-3  # far above rounding, and far below the effect of braking once


class SumoMobility(BuiltInMobility):
    """One SUMO drives all worlds on the same roads, a step ahead, while the caller works on the step before.

    Driven traffic has to wait for its speeds. Either way vehicles take the speeds that they are told and ignore each
    other, and every step checks that they have, so no world can affect another.

    Args:
        timeout_s: How long to wait for an answer.
        options: Further options for SUMO. Paths in them must be absolute.
        gui: Run sumo-gui, and show the first world in it.
    """

    name = "sumo"

    def __init__(
        self,
        network: Network,
        traffic: Traffic,
        timeout_s: float,
        options: Sequence[str] = (),
        *,
        sites: Sequence[tuple[float, float]] = (),
        gui: bool = False,
    ) -> None:
        super().__init__(network, traffic, sites)
        self._timeout_s, self._options, self._gui = timeout_s, (*_OPTIONS, *options), gui
        self._options += window.OPTIONS if gui else ()
        self._sumo: Connection | None = None
        self._lanes = [lane_id(link) for link in range(len(network.links))]
        self._routes = 0  # how many SUMO holds
        self._vehicles = np.arange(0)  # those that it holds, in the order of their insertion

    @property
    def pid(self) -> int | None:
        """SUMO's process id, while there is one."""
        return self._sumo.child.pid if self._sumo else None

    def close(self) -> None:
        super().close()
        sumo, self._sumo = self._sumo, None
        if sumo:
            sumo.close()

    def _depart(self, plan: Plan) -> Motion:
        if self._sumo and not self._sumo.child.inherited and self._sumo.child.poll() is not None:
            self.close()
        if self._sumo is None:
            self._routes, self._vehicles = 0, np.arange(0)
            with install.map_files(self._network, self._gui) as (folder, files):
                self._sumo = Connection([*files, *self._options], self._timeout_s, cwd=folder, gui=self._gui)
        with self._exchange() as sumo:
            # Removed vehicles keep their ids until the next step.
            removals = protocol.remove_vehicles(self._vehicles[::-1])
            marks = window.stations(self._stations_m) if self._gui and not self._routes else ()
            sumo.send([*marks, *removals, *map(protocol.remove_route, range(self._routes)), protocol.STEP])
            # SUMO searches a lane from its start, so vehicles are put in from the front and taken out from the back.
            self._vehicles = np.argsort(-plan.start_m, kind="stable")
            numbers: dict[tuple[int, ...], int] = {}
            route = np.array([numbers.setdefault(tuple(links), len(numbers)) for links in plan.route.tolist()])
            self._routes, journey = len(numbers), plan.journey[self._vehicles]
            departures = protocol.add_vehicles(
                self._vehicles,
                VEHICLE_TYPE,
                route[journey],
                [self._lanes[link] for link in plan.route[journey, 0].tolist()],
                plan.start_m[self._vehicles],
                plan.speed_mps[self._vehicles],
            )
            routes = (protocol.add_route(number, links) for links, number in numbers.items())
            sumo.send([*routes, *departures, protocol.WATCH_VEHICLES])
            return self._collect(sumo, 0)

    def _drive(self, slot: int) -> Motion:
        with self._exchange() as sumo:
            if sumo.child.poll() is not None:  # its last answer may still be waiting in the socket
                raise sumo.failure("stopped during the run")
            if self._traffic.driven:
                sumo.send([*protocol.set_speeds(np.arange(len(self._vehicles)), self._speed_mps), protocol.STEP])
            return self._collect(sumo, slot)

    def _collect(self, sumo: Connection, slot: int) -> Motion:
        """Read the state at `slot`, and set SUMO going on the next."""
        states = protocol.read_states(sumo.receive(), len(self._vehicles))
        if states is None:
            raise sumo.failure(f"does not have the {len(self._vehicles)} vehicles of the layouts at slot {slot}")
        if self._gui and slot == 0:
            sumo.send(window.layout(self._traffic, states["xy_m"]))
        if slot + MOBILITY_STEP_SLOTS <= self._slots and not self._traffic.driven:
            sumo.send([protocol.STEP])
        motion = Motion(**states)
        stray_m = np.abs(motion.odometer_m - self._odometer_m).max(initial=0)
        if not stray_m <= _STRAY_M:
            raise sumo.failure(f"has a vehicle {stray_m:.3g} m from where its speed puts it at slot {slot}")
        return motion

    @contextmanager
    def _exchange(self) -> Iterator[Connection]:
        """Lend the connection, and keep it only if all goes well: an interrupt may leave half a message in it."""
        assert self._sumo is not None
        if self._sumo.child.inherited:
            raise forked("SUMO")
        sumo, self._sumo = self._sumo, None
        try:
            yield sumo
        except BaseException:
            sumo.abort()
            raise
        self._sumo = sumo
