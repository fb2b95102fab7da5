import torch

from forecaster_agent.experience import Batch
from forecaster_agent.nn.returns import abstract_steps, lambda_returns, survival
from forecaster_agent.training.model_learning import whole_goals

REWARD, VALUE = torch.tensor([1.0, 2, 3]), torch.tensor([99.0, 10, 20, 40])


def test_a_time_limit_bootstraps_from_the_last_value():
    # R2 = 3 + .5 * 40; R1 = 2 + .5 * (10 + 11.5); R0 = 1 + .5 * (5 + 6.375)
    assert lambda_returns(REWARD, torch.full((3,), 0.5), VALUE, 0.5).tolist() == [6.6875, 12.75, 23]


def test_a_termination_cuts_off_all_that_follows():
    # R1 = 2; R0 = 1 + .5 * (5 + 1)
    assert lambda_returns(REWARD, torch.tensor([0.5, 0, 0.5]), VALUE, 0.5).tolist() == [4, 2, 23]


def test_the_extremes_are_one_step_and_monte_carlo_returns():
    discount = torch.full((3,), 0.5)
    assert lambda_returns(REWARD, discount, VALUE, 0).tolist() == [6, 12, 23]
    assert lambda_returns(REWARD, discount, VALUE, 1).tolist() == [7.75, 13.5, 23]


def test_the_step_that_ends_an_episode_still_counts():
    assert survival(torch.tensor([0.5, 0, 1, 1])).tolist() == [1, 0.5, 0, 0]


def test_an_imagined_episode_that_ends_inside_a_goal():
    reward = torch.tensor([3.0, 6, 9, 3, 6, 9]).view(6, 1, 1)
    alive = torch.tensor([1, 0.5, 1, 1, 0, 1]).view(6, 1)
    merged, goes_on = abstract_steps(reward, alive, 3)
    assert merged.flatten().tolist() == [(3 + 6 + 4.5) / 3, (3 + 6) / 3]
    assert goes_on.flatten().tolist() == [0.5, 0]


def test_real_goals_that_finish_terminate_or_are_cut_short():
    # A whole goal, one that terminates after a step, one cut by a time limit, and a whole one.
    age = torch.tensor([0, 1, 2, 3, 0, 1, 0, 1, 2])[:, None]
    time = torch.arange(9.0).view(9, 1, 1)
    batch = Batch(None, None, None, goal=100 + time, reward=None, age=age, terminal=age == 3)
    state, goal, later, earned, terminal = whole_goals(time, batch, 2 * time, duration=2)
    assert state.flatten().tolist() == [0, 2, 6]
    assert later.flatten().tolist() == [2, 3, 8]
    assert goal.flatten().tolist() == [101, 103, 107]
    assert earned.flatten().tolist() == [1 + 2, 3, 7 + 8]
    assert terminal.tolist() == [False, True, False]
