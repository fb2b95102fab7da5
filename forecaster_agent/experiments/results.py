"""Run folders grouped into methods. It needs only each one's `run.json` and `progress.csv`."""

import collections
import dataclasses
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from forecaster_agent.experiments.run_folder import (
    AGENTS,
    FREE_SETTINGS,
    STEP,
    Row,
    RunFolder,
    RunSpec,
)
from forecaster_envs import ENV_IDS

_GRID_POINTS = 200


@dataclasses.dataclass(frozen=True)
class Run:
    name: str
    folder: RunFolder
    spec: RunSpec
    chosen: dict[str, Any]
    """What the user set, other than agent, environment and seed."""
    resolved: dict[str, Any]
    rows: list[Row]
    evaluation: dict[str, list[float]] | None

    @property
    def steps(self) -> int:
        return int(self.rows[-1][STEP]) if self.rows else 0

    @property
    def complete(self) -> bool:
        return self.steps >= self.spec.steps

    @property
    def task(self) -> str:
        layout = self.spec.layout
        return self.spec.env + (f" (maze {zlib.crc32(layout.encode()):08x})" if layout else "")

    def curve(self, x: str, y: str) -> np.ndarray:
        """[2, T], from the rows that have a finite `y`."""
        points = [(row[x], row[y]) for row in self.rows if np.isfinite(row.get(y, np.nan))]
        return np.array(points).reshape(-1, 2).T


@dataclasses.dataclass(frozen=True)
class Method:
    """The seeds of one agent, with one set of settings, in one task."""

    task: str
    label: str
    runs: list[Run]

    @property
    def complete(self) -> list[Run]:
        return [run for run in self.runs if run.complete]

    @property
    def steps(self) -> int:
        """That all its complete runs have reached."""
        return min((run.steps for run in self.complete), default=0)

    def on_grid(self, x: str, y: str) -> tuple[np.ndarray, np.ndarray] | None:
        """A grid [G] over the span that all complete runs have logged, and their values [N, G]."""
        curves = [run.curve(x, y) for run in self.complete]
        if not (curves and all(curve.size for curve in curves)):
            return None
        start, end = max(curve[0, 0] for curve in curves), min(curve[0, -1] for curve in curves)
        if start > end:
            return None
        grid = np.linspace(start, end, _GRID_POINTS)
        return grid, np.array([np.interp(grid, *curve) for curve in curves])


def load_methods(paths: list[Path]) -> list[Method]:
    runs = _find_runs(paths)
    # Defaults can change between runs. A setting that an older run lacks is no difference.
    names = set.intersection(*(set(run.resolved) for run in runs))
    names.update(*(run.chosen for run in runs))
    groups = collections.defaultdict(list)
    for run in runs:
        settings = json.dumps({name: run.resolved.get(name) for name in sorted(names)})
        groups[run.task, run.spec.agent, settings].append(run)
    leaders = [group[0] for group in groups.values()]
    methods = [Method(group[0].task, _label(group[0], leaders), group) for group in groups.values()]
    for method in methods:
        seen: dict[int, Run] = {}
        for run in method.runs:
            if (twin := seen.setdefault(run.spec.seed, run)) is not run:
                raise ValueError(
                    f"{twin.name} and {run.name} have the same settings and seed, "
                    "so they are not independent: leave one out."
                )
    return sorted(methods, key=_order)


def _order(method: Method) -> tuple[int, str, int, str]:
    """Our tasks from small to large, then others by name; within each, Forecaster first."""
    spec = method.runs[0].spec
    return (*ENV_IDS, spec.env).index(spec.env), method.task, AGENTS.index(spec.agent), method.label


def _find_runs(paths: list[Path]) -> list[Run]:
    folders: dict[Path, RunFolder] = {}
    for path in paths:
        if not (records := sorted(path.rglob(RunFolder(path).record.name))):
            raise ValueError(f"There is no run folder in {path}.")
        folders |= {record.parent.resolve(): RunFolder(record.parent) for record in records}
    root = Path(os.path.commonpath([path.parent for path in folders]))
    return [_read_run(folder, path.relative_to(root)) for path, folder in folders.items()]


def _read_run(folder: RunFolder, name: Path) -> Run:
    record, rows = folder.read_record(), folder.read_log()
    spec = record.spec
    choices = {"policy": spec.policy, "preset": spec.preset, "transfer": "+".join(spec.parts)}
    usual = {"policy": RunSpec.policy, "preset": RunSpec.preset, "transfer": ""}
    chosen = {key: value for key, value in choices.items() if value != usual[key]} | spec.settings
    # Sources that differ only in their numbers are taken for the seeds of one source.
    choices["source"] = re.sub(r"\d+", "#", spec.transfer_from or "")
    chosen, resolved = (
        {key: value for key, value in settings.items() if key not in FREE_SETTINGS}
        for settings in (chosen, record.config | choices)
    )
    evaluation = folder.read_evaluation(int(rows[-1][STEP])) if rows else None
    return Run(name.as_posix(), folder, spec, chosen, resolved, rows, evaluation)


def _label(run: Run, others: list[Run]) -> str:
    """The agent, the user's settings that not all share, and whatever else tells it apart."""

    def own(run: Run) -> dict[str, Any]:
        chosen = run.chosen.items()
        return {k: v for k, v in chosen if any((k, v) not in o.chosen.items() for o in others)}

    shown = own(run)
    for other in others:
        if (other.task, other.spec.agent, own(other)) == (run.task, run.spec.agent, own(run)):
            shown |= {k: v for k, v in run.resolved.items() if other.resolved.get(k, v) != v}
    settings = (f"{key}={str(shown[key]).lower()}" for key in sorted(shown))
    return ", ".join([run.spec.agent.capitalize(), *settings])
