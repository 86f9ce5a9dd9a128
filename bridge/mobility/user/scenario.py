"""A user's map as one flat folder of files, in which nothing names an output or a place outside."""

import gzip
import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.user import xml_files
from v2xlab.sumo_maps import NETWORKS

Kind = Literal["config", "net", "osm"]
_SYNONYMS = {
    **dict.fromkeys(["n", "net"], "net-file"),
    **dict.fromkeys(["r", "routes"], "route-files"),
    **dict.fromkeys(["a", "additional"], "additional-files"),
    **dict.fromkeys(["w", "weights"], "weight-files"),
    "device.fcd-replay.file": "device.fcd-replay.files",
}
INPUTS = {*_SYNONYMS.values(), "load-state", "astar.all-distances", "astar.landmark-distances"}
# Options that write, or that choose the seed, the window or the connection. None of them moves a vehicle otherwise.
DROPPED = re.compile(
    r".*(output|dump|netstate).*|save-.*|.*\.(file|input-file|wkt|py)|(.*-)?log(-file)?|gui-.*|[lcCgNmGDB]|"
    r"configuration(-file)?|summary|tripinfo|personinfo|vehroutes|personroutes|person-fcd|(edge)?data-files|"
    r"(alternative-net|selection)-file|game.*|demo|osg-view|delay|d|breakpoints|remote-port|num-clients|random|abs-rand|seed|srand|"
    r"xml-validation.*|X|language|verbose|v|no-step-log|no-warnings|suppress-warnings|W|start|S|quit-on-end|Q"
)
# In SUMO's other files, the attributes that name an input. Any other of `_FILE_ATTRIBUTES` names an output.
_READS = {("include", "href"), ("calibrator", "file"), ("variableSpeedSign", "file"), ("rerouter", "file")}
_FILE_ATTRIBUTES = ("file", "href", "dest", "output", "edgesFile")
# Searching for these is far quicker than parsing, and most files have none. A zero byte means UTF-16.
_SIGNS = (b"ile=", b"href=", b"dest=", b"output=", b'file"', b"file'", b" =", b"\0")
_NOWHERE = "NUL"  # SUMO's name, on every system


@dataclass
class Scenario:
    """`files` holds everything that SUMO needs, by name: the user's file, or its content where that had to change."""

    path: Path
    kind: Kind
    main: str = ""
    files: dict[str, Path | bytes] = field(default_factory=dict)
    inputs: dict[str, list[str]] = field(default_factory=dict)  # the names under each of the `INPUTS`
    included: list[str] = field(default_factory=list)  # by other files
    origins: dict[str, xml_files.Identity] = field(default_factory=dict)

    def digest(self) -> str:
        """Names the content."""
        parts = [
            (name, xml_files.digest(source) if isinstance(source, Path) else hashlib.sha256(source).hexdigest())
            for name, source in sorted(self.files.items())
        ]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def originals(self, *options: str) -> list[Path]:
        """The user's files under these options, and those that any file includes."""
        names = [name for option in options for name in self.inputs.get(option, [])]
        return [self.origins[name][0] for name in names + self.included]

    def _add(self, file: Path, named_in: Path | None = None, xml: bool = True) -> str:
        """Take in `file` and all that it names, and give its name in the folder."""
        if named_in and not os.path.isfile(file):  # noqa: PTH113 (pathlib's raises for a name that is too long)
            raise ConfigError(f"{named_in} names the file {file}, which does not exist. Mend the name there.")
        for name, origin in self.origins.items():
            if origin[0].samefile(file):
                return name
        name = re.sub(r"[^A-Za-z0-9._]", "_", file.name)[-200:]  # SUMO splits names at commas, and decodes % and $
        while name.lower() in map(str.lower, self.files):
            name = f"_{name}"
        self.files[name], self.origins[name] = file, xml_files.identity(file)
        if xml and (named_in or self.kind == "net") and _may_name_files(file):
            self._redirect(name, file)
        return name

    def _redirect(self, name: str, file: Path) -> None:
        root, changed = _parse(file), False
        for element in root.iter():
            is_parameter = element.tag == "param" and re.fullmatch(r"(device\.\w+\.)?file", element.get("key", ""))
            for attribute in ["value"] if is_parameter else _FILE_ATTRIBUTES:
                if not (value := element.get(attribute)):
                    continue
                if (element.tag, attribute) in _READS or attribute == "edgesFile":
                    target = self._add(_beside(file, value), file, xml=attribute != "edgesFile")
                    self.included += [target] if attribute == "href" and target not in self.included else []
                else:
                    target = _NOWHERE
                changed |= target != value
                element.set(attribute, target)
        if changed:
            content = ElementTree.tostring(root, "utf-8")
            self.files[name] = gzip.compress(content, 1, mtime=0) if name.endswith(".gz") else content

    def _configure(self) -> None:
        root = Element("configuration")
        for option, value in _options(self.path).items():
            if option in INPUTS:
                files = [_beside(self.path, part) for part in map(str.strip, value.split(",")) if part]
                is_xml = option in ("net-file", "route-files", "additional-files", "load-state")
                self.inputs[option] = [self._add(file, self.path, is_xml) for file in files]
                value = ",".join(self.inputs[option])
            elif option == "phemlight-path":
                value = str(_beside(self.path, value)) + os.sep
            if value and not DROPPED.fullmatch(option):
                ElementTree.SubElement(root, option, value=value)
        if len(self.inputs.get("net-file", [])) != 1:
            raise ConfigError(f'{self.path} must name one network. Give it a line <net-file value="town.net.xml"/>.')
        ElementTree.indent(root)
        self.files[self.main] = ElementTree.tostring(root, "utf-8")


