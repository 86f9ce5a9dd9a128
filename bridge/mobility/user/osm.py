"""From an OpenStreetMap extract to a SUMO network and its buildings, with SUMO's own tools."""

from pathlib import Path
from xml.sax.saxutils import quoteattr

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.sumo import install
from v2xlab.bridge.mobility.user.scenario import Scenario, read_scenario
from v2xlab.bridge.mobility.user.store import stored
from v2xlab.bridge.supervisor import Child

TIMEOUT_S = 1800
_NETCONVERT = (
    "--osm-files map.osm -o map.net.xml --keep-edges.by-vclass passenger,vip --remove-edges.isolated --geometry.remove "
    "--ramps.guess --junctions.join --tls.guess-signals --tls.discard-simple --tls.join --no-turnarounds.except-deadend"
)
_POLYCONVERT = "--osm-files map.osm -n map.net.xml -o map.poly.xml --type-file types.xml --discard"
# SUMO's own table would call a building that is also a shop or a school by that name.
_TYPES = '<polygonTypes><polygonType id="building" name="building" discard="false"/></polygonTypes>'
_WHOLE = "Give a whole extract in XML that holds roads for cars."
_CONFIG = '<configuration><net-file value="map.net.xml"/><additional-files value="map.poly.xml"/></configuration>'


def converted(scenario: Scenario) -> Scenario:
    """`scenario` itself, unless it is an extract: then its conversion, which is made once."""
    if scenario.kind != "osm":
        return scenario

    def convert(folder: Path) -> None:
        (folder / "map.osm").symlink_to(scenario.path)
        (folder / "types.xml").write_text(_TYPES)
        (folder / "map.sumocfg").write_text(_CONFIG)
        _run("netconvert", _NETCONVERT, folder, scenario.path, _WHOLE)
        _run("polyconvert", _POLYCONVERT, folder, scenario.path, _WHOLE)
        (folder / "map.osm").unlink()

    return read_scenario(str(stored("osm", (scenario.digest(), str(install.sumo_home())), convert) / "map.sumocfg"))


def projected(shapes: list[str], scenario: Scenario) -> Path:
    """A file of the polygons `shapes`, given in longitude and latitude, in the network's coordinates."""

    def convert(folder: Path) -> None:
        polygons = (f'<poly id="{k}" type="building" shape={quoteattr(shape)}/>' for k, shape in enumerate(shapes))
        (folder / "geo.xml").write_text(f"<shapes>{''.join(polygons)}</shapes>", "utf-8")
        (folder / "net.xml").symlink_to(scenario.originals("net-file")[0])
        remedy = "Buildings in longitude and latitude need a network with a projection."
        _run("polyconvert", "--xml-files geo.xml -n net.xml -o map.poly.xml", folder, scenario.path, remedy)

    return stored("buildings", scenario.digest(), convert) / "map.poly.xml"


def _run(tool: str, options: str, folder: Path, source: Path, remedy: str) -> None:
    command = [str(install.sumo_home() / "bin" / tool), *options.split()]
    child = Child(
        f"SUMO's {tool}",
        [*command, "--xml-validation", "never", "--no-warnings"],
        env=install.environment(),
        cwd=folder,
    )
    try:
        status = child.wait(TIMEOUT_S)
        if status is None:
            raise child.failure(f"did not convert {source} within {TIMEOUT_S} s; cut out a smaller area")
        if status:
            failure = child.failure(f"could not convert {source}")
            if status == 1:  # its verdict on the input, and no crash
                raise ConfigError(f"{failure}\n{remedy}")
            raise failure
    finally:
        child.close(grace_s=0)
