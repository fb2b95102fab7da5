import contextlib

import pytest
from stable_baselines3.common.evaluation import evaluate_policy

from forecaster_agent import Forecaster
from forecaster_agent.environments import make_vec_env


@pytest.mark.parametrize("precision", ["auto", "float32"])
@pytest.mark.parametrize("maze", ["S", "M", "L"])
def test_included_agents_reach_their_goals_within_twenty_seconds(maze, precision):
    env_id = f"EgoAntMaze-{maze}-v0"
    model = Forecaster.pretrained(env_id, precision=precision)
    with contextlib.closing(make_vec_env(env_id, 4, max_episode_steps=1000)) as env:
        env.seed(0)
        returns, _ = evaluate_policy(model, env, 4, return_episode_rewards=True, warn=False)
    assert sum(earned > 0 for earned in returns) >= 2
