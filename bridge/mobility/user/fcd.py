"""SUMO's floating car data, read and written one time step after another."""

import csv
import gzip
import io
import itertools
from collections.abc import Iterable, Iterator, Mapping
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import numpy as np

from v2xlab.bridge.contracts import Floats
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.user import xml_files
from v2xlab.bridge.mobility.user.network import CAR_M

MAX_COORDINATE_M = 1e8  # SUMO's placeholder for "nowhere" is -2**30
_REMEDY = "Write one with `v2xlab record`, or with SUMO's --fcd-output."
_Steps = Iterator[tuple[str, list[Mapping[str, str]]]]  # each time, and the attributes of each vehicle


class Frame(NamedTuple):
    """The vehicles that are on the road at one time."""

    time_ms: int
    names: list[str]
    # (vehicles, 5): the front bumper's x and y, the heading, the speed and the length. NaN if a trace does not say.
    values: Floats
    teleports: int = 0  # begun since the last frame, where that is known
    parkings: int = 0


def check_trace(file: Path) -> None:
    """Refuse what is plainly no trace."""
    with xml_files.opened(file) as stream:
        is_table = b"timestep_time" in stream.readline(1000).lower()
    if not is_table and xml_files.root_tag(file) != "fcd-export":
        raise ConfigError(f"{file} is not SUMO's floating car data, in XML or CSV. {_REMEDY}")


def read_trace(file: Path, lengths_m: Mapping[str, float]) -> Iterator[Frame]:
    """The frames of `file`. `lengths_m` gives those of vehicle types; persons and containers are left out."""
    is_xml, last_ms = bool(xml_files.root_tag(file)), None
    with xml_files.opened(file) as stream:
        for time, vehicles in _xml_steps(stream) if is_xml else _table_steps(stream):
            time_ms = round(1000 * _seconds(time))
            if last_ms is not None and time_ms <= last_ms:
                raise ConfigError(f"In {file}, the time {time} follows {last_ms / 1000:g} s. Times must rise.")
            last_ms, names = time_ms, [at["id"] for at in vehicles]
            if len(set(names)) < len(names):
                raise ConfigError(f"{file} lists a vehicle twice at the time {time}. Give each its own id.")
            rows = [
                (
                    float(at["x"]),
                    float(at["y"]),
                    float(at.get("angle") or "nan"),
                    float(at.get("speed") or "nan"),
                    float(at.get("length") or lengths_m.get(at.get("type", "").partition("@")[0], CAR_M)),
                )
                for at in vehicles
            ]
            yield placed(Frame(time_ms, names, np.array(rows).reshape(-1, 5)))


def placed(frame: Frame, hidden: Iterable[bool] | None = None) -> Frame:
    """`frame` without the `hidden` vehicles, and those with a placeholder for a measurement."""
    wild = np.abs(frame.values) > MAX_COORDINATE_M
    keep = ~(wild.any(axis=1) | np.isnan(frame.values[:, 0] + frame.values[:, 1] + frame.values[:, 4]))
    if hidden is not None:
        keep &= ~np.fromiter(hidden, bool, len(keep))
    if keep.all():
        return frame
    return frame._replace(names=list(itertools.compress(frame.names, keep)), values=frame.values[keep])


def write_trace(file: Path, frames: Iterable[Frame], compress: bool) -> None:
    """As SUMO does, to a tenth of a millimetre, with each vehicle's length in place of its type."""
    with gzip.open(file, "wt", 3, encoding="utf-8") if compress else file.open("w", encoding="utf-8") as out:
        out.write('<?xml version="1.0" encoding="UTF-8"?>\n<fcd-export>\n')
        for frame in frames:
            lines = [
                f'    <vehicle id={quoteattr(name)} x="{x:.4f}" y="{y:.4f}" angle="{angle:.4f}" speed="{speed:.4f}" '
                f'length="{length:g}"/>\n'
                for name, (x, y, angle, speed, length) in zip(frame.names, frame.values.tolist(), strict=True)
            ]
            out.write(f'  <timestep time="{frame.time_ms / 1000:.3f}">\n{"".join(lines)}  </timestep>\n')
        out.write("</fcd-export>\n")


def _xml_steps(stream: BufferedIOBase) -> _Steps:
    for step in xml_files.children(stream):
        if step.tag == "timestep":
            yield step.attrib["time"], [vehicle.attrib for vehicle in step.iter("vehicle")]


def _table_steps(stream: BufferedIOBase) -> _Steps:
    text = io.TextIOWrapper(stream, "utf-8-sig", newline="")  # type: ignore[type-var]
    header = text.readline()
    delimiter = max(";,\t", key=header.count)
    columns = [
        name.strip().lower().removeprefix("vehicle_") for name in next(csv.reader([header], delimiter=delimiter))
    ]
    try:
        lines = ([*map(str.strip, line)] for line in csv.reader(text, delimiter=delimiter))
        rows = (dict(zip(columns, line, strict=True)) for line in lines if any(line))
        for time, group in itertools.groupby(rows, lambda row: row["timestep_time"]):
            yield time, [row for row in group if row["id"]]
    except csv.Error as error:
        raise ValueError(error) from None
    finally:
        text.close()


def _seconds(time: str) -> float:
    """From seconds, or from SUMO's [days:]hours:minutes:seconds."""
    parts = time.split(":")[::-1]
    seconds = sum(float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
    if not abs(seconds) < 1e12:
        raise ValueError(f"the time {time!r}")
    return seconds
