"""Train agents x environments x seeds, on this machine or on Slurm; the same command resumes."""

import argparse
import dataclasses
import itertools
from pathlib import Path

from forecaster_agent.commands import options
from forecaster_agent.experiments.jobs import Job, folder_name, run_locally
from forecaster_agent.experiments.run_folder import RunFolder
from forecaster_envs.cores import usable_cores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("envs", nargs="+", metavar="ENV", help="environment ids")
    add("--out", type=Path, required=True, metavar="DIR", help="holds the run folders")
    add(
        "--agents", nargs="+", default=["forecaster", "director"], metavar="AGENT[:KEY=VALUE,...]",
        help="such as forecaster:search=false (default: forecaster director)",
    )  # fmt: skip
    add("--seeds", nargs="+", type=options.number(0), default=range(5), help="default: 0 1 2 3 4")
    options.add_training_options(parser)
    add(
        "--episodes", type=options.number(0), default=32,
        help="of each final evaluation; 0 for none (default: %(default)s)",
    )  # fmt: skip
    add("--jobs", type=options.number(1), help="runs at a time (default: one a core; Slurm: all)")
    add(
        "--slurm", nargs="*", metavar="KEY=VALUE",
        help="submit to Slurm, with options such as partition=gpu time=120 gpus_per_node=1",
    )  # fmt: skip
    only = parser.add_mutually_exclusive_group().add_argument
    only("--dry-run", action="store_true", help="list the runs with their time and disk")
    only("--status", action="store_true", help="show how far each run is")


def run(args: argparse.Namespace) -> int:
    jobs = plan_jobs(args)
    if args.status:
        return _show(jobs, args.out)

    from forecaster_agent.experiments import preview, slurm

    open_jobs = [job for job in jobs if not job.done()]
    cores = usable_cores()
    at_once = max(1, min(args.jobs or (cores if args.slurm is None else len(jobs)), len(open_jobs)))
    if args.slurm is None and cores < 2 * at_once:  # A run's second thread needs a second core.
        jobs = [job.with_default_threads(1) for job in jobs]
    preview.check_jobs(jobs)
    open_jobs = [job for job in jobs if not job.done()]
    if args.dry_run:
        print(preview.describe_jobs(jobs, at_once))
        return 0
    if args.slurm is not None:
        slurm.submit(open_jobs, args.out, args.slurm, at_once)
        return _show(jobs, args.out)
    failed = run_locally(open_jobs, at_once)
    _show(jobs, args.out)
    if failed:
        raise ValueError(f"{len(failed)} of {len(jobs)} runs failed: see {failed[0].output}")
    return 0


def plan_jobs(args: argparse.Namespace) -> list[Job]:
    """Seed by seed, so that every method has results early."""
    jobs: dict[Path, Job] = {}
    for seed, env, variant in itertools.product(args.seeds, args.envs, args.agents):
        agent, _, assignments = variant.partition(":")
        own = options.parse_settings(filter(None, assignments.split(",")))
        spec = options.run_spec(args, env, agent.lower(), seed)
        source = spec.transfer_from and spec.transfer_from.replace("{seed}", str(seed))
        spec = dataclasses.replace(spec, settings=spec.settings | own, transfer_from=source)
        words = [spec.agent, *(f"{key}={str(own[key]).lower()}" for key in sorted(own))]
        words += [f"transfer={'+'.join(spec.parts)}"] * bool(source)
        path = args.out / folder_name(env) / folder_name(",".join(words)) / f"seed{seed}"
        jobs[path] = Job(spec, RunFolder(path), args.device, args.episodes)
    return list(jobs.values())


def _show(jobs: list[Job], out: Path) -> int:
    from forecaster_agent.experiments.slurm import queue_states

    queued, width = queue_states(out), max(len(str(job.folder.path)) for job in jobs)
    for job in jobs:
        print(f"{job.folder.path!s:{width}}  {job.status(queued.get(job.key))}")
    return 0
