"""The sections of corners.py that count slots a second."""

import contextlib
import io
import itertools
import math
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import views
from timing import (
    AGENTS,
    FALLBACK,
    SIMULATORS,
    SMALL,
    Bench,
    as_options,
    figure,
    header,
    row,
    slots,
    tenfold,
)

import v2xlab
from v2xlab import agents
from v2xlab.bridge.mobility.sumo.install import sumo_home
from v2xlab.experiments import cli

# Each setting that grows tenfold, with the factor by which the links on all subchannels then do.
GROWING = {
    "platoon": {"platoons": 100, "platoon_size": 10, "subchannels": 10, "worlds": 10},
    "downlink": {"stations": 100, "vehicles_per_station": 10, "subchannels": 10, "worlds": 10},
    "broadcast": {"road_m": 10, "density_per_km": 100, "worlds": 10},
}


def defaults(bench: Bench) -> None:
    """The scenarios that everything was tuned on, but for the open-loop `platoon`, which slots.py has."""
    header("Task", "Settings", "Agent", "Fallback, slots/s", "SUMO + ns-3, slots/s")
    for task, settings, agent in [
        *(("platoon", {"closed_loop": True, "worlds": worlds}, "round-robin") for worlds in (1, 16)),
        *(("downlink", {"worlds": worlds}, None) for worlds in (1, 64)),
        *(("broadcast", {"preset": preset}, "sps") for preset in ("standard", "gonzalez-martin", "3gpp")),
    ]:
        spares = dict(agents.agent_class(task, agent).spares) if agent else {}
        rates = (bench.slots_per_s(task, settings | spares | where, agent) for where in (FALLBACK, SIMULATORS))
        named = " ".join(as_options(settings)[1::2]).replace('"', "")
        row(f"`{task}`", f"`{named}`", f"`{agent}`" if agent else "", *map(figure, rates))


def tasks(bench: Bench) -> None:
    header("Task", "Change", "Fallback, slots/s", "Cost per link", "SUMO + ns-3, slots/s", "Cost per link")
    for task, growing in GROWING.items():
        cases = [("", SMALL[task], 1)]
        cases += [(f"`{key}` x 10", tenfold(task, key), factor) for key, factor in growing.items()]
        cases += [("`preset=3gpp`", SMALL[task] | {"preset": "3gpp"}, 1)]
        small: dict[str, float] = {}
        for change, settings, factor in cases:
            cells = []
            for where in (FALLBACK, SIMULATORS):
                rate = bench.slots_per_s(task, settings | where)
                cost = small.setdefault(where["radio"], rate) / rate * settings.get("worlds", 1) / factor
                cells += [figure(rate), f"{cost:.2f}"]
            row("" if change else f"`{task}`", change, *cells)


def simulators(bench: Bench) -> None:
    def show(name: str, task: str, small: dict[str, Any], large: dict[str, Any]) -> None:
        row(name, f"`{task}`", *(figure(bench.slots_per_s(task, one)) for one in (small, large)))

    header("Simulator", "Task", "Slots/s", "With ten times the vehicles")
    for name, task, changes in [
        ("`ns3` over `shm`", "platoon", {"radio": "ns3"}),
        ("`ns3` over `zmq`", "platoon", {"radio": "ns3", "transport": "zmq"}),
        ("`ns3-lte`", "downlink", {"radio": "ns3-lte"}),
        ("`kinematic`", "platoon", {}),
        ("`sumo`", "platoon", {"mobility": "sumo"}),
        ("`kinematic`, closed loop", "platoon", {"closed_loop": True}),
        ("`sumo`, closed loop", "platoon", {"mobility": "sumo", "closed_loop": True}),
    ]:
        large = tenfold(task, "vehicles_per_station" if task == "downlink" else None)
        show(name, task, SMALL[task] | FALLBACK | changes, large | FALLBACK | changes)
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, V2XLAB_CACHE=folder):
        towns = [_town(Path(folder), side) for side in (4, 12)]
        on_maps = [{"radio": "numpy", "map": map, "density_per_km": 10} for map, _ in towns]
        show("`sumo`, a user's map", "broadcast", *on_maps)
        show("`trace`", "broadcast", *({"radio": "numpy", "mobility": "trace", "map": m, "trace": t} for m, t in towns))


def _town(folder: Path, side: int) -> tuple[str, str]:
    """A grid of streets, and a trace of its traffic."""
    map, trace = str(folder / f"{side}.net.xml"), str(folder / f"{side}.xml")
    command = [sumo_home() / "bin/netgenerate", "--grid", f"--grid.number={side}", "--grid.length=200", "-o", map]
    subprocess.run(command, check=True, capture_output=True)
    _command("record", map, "--out", trace, "--seconds", "10", "--density-per-km", "10")
    return map, trace


