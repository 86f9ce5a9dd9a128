"""Pictures of one episode: where the vehicles are, and who used which subchannel."""

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from v2xlab.bridge.render.palette import COLOURS
from v2xlab.bridge.render.view import first_view
from v2xlab.experiments.report.snapshot import Snapshot
from v2xlab.experiments.report.style import COLUMN_IN, GREY, colour

_NAMED_SENDERS = 8  # beyond this, colours repeat


def map_figure(snapshot: Snapshot) -> Figure:
    figure = Figure((COLUMN_IN, 3.3))
    axes = figure.subplots()
    scene = snapshot.scene()
    position_m, station = scene.position_m[0, :, :2], np.array(snapshot.station, bool)
    colours = np.array([_colour(snapshot, row) for row in range(len(station))])
    axes.add_collection(PolyCollection(snapshot.buildings_m, facecolors=COLOURS["building"], zorder=0))
    axes.add_collection(LineCollection(snapshot.roads_m, colors=COLOURS["road"], linewidths=2.5, zorder=0))
    vehicles_m, stations_m = position_m[~station].T, position_m[station].T
    axes.scatter(vehicles_m[0], vehicles_m[1], s=14, c=colours[~station], edgecolors="white", linewidths=0.3)
    axes.scatter(stations_m[0], stations_m[1], s=45, c="white", edgecolors="black", marker="^", label="station")
    (x_m, y_m), scale = first_view(scene, episode_slots=0).placed(scene, 2, 2)
    axes.set(xlim=(x_m - 1 / scale[0], x_m + 1 / scale[0]), ylim=(y_m - 1 / scale[1], y_m + 1 / scale[1]))
    axes.set(xlabel="East (m)", ylabel="North (m)", box_aspect=1)
    axes.ticklabel_format(style="plain")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    if station.any():
        figure.legend(loc="outside lower center")
    return figure


def subchannel_figure(snapshot: Snapshot) -> Figure:
    """A cell for each slot and subchannel, divided among those who sent in it."""
    figure = Figure((2 * COLUMN_IN + 0.16, min(6.0, 1.3 + 0.3 * snapshot.subchannels)))
    axes = figure.subplots()
    sharing: dict[tuple[int, int], list[int]] = {}
    for use, cell in enumerate(zip(snapshot.slot, snapshot.subchannel, strict=True)):
        sharing.setdefault(cell, []).append(use)
    boxes, faces, both_kinds = [], [], len(set(snapshot.to_station)) > 1
    lost: list[list[tuple[float, float]]] = [[], []]  # in pale cells and in dark ones
    for (slot, subchannel), uses in sharing.items():
        edges = np.linspace(subchannel - 0.45, subchannel + 0.45, len(uses) + 1)
        for use, low, high in zip(uses, edges, edges[1:], strict=False):
            boxes.append([(slot, low), (slot + 1, low), (slot + 1, high), (slot, high)])
            dark = snapshot.to_station[use] or not both_kinds
            faces.append(to_rgba(_colour(snapshot, snapshot.sender[use]), 1.0 if dark else 0.35))
            if not snapshot.delivered[use]:
                lost[dark].append((slot + 0.5, (low + high) / 2))
    axes.add_collection(PolyCollection(boxes, facecolors=faces, edgecolors="white", linewidths=0.3))
    for cells, shade in zip(lost, ("black", "white"), strict=True):
        axes.plot(*np.reshape(cells, (-1, 2)).T, "x", color=shade, markersize=2.5, markeredgewidth=0.7)
    axes.set(xlim=(0, snapshot.slots), ylim=(-0.5, snapshot.subchannels - 0.5))
    axes.set(xlabel="Time in the episode (ms)", ylabel="Subchannel")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))

    senders = {_name(snapshot, row): _colour(snapshot, row) for row in sorted(set(snapshot.sender))}
    if 0 < len(senders) <= _NAMED_SENDERS:
        named = [Patch(color=shade, label=name) for name, shade in senders.items()]
        figure.legend(handles=named, loc="outside upper center", ncols=len(named), handlelength=1)
    kinds = [
        Patch(facecolor=GREY, label="to or from a station"),
        Patch(facecolor=GREY, alpha=0.35, label="between vehicles"),
        Line2D([], [], linestyle="", marker="x", color=GREY, label="lost"),
    ]
    figure.legend(handles=kinds if both_kinds else kinds[2:], loc="outside lower center", ncols=3, handlelength=1)
    return figure


def _colour(snapshot: Snapshot, row: int) -> str:
    return GREY if (number := _number(snapshot, row)) < 0 else colour(number)


def _name(snapshot: Snapshot, row: int) -> str:
    if (number := _number(snapshot, row)) < 0:
        return "lone vehicles"
    return f"{'station' if snapshot.station[row] else 'platoon'} {number}"


def _number(snapshot: Snapshot, row: int) -> int:
    """Of the station or the platoon; -1 for a lone vehicle, which may have joined during the episode."""
    if row >= len(snapshot.group):
        return -1
    return snapshot.station[:row].count(True) if snapshot.station[row] else snapshot.group[row]
