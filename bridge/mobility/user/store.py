"""What is made from a user's files and kept in the cache: converted maps and recorded timelines."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from v2xlab.bridge.errors import SimulatorError
from v2xlab.bridge.mobility.sumo.install import maps_dir

FORMAT = 2  # raise it whenever the same input would be stored differently
MAX_BYTES = 4 * 2**30
_IN_USE_S = 24 * 3600


def stored(kind: str, key: object, make: Callable[[Path], None]) -> Path:
    """The folder for `key`, which `make` fills if it is new. It is whole or absent, and made by one process only."""
    folder = _root() / f"{kind}-{hashlib.sha256(repr((FORMAT, key)).encode()).hexdigest()[:16]}"
    if not folder.is_dir():
        with scratch() as draft, FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                _make_room()
                (draft / kind).mkdir()
                make(draft / kind)
                (draft / kind).rename(folder)
    with suppress(OSError):  # a cache that others filled may be read-only
        os.utime(folder)
    return folder


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder in the cache."""
    try:
        _root().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_root(), prefix="draft-") as folder:
            yield Path(folder)
    except OSError as error:
        raise SimulatorError(
            f"Cannot write to {_root()}: {error.strerror}. Set V2XLAB_CACHE to a writable folder with room."
        ) from error


def _root() -> Path:
    return maps_dir() / "own"


def _make_room() -> None:
    """Delete what was used longest ago, down to `MAX_BYTES`, but nothing that may be in use."""
    kept_bytes = 0
    with suppress(FileNotFoundError):  # another process is doing the same
        for used_s, folder in sorted(((f.stat().st_mtime, f) for f in _root().iterdir() if f.is_dir()), reverse=True):
            kept_bytes += sum(file.lstat().st_size for file in folder.iterdir())
            if time.time() - used_s > _IN_USE_S and (kept_bytes > MAX_BYTES or folder.name.startswith("draft-")):
                shutil.rmtree(folder, ignore_errors=True)
