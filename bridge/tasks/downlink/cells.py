"""Where the stations stand, and which of the map's vehicles each one serves."""

from typing import NamedTuple

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Floats, GainsOf, Ints, Kind, Scene, Traffic
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.tasks.base import pairs
from v2xlab.bridge.tasks.downlink.model import DownlinkSettings


class Cells(NamedTuple):
    """The node rows of one episode; -1 in an empty place."""

    stations: Ints  # (W, A)
    served: Ints  # (W, A, V)
    mean_gain: Floats  # (W, A, V, A) from every station
    v2v_tx: Ints  # (W, A, P)
    v2v_rx: Ints  # (W, A, P)

    def links(self) -> tuple[Ints, Ints]:
        """The senders and the receivers (W, A, V + P): first the served vehicles' links, then the V2V pairs."""
        stations = np.broadcast_to(self.stations[..., None], self.served.shape)
        return np.concatenate([stations, self.v2v_tx], axis=2), np.concatenate([self.served, self.v2v_rx], axis=2)

    def all_pairs(self) -> Ints:
        """To each served vehicle, from every station and then from every V2V sender."""
        senders = np.concatenate([self.stations, self.v2v_tx.reshape(len(self.stations), -1)], axis=1)
        return pairs(senders[:, None, None], self.served[..., None])


def traffic(settings: DownlinkSettings) -> Traffic:
    """Stations along a road that runs on for half a spacing beyond the outer ones."""
    gaps_m = np.broadcast_to(settings.spacing_m, settings.stations - 1) if settings.stations > 1 else np.empty(0)
    ends_m = gaps_m[[0, -1]] if len(gaps_m) else np.full(2, np.max(settings.spacing_m or 500.0))
    halves_m = np.concatenate([ends_m[:1], gaps_m, ends_m[1:]]) / 2
    cells_m = halves_m[:-1] + halves_m[1:]
    # A Poisson count of this mean falls short of `wanted` about once in 10,000 times.
    wanted = settings.loads + 2 * settings.v2v_pairs
    enough_per_km = 1000 * ((wanted + 4 * np.sqrt(wanted) + 4) / cells_m).max()
    return Traffic(
        min_speed_mps=settings.speed_mps,
        max_speed_mps=settings.speed_mps,
        density_per_km=settings.density_per_km or float(enough_per_km),
        road_m=float(cells_m.sum()),
        stations=settings.stations,
        stations_m=tuple((cells_m.cumsum() - halves_m[1:]).tolist()),
    )


def associate(settings: DownlinkSettings, scene: Scene, gains: GainsOf, keys: draws.Keys) -> Cells:
    """Give each vehicle to the station with the strongest mean gain, and fill each cell's places.

    Vehicles queue in an order drawn from `keys` (W,) and their ids, since rows may follow position or arrival. Those
    after the served ones send V2V, each to the nearest vehicle that has no other role.
    """
    (worlds, rows), count, loads = scene.node_id.shape, settings.stations, settings.loads
    is_station = (scene.node_id >= 0) & (scene.kind == Kind.STATION)
    if (found := is_station.sum(axis=1)).min() != count or found.max() != count:
        raise ConfigError(f"The map has {found.max()} stations, not stations={count}. Give as many sites as stations.")
    stations, world = np.nonzero(is_station)[1].reshape(worlds, count), np.arange(worlds)[:, None]
    is_vehicle = (scene.node_id >= 0) & ~is_station
    vehicles = np.where(is_vehicle, np.arange(rows), -1)
    mean = gains(pairs(stations[:, None], vehicles[..., None])).mean.reshape(worlds, rows, count)
    cell = np.where(is_vehicle, mean.argmax(axis=2), count)

    queue = np.lexsort((draws.derive(keys[:, None], scene.node_id.clip(0)), cell))
    sizes = np.bincount((world * (count + 1) + cell).ravel(), minlength=worlds * (count + 1)).reshape(worlds, -1)
    starts = sizes.cumsum(axis=1) - sizes

    def at(places: Ints) -> Ints:
        """The rows at `places` (A, any) of each cell's queue."""
        row = queue[world[..., None], np.minimum(starts[:, :count, None] + places, rows - 1)]
        return np.where(places < sizes[:, :count, None], row, -1)

    places = np.arange(loads.max())
    served = at(np.where(places < loads[:, None], places, rows))
    v2v_tx = at(loads[:, None] + np.arange(settings.v2v_pairs))
    v2v_rx = _nearest_idle(scene, vehicles, served, v2v_tx) if settings.v2v_pairs else v2v_tx
    mean_gain = mean[world[..., None], served] * (served >= 0)[..., None]
    return Cells(stations, served, mean_gain, np.where(v2v_rx >= 0, v2v_tx, -1), v2v_rx)


def _nearest_idle(scene: Scene, vehicles: Ints, served: Ints, senders: Ints) -> Ints:
    """For each of `senders` (W, A, P), the nearest of `vehicles` (W, N) that neither sends nor is served."""
    world = np.arange(len(vehicles))[:, None, None]
    idle = np.pad(vehicles >= 0, [(0, 0), (0, 1)])  # the last column takes the empty places
    idle[world, served] = idle[world, senders] = False
    point = scene.position_m[..., 0] + 1j * scene.position_m[..., 1]
    distance_m = np.where(idle[:, None, None, :-1], abs(point[world, senders, None] - point[:, None, None]), np.inf)
    return np.where((senders >= 0) & (distance_m.min(axis=3) < np.inf), distance_m.argmin(axis=3), -1)