_known: dict[Path, Scenario] = {}


def read_scenario(map: str) -> Scenario:
    """The scenario of a .sumocfg, .net.xml or .osm file, checked as far as that is quick. Repeating it is cheap."""
    path = existing(map, "map", f"Check the path, or use one of: {', '.join(NETWORKS)}.")
    known = _known.get(path)
    if known and all(key[0].exists() and xml_files.identity(key[0]) == key for key in known.origins.values()):
        return known
    kinds: Mapping[str, Kind] = {"configuration": "config", "sumoConfiguration": "config", "net": "net", "osm": "osm"}
    if (kind := kinds.get(xml_files.root_tag(path))) is None:
        raise ConfigError(
            f"{path} is not a SUMO configuration, network or OpenStreetMap file in XML. Give --map a .sumocfg, "
            f".net.xml or .osm file, or one of: {', '.join(NETWORKS)}. A trace goes in --set trace=FILE."
        )
    scenario = Scenario(path, kind)
    scenario.main = scenario._add(path)
    if kind == "config":
        scenario._configure()
    elif kind == "net":
        scenario.inputs["net-file"] = [scenario.main]
    _known[path] = scenario
    return scenario


def existing(name: str, what: str, remedy: str) -> Path:
    """The absolute path of the file that the user has named."""
    path = os.path.expanduser(name)  # noqa: PTH111 (pathlib's raise for an unknown user, and for too long a name)
    if not os.path.isfile(path):  # noqa: PTH113
        fault = "is not a plain file" if os.path.exists(path) else "does not exist"  # noqa: PTH110
        raise ConfigError(f"The {what} {name!r} {fault}. {remedy}")
    return Path(path).absolute()


def _options(config: Path) -> dict[str, str]:
    """As SUMO reads them: sections mean nothing, and a value is an attribute or the element's text."""
    elements = _parse(config).iter()
    values = {_SYNONYMS.get(e.tag, e.tag): e.get("value") or e.get("v") or (e.text or "").strip() for e in elements}
    return {option: value for option, value in values.items() if value}


def _parse(file: Path) -> Element:
    with xml_files.opened(file) as stream:
        return ElementTree.parse(stream).getroot()


def _beside(file: Path, name: str) -> Path:
    """The file that `file` calls `name`. SUMO's tools write a space as %20, and on Windows a backslash."""
    name = os.path.expanduser(os.path.expandvars(unquote(name)))  # noqa: PTH111
    return file.parent / name.replace("\\", "/")


def _may_name_files(file: Path) -> bool:
    with xml_files.opened(file) as stream:
        chunks = iter(lambda: stream.read(2**22) + stream.readline(), b"")
        return any(sign in chunk for chunk in chunks for sign in _SIGNS)
