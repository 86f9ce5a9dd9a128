"""The usual mistakes in a user's file: each is one message, before anything is trained or written."""

import pytest

from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments.runs import user_files

PLATOON = "train platoon --agent mappo --out run --set"
COMMANDS = {
    "my_reward.py": f"{PLATOON} reward_fn=my_reward.py:frugal",
    "my_observation.py": f"{PLATOON} observation_fn=my_observation.py:no_fading",
    "my_path_loss.py": f"{PLATOON} channel.path_loss_fn=my_path_loss.py:dual_slope",
    "my_scheduler.py": "eval platoon --agent my_scheduler.py:MostUrgent --episodes 1",
    "my_task.py": "train my_task.py:Upload --agent mappo --out run",
}
MISTAKES = {
    "my_reward.py": [
        ("-(cost + cost.mean(axis=1, keepdims=True))", "cost.mean(axis=1)", "frugal has shape (1,); return (1, 7)"),
        ("return -(", "return np.nan * (", "frugal holds NaN"),
        ("return -(", "-(", "frugal is None"),
        ("view.aoi_ms", "view.aoi", "fails at line 13 of my_reward.py: AttributeError"),
        ("def frugal", "def frugel", "Did you mean 'frugel'?"),
        ("def frugal(view):", "frugal = 3\ndef other(view):", "is not a function"),
        ("def frugal(view):", "def frugal(view)", "SyntaxError: expected ':' (my_reward.py, line 9)"),
        ("import numpy", "import my_task\nimport numpy", "imports my_task, which lies beside it"),
    ],
    "my_observation.py": [("axis=-1", "axis=0", "return (1, 7) and a further axis")],
    "my_path_loss.py": [
        ("return np.where", "return -np.where", "gives -58.4706 at 10 m. Return a loss in dB"),
        ("return np.where", "return np.nan * np.where", "gives nan"),
        ("paths.preset_db, loss_db)", "paths.preset_db, loss_db).mean()", "one loss for each path"),
        ("20 * paths.hidden", "np.random.rand(len(free_db))", "no run could be repeated"),
        ("paths.hidden", "paths.nlos", "fails at line 12 of my_path_loss.py"),
    ],
    "my_scheduler.py": [
        ("class MostUrgent", "class MostUrgant", "Did you mean 'MostUrgant'?"),
        ('"subchannel": subchannel', '"subchannel": subchannel[:, :3]', "shape"),
    ],
    "my_task.py": [
        ("def scores", "def score", "is incomplete: define scores"),
        ("v2xlab.TaskSettings", "v2xlab.AgentSettings", "subclass of v2xlab.TaskSettings"),
        ("activity: float", "slots: int = 3\n        activity: float", "setting slots, which is v2xlab's own"),
        ("self.agents, self.choices =", "self.agents, self.actions =", "must set self.choices"),
        ("200 * uses", "-20 * ~uses", "mW, not dBm"),
        ("200 * uses", "200 * self.tried", "Sent.power_mw from Upload.transmissions() has shape (1, 12)"),
        ("rx=rx", "rx=rx + 1", "a row that the scene lacks"),
        ("rx=rx", "rx=rx[..., 0]", "Sent.rx from Upload.transmissions() has shape (1, 12); return (1, 12, 1)"),
        ("view.arrived - 0.3", "np.inf - 0.3 + 0", "reward from Upload.reward() holds NaN or infinity"),
        ("self.delivered / self.reports", "self.waiting", "delivery from Upload.scores() has shape (1, 12)"),
        ('"delivery": ', '"delivered": ', "shares names 'delivery'"),
        ("report.outcome", "report.outcomes", "The task Upload fails at line 46 of my_task.py"),
    ],
}


@pytest.mark.parametrize(("file", "old", "new", "said"), [(f, *one) for f, all_ in MISTAKES.items() for one in all_])
def test_a_mistake_is_named(cli, edit, home, file, old, new, said):
    edit(file, old, new)
    assert said in cli(COMMANDS[file], refused=True)
    assert not (home / "run").exists()


def test_a_reward_that_turns_nan_later_stops_the_run(cli, edit):
    edit("my_reward.py", "return -(", "return (np.nan if view.slot > 50 else 1) * (")
    line = "eval platoon --agent random --episodes 1 --set reward_fn=my_reward.py:frugal"
    assert "my_reward.py:frugal holds NaN" in cli(line, refused=True)


def test_no_run_depends_on_a_file_that_it_does_not_copy(cli, edit, home, monkeypatch):
    (home / "weights_of_mine.py").write_text("AGE = 20")
    edit("my_reward.py", "import numpy", "from weights_of_mine import AGE\nimport numpy")
    monkeypatch.syspath_prepend(home)  # as `python -m v2xlab` has it
    assert "imports weights_of_mine, which lies beside it" in cli(COMMANDS["my_reward.py"], refused=True)


@pytest.mark.slow
def test_an_edited_file_does_not_resume_a_run(cli, edit):
    line = f"{COMMANDS['my_reward.py']} --slots 100 --worlds 1 --episodes 1 --resume --json"
    first = cli(line)
    edit("my_reward.py", "0.2 * watts", "2 * watts")
    assert "my_reward.py:frugal was edited after the run" in cli(line, refused=True)
    assert cli("eval run --json", radio="")["metrics"] == first["metrics"]


def test_a_file_from_a_windows_editor_gives_the_same(cli, home):
    line, file = "eval my_task.py:Upload --agent random --episodes 1 --json", home / "my_task.py"
    plain = cli(line)["metrics"]
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert cli(line)["metrics"] == plain
    assert list(user_files.packed("my_task.py:Upload")[1].values()) == [file.read_bytes()]


def test_a_file_that_python_cannot_take_as_saved_is_named(cli, home):
    file = home / "my_reward.py"
    (home / "UP.PY").write_text(text := file.read_text())
    assert "must end in .py, in lower case" in cli(f"{PLATOON} reward_fn=UP.PY:frugal", refused=True)
    file.write_text(text, "utf-16")
    assert "Save it as UTF-8" in cli(COMMANDS["my_reward.py"], refused=True)


def test_an_agents_weights_are_copied_and_named_by_their_content(home):
    names = []
    for content in (b"first", b"second!"):
        (home / "actor.pt").write_bytes(content)
        packed, copies = user_files.packed({"agent.weights": "actor.pt"})
        assert copies == {packed["agent.weights"]: content}
        names += copies
    assert names[0] != names[1]
    for text in ("equal", "0.5,0.5"):
        assert user_files.packed({"weights": text}) == ({"weights": text}, {})
    with pytest.raises(ConfigError, match=r"no file absent\.pt"):
        user_files.packed({"weights": "absent.pt"})
