"""Redraw the curves and the tables of docs/results.md from the logs in docs/results/."""

import json
import math
import re
import shutil
import tempfile
from pathlib import Path

import milestones
import numpy as np
import search
from reproduce import LOGS, SEEDS, THRESHOLD

from forecaster_agent.experiments import curves, tables
from forecaster_agent.experiments.results import Method, load_methods
from forecaster_agent.experiments.statistics import rank_test

PAGE = LOGS.with_suffix(".md")
PUBLISHED = [
    curves.Mark(f"EgoAntMaze-{maze}-v0", steps, value, "Director, read from its paper's figures")
    for maze, steps, value in (
        ("S", 2.1e6, 1600), ("M", 4.5e6, 1600), ("L", 3.6e6, 1550), ("XL", 7e6, 1500)
    )
]  # fmt: skip
CURVES = {
    "curves": (("million", "larger"), PUBLISHED),
    "single-task": (("single-task",), PUBLISHED[:2]),
    "transfer": (("transfer", "single-task/EgoAntMaze-M-v0/forecaster"), []),
}
"""Each picture's logs and marks."""


def methods(*stages: str) -> list[Method]:
    return load_methods([LOGS / stage for stage in stages])


def seed_table(*stages: str) -> str:
    """Every run's own evaluation."""
    found = [method for stage in stages for method in methods(stage)]
    rows = []
    for method in found:
        results = [run.evaluation or {} for run in method.runs]
        fallen = sum(
            bool(down and not reached)
            for result in results
            for down, reached in zip(result["upside_down"], result["successes"], strict=True)
        )
        settings = method.runs[0].resolved
        tree = "{search_branches} x {search_depth}".format(**settings) if settings["search"] else ""
        rows.append([
            method.task, method.runs[0].folder.path.parent.name, tree, f"{method.steps:,}",
            ", ".join(str(run.spec.seed) for run in method.runs),
            ", ".join(f"{np.mean(result['returns']):.0f}" for result in results),
            ", ".join(f"{sum(result['successes']):.0f}" for result in results),
            f"{fallen} of {sum(len(result['returns']) for result in results)}",
        ])  # fmt: skip
    rows.sort(key=lambda row: [method.task for method in found].index(row[0]))
    header = ["Task", "Method", "Tree", "Steps", "Seeds", "Returns", "Successes of 32", "Fallen"]
    return tables.markdown_table(header, rows)


def search_table() -> str:
    rows = [
        [f"{row[key]:g}" for key in search.SETTINGS]
        + [f"{row[maze]:.0f}" for maze in search.MAZES]
        + [f"{row['milliseconds']:.1f}"]
        for row in json.loads((LOGS / "search.json").read_text("utf-8"))
    ]
    returns = [f"Return on {maze}" for maze in search.MAZES]
    header = ["Branches", "Depth", "Beam", "Revisit cost", *returns, "Milliseconds a search"]
    return tables.markdown_table(header, rows)


def milestone_table() -> str:
    """The first evaluation of each run that reached the threshold, by five seeds and by all."""
    rows, more = [], milestones.MORE_SEEDS
    fives = [SEEDS, *(more[first : first + 5] for first in range(0, len(more), 5))]
    for seeds in (*fives, more, SEEDS + more):
        searching, plain = both = [
            [_first_pass(milestones.log_file(method, seed)) for seed in seeds]
            for method in milestones.METHODS
        ]
        row = [f"{seeds[0]} to {seeds[-1]}"]
        for steps in both:
            each = ", ".join(map(_thousands, steps)) if seeds in fives else ""
            row += [each, _thousands(float(np.median(steps)))]
        share, chance = np.median(searching) / np.median(plain), rank_test(searching, plain)[0]
        rows.append([*row, f"{share:.0%}", f"{chance:.1g}"])
    header = ["Seeds", "With search", "Median", "Without", "Median", "Ratio", "p"]
    return tables.markdown_table(header, rows)


def _thousands(steps: float) -> str:
    return f"{steps / 1000:g}k" if steps < math.inf else f"over {_thousands(milestones.GRID[-1])}"


def _first_pass(file: Path) -> float:
    returns = json.loads(file.read_text("utf-8")).items()
    return min((int(steps) for steps, value in returns if value >= THRESHOLD), default=math.inf)


def comparison(*stages: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        return tables.write_tables(methods(*stages), THRESHOLD, Path(folder)).strip()


TABLES = {
    "seeds": seed_table,
    "search": search_table,
    "milestones": milestone_table,
    "comparison": comparison,
}


def filled(page: str) -> str:
    """`page` with a fresh table between each `<!-- name stage ... -->` and its `<!-- end -->`."""

    def fill(match: re.Match[str]) -> str:
        name, *stages = match[1].split()
        return f"<!-- {match[1]} -->\n{TABLES[name](*stages)}\n<!-- end -->"  # type: ignore[operator]

    return re.sub(r"<!-- (.*?) -->\n.*?<!-- end -->", fill, page, flags=re.DOTALL)


def main() -> None:
    PAGE.write_text(filled(PAGE.read_text("utf-8")), encoding="utf-8")
    for name, (stages, marks) in CURVES.items():
        with tempfile.TemporaryDirectory() as folder:
            curves.write_curves(methods(*stages), marks, Path(folder))
            shutil.copyfile(Path(folder, "curves_steps.png"), LOGS.parent / f"images/{name}.png")


if __name__ == "__main__":
    main()
