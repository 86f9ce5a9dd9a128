"""What a link loses on average: path loss, blockage and shadowing, which are the same in both directions."""

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Bools, Floats, Ints, Kind, Scene
from v2xlab.bridge.radio import sight, tr37885
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.radio.own_loss import Paths
from v2xlab.bridge.radio.path_loss import MIN_DISTANCE_M, SAME_STREET_M, v2i_loss_db, v2v_loss_db
from v2xlab.bridge.radio.shadowing import quick_shadowing, unit_shadowing

PIECE = 1_600  # pairs at a time, so that the shadowing's temporaries stay in the processor's cache
_LN_PER_DB = np.array(np.log(10) / 10)


def antennas_db(channel: ChannelConfig, scene: Scene) -> tuple[Floats, Floats]:
    """What each node adds when it sends and when it receives, each of shape (W x N,)."""
    station = scene.kind.ravel() == int(Kind.STATION)
    gain_db = np.where(station, channel.station_gain_dbi, channel.vehicle_gain_dbi)
    return gain_db, gain_db - np.where(station, channel.station_noise_figure_db, channel.vehicle_noise_figure_db)


def linear(gain_db: Floats) -> Floats:
    return np.exp(gain_db * _LN_PER_DB)


class Losses:
    """Between `ends` (2, P), places in the flattened (W, N) arrays, for as long as the rows keep their nodes.

    `roots` (W,) are the layouts' shadowing keys.
    """

    def __init__(self, channel: ChannelConfig, roots: draws.Keys, scene: Scene, ends: Ints) -> None:
        self._channel, self._ends = channel, ends
        ids, roots = scene.node_id.take(ends), roots.take(ends[0] // max(scene.node_id.shape[1], 1))
        self._pair_keys = draws.derive(roots, np.minimum(*ids) << 32 | np.maximum(*ids))
        from_station, to_station = scene.kind.take(ends) == int(Kind.STATION)
        self._v2i = from_station | to_station
        self._decorrelation_m = np.where(self._v2i, channel.v2i_decorrelation_m, channel.v2v_decorrelation_m)
        self._deviation_db = np.where(self._v2i, channel.v2i_shadowing_db, channel.v2v_shadowing_db)
        if channel.path_loss_fn:
            self._reversed = np.where(from_station == to_station, ids[0] > ids[1], to_station)
        if channel.site_correlation:
            # The part that all stations share is keyed by the vehicle's pair with itself, which no link is.
            self._shares = from_station != to_station
            self._vehicle, vehicle_id = np.where(from_station, ends[1], ends[0]), np.where(from_station, ids[1], ids[0])
            self._vehicle_keys = draws.derive(roots, vehicle_id << 32 | vehicle_id)

    def db(self, scene: Scene, hidden_of: sight.Hidden) -> Floats:
        """(P,) the losses in `scene`."""
        hidden = np.zeros(len(self._v2i), bool)
        if scene.terrain.from_map:
            hidden[~self._v2i] = hidden_of(self._ends[:, ~self._v2i])
        loss_db, position_m = np.empty(len(hidden)), scene.position_m.reshape(-1, 3)
        for start in range(0, len(hidden), size := PIECE * (3 if self._channel.quick_shadowing else 1)):
            piece = slice(start, start + size)
            loss_db[piece] = self._piece_db(scene, piece, position_m.take(self._ends[:, piece], 0), hidden[piece])
        return loss_db

    def _piece_db(self, scene: Scene, piece: slice, position_m: Floats, hidden: Bools) -> Floats:
        channel, terrain, ends, v2i = self._channel, scene.terrain, self._ends[:, piece], self._v2i[piece]
        offset_m, travel_m = np.subtract(*position_m), np.add(*scene.odometer_m.take(ends))
        (dx_m, dy_m, dz_m), deviation_db = offset_m.T, self._deviation_db[piece]
        if terrain.sight == "axes":
            hidden = (np.minimum(np.abs(dx_m), np.abs(dy_m)) >= SAME_STREET_M) & ~v2i
        if v2i.all():
            loss_db = np.empty(len(v2i))
        elif channel.v2v_loss == "tr37885":
            ground_m, distance_m = np.sqrt(dx_m**2 + dy_m**2), np.sqrt(dx_m**2 + dy_m**2 + dz_m**2)
            keys, travel = self._pair_keys[piece], travel_m / channel.blockage_m
            blockage_db = tr37885.blockage_db(keys, travel, ground_m, distance_m, position_m[..., 2], terrain.highway)
            loss_db = tr37885.path_loss_db(distance_m, hidden, terrain.highway, channel.carrier_ghz)
            loss_db += blockage_db * ~hidden
            deviation_db = np.where(hidden, deviation_db * tr37885.HIDDEN_SHADOWING, deviation_db)
        else:
            heading_deg = scene.heading_deg.take(ends) if scene.terrain.from_map else None
            loss_db = v2v_loss_db(dx_m, dy_m, hidden, heading_deg, channel.carrier_ghz, channel.v2v_loss)
        if v2i.any():
            loss_db[v2i] = v2i_loss_db(np.sqrt(np.square(offset_m[v2i]).sum(axis=1)))
        if callable(own_loss := channel.path_loss_fn):  # the radio has made it an `OwnLoss`
            distance_m = np.maximum(np.linalg.norm(offset_m, axis=1), MIN_DISTANCE_M)
            ends_m = np.where(self._reversed[piece, None], position_m[::-1], position_m)
            paths = Paths(distance_m, ends_m, v2i.copy(), hidden.copy(), loss_db, channel.carrier_ghz, terrain.highway)
            loss_db = own_loss(paths)
        return loss_db + deviation_db * self._shadowing(scene, piece, travel_m) if deviation_db.any() else loss_db

    def _shadowing(self, scene: Scene, piece: slice, travel_m: Floats) -> Floats:
        """N(0, 1) for each pair."""
        keys, travel = self._pair_keys[piece], travel_m / self._decorrelation_m[piece]
        if not self._channel.quick_shadowing or (v2i := self._v2i[piece]).all():
            unit = unit_shadowing(keys, travel)
        else:
            unit = quick_shadowing(keys, travel)
            if v2i.any():
                unit[v2i] = unit_shadowing(keys[v2i], travel[v2i])
        if share := self._channel.site_correlation:
            at = np.flatnonzero(self._shares[piece])
            keys, first, back = np.unique(self._vehicle_keys[piece][at], return_index=True, return_inverse=True)
            odometer_m = scene.odometer_m.take(self._vehicle[piece][at[first]])
            common = unit_shadowing(keys, odometer_m / self._channel.v2i_decorrelation_m)[back]
            unit[at] = np.sqrt(1 - share) * unit[at] + np.sqrt(share) * common
        return unit
