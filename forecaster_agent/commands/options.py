"""Options that several commands share."""

import argparse
import contextlib
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forecaster_agent.config import Config
from forecaster_agent.experiments.run_folder import CUSTOM_MAZE, RunSpec
from forecaster_agent.files import read_text, reading
from forecaster_agent.presets import PRESETS
from forecaster_agent.pretrained import pretrained_file
from forecaster_envs import load_layout

if TYPE_CHECKING:
    from forecaster_agent.experiments.loading import Player

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_DEFAULT_PARTS = ("abstract_model", "manager", "worker")
_MAX_CONFIG_BYTES = 2**20


def number(least: float, whole: bool = True) -> Callable[[str], Any]:
    """An argparse type that also reads `1e6` and `1_000_000`."""

    def parse(text: str) -> float:
        with contextlib.suppress(ValueError):
            value = float(text)
            if least <= value < math.inf and (value.is_integer() or not whole):
                return int(value) if whole else value
        kind = "whole number" if whole else "number"
        raise argparse.ArgumentTypeError(f"must be a {kind} from {least} up, not {text!r}")

    return parse


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=str.lower, default="auto", help="auto, cpu or cuda")


def add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--steps", type=number(1), required=True, help="a run's total steps, such as 1e6")
    add("--policy", type=str.lower, choices=("pixels", "state"), default="pixels")
    add("--preset", type=str.lower, choices=PRESETS, default="fast")
    add(
        "--set", action="extend", nargs="+", default=[], metavar="KEY=VALUE",
        help="change settings; these win over --config",
    )  # fmt: skip
    add("--config", type=Path, metavar="FILE", help="settings, one `key = value` a line")
    add("--layout", type=Path, metavar="FILE", help="your own maze, for EgoAntMaze-v0")
    add("--transfer-from", type=Path, metavar="AGENT", help="a saved agent or run to start from")
    add("--parts", nargs="+", help=f"what to transfer (default: {' '.join(_DEFAULT_PARTS)})")
    add(
        "--log-interval", type=number(1), default=100, metavar="UPDATES",
        help="updates between two logs (default: %(default)s)",
    )  # fmt: skip
    add_device(parser)


def run_spec(args: argparse.Namespace, env: str, agent: str, seed: int) -> RunSpec:
    """The run that the training options describe."""
    if env.lower().endswith(".txt"):
        raise ValueError(f"To train in a maze file, write: {CUSTOM_MAZE} --layout {env}")
    if args.parts and not args.transfer_from:
        raise ValueError("--parts needs --transfer-from.")
    parts = " ".join(args.parts or _DEFAULT_PARTS).lower().replace(",", " ").split()
    return RunSpec(
        env=env,
        agent=agent,
        seed=seed,
        steps=args.steps,
        policy=args.policy,
        preset=args.preset,
        settings=(read_settings(args.config) if args.config else {}) | parse_settings(args.set),
        layout=maze_text(args.layout),
        transfer_from=str(args.transfer_from) if args.transfer_from else None,
        parts=sorted(set(parts)) if args.transfer_from else [],
        log_interval=args.log_interval,
    )


def add_playing_options(parser: argparse.ArgumentParser, episodes: int) -> None:
    add = parser.add_argument
    one = parser.add_mutually_exclusive_group(required=True).add_argument
    one("agent", nargs="?", type=Path, metavar="AGENT", help="a run folder or a saved agent")
    one("--pretrained", metavar="ID", help="the included agent for EgoAntMaze-{S,M,L}-v0")
    add("--env", help="an environment id (default: the run's)")
    add("--layout", type=Path, metavar="FILE", help="play in this maze")
    add("--episodes", type=number(1), default=episodes, help="default: %(default)s")
    add("--seed", type=number(0), default=0, help="of the episodes (default: %(default)s)")
    add("--stochastic", action="store_true", help="draw goals and actions, as in training")
    add_device(parser)


def player(args: argparse.Namespace) -> Player:
    """The agent and the environment that the playing options name."""
    layout = maze_text(args.layout)  # Before the slow import, so that a bad maze fails at once.

    from forecaster_agent.experiments.loading import load_player

    if args.agent:
        return load_player(args.agent, args.env, layout, args.device)
    env = args.env or (None if layout else args.pretrained)
    return load_player(pretrained_file(args.pretrained), env, layout, args.device)


def maze_text(file: Path | None) -> str | None:
    return str(load_layout(file)) if file else None


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """`key=value` texts as checked settings. Letter case and quotes do not matter."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.lower().partition("="))
        if not equals:
            raise ValueError(f"Write a setting as key=value, not {assignment!r}.")
        text = text.strip("\"'")
        value: Any = _WORDS.get(text, text)
        with contextlib.suppress(ValueError):
            value = float(text)
            value = int(value) if value.is_integer() else value
        if settings.setdefault(name, value) != value:
            raise ValueError(f"{name} is set twice: to {settings[name]!r} and to {value!r}.")
    return Config.check(settings)


def read_settings(file: Path) -> dict[str, Any]:
    """Lines of `key = value` or `key: value`, so a flat TOML or YAML file will do."""
    with reading(file, "settings"):
        assignments = []
        for row, line in enumerate(read_text(file, _MAX_CONFIG_BYTES).splitlines(), 1):
            if content := line.partition("#")[0].strip():
                assignments.append(content if "=" in content else content.replace(":", "=", 1))
                if "=" not in assignments[-1]:
                    raise ValueError(f"line {row} is not `key = value`")
        if not assignments:
            raise ValueError("it holds none")
        return parse_settings(assignments)
