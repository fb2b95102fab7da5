"""The `forecaster` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import importlib
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import gymnasium as gym

COMMANDS = ("train", "evaluate", "video", "compare", "plot", "maze")
_USER_ERRORS = (ValueError, OSError, FloatingPointError, ImportError, MemoryError, gym.error.Error)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="forecaster", description="Hierarchical planning from pixels.")
    parser.add_argument("--traceback", action="store_true", help="show where an error arose")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"forecaster_agent.commands.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status. Bad input is answered with one line."""
    args = build_parser().parse_args(argv)
    try:
        return args.run(args) or 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except _USER_ERRORS as error:
        if args.traceback:
            raise
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        print(f"forecaster {args.command}: {' '.join(message.split())}", file=sys.stderr)
        return 1
