"""The ns-3 programs behind the radios: building and starting them, and what `v2xlab doctor` says about them."""

import hashlib
import os
from pathlib import Path

from v2xlab.bridge.cache import cache_dir
from v2xlab.bridge.errors import SimulatorError
from v2xlab.bridge.transport import TRANSPORTS
from v2xlab.bridge.transport.peer import Peer
from v2xlab.ns3_scenarios import build, wheel
from v2xlab.ns3_scenarios.store import BuildError
from v2xlab.ns3_scenarios.wheel import NS3_VERSION

FALLBACK = "To run the same experiment without simulators, use `--radio numpy --mobility kinematic`."
PREPARE = "v2xlab doctor --prepare"
_SOURCES = {"ns-3 scenario": build.SIDELINK, "ns-3 LTE stack": build.LTE}


def start(transport: str, timeout_s: float, source: Path = build.SIDELINK) -> Peer:
    """A scenario on this machine, built if the cache lacks it."""
    built = program(source, zmq=transport == "zmq")
    remedy = f"reset() starts it again. If it keeps failing, delete {built.parent} to rebuild it. {FALLBACK}"
    return Peer("ns-3", [str(built)], transport, timeout_s, remedy)


def edition() -> bytes:
    """Changes with the scenario's sources and with ns-3's version, and with nothing about this machine."""
    sources = b"".join(file.read_bytes() for file in build.sources(build.SIDELINK))
    return hashlib.sha256(NS3_VERSION.encode() + sources).digest()


def checks() -> list[tuple[str, bool, str]]:
    """What the radios need: each thing, whether it is present, and a detail or the command that mends it."""
    if not wheel.supported():
        return [(f"ns-3 {NS3_VERSION}", False, f"{build.PLATFORM_FIX} {FALLBACK}")]
    cache, compiler, has_zmq = cache_dir(), build.compiler(), build.has_zmq()
    cached = {f"ns-3 {NS3_VERSION}": wheel.folder(cache)}
    for what, source in _SOURCES.items():
        for transport in TRANSPORTS:
            cached[f"{what} ({transport})"] = build.program_path(source, cache, build.Recipe(zmq=transport == "zmq"))
    return [
        ("C++ compiler", compiler is not None, " ".join(compiler) if compiler else build.COMPILER_FIX),
        ("ZeroMQ and protobuf (zmq)", has_zmq, "headers and protoc" if has_zmq else build.ZMQ_FIX),
        *((what, there := os.access(path, os.F_OK), str(path) if there else PREPARE) for what, path in cached.items()),
    ]


def prepare() -> None:
    """Fill the cache, so that later runs need no network or compiler: for shm, and for zmq if it can be built."""
    for zmq in (False, True) if build.has_zmq() else (False,):
        for source in _SOURCES.values():
            program(source, zmq=zmq)


def program(source: Path, *, zmq: bool) -> Path:
    try:
        return build.build(source, cache_dir(), build.Recipe(zmq))
    except BuildError as error:
        raise SimulatorError(f"ns-3 cannot start. {error}\n{FALLBACK}") from error
