"""Train an agent into a run folder; the same command resumes it."""

import argparse
from pathlib import Path

from forecaster_agent.commands import options
from forecaster_agent.experiments.run_folder import AGENTS, CHECKPOINT_SECONDS, RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("env", metavar="ENV", help="an environment id, such as EgoAntMaze-S-v0")
    add("--out", type=Path, required=True, metavar="DIR", help="the run folder")
    add("--seed", type=options.number(0), default=0, help="default: %(default)s")
    add("--agent", type=str.lower, choices=AGENTS, default=AGENTS[0])
    options.add_training_options(parser)
    add(
        "--checkpoint-every", type=options.number(0, whole=False), default=CHECKPOINT_SECONDS,
        metavar="SECONDS", help="default: %(default)s",
    )  # fmt: skip


def run(args: argparse.Namespace) -> int:
    spec = options.run_spec(args, args.env, args.agent, args.seed)

    from forecaster_agent.experiments.training import train

    stopped_by = train(spec, RunFolder(args.out), args.device, args.checkpoint_every)
    return 128 + stopped_by if stopped_by else 0
