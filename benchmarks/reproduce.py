"""Train and evaluate the runs behind docs/results.md, and keep their logs in docs/results/.

python benchmarks/reproduce.py [PATTERN ...]

A pattern such as 'single-task/*-S-*' picks runs by the folder of their logs. The same
command resumes. `figures.py` then draws the page.
"""

import argparse
import dataclasses
import fnmatch
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from forecaster_agent.experiments.jobs import Job, run_locally
from forecaster_agent.experiments.run_folder import CUSTOM_MAZE, RunFolder, RunSpec
from forecaster_envs import random_maze
from forecaster_envs.cores import usable_cores

LOGS = Path(__file__).parents[1] / "docs" / "results"
SEEDS = (31, 32, 33, 34, 35)
"""None of them was used for tuning."""
FIRST = SEEDS[:3]
RANDOM_MAZES = (101, 107)
"""The generator's first two seeds from 100 up whose path, at 9 x 13 cells, is as long as M's."""
EPISODES = 32
THRESHOLD = 1600
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "forecaster": ("forecaster", {}),
    "no-search": ("forecaster", {"search": False}),
    "published-goals": ("forecaster", {"goal_space": "latent"}),
    "director": ("director", {}),
}
TRANSFERS = {
    "worker+manager": ["manager", "worker"],
    "all-three": ["abstract_model", "manager", "worker"],
}

Runs = Iterator[tuple[str, RunSpec]]
"""The folder of each, and what it is."""


def runs(maze: str, method: str, steps: int, seeds: Sequence[int] = SEEDS) -> Runs:
    env, (agent, settings) = f"EgoAntMaze-{maze}-v0", METHODS[method]
    for seed in seeds:
        spec = RunSpec(env, agent, seed, steps, settings=settings | {"threads": 1})
        yield f"{env}/{method}/seed{seed}", spec


def random_mazes() -> Runs:
    for number, (_, spec) in zip(RANDOM_MAZES, runs("M", "forecaster", 700_000), strict=False):
        own = dataclasses.replace(spec, env=CUSTOM_MAZE, layout=random_maze(9, 13, number))
        yield f"random-{number}/forecaster/seed{spec.seed}", own


def transfers(out: Path, steps: int) -> Runs:
    for name, parts in TRANSFERS.items():
        for source, spec in runs("S", "forecaster", steps):
            changes = {"env": "EgoAntMaze-M-v0", "transfer_from": str(out / source), "parts": parts}
            yield f"EgoAntMaze-M-v0/{name}/seed{spec.seed}", dataclasses.replace(spec, **changes)  # type: ignore[arg-type]


def stages(out: Path) -> dict[str, list[tuple[str, RunSpec]]]:
    """In the order in which they run. A later stage continues the runs that an earlier one has."""
    return {
        "single-task": [
            run
            for maze, steps in (("S", 400_000), ("M", 700_000))
            for method, seeds in zip(METHODS, (SEEDS, SEEDS, FIRST, FIRST), strict=True)
            for run in runs(maze, method, steps, seeds)
        ],
        "million": [*runs("S", "forecaster", 1_000_000), *runs("M", "forecaster", 1_000_000)],
        "transfer": [*transfers(out, 288_000)],
        "larger": [
            *runs("L", "forecaster", 1_500_000, FIRST),
            *runs("XL", "forecaster", 3_000_000, SEEDS[:2]),
        ],
        "random": [*random_mazes()],
        "longer": [*runs("M", "forecaster", 3_000_000, SEEDS[:1])],
    }


def keep_logs(job: Job, target: Path) -> None:
    """Unless the run is unfinished, or has gone on to a later stage."""
    folder = job.folder
    if job.done() and folder.read_record().spec.steps == job.spec.steps:
        target.mkdir(parents=True, exist_ok=True)
        for file in (folder.record, folder.log, folder.evaluation):
            shutil.copyfile(file, target / file.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--out", type=Path, default="runs/reproduce", help="holds the run folders")
    parser.add_argument("--logs", type=Path, default=LOGS)
    parser.add_argument("--jobs", type=int, default=usable_cores(), help="runs at a time")
    args = parser.parse_args()
    picked, failed = 0, []
    for stage, planned in stages(args.out).items():
        jobs = {
            f"{stage}/{name}": Job(spec, RunFolder(args.out / name), "auto", EPISODES)
            for name, spec in planned
            if any(fnmatch.fnmatch(f"{stage}/{name}", pattern) for pattern in args.patterns)
        }
        picked += len(jobs)
        failed += run_locally([job for job in jobs.values() if not job.done()], args.jobs)
        for name, job in jobs.items():
            keep_logs(job, args.logs / name)
    if not picked:
        parser.error(f"no run matches {' '.join(args.patterns)}")
    if failed:
        raise SystemExit(f"{len(failed)} runs failed: see {failed[0].output}")


if __name__ == "__main__":
    main()
