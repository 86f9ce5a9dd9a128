import json
import os
import resource
import shutil
import signal

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from v2xlab.experiments.runs.checkpoints import load_progress
from v2xlab.experiments.runs.folder import RunFolder, pack
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.runs.probe import slots_for
from v2xlab.experiments.runs.scoring import score
from v2xlab.experiments.runs.training import train

SMALL = {"radio": "numpy", "mobility": "kinematic", "worlds": 2, "episodes_per_layout": 1, "episodes": 2}

TABLE_LEARNER = """
import numpy as np
import v2xlab

class Table(v2xlab.Learner):
    def __init__(self, spec, settings, seed):
        super().__init__(spec, settings, seed)
        self.choice = np.zeros(1, int)

    def act(self, step, seen, explore):
        return np.broadcast_to(self.choice, (*seen.shape[:2], 1))

    def update(self, batch):
        self.choice = np.ones(1, int)
"""


def new_run(path, agent, **values):
    folder = RunFolder(path)
    folder.fill(*pack(Plan.resolve("platoon", agent, SMALL | values)))
    return folder


def stop_after_half(share):
    if share > 0.5:
        raise KeyboardInterrupt


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "moved")


def test_f22_eval_in_a_fresh_process_equals_the_trainers_own(trained, copy, start):
    found = json.loads(start("eval", copy, "--json", "--worlds", 4, cwd="/").communicate()[0])
    assert found["metrics"] == trained[1]["metrics"]
    assert (found["seed"], found["episodes"], found["settings"]["gap_m"]) == (3, 6, 15)


@pytest.mark.slow
def test_fine_tuning_goes_on_under_the_evaluations_settings_and_resumes_there(tmp_path, rows):
    values = {"slots": 350, "tuning_slots": 1200, "agent.rollout_slots": 100, "train.cam_bytes": 10**6, "cam_bytes": 1}
    whole, stopped = (new_run(tmp_path / name, "mappo", **values) for name in ("whole", "stopped"))
    train(whole)
    with pytest.raises(KeyboardInterrupt):
        train(stopped, 0, stop_after_half)
    assert load_progress(stopped).stage == 1
    train(stopped)
    assert (whole.path / "policy.safetensors").read_bytes() == (stopped.path / "policy.safetensors").read_bytes()
    assert [float(row["cam_delivery"]) for row in rows(whole.path / "training.csv")] == [0, 1, 1, 1]
    assert whole.record.plan.policy_id() != new_run(tmp_path / "plain", "mappo", slots=350).record.plan.policy_id()


def test_f22_rows_are_marked_as_training_or_evaluation(trained, rows):
    for name, phase in [("training", "training"), ("curves", "training"), ("results", "evaluation")]:
        assert {row["phase"] for row in rows(trained[0] / f"{name}.csv")} == {phase}


def test_baselines_are_evaluated_on_the_runs_layouts(cli, trained, fallback):
    options = ["--episodes", 6, "--seed", 3, "--set", "gap_m=15", "--json"]
    alone = cli("eval", "platoon", "--agent", "random", *fallback, *options).json()
    assert trained[1]["baselines"]["random"] == alone["metrics"]


def test_eval_takes_overrides_but_not_of_the_training(cli, refused, trained):
    found = cli("eval", trained[0], "--preset", "literature", "--seed", 4, "--episodes", 2, "--json").json()
    assert (found["settings"]["channel.v2v_loss"], found["seed"], found["episodes"]) == ("literature", 4, 2)
    assert "was fixed" in refused("eval", trained[0], "--set", "agent.rate=1")
    assert "does not fit" in refused("eval", trained[0], "--set", "subchannels=5")


def test_tensorboard_reads_the_learning_curve(trained, rows):
    events = EventAccumulator(str(trained[0] / "tensorboard")).Reload().Scalars("training/aoi_ms")
    curve = rows(trained[0] / "training.csv")
    assert [event.step for event in events] == [int(row["slots"]) for row in curve] == [400, 600, 800, 1000, 1400]
    assert [event.value for event in events] == pytest.approx([float(row["aoi_ms"]) for row in curve])


