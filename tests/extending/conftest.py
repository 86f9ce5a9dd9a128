import contextlib
import io
import json
import shutil
from pathlib import Path

import pytest

from v2xlab.experiments.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A user's own folder, with copies of the examples, as the working one."""
    (home := tmp_path / "my idea").mkdir()
    for file in EXAMPLES.glob("my_*.py"):
        shutil.copy(file, home)
    monkeypatch.chdir(home)
    return home


@pytest.fixture(scope="session")
def cli():
    """Runs a command line in this process. Gives its JSON if it succeeds, or its last line if it is to be refused."""

    def cli(line, *, radio="numpy", refused=False):
        words = line.split() + ["--radio", radio, "--mobility", "kinematic"] * bool(radio)
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as ended:
            main(words)
        assert ended.value.code == 2 * refused, err.getvalue()
        if refused:
            return err.getvalue().splitlines()[-1]
        return json.loads(out.getvalue()) if "--json" in words else out.getvalue()

    return cli


@pytest.fixture
def edit(home):
    def edit(name, old, new):
        text = (home / name).read_text()
        assert old in text
        (home / name).write_text(text.replace(old, new))

    return edit