def _command(*words: str) -> None:
    """The command line in this process, and so without the start that the section `start` times."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(errors := io.StringIO()):
        try:
            cli.main(list(words))
        except SystemExit as ended:
            assert not ended.code, errors.getvalue()


def interfaces(bench: Bench) -> None:
    header("Task", "Agents", "Core, slots/s", "PettingZoo", "Gymnasium", "`v2xlab eval`")
    _command("eval", "platoon", "--agent", "random", "--episodes", "2", *as_options(FALLBACK))  # for its imports
    for task in SMALL:
        # An evaluation of `broadcast` has 7,000 slots at least, so its road is shorter.
        small = SMALL[task] | ({"road_m": 800} if task == "broadcast" else {})
        for settings in (small | FALLBACK, small | FALLBACK | {AGENTS[task]: 10 * small[AGENTS[task]]}):
            times_s = [
                views.slot_s(task, settings | {"seed": 0, "actions": form}) for form in ("discrete", "continuous")
            ]
            shares = [min(one[0] / one[view] for one in times_s) for view in (1, 2)]
            shares.append(_command_share(bench, task, settings, 3 * bench.seconds / times_s[0][0]))
            count = v2xlab.make(task, **settings).spec.agents
            row(f"`{task}`", count, figure(1 / times_s[0][0]), *(f"{share:.0%}" for share in shares))


def _command_share(bench: Bench, task: str, settings: dict[str, Any], about_slots: float) -> float:
    """The whole command's speed over that of the same agent on the same number of slots in the core."""
    settings = settings | {"worlds": 1, "episodes_per_layout": 1}
    started_s = bench.now_s()
    with v2xlab.make(task, seed=0, **settings, **agents.agent_class(task, "random").spares) as env:
        layout_slots = env.config.warm_up_slots + env.spec.episode_slots
        episodes = math.ceil(about_slots / 2 / layout_slots)
        for _ in itertools.islice(slots(env, "random"), episodes * layout_slots):
            pass
    between_s = bench.now_s()
    _command("eval", task, "--agent", "random", "--episodes", str(episodes), *as_options(settings))
    return (between_s - started_s) / (bench.now_s() - between_s)


def schedulers(bench: Bench) -> None:
    header("Task", "Scheduler", "Slots/s", "With ten times the agents")
    for task in SMALL:
        for name in agents.agent_names(task):
            if name not in agents.LEARNERS and not (cls := agents.agent_class(task, name)).imposes:
                sizes = (size | FALLBACK | dict(cls.spares) for size in (SMALL[task], tenfold(task)))
                row(f"`{task}`", f"`{name}`", *(figure(bench.slots_per_s(task, size, name)) for size in sizes))


def learners(bench: Bench) -> None:
    header("Task", "Learner", "Slots/s", "With ten times the agents", "Cost per agent")
    _training_rate(bench, "platoon", "cmaddpg", SMALL["platoon"], 64, 2)  # for torch's imports
    names = {learner: name for name, learner in reversed(agents.LEARNERS.items())}.values()  # without second names
    for task in SMALL:
        for name in (name for name in agents.suitable_names(task) if name in names):
            sizes = [(SMALL[task], 16, 100), (tenfold(task), 4, 100)]
            if task == "broadcast":
                sizes = [(SMALL[task] | {AGENTS[task]: road_m}, 1, 1500) for road_m in (800, 8000)]
            small, large = (_training_rate(bench, task, name, *size) for size in sizes)
            row(f"`{task}`", f"`{name}`", figure(small), figure(large), f"{small / large / 10:.2f}")


def _training_rate(bench: Bench, task: str, name: str, settings: dict[str, Any], worlds: int, steps: int) -> float:
    """With every kind of update from the first slot on."""
    from v2xlab.agents.training import Trainer

    with v2xlab.make(task, seed=0, worlds=worlds, **settings, **FALLBACK) as env:
        own = {
            key: 0
            for key in ("warm_up_slots", "head_start")
            if key in agents.agent_class(task, name).Settings.model_fields
        }
        learner = agents.make_agent(task, name, env.spec, own, 0)
        trainer, started_s = Trainer(env, learner, worlds * steps, device=bench.device), bench.now_s()
        while not trainer.finished:
            trainer.episode()
        return trainer.slots / (bench.now_s() - started_s)
