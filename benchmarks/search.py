"""Return and time against the size of the search tree, for the included agents. Takes 4 minutes.

It writes docs/results/search.json, from which `figures.py` makes a table.
"""

import json
from functools import partial

import numpy as np
import torch
from common import seconds
from reproduce import EPISODES, LOGS

from forecaster_agent import Forecaster
from forecaster_agent.experiments.evaluation import evaluate
from forecaster_agent.experiments.loading import Player
from forecaster_agent.hierarchy.trail import TRAIL_LENGTH, Trail
from forecaster_agent.nn.noise import MODE

MAZES = ("M", "L")
SETTINGS = ("search_branches", "search_depth", "search_beam", "revisit_cost")
TREES = (
    (1, 1, 1, 0), (8, 1, 1, 0.08), (8, 2, 1, 0), (8, 2, 1, 0.08), (2, 2, 1, 0.08),
    (16, 2, 1, 0.08), (8, 3, 1, 0.08), (8, 6, 1, 0.08),
)  # fmt: skip
"""With one branch there is nothing to choose, so that is no search."""


def measure(tree: dict[str, float]) -> dict[str, float]:
    row = dict(tree)
    for maze in MAZES:
        env = f"EgoAntMaze-{maze}-v0"
        model = Forecaster.pretrained(env, **tree)
        row[maze] = float(np.mean(evaluate(Player(model, env, {}, None), EPISODES).returns))
    return row | {"milliseconds": round(1000 * search_seconds(model), 2)}


@torch.inference_mode()
def search_seconds(model: Forecaster) -> float:
    config, memory = model.config, model.actor.initial(1)
    root = torch.from_numpy(memory.scene).to(model.device, model.agent.worker.dtype)
    places = torch.from_numpy(memory.trail).to(model.device)
    trail = Trail(places, places.new_tensor([TRAIL_LENGTH])) if config.revisit_cost else None
    shape = config.search_branches, config.search_depth, config.search_beam
    return seconds(partial(model.agent.search, root, MODE, *shape, trail=trail), 200)


def main() -> None:
    torch.set_num_threads(1)
    rows = [measure(dict(zip(SETTINGS, tree, strict=True))) for tree in TREES]
    (LOGS / "search.json").write_text(json.dumps(rows, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
