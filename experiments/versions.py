"""What software gave a result."""

import functools
import platform
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from v2xlab.experiments.files import digest


@functools.cache
def source_digest() -> str:
    """Of the code that decides results, so that two checkouts of one release can be told apart."""
    root = Path(__file__).parents[1]
    folders = [root / name for name in ("agents", "bridge", "ns3_scenarios", "sumo_maps")]
    paths = [path for folder in folders for path in folder.rglob("*.*") if path.suffix in (".py", ".cc", ".h")]
    return digest({path.relative_to(root).as_posix(): digest(path.read_bytes()) for path in paths})


def versions(settings: Mapping[str, Any]) -> dict[str, str]:
    """A simulator is listed only if the environment's `settings` use it."""
    on_wheel = settings["radio"].startswith("ns3") or settings.get("ns3", "") is None  # the latter is a scenario's
    return dict(_versions(on_wheel, settings["mobility"] not in ("kinematic", "own")))


@functools.cache
def _versions(ns3: bool, sumo: bool) -> dict[str, str]:
    found = {name: metadata.version(name) for name in ("v2xlab", "numpy", "torch")}
    found |= {"source": source_digest(), "python": platform.python_version()}
    found["platform"] = f"{platform.system()} {platform.machine()}"
    if ns3:
        from v2xlab.ns3_scenarios.wheel import NS3_VERSION

        found["ns-3"] = NS3_VERSION
    if sumo:
        from v2xlab.bridge.mobility.sumo import sumo_version

        found["SUMO"] = sumo_version() or "missing"
    return found
