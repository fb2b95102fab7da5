"""Before a comparison starts: whether its runs are valid, and what they will cost."""

import dataclasses
import time

from forecaster_agent.experiments.footprint import project, size_text
from forecaster_agent.experiments.jobs import Job
from forecaster_agent.experiments.training import check_same_run, new_model

_PROBE_SECONDS, _PROBE_UPDATES = 2, 2


def check_jobs(jobs: list[Job]) -> None:
    """Refuse now what would fail in every seed, or what contradicts a run that exists."""
    configs = {}
    for job in jobs:
        if (kind := _kind(job)) not in configs:
            with new_model(job.spec, "cpu") as model:  # A cluster's login node has no GPU.
                configs[kind] = model.config
        if job.folder.record.exists():
            check_same_run(job.folder, job.spec, configs[kind])


def describe_jobs(jobs: list[Job], at_once: int) -> str:
    width = max(len(str(job.folder.path)) for job in jobs)
    lines, costs, minutes, disk, memory = [], {}, [0.0] * at_once, 0, 0
    for job in jobs:
        if job.done():
            lines.append(f"{job.folder.path!s:{width}}  finished")
            continue
        if (kind := _kind(job)) not in costs:
            with new_model(job.spec, "cpu") as model:
                costs[kind] = project(model, job.spec.steps), _steps_per_second(job)
        footprint, speed = costs[kind]
        steps = max(0, job.spec.steps - job.folder.logged_steps())
        minutes[minutes.index(min(minutes))] += steps / speed / 60
        disk, memory = disk + footprint.disk, max(memory, footprint.memory)
        cost = f"{steps:,} steps, about {steps / speed / 60:.1f} min, {size_text(footprint.disk)}"
        lines.append(f"{job.folder.path!s:{width}}  {cost}")
    total = (
        f"{at_once} at a time: about {max(minutes):.1f} min at this machine's speed, up to "
        f"{size_text(disk)} of disk, and {size_text(memory)} a run for replay and networks."
    )
    return "\n".join([*lines, total])


def _kind(job: Job) -> str:
    """Equal for jobs that differ only in their seed."""
    return repr(dataclasses.replace(job.spec, seed=0, transfer_from=None))


def _steps_per_second(job: Job) -> float:
    """Measured on a few ordinary updates of a model that is then thrown away."""
    settings = job.spec.settings | {"random_steps": 0, "practice_updates": 0}
    with new_model(dataclasses.replace(job.spec, settings=settings), job.device) as model:
        trainer = model.prepare_trainer()

        def learn_until(updates: int, deadline: float) -> None:
            def goes_on(*_: object) -> bool:
                return trainer.updates < updates or time.monotonic() < deadline

            model.learn(2**60, goes_on, log_interval=None, reset_num_timesteps=False)

        learn_until(_PROBE_UPDATES, 0)  # The first ones do one-off work.
        began, steps = time.monotonic(), model.num_timesteps
        learn_until(2 * _PROBE_UPDATES, began + _PROBE_SECONDS)
        return (model.num_timesteps - steps) / (time.monotonic() - began)
