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

    def anchor(file: Path, _: str) -> Path:
        if file.parts[0] != FOLDER or file.suffix != _LINK:
            return folder.absolute() / file
        target = Path(os.fsdecode(files.read(folder / file).strip()))
        if not target.is_file():
            raise ConfigError(
                f"The run needs {target}, which was too large to copy. Put its new path in {folder / file}."
            )
        return target

    return _relocated(values, anchor)


def packed(values: Any) -> tuple[Any, dict[str, bytes]]:
    """`values` as they refer to the copies from inside a run's folder, and those copies by name."""
    copies: dict[str, bytes] = {}

    def pack(file: Path, setting: str) -> Path:
        name, sources = file.name, dict[str, Path | bytes]({file.name: file})
        if setting == "map":
            scenario = read_scenario(str(file))
            name, sources, digest = scenario.main, scenario.files, scenario.digest()
        elif setting:
            if setting == "weights" and not file.is_file():
                raise ConfigError(f"There is no file {file}, which the agent's `weights` names. Check the path.")
            digest = xml_files.digest(file)[:16]
        else:
            sources = {name: (code := files.read(file))}
            digest = files.digest(code)
            _require_alone(file, code)
        if (
            setting
            and sum(s.stat().st_size if isinstance(s, Path) else len(s) for s in sources.values()) > MAX_COPY_BYTES
        ):
            name += _LINK
            sources = {name: bytes(file.absolute()) + b"\n"}
        for each, source in sources.items():
            copies[f"{FOLDER}/{digest}/{each}"] = (
                _content(xml_files.identity(source)) if isinstance(source, Path) else source
            )
        return Path(FOLDER, digest, name)

    return _relocated(values, pack), copies


def short(values: Any) -> Any:
    """`values` with each file named without its folders."""
    return _relocated(values, lambda file, _: Path(file.name.removesuffix(_LINK)))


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
    setting = key.rpartition(".")[2]
    if isinstance(value, str) and Path(value).name:
        suffix = Path(value).suffix  # weights="0.5,0.5" names no file
        named = {"map": bool(suffix), "trace": True, "weights": suffix[1:2].isalpha()}
        if setting in named and (setting != "map" or value not in MAPS) and (named[setting] or os.path.isfile(value)):  # noqa: PTH113
            return str(move(Path(os.path.expanduser(value)), setting))  # noqa: PTH111
    return value
