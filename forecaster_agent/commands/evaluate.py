"""Measure an agent's return and success, with intervals."""

import argparse

from forecaster_agent.commands import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_playing_options(parser, episodes=32)


def run(args: argparse.Namespace) -> None:
    player = options.player(args)

    from forecaster_agent.experiments.evaluation import evaluate

    print(evaluate(player, args.episodes, args.seed, not args.stochastic))
