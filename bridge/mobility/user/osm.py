"""From an OpenStreetMap extract to a SUMO network and its buildings, with SUMO's own tools."""

from pathlib import Path

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.sumo import install
from v2xlab.bridge.mobility.user.scenario import Scenario, read_scenario
from v2xlab.bridge.mobility.user.store import stored
from v2xlab.bridge.supervisor import Child

TIMEOUT_S = 1800
_NETCONVERT = (
    "--output-file map.net.xml --keep-edges.by-vclass passenger,vip --remove-edges.isolated --geometry.remove "
    "--ramps.guess --junctions.join --tls.guess-signals --tls.discard-simple --tls.join --no-turnarounds.except-deadend"
)
_POLYCONVERT = "--net-file map.net.xml --output-file map.poly.xml --type-file types.xml --discard"
# SUMO's own table would call a building that is also a shop or a school by that name.
_TYPES = '<polygonTypes><polygonType id="building" name="building" discard="false"/></polygonTypes>'
_CONFIG = '<configuration><net-file value="map.net.xml"/><additional-files value="map.poly.xml"/></configuration>'


def converted(scenario: Scenario) -> Scenario:
    """`scenario` itself, unless it is an extract: then its conversion, which is made once."""
    if scenario.kind != "osm":
        return scenario

    def convert(folder: Path) -> None:
        (folder / "map.osm").symlink_to(scenario.path)
        (folder / "types.xml").write_text(_TYPES)
        (folder / "map.sumocfg").write_text(_CONFIG)
        _run("netconvert", _NETCONVERT, folder, scenario.path)
        _run("polyconvert", _POLYCONVERT, folder, scenario.path)
        (folder / "map.osm").unlink()

    return read_scenario(str(stored("osm", (scenario.digest(), str(install.sumo_home())), convert) / "map.sumocfg"))


def _run(tool: str, options: str, folder: Path, extract: Path) -> None:
    command = [str(install.sumo_home() / "bin" / tool), "--osm-files", "map.osm", *options.split()]
    child = Child(
        f"SUMO's {tool}",
        [*command, "--xml-validation", "never", "--no-warnings"],
        env=install.environment(),
        cwd=folder,
    )
    try:
        status = child.wait(TIMEOUT_S)
        if status is None:
            raise child.failure(f"did not convert {extract} within {TIMEOUT_S} s; cut out a smaller area")
        if status:
            failure = child.failure(f"could not convert {extract}")
            if status == 1:  # its verdict on the input, and no crash
                raise ConfigError(f"{failure}\nGive a whole extract in XML that holds roads for cars.")
            raise failure
    finally:
        child.close(grace_s=0)
