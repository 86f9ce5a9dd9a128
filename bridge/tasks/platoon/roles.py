"""Which rows of a scene are leaders, followers and roadside units, and the links between them."""

import numpy as np

from v2xlab.bridge.contracts import Floats, GainsOf, Ints, Kind, Scene, Traffic
from v2xlab.bridge.tasks.base import pairs, platoon_rows, station_rows
from v2xlab.bridge.tasks.platoon.model import PlatoonSettings, PlatoonView

_OUT_OF_RANGE = 1e-20  # what leaders take a gain of 0 for, so that its logarithm is finite


def traffic(settings: PlatoonSettings) -> Traffic:
    return Traffic(
        settings.platoons,
        settings.platoon_size,
        settings.gap_m,
        settings.min_speed_mps,
        settings.max_speed_mps,
        driven=settings.closed_loop,
        stations=settings.stations,
    )


class Roles:
    """The nodes that take part, as of the last `move`. A scene's other rows are traffic that does not send.

    Attributes:
        members: (W, A, V) from the leader backwards.
        leaders: (W, A).
        receivers: (2 W A, F) of each leader in V2I and then in V2V, where they run from the rear forwards.
        one_gap_gain: (W, A) the mean gain to the first follower.
    """

    def __init__(self, platoons: int, size: int) -> None:
        self._platoons, self._size = platoons, size
        self._scene: Scene | None = None
        self._key = b""

    def move(self, view: PlatoonView, scene: Scene, gains: GainsOf) -> None:
        """Give each leader the roadside unit with the highest mean gain, and `view` all that changes with the scene."""
        same = self._scene is not None and scene.group is self._scene.group and scene.kind is self._scene.kind
        if not same and self._key != (key := _key(scene)):
            self._key = key
            self._find(scene)
        self._scene, (worlds, units), platoons = scene, self._stations.shape, self._platoons
        mean = gains(self._all_pairs).mean.reshape(worlds, platoons, -1)
        self._all_in_range = bool(mean.all())
        mean = self._audible(mean)
        if units > 1 and ((strongest := mean[..., :units].argmax(axis=2)) != self._serving).any():
            self._serve(strongest)
        view.mean_station_gain = mean[self._world, :, self._serving]
        view.mean_v2i_gain = view.mean_station_gain.diagonal(axis1=1, axis2=2)
        # (followers, W, platoon, sending leader)
        heard = np.ascontiguousarray(mean[..., units:].reshape(worlds, platoons, platoons, -1).transpose(3, 0, 2, 1))
        own = heard.diagonal(axis1=2, axis2=3)
        view.mean_v2v_gain, self.one_gap_gain = np.minimum.reduce(own), own[0]
        view.mean_v2v_sir = np.minimum.reduce(own[..., None] / heard)
        xy_m = scene.position_m[..., :2]
        view.position_m = xy_m[self._world, self.leaders] - xy_m[self._world, self._station]

    def own_gains(self, gains: GainsOf) -> tuple[Floats, Floats]:
        """(W, A, S) in the coming slot: each leader's to its roadside unit, and to its worst follower."""
        now = gains(self._own_pairs).now
        now = (now if self._all_in_range else self._audible(now)).reshape(len(now), self._size, self._platoons, -1)
        return now[:, 0], np.minimum.reduce(now[:, 1:], 1)

    def coming_gains(self, gains: GainsOf) -> tuple[Floats, Floats, Floats]:
        """The arrays of a `PlatoonOracle`."""
        now, (worlds, units) = self._audible(gains(self._all_pairs).now), self._stations.shape
        now = now.reshape(worlds, self._platoons, -1, now.shape[-1])
        to_stations, leader = now[self._world, :, self._serving].swapaxes(1, 2), np.arange(self._platoons)
        to_followers = now[:, :, units:].reshape(*to_stations.shape[:3], self._size - 1, -1)
        return to_stations[:, leader, leader], to_followers, to_stations

    def gap_m(self, scene: Scene) -> Floats:
        """(W,) the mean straight line from a follower to the vehicle ahead."""
        xy_m = scene.position_m[self._world[..., None], self.members, :2]
        return np.linalg.norm(np.diff(xy_m, axis=2), axis=3).mean(axis=(1, 2))

    def _audible(self, gain: Floats) -> Floats:
        return gain if self._all_in_range else np.where(gain > 0, gain, _OUT_OF_RANGE)

    def _find(self, scene: Scene) -> None:
        worlds, self.members = len(scene.group), platoon_rows(scene, self._platoons, self._size)
        self.leaders, self._world = np.ascontiguousarray(self.members[..., 0]), np.arange(worlds)[:, None]
        self._stations = station_rows(scene)
        everyone = np.concatenate([self._stations, self.members[..., 1:].reshape(worlds, -1)], axis=1)
        self._all_pairs = pairs(self.leaders[..., None], everyone[:, None])
        self._serve(np.zeros(self.leaders.shape, np.int64))

    def _serve(self, serving: Ints) -> None:
        self._serving, self._station = serving, self._stations[self._world, serving]
        followers = self.members[..., 1:]
        to_station = np.full_like(followers, -1)
        to_station[..., 0] = self._station
        self.receivers = np.stack([to_station, followers[..., ::-1]]).reshape(-1, self._size - 1)
        # Receivers before leaders: numpy takes a minimum over an outer axis much faster.
        targets = np.concatenate([to_station[..., :1], followers], axis=2).swapaxes(1, 2)
        self._own_pairs = pairs(self.leaders[:, None], targets)


def _key(scene: Scene) -> bytes:
    """Equal for scenes that differ only in other traffic."""
    ours = (scene.group >= 0) | (scene.kind == int(Kind.STATION))
    return ours.nonzero()[1].tobytes() + scene.group[ours].tobytes()
