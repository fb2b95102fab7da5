"""Draw learning curves and a table of results from run folders."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="DIR", help="run folders, or folders that hold them")
    add("--out", type=Path, default="plots", metavar="DIR", help="default: %(default)s")
    add(
        "--threshold", type=float, default=1600, metavar="RETURN",
        help="the table gives the steps to this return (default: %(default)s)",
    )  # fmt: skip
    add(
        "--mark", nargs=4, action="append", default=[], metavar=("ENV", "STEPS", "RETURN", "LABEL"),
        help="add a point, such as a published result, to the curves by steps",
    )  # fmt: skip


def run(args: argparse.Namespace) -> None:
    from forecaster_agent.experiments import curves, results, tables

    methods = results.load_methods(args.runs)
    marks = [curves.Mark(env, float(x), float(y), label) for env, x, y, label in args.mark]
    curves.write_curves(methods, marks, args.out)
    print(tables.write_tables(methods, args.threshold, args.out))
    print(f"Wrote the curves and this table to {args.out}")
