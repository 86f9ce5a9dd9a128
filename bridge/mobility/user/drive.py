"""Runs a user's scenario in SUMO, from a copy in the cache, and hands out its frames."""

import math
import re
from collections.abc import Generator as Stream
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from traci import constants as tc

from v2xlab.bridge.errors import ConfigError, SimulatorError
from v2xlab.bridge.mobility.sumo.connection import Connection
from v2xlab.bridge.mobility.sumo.traci_bytes import STATUS_BYTES, step_to
from v2xlab.bridge.mobility.user import commands, inserted, store
from v2xlab.bridge.mobility.user.fcd import Frame, placed
from v2xlab.bridge.mobility.user.generated import Generator
from v2xlab.bridge.mobility.user.network import Area

GENERATED_STEP_S = 0.5  # for a map without a configuration
SETTLING_MS = 20_000  # of generated traffic, before its first frame
_TYPES_FILE = "v2xlab-types.xml"  # no file of the user's has a dash in its name there
_FALLBACK = "To run without SUMO, replay a trace with --mobility trace."


def drive(
    area: Area,
    seed: int,
    timeout_s: float,
    vehicles: int = 0,
    inserter: inserted.Inserter | None = None,
    gui: bool = False,
) -> Stream[Frame, None, None]:
    """A frame at each of the scenario's steps, but at most ten a second, until it ends. Close the stream to end SUMO.

    Args:
        vehicles: How many to generate.
        inserter: Adds platoons.
        gui: Run it in sumo-gui.
    """
    generator = Generator(area, vehicles, seed) if vehicles else None
    with store.scratch() as folder, _blaming(area):
        options = [*_stage(area, folder), "--seed", str(seed % 2**31), "--no-step-log", "--no-warnings"]
        sumo = Connection(options, timeout_s, cwd=folder, gui=gui, fallback=_FALLBACK)
        try:
            yield from _frames(sumo, generator, inserter)
        finally:
            sumo.abort()


def _frames(sumo: Connection, generator: Generator | None, inserter: inserted.Inserter | None) -> Iterator[Frame]:
    def answer_to(command: bytes) -> commands.Answer:
        sumo.send([command])
        return commands.Answer(sumo.receive())

    def ask(question: bytes) -> Any:
        return answer_to(question).result()

    step_ms, end_ms = (round(1000 * ask(commands.ask_simulation(what))) for what in (tc.VAR_DELTA_T, tc.VAR_END))
    period_ms = step_ms * max(1, 100 // step_ms)
    news, (names, values) = answer_to(commands.WATCH_NEWS).news(), answer_to(commands.WATCH_VEHICLES).vehicles()
    begin_ms, parked, begun = round(1000 * news.time_s) - step_ms, set[str](), False
    while True:
        clock_ms = round(1000 * news.time_s)  # SUMO's outputs date a state one step before its clock
        parked = parked.union(news.parking).difference(news.unparking, news.arrived)
        away = parked.union(news.teleporting)  # a teleport may end in the step in which it began
        frame = Frame(clock_ms - step_ms, names, values, len(news.teleporting), len(news.parking))
        frame = placed(frame, (name in away for name in names) if away else None)
        orders = generator.commands(news.arrived) if generator else []
        orders += inserter.commands(frame, ask) if inserter else []
        # Hours may pass before the first vehicles, so strides grow with the wait.
        begun = begun or bool(names)
        stride_ms = period_ms * (1 if begun else math.ceil(min(clock_ms - begin_ms, 10**6) / (100 * period_ms)))
        is_over = 0 <= end_ms < clock_ms + stride_ms or not (news.expected or generator)
        if not is_over:
            if orders:  # on their own, because SUMO forgets their answers in a stride of several steps
                sumo.send(orders)
            sumo.send([step_to((clock_ms + stride_ms) / 1000)])  # SUMO works while the frame is used
        if not generator or frame.time_ms >= begin_ms + SETTLING_MS:
            yield frame
        if is_over:
            return
        answer = commands.Answer(sumo.receive(), STATUS_BYTES + 4)  # past the count of results
        news, (names, values) = answer.news(), answer.vehicles()


def _stage(area: Area, folder: Path) -> list[str]:
    """Put the scenario into `folder`, and give the options that run it there."""
    scenario = area.scenario
    for name, source in {**scenario.files, _TYPES_FILE: inserted.TYPES.encode()}.items():
        if isinstance(source, Path):
            (folder / name).symlink_to(source)
        else:
            (folder / name).write_bytes(source)
    additional = ",".join([*scenario.inputs.get("additional-files", []), _TYPES_FILE])
    options = ["-c" if scenario.kind == "config" else "-n", scenario.main, "-a", additional]
    if scenario.kind == "net" or scenario.path != area.path:
        options += ["--step-length", str(GENERATED_STEP_S), "--time-to-teleport", "60"]
    return options


@contextmanager
def _blaming(area: Area) -> Iterator[None]:
    """SUMO's verdict on the user's files is bad input, and no fault of the simulator."""
    try:
        yield
    except SimulatorError as error:
        verdict = re.search(r"Error: .*?(?=\s*Quitting \(on error\))", str(error), re.DOTALL)
        if verdict is None:
            raise
        words = " ".join(verdict[0].split())
        raise ConfigError(f"SUMO cannot run {area.path}. {words} Mend that, until `sumo` itself runs it.") from None
