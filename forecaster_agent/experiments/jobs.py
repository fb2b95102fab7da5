"""The runs of a comparison, and running them side by side on this machine."""

import dataclasses
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from forecaster_agent.experiments.run_folder import RETURN, STEP, RunFolder, RunSpec

_POLL_SECONDS = 0.2


@dataclasses.dataclass(frozen=True)
class Job:
    """Train one run, then evaluate it over `episodes`."""

    spec: RunSpec
    folder: RunFolder
    device: str
    episodes: int

    @property
    def key(self) -> str:
        return str(self.folder.path.resolve())

    @property
    def output(self) -> Path:
        return self.folder.path / "output.log"

    @property
    def failure(self) -> Path:
        """Holds the reason, if the last attempt failed."""
        return self.folder.path / "failure.txt"

    def with_default_threads(self, count: int) -> Job:
        spec = dataclasses.replace(self.spec, settings={"threads": count} | self.spec.settings)
        return dataclasses.replace(self, spec=spec)

    def done(self) -> bool:
        try:
            steps = self.folder.logged_steps()
            evaluated = not self.episodes or self.folder.read_evaluation(steps) is not None
        except ValueError:
            return False  # Its own attempt will name the damaged file.
        saved = self.folder.agent.exists() and not self.failure.exists()
        return steps >= self.spec.steps and evaluated and saved

    def status(self, queued: str | None = None) -> str:
        """`queued` is Slurm's word for it, if it is in the queue."""
        if self.done():
            state = "finished"
        elif self.folder.in_use():
            state = "running"
        elif queued:
            state = queued
        elif self.failure.exists():
            return f"failed: {self.failure.read_text(encoding='utf-8')}"
        else:
            state = "stopped" if self.folder.record.exists() else "not started"
        if not (rows := self.folder.read_log()):
            return state
        earned = f", return {rows[-1][RETURN]:.5g}" if RETURN in rows[-1] else ""
        return f"{state} at {rows[-1][STEP]:,.0f} steps{earned}"

    def work(self) -> int | None:
        """Do the job in this process. Returns the signal that stopped it, if one did."""
        from forecaster_agent.experiments.evaluation import evaluate
        from forecaster_agent.experiments.loading import load_player
        from forecaster_agent.experiments.training import train

        self.failure.unlink(missing_ok=True)
        try:
            stopped_by = train(self.spec, self.folder, self.device)
            if self.episodes and not stopped_by:
                player = load_player(self.folder.path, self.spec.env, self.spec.layout, self.device)
                print(evaluate(player, self.episodes))
        except Exception as error:
            self.note_failure(str(error) or type(error).__name__)
            raise
        return stopped_by

    def note_failure(self, reason: str) -> None:
        self.folder.path.mkdir(parents=True, exist_ok=True)
        self.failure.write_text(" ".join(reason.split()), encoding="utf-8")


def folder_name(text: str) -> str:
    """One part of a path, whatever `text` holds."""
    return re.sub(r"[^\w=,+.-]|^\.", "_", text)


def run_locally(jobs: list[Job], at_once: int) -> list[Job]:
    """Each in its own process. Returns those that failed. Ctrl-C and SIGTERM save them all."""
    waiting, failed = list(jobs), []
    running: list[tuple[Job, subprocess.Popen[bytes]]] = []
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                if (job := waiting.pop(0)).folder.in_use():
                    print(f"{job.folder.path} is left to the process that is training it.")
                    continue
                running.append((job, _start(job)))
                print(f"Started {job.folder.path}", flush=True)
            time.sleep(_POLL_SECONDS)
            for job, process in [pair for pair in running if pair[1].poll() is not None]:
                running.remove((job, process))
                if process.returncode:
                    failed.append(job)
                    if not job.failure.exists():
                        job.note_failure(f"its process ended with status {process.returncode}")
                print(f"{job.folder.path} {job.status()}", flush=True)
    finally:
        for _, process in running:
            process.terminate()
        for _, process in running:
            process.wait()
        signal.signal(signal.SIGTERM, before)
    return failed


def _start(job: Job) -> subprocess.Popen[bytes]:
    job.folder.path.mkdir(parents=True, exist_ok=True)
    order = [dataclasses.asdict(job.spec), str(job.folder.path), job.device, job.episodes]
    command = [sys.executable, "-u", "-P", "-m", __name__, json.dumps(order)]
    with job.output.open("ab") as output:
        return subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)


if __name__ == "__main__":
    spec, path, device, episodes = json.loads(sys.argv[1])
    stopped_by = Job(RunSpec(**spec), RunFolder(Path(path)), device, episodes).work()
    sys.exit(128 + stopped_by if stopped_by else 0)
