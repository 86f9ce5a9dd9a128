import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from v2xlab.experiments.results import stored
from v2xlab.experiments.sweeps import earlier
from v2xlab.experiments.sweeps.definition import read_definition
from v2xlab.experiments.sweeps.study import plan_study

SCHEDULERS = 'agents = ["random", "round-robin"]\nseeds = [0, 1]'
GAPS = "[sweep]\ngap_m = [5, 15]\n"

AWKWARD = """
import os, pathlib, time
import v2xlab

class Silent(v2xlab.Agent):
    def act(self, step, seen, explore):
        return step.mask.argmax(-1)

class Raises(Silent):
    def act(self, step, seen, explore):
        raise RuntimeError("my own bug")

class Dies(Silent):
    def act(self, step, seen, explore):
        os._exit(7)

class Waits(Silent):
    def act(self, step, seen, explore):
        gate = pathlib.Path(os.environ["GATE"])
        while not (gate / "open").exists():
            (gate / f"{os.getpid()}.pid").touch()
            time.sleep(0.02)
        return super().act(step, seen, explore)
"""


@pytest.fixture
def gate(tmp_path, monkeypatch):
    """`Waits` leaves its process id here, and stands still until the file `open` exists."""
    (tmp_path / "awkward.py").write_text(AWKWARD)
    (folder := tmp_path / "gate").mkdir()
    monkeypatch.setenv("GATE", str(folder))
    return folder


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_study_gives_a_row_per_run_and_repeats_only_what_is_missing(cli, study, rows, tmp_path, fallback):
    words = ["sweep", study(SCHEDULERS, GAPS), "--out", tmp_path / "out", "--jobs", 1, "--json"]
    assert cli(*words).json()["ran"] == 8
    first = rows(tmp_path / "out" / "results.csv")
    assert sorted((row["agent"], row["gap_m"], row["seed"]) for row in first) == [
        (agent, gap, seed) for agent in ("random", "round-robin") for gap in ("15", "5") for seed in "01"
    ]
    options = ["--seed", 1, "--set", "gap_m=5", "--episodes", 3, "--json"]
    alone = cli("eval", "platoon", "--agent", "random", *fallback, *options).json()["metrics"]
    assert {name: float(first[1][name]) for name in alone} == {name: one["mean"] for name, one in alone.items()}

    next((tmp_path / "out").glob("runs/*/evaluations/*")).unlink()
    assert cli(*words, "--dry-run").json()["to_run"] == 1
    assert cli(*words).json()["ran"] == 1
    assert rows(tmp_path / "out" / "results.csv") == first
    assert "--quick would replace" in cli(*words, "--quick").err
    shared = cli("sweep", words[1], "--out", tmp_path / "other", "--runs", tmp_path / "out" / "runs", "--json").json()
    assert (shared["ran"], shared["finished"]) == (0, 8)


def test_results_of_an_earlier_default_are_set_aside_with_a_word_on_how_to_go_on(cli, study, tmp_path):
    out, agents = tmp_path / "out", 'agents = ["round-robin"]'
    old, new = study(agents, "crowding_slope = 20", "old.toml"), study(agents)
    assert cli("sweep", old, "--out", out).status == 0
    index = json.loads((out / "results.json").read_text())
    del index["common"]["crowding_slope"]  # as it was stored before the setting existed
    (out / "results.json").write_text(json.dumps(index))
    before = {name: (out / name).read_bytes() for name in ("results.csv", "report.html", "figures/aoi.pdf")}

    assert "ran with crowding_slope=20.0, not 50.0" in cli("sweep", new, "--out", out, "--dry-run").err
    assert not (out / "earlier").exists()
    assert "ran with crowding_slope=20.0, not 50.0" in cli("sweep", new, "--out", out).err
    assert {name: (out / "earlier/1" / name).read_bytes() for name in before} == before
    assert (out / "earlier/1" / stored.read(out / "earlier/1").index.store).samefile(out / "runs")
    assert cli("sweep", old, "--out", out, "--json").json()["ran"] == 0
    assert (out / "results.csv").read_bytes() == before["results.csv"]

    assert earlier.displaced(out, plan_study(read_definition(str(old))).index, out / "runs") is None
    assert "missing from" in earlier.displaced(out, stored.read(out).index, tmp_path / "elsewhere")
    (out / "results.csv").write_text("agent;seed\nround-robin;0\n")
    assert "unreadable" in cli("sweep", old, "--out", out).err
    assert (out / "results.csv").read_bytes() == before["results.csv"]


def test_a_dry_run_estimates_and_writes_nothing(cli, study, tmp_path):
    found = cli("sweep", study(SCHEDULERS, GAPS), "--out", tmp_path / "out", "--dry-run", "--json").json()
    assert len(found["runs"]) == found["to_run"] == 8
    assert found["core_seconds"] > 0
    assert not (tmp_path / "out").exists()


def test_a_failed_or_crashed_run_does_not_stop_the_others(cli, study, gate, rows, tmp_path):
    path = study('agents = ["awkward.py:Raises", "awkward.py:Dies", "random"]')
    ended = cli("sweep", path, "--out", tmp_path / "out", "--jobs", 1)
    assert ended.status == 1
    assert "RuntimeError: my own bug" in ended.err
    assert "status 7" in ended.err
    assert [row["agent"] for row in rows(tmp_path / "out" / "results.csv")] == ["random"]
    assert len(list((tmp_path / "out").glob("runs/*/error.txt"))) == 2
    assert "left out: 2" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.slow
