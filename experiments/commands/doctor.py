"""`v2xlab doctor`: what is present, and the command that mends what is not."""

import platform
from importlib import metadata

from v2xlab.bridge.cache import cache_dir
from v2xlab.bridge.errors import SimulatorError
from v2xlab.bridge.mobility import sumo
from v2xlab.bridge.radio import programs
from v2xlab.experiments import terminal


def doctor(prepare: bool, as_json: bool) -> None:
    """Fails only if `prepare` does: a machine without the simulators still runs the fallback."""
    failures = []
    with terminal.working():
        for simulator in (sumo, programs) if prepare else ():
            try:
                simulator.prepare()
            except SimulatorError as error:  # the other is still worth preparing
                failures.append(str(error))
        checks = [
            ("Python", True, f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
            *map(_package, ("v2xlab", "numpy", "torch")),
            *sumo.checks(),
            *programs.checks(),
        ]
    if as_json:
        rows = [{"what": what, "present": present, "detail": detail} for what, present, detail in checks]
        terminal.print_json({"cache": str(cache_dir()), "checks": rows})
    else:
        table = [[what, "ok" if present else "missing", detail] for what, present, detail in checks]
        terminal.print_table(["", "state", "detail, or what mends it"], table, text_columns=3)
        print(f"\nCache: {cache_dir()} (V2XLAB_CACHE moves it)")
        if not all(present for _, present, _ in checks):
            print("--radio numpy --mobility kinematic needs no compiler, ns-3 or SUMO.")
    if failures:
        raise SimulatorError("\n".join(dict.fromkeys(failures)))


def _package(name: str) -> tuple[str, bool, str]:
    try:
        return name, True, metadata.version(name)
    except metadata.PackageNotFoundError:
        return name, False, f"pip install {name}"
