"""The user's own files among the settings. A run keeps copies, in folders named by their content."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility import MAPS
from v2xlab.bridge.mobility.user import xml_files
from v2xlab.bridge.mobility.user.scenario import read_scenario
from v2xlab.bridge.names import user_file
from v2xlab.experiments import files

FOLDER = "user-files"
# A larger map or trace stays where it is. Its folder then holds NAME.link, a line of text with its path.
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
        elif setting == "trace":
            digest = xml_files.digest(file)[:16]
        else:
            sources = {name: (code := files.read(file))}
            digest = files.digest(code)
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
        is_map = setting == "map" and value not in MAPS and (Path(value).suffix or os.path.isfile(value))  # noqa: PTH113
        if is_map or setting == "trace":
            return str(move(Path(os.path.expanduser(value)), setting))  # noqa: PTH111
    return value
