"""What an agent sees and intends, as pictures and numbers that people can read."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forecaster_agent.hierarchy.agent import Agent
from forecaster_agent.hierarchy.latent_goals import LatentGoals
from forecaster_agent.hierarchy.motion_goals import MotionGoals
from forecaster_agent.hierarchy.search import Plan
from forecaster_agent.models.world_model import WorldModel
from forecaster_agent.nn.noise import MODE


class GoalView(NamedTuple):
    values: np.ndarray
    """[G]."""
    sensors: tuple[int, ...] | None
    """For a motion goal: the entries of the observed vector along which it points."""
    picture: np.ndarray | None
    """For a latent goal: what the world model decodes it to."""


class Branch(NamedTuple):
    goal: GoalView
    score: float
    expected: np.ndarray | None
    """The view at the end of the best path that starts with `goal`."""


class PlanView(NamedTuple):
    goal: GoalView
    branches: list[Branch]
    """One for each different goal, in the order proposed. Empty without search."""
    chosen: int


@torch.inference_mode()
def view_plan(agent: Agent, goal: Tensor, plan: Plan | None) -> PlanView:
    """Of the first row of a decision that set `goal` [G]."""
    if plan is None:
        return PlanView(_view_goal(agent, goal), [], 0)
    model = agent.scene_model or agent.world_model
    assert model is not None
    codes, scores, leaves = plan.choices[0], plan.scores[0], plan.leaves[0]
    best_of_code: dict[tuple[float, ...], int] = {}
    for index in scores.argsort(descending=True, stable=True).tolist():
        best_of_code.setdefault(tuple(codes[index].tolist()), index)
    shown = sorted(best_of_code.values())
    branches = [
        Branch(_view_goal(agent, agent.goal(codes[i])), float(scores[i]), _decode(model, leaves[i]))
        for i in shown
    ]
    return PlanView(_view_goal(agent, goal), branches, shown.index(int(plan.best[0])))


def as_picture(flat: np.ndarray, side: int) -> np.ndarray:
    """The agent's flat image [C * side * side] as [side, side, 3] uint8: its first channels."""
    planes = flat.reshape(-1, side, side)
    return np.stack(list(planes[:3]) if len(planes) >= 3 else [planes[0]] * 3, -1).astype(np.uint8)


def _view_goal(agent: Agent, goal: Tensor) -> GoalView:
    space, sensors, picture = agent.goal_space, None, None
    if isinstance(space, MotionGoals):
        sensors = tuple(space.chosen.tolist())
    elif isinstance(space, LatentGoals) and agent.world_model:
        # A goal is the recurrent half of a state. As in Director, the prior supplies the rest.
        rssm, memory = agent.world_model.rssm, goal[None].to(agent.world_model.dtype)
        picture = _decode(agent.world_model, rssm.complete(memory, MODE)[0])
    return GoalView(goal.float().cpu().numpy(), sensors, picture)


def _decode(model: WorldModel, state: Tensor) -> np.ndarray | None:
    if "image" not in model.decoders:
        return None
    return as_picture(model.picture(state[None]).float().cpu().numpy(), model.config.image_size)