def test_a_run_or_a_foreign_folder_is_never_overwritten(refused, trained, tiny, tmp_path, fallback):
    assert "never overwritten" in refused("train", "platoon", "--agent", tiny, *fallback, "--out", trained[0])
    assert "not an empty folder" in refused("train", "platoon", "--agent", tiny, *fallback, "--out", tmp_path)
    assert "never overwritten" in refused("sweep", "schedulers-gap", "--out", trained[0])
    assert "never overwritten" in refused("report", "schedulers-gap", "--out", trained[0])


@pytest.mark.parametrize("resume", [[], ["--resume"]])
def test_a_command_repeated_under_another_default_says_what_differs(refused, tmp_path, resume):
    plan = Plan.resolve("platoon", "mappo", SMALL | {"crowding_slope": 20})
    del plan.trial.settings["crowding_slope"], plan.training.settings["crowding_slope"]  # from before it existed
    RunFolder(tmp_path).fill(*pack(plan))
    same = [f"--set={key}={value}" for key, value in SMALL.items()]
    said = refused("train", "platoon", "--agent", "mappo", "--out", tmp_path, *same, *resume)
    assert "It has crowding_slope=20.0, not 50.0. " in said and f"train --resume --out {tmp_path}" in said


@pytest.mark.parametrize("weights", ["start.pt", "/models/start.pt"])
def test_a_run_from_before_weights_were_copied_opens(tmp_path, weights):
    plan = Plan.resolve("platoon", "random", SMALL).model_copy(update={"agent_settings": {"weights": weights}})
    assert RunFolder(tmp_path).unpacked(plan) == plan


