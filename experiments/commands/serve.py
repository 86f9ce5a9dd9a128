"""`v2xlab serve`: play a task towards an unchanged agent of ns3-ai or ns3-gym, as their scenario would."""

import contextlib
import itertools
import json
import math
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from v2xlab.bridge.envs.central import CentralView
from v2xlab.bridge.envs.config import Options
from v2xlab.bridge.errors import ConfigError, V2xlabError
from v2xlab.bridge.external import PROTOCOLS
from v2xlab.bridge.external.ai_link import AiScenarioLink
from v2xlab.bridge.external.gym_link import GymLink
from v2xlab.bridge.external.link import Link
from v2xlab.bridge.external.segment import Names
from v2xlab.bridge.external.serving import Server
from v2xlab.bridge.names import unknown
from v2xlab.bridge.transport.layout import ChannelError, Stopped
from v2xlab.experiments import files, terminal
from v2xlab.experiments.inputs import given_settings
from v2xlab.experiments.runs import user_files

LAUNCHER = "ns3"
_MARK = "# Written by `v2xlab serve --launcher`."
_MEMORY = ".v2xlab-agent.json"


def serve(
    task: str,
    protocol: str,
    values: dict[str, Any],
    port: int,
    episodes: int,
    whole_layout: bool,
    launcher: Path | None,
) -> None:
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    if launcher is None:
        _play(task, protocol, values, port, episodes, whole_layout)
    else:
        Server(CentralView(task, **values), protocol)  # refuses now what would fail later, inside the agent
        _write_launcher(launcher, user_files.anchored([task, protocol, values, port, whole_layout], Path()))


def _play(
    task: str,
    protocol: str,
    values: dict[str, Any],
    port: int,
    episodes: int,
    whole_layout: bool,
    layout: int | None = None,
    link: Link | None = None,
) -> None:
    with contextlib.closing(CentralView(task, None, **{"seed": 0} | values)) as env, _blaming_the_agent():
        server, options = Server(env, protocol), env.core.config.options
        timeout_s = options.timeout_s if episodes else math.inf
        in_layout = env.core.config.warm_ups + options.episodes_per_layout

        def run_on(info: dict[str, Any]) -> Any:
            terminal.say(json.dumps(info))
            return env.reset()[0] if whole_layout and next(played) < in_layout else None

        for number in range(episodes) if episodes else itertools.count():
            obs, played = env.reset(options={"layout": None if number else layout})[0], itertools.count(1)
            while True:
                with contextlib.closing(link or _connect(protocol, port, timeout_s)) as own:
                    try:
                        wanted = server.greet(own)
                    except Stopped:
                        if number and protocol == "ns3-gym":  # that was still the last episode's socket
                            continue
                        raise
                    if wanted:
                        server.episode(own, obs, run_on)
                break


def _connect(protocol: str, port: int, timeout_s: float) -> Link:
    return AiScenarioLink(timeout_s, Names()) if protocol == "ns3-ai" else GymLink(timeout_s, port, as_agent=False)


@contextlib.contextmanager
def _blaming_the_agent() -> Iterator[None]:
    try:
        yield
    except ChannelError as error:
        raise V2xlabError(
            f"The agent {error}. Check that it runs, and that --protocol and --port are its own."
        ) from None


def _write_launcher(folder: Path, stored: list[Any]) -> None:
    path = folder / LAUNCHER
    if path.exists() and (path.is_dir() or _MARK.encode() not in path.read_bytes()):
        raise ConfigError(f"{path} exists and is not v2xlab's launcher. Choose another --launcher folder.")
    command = [sys.executable, "-P", "-m", "v2xlab", "launched", json.dumps(stored), str(folder.absolute()), "--"]
    folder.mkdir(parents=True, exist_ok=True)
    # The agent has its own Python, and ns3-ai sets a library path.
    files.write(path, f'#!/bin/sh\n{_MARK}\nunset PYTHONPATH PYTHONHOME\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)
    hint = f"give the agent ns3Path={str(folder)!r}" if stored[1] == "ns3-ai" else "start the agent in a folder below"
    terminal.say(f"Wrote {path}: {hint}.")


def launched(stored: str, folder: Path, words: list[str]) -> None:
    """One episode, for `ns3 run NAME --KEY=VALUE ...`. Each KEY is a setting, or one of ns3-gym's two options."""
    if words[:1] != ["run"]:  # such as `ns3 build`
        return
    task, protocol, values, port, whole_layout = json.loads(stored)
    assignments = [word[2:] for word in " ".join(words).split() if word.startswith("--") and word != "--"]
    given = given_settings(None, assignments, {})
    port = given.pop("openGymPort", port)
    given = {"seed" if key == "simSeed" else key: value for key, value in given.items()}
    if protocol == "ns3-gym":
        _play(task, protocol, values | given, port, 1, whole_layout)
        return
    # ns3-ai gives its settings to the first episode only, and never a seed. Its segment tells one agent from the next.
    with _blaming_the_agent():
        link = AiScenarioLink(Options.parse({}).timeout_s, Names())
    memory: dict[str, Any] = {"agent": link.identity, "layout": 0, "given": given}
    with contextlib.suppress(OSError, ValueError):
        if (last := json.loads((folder / _MEMORY).read_text()))["agent"] == link.identity:
            memory |= {"layout": last["layout"] + 1, "given": given or last["given"]}
    files.write(folder / _MEMORY, json.dumps(memory))
    _play(task, protocol, values | memory["given"], port, 1, whole_layout, memory["layout"], link)
