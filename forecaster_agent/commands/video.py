"""Record an agent and its plan as an MP4 or a GIF."""

import argparse
from pathlib import Path

from forecaster_agent.commands import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_playing_options(parser, episodes=1)
    add = parser.add_argument
    add("--out", type=Path, default="rollout.mp4", metavar="FILE", help="default: %(default)s")
    add("--steps", type=options.number(1), help="show at most this many steps of each episode")
    add("--speed", type=float, help="times real time (default: 2 in a maze, else 1)")
    add("--width", type=options.number(1), help="in pixels (default: 1280, or 800 for a GIF)")


def run(args: argparse.Namespace) -> None:
    player = options.player(args)

    from forecaster_agent.environments import make_env
    from forecaster_agent.experiments.video import record_video

    player.model.set_random_seed(args.seed)
    with make_env(player.env, render_mode="rgb_array", **player.env_options) as env:
        path = record_video(
            player.model, env, args.out, episodes=args.episodes, seed=args.seed,
            deterministic=not args.stochastic, steps=args.steps, speed=args.speed, width=args.width,
        )  # fmt: skip
    print(f"Wrote {path}")
