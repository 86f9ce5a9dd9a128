"""Files that are whole or absent, whenever the writer is stopped."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from v2xlab.bridge.errors import ConfigError

FORMAT = 1  # of run folders and results; raise it when older releases would misread them
_BLANK_CHECKSUM = b"0" * 64

Model = TypeVar("Model", bound=BaseModel)


def write(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def drafted(path: Path, option: str) -> Iterator[Path]:
    """An empty file to fill bit by bit and then rename to `path`, which the user's `option` names; else it goes."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")  # `locked` would take a .draft for litter
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Give {option} another file.") from error
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def damaged(path: Path, cause: object) -> ConfigError:
    return ConfigError(f"{path} is damaged: {cause}. Restore it from a copy, or delete it and repeat the command.")


def write_record(path: Path, record: BaseModel) -> None:
    write(path, json.dumps({"format": FORMAT} | record.model_dump(), indent=1, ensure_ascii=False) + "\n")


def read_record(path: Path, model: type[Model]) -> Model:
    content = read(path)
    try:
        values = json.loads(content)
        if values["format"] <= FORMAT:
            return model.model_validate(values)
    except ValidationError as error:
        raise damaged(path, "{loc}: {msg}".format_map(error.errors()[0])) from None
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, f"{type(error).__name__}: {error}") from None
    raise ConfigError(f"{path} has format {values['format']}, and this release reads up to {FORMAT}. Upgrade v2xlab.")


def write_tensors(path: Path, save: Callable[..., bytes], tensors: Mapping[str, Any], notes: Any) -> None:
    """A safetensors file, through that package's `save`, with JSON `notes` and the checksum of the whole file."""
    content = save(dict(tensors), metadata={"v2xlab": f"{_BLANK_CHECKSUM.decode()} {json.dumps(notes)}"})
    write(path, content.replace(_BLANK_CHECKSUM, hashlib.sha256(content).hexdigest().encode(), 1))


def read_tensors(path: Path, load: Callable[[bytes], dict[str, Any]]) -> tuple[dict[str, Any], Any]:
    """The tensors and notes of `write_tensors`."""
    content = read(path)
    try:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        checksum, notes = header["__metadata__"]["v2xlab"].split(" ", 1)
    except (ValueError, KeyError, TypeError):
        raise damaged(path, "its header is unreadable") from None
    if hashlib.sha256(content.replace(checksum.encode(), _BLANK_CHECKSUM, 1)).hexdigest() != checksum:
        raise damaged(path, "its checksum does not match")
    return load(content), json.loads(notes)


def digest(value: Any) -> str:
    """A short name for bytes, or for anything that JSON can hold."""
    content = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def is_vacant(folder: Path) -> bool:
    """Absent, or with nothing but what a writer leaves when it is killed before its first file."""
    return not folder.exists() or (folder.is_dir() and all(_is_litter(path) for path in folder.iterdir()))


def _is_litter(path: Path) -> bool:
    return path.name == ".lock" or path.match(".*.draft")


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Be the only writer of `folder`, which is made if need be. The lock ends with the process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise ConfigError(f"Cannot make the folder {folder}: {error.strerror}. Choose another --out.") from error
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise ConfigError(f"Another process is writing to {folder}. Wait for it, or choose another --out.") from None
    try:
        for draft in folder.glob(".*.draft"):
            with suppress(OSError):
                draft.unlink()
        yield
    finally:
        lock.release()
