"""The table of results, and what the seeds do and do not show."""

import csv
import io
import itertools
import math
import re
from pathlib import Path

import numpy as np

from forecaster_agent.experiments.results import Method, Run
from forecaster_agent.experiments.run_folder import RETURN, STEP, SUCCESS
from forecaster_agent.experiments.statistics import bootstrap_interval, rank_test
from forecaster_agent.files import write_text

_SIGNIFICANT = 0.05
_MEANS = {
    "return": "{:.4g}",
    "success": "{:.0%}",
    "evaluation_return": "{:.4g}",
    "evaluation_success": "{:.0%}",
}
_MILESTONES = ("steps_to_first_success", "steps_to_threshold")
_COMPARED = ("return", "evaluation_return", "steps_to_threshold")
_NOTE = (
    "Return and success are means over complete runs, with 95% bootstrap intervals. Steps to a "
    "milestone are medians, with the runs that reached it. Two methods are compared at the steps "
    f"that both reached, by a rank test over their seeds at p < {_SIGNIFICANT}."
)


def write_tables(methods: list[Method], threshold: float, out: Path) -> str:
    """Write `results.csv` and `results.md`, and return the latter."""
    summaries = [summarize(method, threshold) for method in methods]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(summaries[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _csv_cell(value) for key, value in row.items()} for row in summaries)
    write_text(out / "results.csv", text.getvalue())

    names = {name: name.replace("_", " ").capitalize() for name in (*_MEANS, *_MILESTONES)}
    names["steps_to_threshold"] = f"Steps to return {threshold:g}"
    shown = [name for name in names if any(row[name] is not None for row in summaries)]
    parts = [
        markdown_table(
            ["Task", "Method", "Seeds", "Steps", *(names[name] for name in shown)],
            [
                [row["task"], row["method"], str(row["seeds"]), f"{row['steps']:,}"]
                + [_cell(row, name) for name in shown]
                for row in summaries
            ],
        )
    ]
    compared = [name for name in _COMPARED if name in shown]
    verdicts = [
        [a.task, a.label, b.label, *(verdict(a, b, name, threshold) for name in compared)]
        for a, b in itertools.combinations(methods, 2)
        if a.task == b.task
    ]
    if verdicts:
        parts.append(markdown_table(["Task", "A", "B", *(names[n] for n in compared)], verdicts))
    if incomplete := [run for method in methods for run in method.runs if not run.complete]:
        listed = (f"- {_escape(r.name)}: {r.steps:,} of {r.spec.steps:,} steps" for r in incomplete)
        parts += ["Incomplete, and left out above:", "\n".join(listed)]
    markdown = "\n\n".join([*parts, _NOTE]) + "\n"
    write_text(out / "results.md", markdown)
    return markdown


def measure(run: Run, name: str, steps: int, threshold: float) -> float | None:
    """One number for `run` as it was at `steps`. A milestone that it had not reached is inf."""
    if name.startswith("evaluation"):
        key = "returns" if name.endswith("return") else "successes"
        episodes = run.evaluation[key] if run.evaluation and run.steps == steps else []
        return float(np.mean(episodes)) if episodes else None
    x, y = run.curve(STEP, SUCCESS if name.endswith("success") else RETURN)
    x, y = x[x <= steps], y[x <= steps]
    if not len(x):
        return None
    if name in _MILESTONES:
        return float(min(x[y > 0 if name.endswith("success") else y >= threshold], default=np.inf))
    return float(y[-1])


def summarize(method: Method, threshold: float) -> dict:
    row: dict = {"task": method.task, "method": method.label, "seeds": len(method.complete)}
    row |= {"incomplete": len(method.runs) - row["seeds"], "steps": method.steps}
    for name in _MEANS:
        values = _samples(method, name, method.steps, threshold)
        low, high = bootstrap_interval(values).tolist() if len(values) > 1 else (None, None)
        mean = float(np.mean(values)) if values else None
        row |= {name: mean, f"{name}_low": low, f"{name}_high": high}
    for name in _MILESTONES:
        values = _samples(method, name, method.steps, threshold)
        row[name] = float(np.median(values)) if values else None
        row[f"{name}_seeds"] = sum(map(math.isfinite, values)) if values else None
    return row | {"threshold": threshold}


def verdict(a: Method, b: Method, name: str, threshold: float) -> str:
    samples = [_samples(method, name, min(a.steps, b.steps), threshold) for method in (a, b)]
    if not all(samples):
        return "no data"
    chance, larger = rank_test(*samples)
    if chance >= _SIGNIFICANT:
        return f"inconclusive (p = {chance:.2g})"
    winner = f"{'AB'[larger]} sooner" if name in _MILESTONES else f"{'BA'[larger]} higher"
    return f"{winner} (p = {chance:.2g})"


def _samples(method: Method, name: str, steps: int, threshold: float) -> list[float]:
    """A value for every complete run, or none: a subset of the seeds could flatter a method."""
    values = [measure(run, name, steps, threshold) for run in method.complete]
    return [] if None in values else values  # type: ignore[return-value]


def _cell(row: dict, name: str) -> str:
    if row[name] is None:
        return "-"
    if name in _MILESTONES:
        median = f"{row[name]:,.0f}" if math.isfinite(row[name]) else "not reached"
        return f"{median} ({row[f'{name}_seeds']} of {row['seeds']})"
    mean, *bounds = (row[name + suffix] for suffix in ("", "_low", "_high"))
    show = _MEANS[name].format
    return show(mean) + ("" if None in bounds else f" ({' to '.join(map(show, bounds))})")


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    cells = [[_escape(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in cells)


def _escape(text: str) -> str:
    """So that Markdown shows it as it is. An underscore inside a word means nothing there."""
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


def _csv_cell(value: object) -> object:
    """A spreadsheet must not take a name for a formula."""
    if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")):
        return f"'{value}"
    return f"{value:.10g}" if isinstance(value, float) else value
