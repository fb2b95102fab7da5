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
from forecaster_agent.models.rssm import RSSM
from forecaster_agent.nn.noise import MODE

MAZES = ("M", "L")
TREES = ((1, 1), (2, 1), (8, 1), (2, 2), (8, 2), (16, 2), (4, 3), (8, 3))
"""Branches and depth. With one branch there is nothing to choose, so that is no search."""


def measure(branches: int, depth: int) -> dict[str, float]:
    row: dict[str, float] = {"branches": branches, "depth": depth}
    for maze in MAZES:
        env = f"EgoAntMaze-{maze}-v0"
        model = Forecaster.pretrained(env, search_branches=branches, search_depth=depth)
        row[maze] = float(np.mean(evaluate(Player(model, env, {}, None), EPISODES).returns))
    root = torch.zeros(1, RSSM.state_size(model.config), device=model.device)
    search = partial(model.agent.search, root.to(model.agent.worker.dtype), MODE, branches, depth)
    return row | {"milliseconds": round(1000 * seconds(torch.inference_mode()(search), 50), 2)}


def main() -> None:
    torch.set_num_threads(1)
    rows = [measure(*tree) for tree in TREES]
    (LOGS / "search.json").write_text(json.dumps(rows, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