def test_a_learner_that_fails_at_once_leaves_no_folder(cli, tmp_path, fallback):
    (tmp_path / "bad.py").write_text(TABLE_LEARNER.replace("self.choice = np.ones(1, int)", "1 / 0"))
    with pytest.raises(ZeroDivisionError):
        cli("train", "platoon", "--agent", f"{tmp_path}/bad.py:Table", *fallback, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("pattern", "change", "cause"),
    [
        ("policy.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        ("policy.safetensors", lambda data: data[:40], "damaged"),
        ("run.json", lambda data: data[:40], "damaged"),
        ("run.json", lambda data: data.replace(b'"format": 1', b'"format": 99'), "Upgrade"),
        ("run.json", lambda data: data.replace(b'"rate": 0.1', b'"rate": 0.2'), "does not fit"),
        ("user-files/*/tiny.py", lambda data: data + b"\n", "edited"),
    ],
)
def test_damage_is_refused_with_its_cause(refused, copy, pattern, change, cause):
    (path,) = copy.glob(pattern)
    path.write_bytes(change(path.read_bytes()))
    assert cause in refused("eval", copy)


@pytest.mark.parametrize("agent", ["tiny", pytest.param("cmaddpg", marks=pytest.mark.slow)])
def test_resuming_gives_the_uninterrupted_result(tmp_path, tiny, agent):
    values = {"slots": 1200} | ({"agent.warm_up_slots": 100} if agent == "cmaddpg" else {})
    whole, broken = (new_run(tmp_path / name, tiny if agent == "tiny" else agent, **values) for name in "ab")
    train(whole)
    with pytest.raises(KeyboardInterrupt):
        train(broken, 0, stop_after_half)
    shares = []
    train(broken, 0, shares.append)
    assert shares == [1000 / 1200, 1]
    for name in ("policy.safetensors", "training.csv"):
        assert (whole.path / name).read_bytes() == (broken.path / name).read_bytes()
    assert not (broken.path / "resume.safetensors").exists()


def test_resume_refuses_other_settings_and_a_damaged_checkpoint(refused, tmp_path, tiny):
    folder = new_run(tmp_path / "run", tiny, slots=1200)
    with pytest.raises(KeyboardInterrupt):
        train(folder, 0, stop_after_half)
    same = [f"--set={key}={value}" for key, value in SMALL.items()]
    words = ["train", "platoon", "--agent", tiny, "--out", folder.path, "--resume", *same]
    assert "gap_m=25.0, not 5.0" in refused(*words, "--set", "gap_m=5")
    assert "has not finished" in refused("eval", folder.path)
    checkpoint = folder.path / "resume.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-8])
    assert "checksum" in refused(*words)
    assert checkpoint.exists()


def test_a_policy_outside_torch_modules_is_saved_too(tmp_path):
    (tmp_path / "table.py").write_text(TABLE_LEARNER)
    folder = new_run(tmp_path / "run", f"{tmp_path}/table.py:Table", slots=10)
    train(folder)
    # Untrained, it takes choice 0 and stays silent, which scores the greatest age.
    assert score(folder.unpacked(folder.record.plan), folder).by_layout["aoi_ms"].max() < 100


@pytest.mark.parametrize("early", ["None", "{'explored': 1}"])
def test_the_probe_times_a_slow_learner_after_its_warm_up(tmp_path, early):
    """The learner sleeps, so that its speed has a known ceiling however fast the machine is."""
    body = "self.n = getattr(self, 'n', 0) + 1\n        if self.n > 200:\n            time.sleep(0.1)\n            return {'loss': 0}"  # noqa: E501
    body += f"\n        return {early}"
    (tmp_path / "slow.py").write_text("import time" + TABLE_LEARNER.replace("self.choice = np.ones(1, int)", body))
    slots = slots_for(Plan.resolve("platoon", f"{tmp_path}/slow.py:Table", SMALL), minutes=0.1)
    assert 0 < slots <= 2 * 6 / 0.1


@pytest.mark.slow
def test_slots_repeats_a_run_that_minutes_chose(cli, tiny, tmp_path, monkeypatch, fallback):
    monkeypatch.chdir(tmp_path)
    words = ["train", "platoon", "--agent", tiny, *fallback, "--worlds", 2, "--episodes", 2, "--json"]
    first = cli(*words, "--minutes", 0.005).json()
    second = cli(*words, "--slots", first["slots"]).json()
    assert (first["out"], second["out"]) == ("runs/platoon-Tiny-1", "runs/platoon-Tiny-2")
    assert len({(tmp_path / run["out"] / "policy.safetensors").read_bytes() for run in (first, second)}) == 1


@pytest.mark.slow
def test_f05_training_survives_ctrl_c_sigkill_and_a_full_disk(cli, start, tiny, tmp_path, rows):
    whole, out = new_run(tmp_path / "whole", tiny, slots=16_000), tmp_path / "run"
    train(whole)
    checkpoint = out / "resume.safetensors"
    given = [f"--set={key}={value}" for key, value in SMALL.items()]
    words = ["train", "platoon", "--agent", tiny, "--slots", 16_000, *given, "--checkpoint-s", 0, "--out", out]

    process = start(*words, ready=checkpoint.exists)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=5)[1]
    assert process.returncode == 130

    saved = checkpoint.read_bytes()
    process = start(*words, "--resume", ready=lambda: checkpoint.read_bytes() != saved)
    process.kill()
    process.communicate()

    saved = checkpoint.read_bytes()
    room = (len(saved) - 1,) * 2  # no file can grow to a checkpoint's size
    process = start(*words, "--resume", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, room))
    assert "Traceback" not in process.communicate(timeout=120)[1]
    assert (process.returncode, checkpoint.read_bytes()) == (1, saved)

    assert cli("train", "--resume", "--out", out).status == 0
    assert (out / "policy.safetensors").read_bytes() == (whole.path / "policy.safetensors").read_bytes()
    assert rows(out / "training.csv") == rows(whole.path / "training.csv")
