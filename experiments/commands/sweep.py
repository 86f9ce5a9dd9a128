"""`v2xlab sweep`: do what is missing of a study, and report."""

import os
import re
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from v2xlab.bridge import linux
from v2xlab.bridge.errors import ConfigError, SimulatorError, V2xlabError
from v2xlab.experiments import files, terminal
from v2xlab.experiments.commands.report import finish
from v2xlab.experiments.results import stored
from v2xlab.experiments.results.index import Index
from v2xlab.experiments.results.outcomes import Results
from v2xlab.experiments.results.stored import INDEX
from v2xlab.experiments.runs import resources
from v2xlab.experiments.sweeps import cluster, cost, earlier, local
from v2xlab.experiments.sweeps.definition import read_definition
from v2xlab.experiments.sweeps.jobs import Failure, Job
from v2xlab.experiments.sweeps.study import Study, plan_study
from v2xlab.experiments.versions import source_digest

_ERROR_FILE = "error.txt"


def sweep(
    name: str,
    out: Path | None,
    runs: Path | None,
    workers: int | None,
    shard: str | None,
    address: str | None,
    quick: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    if out is None and not dry_run:
        raise ConfigError("Add --out DIR: the folder for the results, and the one to go on from.")
    part = _shard(shard)
    with terminal.working():
        study = plan_study(read_definition(name), quick)
        store = runs or (out / "runs" if out else Path(os.devnull))
        jobs = [left for job in study.jobs()[part] if (left := job.left(store)).trials]
        threads = max((job.plan.training.threads for job in jobs if job.plan.training), default=1)
        insisted = workers is not None
        workers = workers or max(1, (linux.allowed_cores() or os.cpu_count() or 1) // threads)
    if dry_run or out is None:
        if out and (warning := earlier.displaced(out, study.index, store)):
            terminal.say(warning)
        _dry_run(study, jobs, store, workers, as_json)
        return
    _check_out(out, quick)
    results = Results(study.index.model_copy(update={"store": os.path.relpath(store.resolve(), out.resolve())}))
    with terminal.working(), ExitStack() as stack:
        results.gather(out)
        if any(versions["source"] != source_digest() for versions in results.index.versions):
            terminal.say(f"Warning: {store} holds runs of other v2xlab code. They are kept; a new folder redoes them.")
        if address and jobs:
            ended = cluster.run_on_cluster(jobs, store, stack.enter_context(cluster.connected(address)))
        else:
            if plans := study.plans_left(jobs, store):
                resources.check_machine(plans)
                workers = resources.workers_that_fit(plans, min(workers, len(jobs)), insisted)
            ended = local.run_locally(jobs, store.absolute(), workers)
        earlier.set_aside(out, study.index, store)
        count = sum(len(job.trials) for job in jobs)
        with terminal.progress(f"{count:,} to run, {len(results.outcomes):,} finished before") as advance:
            failures = _collect(ended, jobs, results, out, store, advance)
    finish(results, out, as_json, {"ran": count, "failed": failures}, draw=not (shard and results.missing))
    if failures:
        raise V2xlabError(f"{len(failures)} of {len(jobs)} failed; each one's folder has its {_ERROR_FILE}.")


def _shard(shard: str | None) -> slice:
    """I counts from 1 or from 0, as job arrays do: shard 0 is shard N."""
    if shard is None:
        return slice(None)
    match = re.fullmatch(r"(\d+)/(0*[1-9]\d*)", shard)
    if not match or int(match[1]) > int(match[2]):
        raise ConfigError(f"--shard {shard} is not I/N with I from 1 to N, such as --shard 2/8.")
    return slice((int(match[1]) - 1) % int(match[2]), None, int(match[2]))


def _check_out(out: Path, quick: bool) -> None:
    stored.check_replaceable(out, lambda index: index.store is not None)
    if quick and (out / INDEX).exists() and not files.read_record(out / INDEX, Index).quick:
        raise ConfigError(f"{out} holds a study's full results, which --quick would replace. Choose another --out.")


def _collect(
    ended: Generator[tuple[Job, Failure | None], None, None],
    jobs: list[Job],
    results: Results,
    out: Path,
    store: Path,
    advance: Callable[[float], None],
) -> list[dict[str, str]]:
    """Keep the tables in `out` up to date while the jobs end, and give the failures."""

    def publish() -> float:
        """Gives when to do so next, so that it takes a hundredth of the time at most."""
        started_s = time.monotonic()
        with files.locked(out):  # other shards may share the folder
            results.gather(out)
            stored.write(results, out)
        return started_s + 100 * (time.monotonic() - started_s)

    failures, done, total = [], 0, sum(job.cost for job in jobs)
    due_s = publish()
    try:
        with closing(ended):
            for job, failure in ended:
                if failure:
                    terminal.say(f"Failed: {job.title} ({store / job.name}): {failure.cause}")
                    failures.append({"run": job.title, "folder": str(store / job.name), "cause": failure.cause})
                    with suppress(OSError):  # a full disk may be the very cause
                        files.write(store / job.name / _ERROR_FILE, f"{failure.cause}\n\n{failure.detail}")
                else:
                    (store / job.name / _ERROR_FILE).unlink(missing_ok=True)
                done += job.cost
                advance(done / total)
                if time.monotonic() >= due_s:
                    due_s = publish()
    except KeyboardInterrupt:
        terminal.say("\nFinished runs are kept. Repeat the command to go on.")
        raise
    finally:
        if jobs:
            publish()
    return failures


def _dry_run(study: Study, jobs: list[Job], store: Path, workers: int, as_json: bool) -> None:
    missing = {run for job in jobs for run in job.runs}
    with terminal.working():
        try:
            seconds = cost.seconds_by_run(study, jobs, store)
        except (ConfigError, SimulatorError) as error:  # the former for a GPU that only the cluster has
            terminal.say(f"The cost cannot be estimated on this machine. {error}")
            seconds = {}
    total_s = sum(seconds.values()) if len(seconds) == len(missing) else None
    listed = [(cell, seed, run) for cell in study.index.cells for seed, run in cell.runs.items()]
    if as_json:
        rows = [
            {"agent": cell.label, "seed": seed, **cell.point, "run": run, "to_run": run in missing}
            for cell, seed, run in listed
        ]
        terminal.print_json({"runs": rows, "to_run": len(missing), "core_seconds": total_s})
        return
    for cell, seed, run in listed:
        state = f"about {terminal.duration(seconds[run])}" if run in seconds else "to run" if run in missing else "-"
        print(f"{cell.title}, seed {seed}: {state}")
    print(f"\n{len(listed):,} runs, {len(missing):,} to run")
    if total_s:
        shared = terminal.duration(max(total_s / workers, *seconds.values()))
        print(f"Estimated cost: {terminal.duration(total_s)} on one core, {shared} on {workers}")
