"""The medium with a limit on range, whose cost grows with each sender's neighbours."""

from functools import partial

import numpy as np

from v2xlab.bridge import draws
from v2xlab.bridge.contracts import Floats, Ints, Scene
from v2xlab.bridge.radio.fading import make_fading
from v2xlab.bridge.radio.links import Links, node_places
from v2xlab.bridge.radio.losses import Losses, antennas_db, linear
from v2xlab.bridge.radio.medium import Medium
from v2xlab.bridge.radio.neighbourhood import Neighbourhood
from v2xlab.bridge.radio.sight import ask_map

BATCH = 200_000  # pairs whose losses are worked out together: some tens of megabytes
# Where at least this share of the nodes sent in the last scene, nine pairs in ten will be needed.
BUSY_SHARE = 0.7


class Nearby(Medium):
    """Works out a pair's loss when one of its ends first sends in a scene, and keeps it for the other end."""

    def reset(self, seed: int, layouts: Ints) -> None:
        self._fading_roots = draws.layout_keys(seed, layouts, draws.Stream.FADING)
        self._shadowing_roots = draws.layout_keys(seed, layouts, draws.Stream.SHADOWING)
        self._worlds, self._world = np.array(len(layouts)), np.arange(len(layouts))[:, None]
        self._has_sent, self._present = np.zeros(1, bool), 0

    def place(self, scene: Scene) -> None:
        self._busy = np.count_nonzero(self._has_sent[:-1]) > BUSY_SHARE * self._present
        self._has_sent, self._present = np.zeros(scene.node_id.size + 1, bool), int((scene.node_id >= 0).sum())
        for table in ("_near", "_loss_db"):  # a city's are hundreds of megabytes, so the old ones go first
            vars(self).pop(table, None)
        self._scene, self._near = scene, Neighbourhood(scene, self._channel.range_m)
        self._places = node_places(scene).T.copy()  # with the worlds last, the row -1 needs no case of its own
        self._fading = make_fading(self._channel, self._subchannels, self._fading_roots, scene)
        # All by node, and last for -1.
        self._sending_db, self._receiving_db = (np.append(db, 0) for db in antennas_db(self._channel, scene))
        self._ids = np.append(scene.node_id, 0).astype(np.uint64)
        self._sender_keys = np.append(self._fading_roots.repeat(scene.node_id.shape[1]), np.uint64(0)) ^ self._ids << 32
        self._loss_db = np.full(self._near.ends.shape[1], np.nan)
        self._complete = False

    def links(self, tx: Ints, rx: Ints) -> Links:
        ends = self._places.take(np.array([tx, rx]) * self._worlds + self._world)
        links, mean = self._near.between(*ends), np.zeros(tx.shape)
        sender, listener = ends[:, real := links >= 0]
        mean[real] = self._mean(links[real], self._sending_db.take(sender), listener)
        return Links(self._fading, mean, draws.mix(self._sender_keys.take(ends[0]) ^ self._ids.take(ends[1])), ends)

    def superpose(self, slot: int | None, tx: Ints, power_mw: Floats, rx: Ints) -> tuple[Floats, Floats, Floats | None]:
        (worlds, rows, receivers), subchannels, nodes = rx.shape, self._subchannels, len(self._ids)
        if self._busy and not self._complete:  # one long call costs less than a hundred short ones
            self._work_out(np.flatnonzero(np.isnan(self._loss_db)))
            self._complete = True
        # A source is a row on one subchannel, or on all if every row that sends fills the band, as leakage does.
        # Each has a run of values, one for each neighbour of its sender: arrays are (1 or S, all sources' links).
        cells = (power_mw.ravel() > 0).nonzero()[0]
        width = subchannels if _fill_the_band(cells // subchannels, subchannels) else 1
        used = cells.reshape(-1, width).T
        row, subchannel = used[0] // subchannels, used % subchannels
        sender = self._places.take(tx * self._worlds + self._world).take(row)
        self._has_sent[sender] = True
        links, counts = self._near.from_senders(sender)
        listener = self._near.listener.take(links)
        on = subchannel.repeat(counts, 1) if width == 1 else subchannel[:, :1]
        gain = self._mean(links, self._sending_db.take(sender).repeat(counts), listener)
        if slot is not None:
            keys = draws.mix_in_place(self._sender_keys.take(sender).repeat(counts) ^ self._ids.take(listener))
            ends = np.array([sender.repeat(counts), listener]) if self._fading.follows_nodes else None
            gain = self._fading.minus(keys ^ self._fading.time_keys(slot, 1).take(on, 1), slot, ends)[0] * -gain
        received_mw = gain * power_mw.take(used).repeat(counts, 1)
        sums = np.bincount((listener * subchannels + on).ravel(), received_mw.ravel(), nodes * subchannels)
        total_mw = sums.astype(float, copy=False).reshape(nodes, subchannels)  # the sum of nothing is an integer

        receiver, starts = self._places.take(rx * self._worlds + self._world[..., None]), np.arange(len(row)) * nodes
        codes = starts.repeat(counts) + listener
        wanted = receiver.reshape(worlds * rows, receivers).take(row, 0) + starts[:, None]
        signal_mw = np.zeros((worlds * rows, receivers, subchannels))
        if len(codes):
            found = codes[:-1].searchsorted(wanted)
            signal_mw[row, :, subchannel] = np.where(codes.take(found) == wanted, received_mw.take(found, 1), 0.0)
        sensed_mw = total_mw[:-1].reshape(worlds, -1, subchannels) if self._sensing else None
        return signal_mw.reshape(*rx.shape, subchannels), total_mw.take(receiver, 0), sensed_mw

    def _mean(self, links: Ints, sending_db: Floats, listener: Ints) -> Floats:
        pair = self._near.pair.take(links)
        loss_db = self._loss_db.take(pair)
        if not self._complete and (unknown := np.isnan(loss_db)).any():
            pairs = np.sort(pair[unknown])
            self._work_out(pairs[np.diff(pairs, prepend=-1) > 0])
            loss_db = self._loss_db.take(pair)
        return linear(sending_db + self._receiving_db.take(listener) - loss_db)

    def _work_out(self, pairs: Ints) -> None:
        for start in range(0, len(pairs), BATCH):
            batch = pairs[start : start + BATCH]
            losses = Losses(self._channel, self._shadowing_roots, self._scene, self._near.ends.take(batch, 1))
            self._loss_db[batch] = losses.db(self._scene, partial(ask_map, self._scene))


def _fill_the_band(rows: Ints, subchannels: int) -> bool:
    """Whether the rising `rows` name each row once for every subchannel."""
    whole = len(rows) > 0 and len(rows) % subchannels == 0
    return whole and rows[::subchannels].tobytes() == rows[subchannels - 1 :: subchannels].tobytes()
