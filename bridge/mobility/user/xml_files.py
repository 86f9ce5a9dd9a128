"""Reading a user's XML files, plain or gzipped, without holding them in memory."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BufferedIOBase
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from v2xlab.bridge.errors import ConfigError

Identity = tuple[Path, int, int, int]


def identity(file: Path) -> Identity:
    """A key under which what was read from `file` stays true."""
    with readable(file):
        status = file.stat()
    return file, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(file: Path) -> str:
    return _digest(identity(file))


@lru_cache(maxsize=1024)
def _digest(key: Identity) -> str:
    with readable(key[0]), key[0].open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def readable(file: Path) -> Iterator[None]:
    """Turn a failure to read or parse `file` into a `ConfigError`."""
    try:
        yield
    except ConfigError:
        raise
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ConfigError(f"{file} is a damaged gzip file: {error}. Compress it again.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except ElementTree.ParseError as error:
        raise ConfigError(f"{file} is not valid XML: {error}. Mend it there, or write the file again.") from None
    except KeyError as error:
        raise ConfigError(f"An entry of {file} lacks {error}. Write the file again with SUMO's tools.") from None
    except (ValueError, LookupError) as error:
        raise ConfigError(f"{file} holds a bad value: {error}. Mend it, or write the file again.") from None


@contextmanager
def opened(file: Path) -> Iterator[BufferedIOBase]:
    """The uncompressed bytes. Faults in their use are reported as `readable` does."""
    with readable(file), file.open("rb") as stream:
        yield gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream


def root_tag(file: Path) -> str:
    """Empty if the file does not begin as XML."""
    with opened(file) as stream:
        try:
            return next(ElementTree.iterparse(stream, ["start"]))[1].tag
        except ElementTree.ParseError as error:
            stream.seek(0)
            if b"<?xml" in stream.read(100):
                raise error
            return ""


def children(stream: BufferedIOBase) -> Iterator[Element]:
    """The root's children, each whole, and forgotten once the next is asked for."""
    events = ElementTree.iterparse(stream, ["start", "end"])
    root, depth = next(events)[1], 0
    for event, element in events:
        depth += 1 if event == "start" else -1
        if depth == 0:
            yield element
            root.clear()
