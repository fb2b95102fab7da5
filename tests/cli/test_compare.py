import shlex
import shutil
import signal
from pathlib import Path

import pytest

from forecaster_agent.cli import build_parser, main
from forecaster_agent.commands.compare import plan_jobs
from forecaster_agent.experiments import jobs, preview, slurm
from forecaster_agent.experiments.run_folder import RunFolder

from ..experiments import tiny

COMPARE = ["compare", "CartPole-v1", "--steps", "120", "--out", "all", *tiny.options()]
ONE_RUN = [*COMPARE, "--agents", "forecaster", "--seeds", "0", "--episodes", "2"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_jobs_are_agents_by_environments_by_seeds():
    command = (
        "compare A-v0 dm/B-v0 --steps 1e3 --out all --seeds 3 4 4 --set units=8 search_depth=3 "
        "--agents Director forecaster:search=False,units=16 --transfer-from s/{seed} --parts worker"
    )
    planned = plan_jobs(build_parser().parse_args(shlex.split(command)))
    assert len({job.folder.path for job in planned}) == len(planned) == 8
    last = planned[-1]
    name = "forecaster,search=false,units=16,transfer=worker"
    assert last.folder.path == Path("all/dm_B-v0", name, "seed4")
    assert last.spec.settings == {"units": 16, "search_depth": 3, "search": False}
    assert last.spec.transfer_from == "s/4"


def test_a_dry_run_lists_costs_and_writes_nothing(capsys, monkeypatch):
    monkeypatch.setattr(preview, "_PROBE_SECONDS", 0)
    assert main([*COMPARE, "--seeds", "0", "1", "--dry-run", "--jobs", "3"]) == 0
    *lines, total = capsys.readouterr().out.splitlines()
    assert len(lines) == 4
    assert all("120 steps, about" in line and "MiB" in line for line in lines)
    assert total.startswith("3 at a time")
    assert not Path("all").exists()


def test_one_failed_job_does_not_lose_the_others(capsys):
    shutil.copytree(tiny.FIXTURES / "run", "source1")
    command = [*ONE_RUN, "--seeds", "0", "1", "--transfer-from", "source{seed}"]
    assert main(command) == 1
    assert "1 of 2 runs failed" in capsys.readouterr().err
    assert main([*command, "--status"]) == 0
    failed, finished = capsys.readouterr().out.splitlines()
    assert "failed" in failed and "source0" in failed
    assert "finished at 120 steps" in finished
    assert len(RunFolder(Path(finished.split()[0])).read_evaluation(120)["returns"]) == 2

    before = tiny.contents(Path("all"))
    assert main([*command, "--seeds", "1"]) == 0
    assert main([*command, "--set", "search=false"]) == 1
    assert "search: True -> False" in capsys.readouterr().err
    assert tiny.contents(Path("all")) == before
    assert main(["plot", "all"]) == 0
    assert "Evaluation return" in capsys.readouterr().out


def test_stopping_a_comparison_saves_its_runs(monkeypatch):
    (job,) = plan_jobs(build_parser().parse_args([*ONE_RUN, "--steps", "1e9"]))

    def stop_once_training(seconds, sleep=jobs.time.sleep):
        sleep(seconds)
        if job.folder.logged_steps():
            assert job.status().startswith("running at")
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(jobs.time, "sleep", stop_once_training)
    assert main([*ONE_RUN, "--steps", "1e9"]) == 130
    assert (job.folder.checkpoint / "state.zip").exists()
    assert job.status().startswith("stopped at")


def test_a_slurm_job_saves_before_submitit_hears_of_its_time_limit():
    (job,) = plan_jobs(build_parser().parse_args(ONE_RUN))
    saved = []

    def requeue(*_):
        saved.append((job.folder.checkpoint / "agent-50.zip").exists())
        raise SystemExit

    before = signal.signal(signal.SIGUSR2, requeue)
    try:
        warned = tiny.at_step(50, lambda _: signal.raise_signal(signal.SIGUSR2))
        with warned, pytest.raises(SystemExit):
            slurm._Requeued()(job)
    finally:
        signal.signal(signal.SIGUSR2, before)
    assert saved == [True]
    slurm._Requeued()(job)
    assert job.done()


def test_slurm_gets_each_job_once(monkeypatch, tmp_path, capsys):
    fakes = {
        "sbatch": 'cat "$1" >> scripts.txt; echo Submitted batch job 7',
        "squeue": "echo 7_0 PENDING; echo 7_1 PENDING",
        "srun": "exit 1",
    }
    for name, body in fakes.items():
        Path(name).write_text(f"#!/bin/sh\n{body}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    for count in (2, 0):
        assert main([*ONE_RUN, "--seeds", "0", "1", "--slurm", "partition=long", "time=9"]) == 0
        printed = capsys.readouterr().out
        assert f"Submitted {count} jobs" in printed
        assert "pending as job 7_1" in printed
    script = Path("scripts.txt").read_text()
    for option in ("--partition=long", "--time=9", "--requeue", "--array=0-1"):
        assert script.count(f"#SBATCH {option}") == 1
