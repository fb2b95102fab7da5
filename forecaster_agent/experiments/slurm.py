"""The runs of a comparison as Slurm jobs, which save and requeue when their time is taken."""

import contextlib
import getpass
import json
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

from forecaster_agent.experiments.jobs import Job
from forecaster_agent.files import read_text, reading, write_text

_DEFAULTS = {"job_name": "forecaster", "time": 240, "cpus_per_task": 2, "mem": "6G"}
_MOST_TIMEOUTS = 100
_KILL_SECONDS = 120
"""Slurm kills a job this soon after its SIGTERM, unless a cluster grants more."""


class _Requeued:
    """submitit requeues a callable that has `checkpoint`."""

    def __call__(self, job: Job) -> None:
        stopped_by = job.work()
        if stopped_by == signal.SIGTERM:
            # Pre-empted or cancelled. A job that ends by itself might not be requeued.
            time.sleep(_KILL_SECONDS)
        if stopped_by:
            signal.raise_signal(stopped_by)  # The run is saved: now it is submitit's turn.
            raise InterruptedError(f"Stopped by {signal.Signals(stopped_by).name}.")

    def checkpoint(self, job: Job) -> Any:
        import submitit

        return submitit.helpers.DelayedSubmission(self, job)


def submit(jobs: list[Job], out: Path, assignments: list[str], at_once: int) -> None:
    """Queue, as one array, those that are not queued or running already."""
    try:
        import submitit
    except ImportError as error:
        raise ImportError('--slurm needs submitit: pip install ".[slurm]" in the clone.') from error
    parameters = _DEFAULTS | {"array_parallelism": at_once} | dict(map(_parameter, assignments))
    if not shutil.which("sbatch"):
        raise ValueError("--slurm needs Slurm's sbatch, which is not on the PATH.")
    executor = submitit.SlurmExecutor(out / "slurm", max_num_timeout=_MOST_TIMEOUTS)
    executor.update_parameters(**parameters, additional_parameters={"requeue": True})
    queued = queue_states(out)
    jobs = [job for job in jobs if job.key not in queued and not job.folder.in_use()]
    try:
        submitted = executor.map_array(_Requeued(), jobs) if jobs else []
    except submitit.core.utils.FailedJobError as error:
        raise ValueError(f"Slurm refused the jobs: {error}") from error
    ids = {job.key: entry.job_id for job, entry in zip(jobs, submitted, strict=True)}
    write_text(_ids_file(out), json.dumps(_read_ids(out) | ids, indent=1))
    print(f"Submitted {len(jobs)} job{'s' * (len(jobs) != 1)}, with output in {out / 'slurm'}.")


def queue_states(out: Path) -> dict[str, str]:
    """For each `Job.key` that is in Slurm's queue, its state there."""
    ids = _read_ids(out)
    if not (ids and shutil.which("squeue")):
        return {}
    command = ["squeue", "--noheader", "--array", "--format=%i %T", "--user", getpass.getuser()]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise OSError(f"squeue failed: {result.stderr}")
    states = dict(line.split() for line in result.stdout.splitlines())
    return {key: f"{states[id_].lower()} as job {id_}" for key, id_ in ids.items() if id_ in states}


def _parameter(assignment: str) -> tuple[str, Any]:
    name, equals, text = assignment.partition("=")
    if not (equals and assignment.isprintable()):
        raise ValueError(f"Write a Slurm option as key=value, not {assignment!r}.")
    value: Any = text
    with contextlib.suppress(ValueError):
        value = int(text)
    return name.lower().replace("-", "_"), value


def _ids_file(out: Path) -> Path:
    return out / "slurm" / "jobs.json"


def _read_ids(out: Path) -> dict[str, str]:
    if not (file := _ids_file(out)).exists():
        return {}
    with reading(file, "a list of jobs"):
        return dict(json.loads(read_text(file, 2**24)))
