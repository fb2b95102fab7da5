"""Measure an agent's return and success, with intervals."""

import argparse

from forecaster_agent.commands import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_playing_options(parser, episodes=32)


def run(args: argparse.Namespace) -> None:
    layout = options.maze_text(args.layout)

    from forecaster_agent.experiments.evaluation import evaluate
    from forecaster_agent.experiments.loading import load_player

    player = load_player(args.agent, args.env, layout, args.device)
    print(evaluate(player, args.episodes, args.seed, not args.stochastic))
