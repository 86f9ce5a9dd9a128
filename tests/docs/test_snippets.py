"""Each page's blocks run in order, in this process and in real SUMO and ns-3, with their budgets cut."""

import gc
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from v2xlab.bridge.mobility.sumo import install
from v2xlab.experiments.cli import main
from v2xlab.experiments.report import figures
from v2xlab.experiments.sweeps import cost

pytestmark = [pytest.mark.ns3, pytest.mark.sumo, pytest.mark.slow]

# Each is added to a command that holds its word. Of two values for an option or a setting, the later counts.
CUTS = {
    "train": "--slots 200 --episodes 1 --worlds 1",
    "eval": "--episodes 1",
    "sweep": "--dry-run",
    "record": "--seconds 40",
    "broadcast": "--set road_m=200",
    "closed_loop=true": "--set duration_s=0.3 --set braking_at_s=0",
    "tuning_slots": "--set tuning_slots=100",
}
# These would wait for, or reach, something that the test has not started.
REFUSED = {"host", "--cluster", "--gui", "--prepare", "--port", "remote"}


def cut(words):
    held = {*words, *(word.partition("=")[0] for word in words)}
    assert not held & REFUSED, "Begin this block with `# Not run in CI: REASON.`"
    assert words[0] != "serve" or "--launcher" in words, "Begin this block with `# Not run in CI: REASON.`"
    if "--resume" in words:
        return words
    if "--minutes" in words:
        words = words[: (at := words.index("--minutes"))] + words[at + 2 :]
    return words + [word for needed, more in CUTS.items() if needed in held for word in more.split()]


def run(words, monkeypatch):
    if words[0] == "v2xlab":
        with pytest.raises(SystemExit) as ended:
            main(cut(words[1:]))
        assert ended.value.code == 0, words
    else:
        assert words[0] == "python", f"Only v2xlab and python run, not {words[0]}; give the block a reason."
        monkeypatch.setattr(sys, "argv", words[1:])
        runpy.run_path(words[1], run_name="__main__")


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """The reader's own map: town.osm, and town.sumocfg with its network."""
    folder = tmp_path_factory.mktemp("town")
    shutil.copy(Path(__file__).with_name("town.osm"), folder)
    command = [
        install.sumo_home() / "bin" / "netconvert",
        "--osm-files",
        "town.osm",
        "-X",
        "never",
        "-o",
        "town.net.xml",
    ]
    subprocess.run(command, cwd=folder, env=install.environment(), check=True, capture_output=True, timeout=60)
    (folder / "town.sumocfg").write_text('<configuration><n value="town.net.xml"/><end value="60"/></configuration>')
    return folder


def test_the_page_runs(runnable, town, tmp_path, monkeypatch):
    shutil.copytree(town, tmp_path, dirs_exist_ok=True)
    shutil.copytree(runnable.root / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # Two budgets that have no option, each of seconds a command. tests/experiments/ spends them in full.
    monkeypatch.setattr(cost, "seconds_by_run", lambda *_: {})
    monkeypatch.setattr(figures, "default_figures", lambda results, every=figures.default_figures: every(results)[:1])
    names = {"__name__": "__main__"}
    try:
        for block in runnable.blocks:
            if block.file and not block.is_excerpt:
                Path(block.file).write_text(block.text, "utf-8")
            elif block.runs and block.language == "python":
                assert "remote" not in block.text, "Begin this block with `# Not run in CI: REASON.`"
                exec(compile("\n" * block.line + block.text, runnable.path, "exec"), names)
            elif block.runs:
                for words in block.commands():
                    run(words, monkeypatch)
    finally:
        names.clear()
        gc.collect()  # ends the simulators of environments that a snippet leaves open
