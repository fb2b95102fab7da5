"""Learning curves: a panel for each task, by steps and by wall time."""

import math
from pathlib import Path
from typing import Final, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from forecaster_agent.experiments.results import Method
from forecaster_agent.experiments.run_folder import RETURN, SECONDS, STEP
from forecaster_agent.experiments.statistics import bootstrap_interval
from forecaster_agent.files import replacing

_AXES = {"steps": (STEP, 1, "Environment steps"), "time": (SECONDS, 60, "Minutes of training")}
"""By the file's name: the column, what divides it, and the label."""
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES: Final = ("-", "--", "-.")
_STYLE = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
_COLUMNS = 3


class Mark(NamedTuple):
    env: str
    steps: float
    value: float
    label: str


def write_curves(methods: list[Method], marks: list[Mark], out: Path) -> None:
    for mark in marks:
        if all(mark.env != method.task for method in methods):
            raise ValueError(f"--mark names {mark.env}, in which none of these runs trained.")
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for axis in _AXES:
            figure = draw_curves(methods, marks if axis == "steps" else [], axis)
            # Without a date, the same logs give the same file.
            for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
                with replacing(out / f"curves_{axis}.{kind}") as file:
                    figure.savefig(
                        file, format=kind, dpi=150, metadata=metadata, bbox_inches="tight"
                    )


def draw_curves(methods: list[Method], marks: list[Mark], axis: str) -> Figure:
    tasks = list(dict.fromkeys(method.task for method in methods))
    labels = dict.fromkeys(method.label for method in methods)
    lines = {
        label: Line2D(
            [], [], color=_COLOURS[n % len(_COLOURS)], linewidth=2.2, label=label,
            linestyle=_DASHES[n // len(_COLOURS) % len(_DASHES)],
        )
        for n, label in enumerate(labels)
    }  # fmt: skip
    columns, rows = min(len(tasks), _COLUMNS), math.ceil(len(tasks) / _COLUMNS)
    figure = Figure((1 + 4.6 * columns, 3.6 * rows), layout="constrained")
    legend = dict(lines)
    for number, task in enumerate(tasks, 1):
        panel = figure.add_subplot(rows, columns, number)
        panel.set(title=task, xlabel=_AXES[axis][2], ylabel="Return while training")
        for method in methods:
            if method.task == task:
                _draw_method(panel, method, axis, lines[method.label])
        for mark in marks:
            if mark.env == task:
                style = {"color": "#444444", "label": mark.label, "markersize": 11}
                (legend[mark.label],) = panel.plot(mark.steps, mark.value, "*", **style)  # type: ignore[arg-type]
        panel.set_xlim(left=0)
        panel.locator_params("x", nbins=6)
        if axis == "steps":
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    notes = ["Thin: single seeds. Thick: their mean, with its 95% bootstrap interval."]
    notes += [
        f"Incomplete, dotted and not in the mean: {run.name}"
        for method in methods
        for run in method.runs
        if not run.complete
    ]
    figure.legend(
        legend.values(), legend, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=min(2, columns),
        title="\n".join(notes), title_fontsize=8,
    )  # fmt: skip
    return figure


def _draw_method(panel: Axes, method: Method, axis: str, line: Line2D) -> None:
    (column, unit, _), colour = _AXES[axis], line.get_color()
    for run in method.runs:
        x, y = run.curve(column, RETURN)
        style, alpha = ("-", 0.4) if run.complete else (":", 0.9)
        panel.plot(x / unit, y, style, color=colour, alpha=alpha, lw=0.8, marker="." * (len(x) < 2))
    if common := method.on_grid(column, RETURN):
        grid, values = common
        panel.plot(grid / unit, values.mean(0), color=colour, lw=2.2, ls=line.get_linestyle())
        panel.fill_between(grid / unit, *bootstrap_interval(values), color=colour, alpha=0.15, lw=0)
