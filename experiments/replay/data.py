"""Recordings as the numbers that the page's script reads. Most are differences, which compress well."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Floats, Ints, Kind
from v2xlab.bridge.render.links import FEW, Links
from v2xlab.bridge.render.painter import WINDOW_SLOTS
from v2xlab.bridge.render.palette import COLOURS, subchannel_colours
from v2xlab.bridge.render.view import STRIP_SHARE, View, first_view
from v2xlab.experiments.quantities import label
from v2xlab.experiments.replay.gauges import value_range
from v2xlab.experiments.replay.recording import Recording


def opening_view(recordings: Sequence[Recording]) -> View:
    active = np.logical_or.reduce([one.active() for one in recordings])
    return first_view(recordings[0].scenes[0], recordings[0].episode_slots, active)


def shown_slots(recordings: Sequence[Recording]) -> int:
    return min(len(one.links) for one in recordings)


def gauge_ranges(recordings: Sequence[Recording]) -> dict[str, tuple[float, float]]:
    """The gauges that all recordings have, each with the one axis that their charts share."""
    names = [name for name in recordings[0].gauges if all(name in one.gauges for one in recordings)]
    return {name: value_range([one.gauges[name] for one in recordings]) for name in names}


def page_data(recordings: Sequence[Recording], view: View) -> dict[str, Any]:
    """Nodes are numbered in the order of their ids, slots from the episode's start, and lengths are centimetres."""
    first, slots = recordings[0], shown_slots(recordings)
    terrain, scenes = first.scenes[0].terrain, [scene for one in recordings for scene in one.scenes]
    ids, found = np.unique(np.concatenate([scene.node_id[0] for scene in scenes]), return_index=True)
    ids, found = ids[ids >= 0], found[ids >= 0]
    kind, group = (np.concatenate([getattr(s, name)[0] for s in scenes])[found] for name in ("kind", "group"))
    traffic = [_traffic(one, ids) for one in recordings]
    ranges = gauge_ranges(recordings)
    return {
        "slots": slots,
        "window": WINDOW_SLOTS,
        "few": FEW,
        "colours": COLOURS,
        "hues": subchannel_colours(first.subchannels),
        "view": {
            "centre": view.centre_m.tolist(),
            "span": view.span_m.tolist(),
            "strip": view.strip_m,
            "stripShare": STRIP_SHARE,
            "platoon": view.platoon,
        },
        "roads": _shapes(terrain.roads),
        "buildings": _shapes(terrain.buildings),
        # Rows give the order within a platoon, and `found` rises with them.
        "nodes": {
            "id": ids.tolist(),
            "station": (kind == Kind.STATION).astype(int).tolist(),
            "group": group.tolist(),
            "platoons": {
                int(g): sorted(np.flatnonzero(group == g).tolist(), key=lambda node: int(found[node]))
                for g in np.unique(group[group >= 0])
            },
        },
        "charts": [{"label": label(n), "range": limits} for n, limits in ranges.items()],
        "sides": [
            {
                "traffic": None if side and traffic[side] == traffic[0] else traffic[side],
                "links": _links(one.links[:slots], ids),
                "gauges": [
                    {"every": g.every, "band": g.band, "mean": _numbers(g.mean), "lines": list(map(_numbers, g.lines))}
                    for g in map(one.gauges.__getitem__, ranges)
                ],
            }
            for side, one in enumerate(recordings)
        ],
    }


def _traffic(recording: Recording, ids: Ints) -> dict[str, Any]:
    """A row for each node in each scene, node by node."""
    parts = []
    for number, scene in enumerate(recording.scenes):
        rows = np.flatnonzero(scene.node_id[0] >= 0)
        node = ids.searchsorted(scene.node_id[0, rows])
        state = 100 * scene.position_m[0, rows, :2], scene.heading_deg[0, rows], 10 * scene.speed_mps[0, rows]
        parts.append(np.column_stack([node, np.full(len(rows), number), *state]).round().astype(np.int64))
    table = np.concatenate(parts)
    node, scene_number, *columns = table[np.lexsort((table[:, 1], table[:, 0]))].T
    return {
        "slots": [scene.slot - recording.first_slot for scene in recording.scenes],
        "node": _steps(node),
        "scene": _steps(scene_number),
    } | dict(zip(("x", "y", "heading", "speed"), map(_steps, columns), strict=True))


def _links(links: list[Links], ids: Ints) -> dict[str, list[int]]:
    """Counts say how many items of the next list belong to each slot or transmission."""

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(one, name) for one in links])

    counts = np.concatenate([(one.receiver >= 0).sum(axis=1) for one in links])
    node = ids.searchsorted(np.concatenate([one.receiver[one.receiver >= 0] for one in links]))
    missed = np.concatenate([one.missed[one.receiver >= 0] for one in links])
    order = np.argsort(np.repeat(np.arange(len(counts)), counts) * len(ids) + node)
    uses = joined("uses")
    return {
        "perSlot": [len(one.sender) for one in links],
        "sender": ids.searchsorted(joined("sender")).tolist(),
        "kind": (2 * joined("cellular") + joined("lost")).tolist(),
        "subchannels": uses.sum(axis=1).tolist(),
        "subchannel": uses.nonzero()[1].tolist(),
        "receivers": counts.tolist(),
        "receiver": (2 * np.diff(node[order], prepend=0) + missed[order]).tolist(),
    }


def _shapes(shapes: Sequence[Floats]) -> dict[str, list[int]]:
    x, y = (100 * np.concatenate([np.zeros((0, 2)), *shapes])).round().astype(np.int64).T
    return {"points": [len(shape) for shape in shapes], "x": _steps(x), "y": _steps(y)}


def _steps(values: Ints) -> list[int]:
    return np.diff(values, prepend=0).tolist()


def _numbers(values: Floats) -> list[float | None]:
    return [float(f"{value:.5g}") if value == value else None for value in values.tolist()]
