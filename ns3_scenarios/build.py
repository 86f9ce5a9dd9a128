"""Compiles a scenario against ns-3's wheel or a user's own ns-3, into the cache."""

import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from v2xlab.ns3_scenarios import wheel
from v2xlab.ns3_scenarios.installation import Installation
from v2xlab.ns3_scenarios.store import BuildError, fill_once, run

_HERE = Path(__file__).parent
INCLUDE = _HERE / "include"
PROTO = _HERE / "envelope.proto"
SIDELINK = _HERE / "sidelink" / "sidelink.cc"
LTE = _HERE / "lte" / "lte.cc"
SUFFIXES = (".cc", ".cpp", ".cxx")

PLATFORM_FIX = "ns-3's wheel runs only on Linux on x86-64, with glibc."
COMPILER_FIX = "sudo apt-get install g++"
ZMQ_FIX = "sudo apt-get install libzmq3-dev libprotobuf-dev protobuf-compiler"

_FLAGS = (
    "-std=c++20",
    "-O2",
    "-fno-plt",
    "-ffp-contract=off",  # fused multiply-adds would round differently from numpy
    "-Wl,--allow-shlib-undefined",  # lte pulls in config-store, whose GTK symbols are never called
    "-Wl,--disable-new-dtags",  # so that another ns-3 on LD_LIBRARY_PATH cannot take the wheel's place
)


def compiler() -> list[str] | None:
    """The command in `CXX`, else g++; None if it is not installed."""
    command = shlex.split(os.environ.get("CXX", "")) or ["g++"]
    return command if shutil.which(command[0]) else None


def has_zmq() -> bool:
    """Whether protoc and the headers of ZeroMQ and protobuf are installed."""
    command = compiler()
    if command is None or shutil.which("protoc") is None:
        return False
    probe = b"#include <zmq.h>\n#include <google/protobuf/message_lite.h>\n"
    return subprocess.run([*command, "-E", "-xc++", "-"], input=probe, capture_output=True, check=False).returncode == 0


class Recipe(NamedTuple):
    """How a program is built, besides its source."""

    zmq: bool = False  # it has that transport too
    flags: tuple[str, ...] = ()  # more for the compiler, after its own
    ns3: Path | None = None  # a user's own installation, in place of the wheel


def program_path(source: Path, cache: Path, recipe: Recipe) -> Path:
    """Where `build` puts the program. The name changes with the recipe, the source and the headers that it uses."""
    ns3 = Installation.at(recipe.ns3).stamp() if recipe.ns3 else wheel.folder(cache).name
    digest = hashlib.sha256(repr((ns3, _FLAGS, recipe.flags, platform.libc_ver())).encode())
    for file in (*sources(source, recipe.flags), PROTO):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return cache / f"{source.stem}-{'zmq' if recipe.zmq else 'shm'}-{digest.hexdigest()[:16]}" / f"ns3-{source.stem}"


def sources(source: Path, flags: Sequence[str] = ()) -> list[Path]:
    """`source`, any that `flags` name, and all that they include from beside them, an `-I` folder or the bridge."""
    folders = [INCLUDE, *(Path(flag[2:]) for flag in flags if flag.startswith("-I"))]
    found = [source.resolve(), *(Path(flag).resolve() for flag in flags if Path(flag).suffix in SUFFIXES)]
    for file in found:  # grows as it is walked
        for name in re.findall(rb'^\s*#\s*include\s*["<]([^">\n]+)', file.read_bytes(), re.MULTILINE):
            places = ((folder / os.fsdecode(name)).resolve() for folder in (file.parent, *folders))
            found += [place for place in places if place not in found and place.is_file()]
    return found


def build(source: Path, cache: Path, recipe: Recipe) -> Path:
    """The program built from `source`. Once cached, it needs no tool."""
    if recipe.ns3 is None and not wheel.supported():
        raise BuildError(f"{PLATFORM_FIX} This is {platform.system()} on {platform.machine()}.")
    program = program_path(source, cache, recipe)
    command = compiler()
    if not os.access(program.parent, os.F_OK):  # checked before the download, which would be wasted
        if command is None:
            raise BuildError(f"The C++ compiler {os.environ.get('CXX') or 'g++'} is missing. Run `{COMPILER_FIX}`.")
        if recipe.zmq and not has_zmq():
            raise BuildError(f"The zmq transport needs ZeroMQ and protobuf. Run `{ZMQ_FIX}`, or use `--transport shm`.")
    root = recipe.ns3 or wheel.fetch(cache)

    def compile_into(folder: Path) -> None:
        ns3 = Installation.at(root)
        arguments: list[str | Path] = [*(command or ()), *_FLAGS, *ns3.compile_flags(), "-I", INCLUDE]
        arguments += [source, *recipe.flags]
        if recipe.zmq:
            run(["protoc", "-I", PROTO.parent, f"--cpp_out={folder}/", PROTO], folder, "protoc", f"Run `{ZMQ_FIX}`.")
            arguments += ["-DV2XLAB_ZMQ", "-I", folder, folder / "envelope.pb.cc", "-lzmq", "-lprotobuf-lite"]
        # The wheel's libraries are found relative to the program, so that a filled cache can be moved or copied.
        rpath = ns3.lib if recipe.ns3 else f"$ORIGIN/../{ns3.lib.relative_to(cache)}"
        arguments += ["-L", ns3.lib, "-Xlinker", f"-rpath={rpath}", "-Wl,--as-needed", *ns3.link_flags()]
        fix = "Mend what the compiler names. It must know C++20, as g++ 11 and later do; CXX names another one."
        run([*arguments, "-o", folder / program.name], folder, f"Compiling {source}", fix)

    fill_once(program.parent, f"compiling the ns-3 scenario {source.name}", compile_into)
    return program