def test_shards_merge_into_the_whole_study(cli, study, tmp_path):
    path = study(SCHEDULERS, GAPS)
    assert cli("sweep", path, "--out", tmp_path / "whole").status == 0
    shards = [tmp_path / f"shard{i}" for i in (1, 2, 3)]
    ran = [
        cli("sweep", path, "--out", out, "--shard", f"{i}/3", "--json").json()["ran"] for i, out in enumerate(shards)
    ]
    assert sorted(ran) == [2, 3, 3]
    assert cli("report", *shards, "--out", tmp_path / "merged", "--json").json()["missing"] == 0
    for name in ("results.csv", "tables/differences.csv", "figures/aoi.pdf"):
        assert (tmp_path / "merged" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


@pytest.mark.slow
def test_the_sbatch_file_runs_a_job_array_into_one_folder(study, rows, tmp_path):
    script = Path(__file__).parents[2] / "examples" / "sweep.sbatch"
    slurm = {"SLURM_ARRAY_TASK_COUNT": "2", "SLURM_CPUS_PER_TASK": "1"}
    environment = os.environ | slurm | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = ["bash", script, study(SCHEDULERS, GAPS), tmp_path / "out"]
    tasks = [subprocess.Popen(command, env=environment | {"SLURM_ARRAY_TASK_ID": i}) for i in "12"]
    assert [task.wait(120) for task in tasks] == [0, 0]
    assert len(rows(tmp_path / "out" / "results.csv")) == 8


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_f05_a_stopped_sweep_keeps_its_results_and_no_worker(cli, start, study, gate, tmp_path, stop, status):
    words = ["sweep", study('agents = ["random", "awkward.py:Waits"]'), "--out", tmp_path / "out", "--jobs", 1]
    process = start(*words, ready=lambda: any(gate.iterdir()))
    children = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # a terminal's Ctrl-C reaches the group
    assert "Traceback" not in process.communicate(timeout=5)[1]
    assert process.returncode == status
    deadline = time.monotonic() + 5
    while any(map(is_running, children)):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert cli("report", tmp_path / "out", "--json").json()["finished"] == 1
    (gate / "open").touch()
    assert cli(*words, "--json").json()["ran"] == 1


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_equals_this_machine(cli, start, study, gate, tiny, tmp_path):
    from distributed import LocalCluster

    path = study('agents = ["tiny.py:Tiny", "awkward.py:Waits"]\nslots = 600\nseeds = [0, 1]')
    # The workers have no nanny, so the killed one stays dead, and two threads, which must not disturb each other.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **loopback) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads", "2"]
        command += ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, cwd=gate) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=60)
            words = ["sweep", path, "--out", tmp_path / "remote", "--cluster", cluster.scheduler_address]
            process = start(*words, ready=lambda: any(gate.glob("*.pid")))
            waiting = int(next(gate.glob("*.pid")).stem)
            next(worker for worker in workers if worker.pid == waiting).kill()
            (gate / "open").touch()
            errors = process.communicate(timeout=120)[1]
            assert process.returncode == 0, errors
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert cli("sweep", path, "--out", tmp_path / "local", "--jobs", 1).status == 0
    names = [policy.relative_to(tmp_path / "local") for policy in (tmp_path / "local").glob("runs/*/policy.*")]
    assert len(names) == 2
    for name in ["results.csv", "curves.csv", *names]:
        assert (tmp_path / "remote" / name).read_bytes() == (tmp_path / "local" / name).read_bytes()
    assert cli("eval", tmp_path / "remote" / names[0].parent).status == 0


@pytest.mark.slow
def test_an_address_without_a_scheduler_is_refused(refused, study, tmp_path, monkeypatch):
    monkeypatch.setattr("v2xlab.experiments.sweeps.cluster._CONNECT_S", 0.5)
    with socket.socket() as ours:  # bound, so that nobody else has the port, but not listening
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert "No Dask scheduler" in refused("sweep", study(SCHEDULERS), "--out", tmp_path / "o", "--cluster", address)
    assert not (tmp_path / "o").exists()


@pytest.mark.slow
def test_f23_the_published_figure_is_rebuilt_by_one_command(cli, rows, tmp_path):
    """A fifth of the runs, from every agent and gap. If this fails, results have changed: publish the study anew."""
    (tmp_path / "part.toml").write_text(
        'extends = "schedulers-gap"\nseeds = [0]\n[[figure]]\nx = "gap_m"\ny = "aoi_ms"'
    )
    assert cli("sweep", tmp_path / "part.toml", "--out", tmp_path / "out").status == 0
    assert cli("report", tmp_path / "out", "--against", "schedulers-gap").status == 0
    changes = rows(tmp_path / "out" / "tables" / "against.csv")
    assert [float(row[name]) for row in changes for name in ("aoi_ms", "cam_delivery")] == pytest.approx([0] * 32)


@pytest.mark.slow
@pytest.mark.ns3
@pytest.mark.sumo
def test_the_example_study_trains_on_the_fallback_and_evaluates_in_ns3(cli, rows, tmp_path):
    example = Path(__file__).parents[2] / "examples" / "my_study.toml"
    (tmp_path / "part.toml").write_text(f"extends = '{example}'\nseeds = [0]\n[sweep]\ngap_m = 25")
    assert cli("sweep", tmp_path / "part.toml", "--out", tmp_path / "out", "--quick").status == 0
    assert [[row[key] for key in ("agent", "radio", "quick")] for row in rows(tmp_path / "out" / "results.csv")] == [
        [agent, "ns3", "True"] for agent in ("actor-critic", "cmaddpg", "round-robin")
    ]
    assert {row["agent"] for row in rows(tmp_path / "out" / "curves.csv") if row["learner.loss"]} == {"actor-critic"}
    assert "Quick run" in (tmp_path / "out" / "report.html").read_text()
