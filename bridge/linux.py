"""Every call that only Linux has. Each function answers None elsewhere, and its caller takes a portable path."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path


@functools.cache
def die_with_thread_prefix() -> list[str] | None:
    """Words to put before a command so that the kernel kills it when the thread that started it ends."""
    setpriv = shutil.which("setpriv", path=os.defpath) if sys.platform == "linux" else None
    if setpriv is None:
        return None
    prefix = [setpriv, "--pdeathsig", "KILL", "--"]
    # BusyBox and util-linux before 2.33 lack the option.
    trial = subprocess.run([*prefix, setpriv, "--version"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return prefix if trial.returncode == 0 else None


def allowed_cores() -> int | None:
    """The cores that this process may use: its affinity, as Slurm sets it, within a container's quota."""
    if sys.platform != "linux":
        return None
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):  # no cgroup v2, or a quota of "max"
        return cores
    return max(1, min(cores, quota // period))


def allowed_memory_bytes(root: Path = Path("/")) -> int | None:
    """The limit that a container or Slurm sets with cgroup v2, on this process's group or on one above it."""
    try:
        group = Path((root / "proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
    except OSError:
        return None
    limits = []
    for folder in (group, *group.parents):
        with contextlib.suppress(OSError, ValueError):  # no such controller, or a limit of "max"
            limits.append(int((root / "sys/fs/cgroup" / folder / "memory.max").read_text()))
    return min(limits, default=None)


def memory_file() -> int | None:
    """The descriptor of an empty file that lives in memory and has no name, so that nothing can be left behind."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return os.memfd_create("v2xlab")
    return None


def abstract_socket_name() -> str | None:
    """A fresh name for a local socket that has no file, so that nothing can be left behind."""
    return f"@v2xlab-{os.urandom(16).hex()}" if sys.platform == "linux" else None


def shared_memory_folder() -> Path | None:
    """Where POSIX shared memory objects are files."""
    return Path("/dev/shm") if sys.platform == "linux" else None


def unnamed_file(folder: Path) -> int | None:
    """The descriptor of a private file that `name_file` can later put into `folder`, whole."""
    return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600) if sys.platform == "linux" else None


def name_file(descriptor: int, path: Path) -> None:
    """Give an `unnamed_file` its name, or raise `FileExistsError`."""
    # The path is absolute, so the folder's descriptor does nothing but make Python call linkat, which follows it.
    os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
