"""The user's own files among the settings. A run keeps copies, in folders named by their content."""

import ast
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility import MAPS
from v2xlab.bridge.mobility.user import xml_files
from v2xlab.bridge.mobility.user.scenario import read_scenario
from v2xlab.bridge.names import beside_error, user_file
from v2xlab.experiments import files

FOLDER = "user-files"
# A larger map, trace or file of weights stays where it is. Its folder then holds NAME.link, with its path.
MAX_COPY_BYTES = 32 * 2**20
_LINK = ".link"


def anchored(values: Any, folder: Path) -> Any:
    """`values`, nested to any depth, with each relative file taken from `folder`."""
    return _relocated(values, lambda file, _: _found(file, folder))


def packed(values: Any) -> tuple[Any, dict[str, bytes]]:
    """`values` as they refer to the copies from inside a run's folder, and those copies by name."""
    copies: dict[str, bytes] = {}

    def pack(file: Path, setting: str) -> Path:
        place, contents = _copy(file, setting)
        copies.update(contents)
        return place

    return _relocated(values, pack), copies


def unpacked(values: Any, folder: Path) -> Any:
    """Packed `values` as they refer to the copies in the run's `folder`, which must be unchanged."""

    def unpack(place: Path, setting: str) -> Path:
        if place.parts[0] != FOLDER:  # as the weights of a run from before those were copied
            return place
        if _copy(file := _found(place, folder), setting)[0] != place:
            raise files.damaged(folder / FOLDER, "a file in it was edited after the run began")
        return file

    return _relocated(values, unpack)


def short(values: Any) -> Any:
    """`values` with each file named without its folders."""
    return _relocated(values, lambda file, _: Path(file.name.removesuffix(_LINK)))


def _found(file: Path, folder: Path) -> Path:
    if file.parts[0] != FOLDER or file.suffix != _LINK:
        return folder.absolute() / file
    target = Path(os.fsdecode(files.read(folder / file).strip()))
    if not target.is_file():
        raise ConfigError(f"The run needs {target}, which was too large to copy. Put its new path in {folder / file}.")
    return target


def _copy(file: Path, setting: str) -> tuple[Path, dict[str, bytes]]:
    """Its place in a run's folder, and the files to write there. Code is named by no particular `setting`."""
    if not setting:
        _require_alone(file, code := files.read(file))
        place = Path(FOLDER, files.digest(code), file.name)
        return place, {place.as_posix(): code}
    name, sources = file.name, dict[str, Path | bytes]({file.name: file})
    if setting == "map":
        scenario = read_scenario(str(file))
        name, sources, digest = scenario.main, scenario.files, scenario.digest()
    elif setting == "weights" and not file.is_file():
        raise ConfigError(f"There is no file {file}, which the setting `weights` names. Check the path.")
    else:
        digest = xml_files.digest(file)[:16]
    if sum(s.stat().st_size if isinstance(s, Path) else len(s) for s in sources.values()) > MAX_COPY_BYTES:
        name += _LINK
        sources = {name: bytes(file.absolute()) + b"\n"}
    return Path(FOLDER, digest, name), {
        f"{FOLDER}/{digest}/{each}": _content(xml_files.identity(source)) if isinstance(source, Path) else source
        for each, source in sources.items()
    }


def _require_alone(file: Path, code: bytes) -> None:
    """A file beside it may import here, from the working folder; but it would change a run without a trace."""
    for module in _imports(code):
        if module != file.stem and (file.parent / f"{module}.py").is_file():
            raise beside_error(file, module)


@lru_cache(maxsize=32)
def _imports(code: bytes) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError):
        return []  # importing it says so
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return [name.partition(".")[0] for name in names]


@lru_cache(maxsize=32)
def _content(key: xml_files.Identity) -> bytes:
    """One copy in memory, however many cells of a study name the file."""
    return files.read(key[0])


def _relocated(value: Any, move: Callable[[Path, str], Path], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _relocated(item, move, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_relocated(item, move, key) for item in value]
    if file := user_file(value):
        return f"{move(file, '')}:{value.rpartition(':')[2]}"
    if isinstance(value, str) and _names_file(setting := key.rpartition(".")[2], value):
        return str(move(Path(os.path.expanduser(value)), setting))  # noqa: PTH111
    return value


def _names_file(setting: str, value: str) -> bool:
    path = Path(value)
    by_its_look = {
        "trace": True,
        "map": bool(path.suffix),
        "weights": path.suffix[1:2].isalpha(),  # "0.5,0.5" names no file
    }
    if setting not in by_its_look or not path.name or (setting == "map" and value in MAPS):
        return False
    return by_its_look[setting] or os.path.isfile(value)  # noqa: PTH113
