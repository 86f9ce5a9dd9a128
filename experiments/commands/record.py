"""`v2xlab record`: write SUMO's traffic on a user's map as floating car data."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from v2xlab.bridge.envs.config import Options
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility import MAPS
from v2xlab.bridge.mobility.sumo.install import require_traci
from v2xlab.bridge.mobility.user import fcd, xml_files
from v2xlab.bridge.mobility.user.network import area_of
from v2xlab.bridge.mobility.user.scenario import read_scenario
from v2xlab.experiments import files, terminal

MAX_SECONDS = 7 * 86_400


def record(map: str, out: Path, seconds: float, seed: int, density_per_km: float | None) -> None:
    if map in MAPS:
        raise ConfigError(f"{map} is built in, and runs without SUMO as --mobility kinematic. Record a map file.")
    if not math.isfinite(seconds + (density_per_km or 0)):
        raise ConfigError("--seconds and --density-per-km must be finite numbers.")
    if seconds > MAX_SECONDS:
        raise ConfigError(f"--seconds {seconds:g} is above the limit of {MAX_SECONDS:,}, a week. Record less.")
    if not out.name.lower().endswith((".xml", ".gz")) or out.is_dir():
        raise ConfigError(f"--out {out} is no name for a trace. Give a file that ends in .xml or .xml.gz.")
    scenario = read_scenario(map)
    if out.exists() and xml_files.root_tag(out) != "fcd-export":
        raise ConfigError(f"{out} exists and is not a trace, so it is left alone. Choose another --out.")
    require_traci()
    from v2xlab.bridge.mobility.user.drive import drive
    from v2xlab.bridge.mobility.user.generated import vehicles_for

    with files.drafted(out, "--out") as draft:
        with terminal.working(), terminal.progress(f"Recording {scenario.path.name}") as advance:
            area, tally = area_of(scenario), _Tally()
            if area.has_traffic and density_per_km is not None:
                raise ConfigError(f"{map} has traffic of its own. Leave --density-per-km out, or record its network.")
            vehicles = 0 if area.has_traffic else vehicles_for(area, density_per_km or 0)
            with closing(drive(area, seed, Options.parse({}).timeout_s, vehicles)) as frames:
                fcd.write_trace(draft, tally.first(frames, seconds, advance), out.suffix.lower() == ".gz")
        if not tally.most:
            raise ConfigError(f"{map} has no vehicle in its first {tally.seconds:g} s. Raise --seconds, or its begin.")
        draft.replace(out)
    print(f"{out}: {tally.seconds:g} s with up to {tally.most:,} vehicles. Use --mobility trace --set trace=FILE.")


class _Tally:
    seconds, most = 0.0, 0

    def first(
        self, frames: Iterable[fcd.Frame], seconds: float, advance: Callable[[float], None]
    ) -> Iterator[fcd.Frame]:
        begin_ms = None
        for frame in frames:
            begin_ms = frame.time_ms if begin_ms is None else begin_ms
            self.seconds, self.most = (frame.time_ms - begin_ms) / 1000, max(self.most, len(frame.names))
            yield frame
            advance(min(1, self.seconds / seconds))
            if self.seconds >= seconds:
                return
