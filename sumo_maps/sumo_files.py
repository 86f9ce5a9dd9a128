"""A map in SUMO's file formats.

The network is written directly, because netconvert would cut lanes back at junctions and round their corners off.
Each link is an edge of one lane, named by its number, and a junction is a point at which nobody gives way.
"""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from v2xlab.sumo_maps.network import SPEED_LIMIT_MPS, Network

VEHICLE_TYPE = "platoon"
VEHICLE_LENGTH_M = 0.1  # the task's vehicles are points, which SUMO does not allow
_MAGNIFIED = 40


def lane_id(link: int) -> str:
    return f"{link}_0"


def network_xml(network: Network) -> bytes:
    """The content of a `.net.xml` file."""
    links = network.links
    points = [point for link in links for point in link.shape]
    xs, ys = [point.real for point in points], [point.imag for point in points]
    boundary = f"{min(xs)},{min(ys)},{max(xs)},{max(ys)}"
    net = Element("net", version="1.20")
    SubElement(net, "location", netOffset="0,0", convBoundary=boundary, origBoundary=boundary, projParameter="!")

    junctions = {point: f"j{k}" for k, point in enumerate(dict.fromkeys(e.shape[i] for e in links for i in (0, -1)))}
    arriving = defaultdict(list)
    for number, link in enumerate(links):
        ends = {"from": junctions[link.shape[0]], "to": junctions[link.shape[-1]]}
        SubElement(
            SubElement(net, "edge", ends, id=str(number)),
            "lane",
            id=lane_id(number),
            index="0",
            speed=str(SPEED_LIMIT_MPS),
            length=str(link.length_m),
            width=str(network.lane_width_m),
            shape=" ".join(f"{point.real},{point.imag}" for point in link.shape),
        )
        arriving[link.shape[-1]].append(lane_id(number))
    for point, name in junctions.items():
        lanes = {"incLanes": " ".join(arriving[point]), "intLanes": ""}
        kind = "unregulated" if arriving[point] else "dead_end"
        SubElement(net, "junction", lanes, id=name, type=kind, x=str(point.real), y=str(point.imag))
    for number, successors in enumerate(network.successors):
        for successor in successors:
            ends = {"from": str(number), "to": str(successor)}
            SubElement(net, "connection", ends, fromLane="0", toLane="0", dir="s", state="M")
    return _text(net)


def routes_xml() -> bytes:
    """The content of a `.rou.xml` file with the platoons' vehicle type. Routes and vehicles are added over TraCI."""
    routes = Element("routes")
    SubElement(
        routes,
        "vType",
        id=VEHICLE_TYPE,
        length=str(VEHICLE_LENGTH_M),
        width=str(1.8 / _MAGNIFIED),
        minGap="0",
        maxSpeed=str(SPEED_LIMIT_MPS),
        speedDev="0",
        sigma="0",
    )
    return _text(routes)


def view_xml() -> bytes:
    """The content of sumo-gui's settings file, which draws the points that vehicles are at the size of cars."""
    settings = Element("viewsettings")
    scheme = SubElement(settings, "scheme", name="v2xlab")
    SubElement(scheme, "edges", showLinkDecals="0", showLinkRules="0", laneShowBorders="1", laneEdgeMode="0")
    SubElement(scheme, "vehicles", vehicle_exaggeration=str(_MAGNIFIED), vehicle_minSize="0", vehicleQuality="1")
    SubElement(scheme, "pois", poi_exaggeration="4", poi_minSize="0")
    return _text(settings)


def _text(root: Element) -> bytes:
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"
