"""Where SUMO and the files that it reads are."""

import hashlib
import importlib.util
import os
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from v2xlab.bridge.cache import cache_dir
from v2xlab.bridge.errors import ConfigError, SimulatorError
from v2xlab.sumo_maps.network import Network
from v2xlab.sumo_maps.sumo_files import network_xml, routes_xml, view_xml

RELEASE = (1, 29)  # the oldest that is tested
_PACKAGES = " ".join(f"'{name}=={RELEASE[0]}.{RELEASE[1]}.*'" for name in ("eclipse-sumo", "sumo-data"))
INSTALL = f"pip install --force-reinstall --no-deps {_PACKAGES} 'traci>=1.28,<2'"
INSTALL_LIBRARIES = "apt-get install --no-install-recommends libgl1 libx11-6 libxext6 libxrender1 libexpat1 libatomic1"
FALLBACK = "To run without SUMO, pass --mobility kinematic."


def require_traci() -> None:
    """Raise `SimulatorError` if the modules that speak to SUMO cannot be imported."""
    if importlib.util.find_spec("traci") is None:
        raise SimulatorError(f"SUMO's Python package traci is not installed. Run `{INSTALL}`.\n{FALLBACK}")


def sumo_home() -> Path:
    """The folder named by `SUMO_HOME`, else that of the eclipse-sumo package. It holds `bin/sumo`."""
    if chosen := os.environ.get("SUMO_HOME"):
        home, fault = Path(chosen).absolute(), f"SUMO_HOME={chosen} holds no bin/sumo"
    else:
        spec = importlib.util.find_spec("sumo")  # importing it would change this process's environment
        if spec is None or spec.origin is None:
            raise SimulatorError(f"SUMO is not installed. {reinstall()}\n{FALLBACK}")
        home = Path(spec.origin).parent
        fault = f"{home} holds no bin/sumo"
    if not os.access(home / "bin" / "sumo", os.X_OK):
        raise SimulatorError(f"SUMO cannot start: {fault} that can be run. {reinstall()}\n{FALLBACK}")
    return home


def environment() -> dict[str, str]:
    """The variables with which SUMO's programs run. Its package brings the tables of map projections."""
    home = sumo_home()
    tables = home / "data" / "proj"
    projections = dict.fromkeys(("PROJ_LIB", "PROJ_DATA"), str(tables)) if tables.is_dir() else {}
    return {**os.environ, "SUMO_HOME": str(home), **projections}


def require_display() -> None:
    """Raise `ConfigError` if sumo-gui has no screen to open its window on."""
    if sys.platform != "win32" and not os.environ.get("DISPLAY"):
        raise ConfigError(
            "gui needs an X display, and DISPLAY is not set. Run it on a desktop or over `ssh -X`, "
            "or leave --gui out and watch with `v2xlab replay`."
        )


def reinstall() -> str:
    """The sentence that tells how to get a SUMO that works."""
    if os.environ.get("SUMO_HOME"):
        return "Unset SUMO_HOME to use the SUMO that comes with v2xlab."
    return f"Run `{INSTALL}`."


def maps_dir() -> Path:
    return cache_dir() / "sumo"


def map_options(network: Network) -> list[str]:
    """SUMO's options for `network`, whose files this puts into `maps_dir()`.

    The names are relative to that folder, because SUMO would split a path at a comma.
    """
    return [
        *("--net-file", _cached(network.name, "net.xml", network_xml(network))),
        *("--route-files", _cached("platoons", "rou.xml", routes_xml())),
    ]


@contextmanager
def map_files(network: Network, gui: bool = False) -> Iterator[tuple[Path, list[str]]]:
    """The folder to start SUMO in, and its options for `network`.

    A highway may have any length, so a prepared cache cannot hold it: its files last only until SUMO has read them.
    """
    if not (network.ends or gui):
        yield maps_dir(), map_options(network)
        return
    with tempfile.TemporaryDirectory(prefix="v2xlab-") as name:
        folder = Path(name)
        (folder / "map.net.xml").write_bytes(network_xml(network))
        (folder / "map.rou.xml").write_bytes(routes_xml())
        (folder / "view.xml").write_bytes(view_xml())
        yield folder, ["--net-file", "map.net.xml", "--route-files", "map.rou.xml", "--gui-settings-file", "view.xml"]


def _cached(stem: str, suffix: str, content: bytes) -> str:
    """The name of a file with `content`. Writers need no lock: they all rename the same bytes into place."""
    file = maps_dir() / f"{stem}-{hashlib.sha256(content).hexdigest()[:16]}.{suffix}"
    try:
        if not file.is_file() or file.read_bytes() != content:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_name(f".{uuid.uuid4().hex}")
            try:
                draft.write_bytes(content)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise SimulatorError(
            f"SUMO's map cannot be written to {file.parent}: {error.strerror}. "
            f"Set V2XLAB_CACHE to a folder that you can write to.\n{FALLBACK}"
        ) from error
    return file.name
