"""The steps that Maze M takes with and without search, by evaluating often. Takes 90 core-minutes.

python benchmarks/milestones.py [--methods no-search] [--seeds 31 32]

Each run ends at its first evaluation that reaches the threshold, and writes its returns into
docs/results/milestones/, from which `figures.py` makes a table.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from reproduce import EPISODES, LOGS, SEEDS, THRESHOLD, runs

from forecaster_agent.experiments.evaluation import evaluate
from forecaster_agent.experiments.loading import Player
from forecaster_agent.experiments.run_folder import RunSpec
from forecaster_agent.experiments.training import new_model
from forecaster_agent.files import write_text

METHODS = ("forecaster", "no-search")
MORE_SEEDS = tuple(range(36, 51))
"""Three more fives, because a median of five depends much on chance."""
GRID = range(150_000, 450_001, 25_000)


def log_file(method: str, seed: int) -> Path:
    return LOGS / "milestones" / f"{method}-{seed}.json"


def returns_until_threshold(spec: RunSpec) -> dict[int, float]:
    """Evaluating does not change the run."""
    returns = {}
    with new_model(spec, "auto") as model:
        for steps in GRID:
            model.learn(steps - model.num_timesteps, reset_num_timesteps=False)
            episodes = evaluate(Player(model, spec.env, {}, None), EPISODES).returns
            returns[steps] = float(np.mean(episodes))
            print(f"seed {spec.seed}, {steps:,} steps: {returns[steps]:.0f}", flush=True)
            if returns[steps] >= THRESHOLD:
                break
    return returns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS + MORE_SEEDS)
    args = parser.parse_args()
    for method in args.methods:
        for _, spec in runs("M", method, GRID[-1], args.seeds):
            text = json.dumps(returns_until_threshold(spec), indent=1)
            write_text(log_file(method, spec.seed), text + "\n")


if __name__ == "__main__":
    main()
