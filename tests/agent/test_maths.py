import copy
import itertools
import math

import pytest
import torch
from torch import distributions

from forecaster_agent.config import Config
from forecaster_agent.hierarchy.latent_goals import LatentGoals
from forecaster_agent.hierarchy.motion_goals import MotionGoals
from forecaster_agent.models.places import Places
from forecaster_agent.models.rssm import RSSM
from forecaster_agent.nn import fused, layers
from forecaster_agent.nn.distributions import Categorical, Gaussian, TwoHot
from forecaster_agent.nn.noise import MODE, Noise
from forecaster_agent.nn.optimizer import Optimizer
from forecaster_agent.nn.running import AdaptiveWeight, Standardizer
from forecaster_agent.spaces import Shapes

CONFIG = Config(precision="float32", deter=2, stoch=2, units=4, free_nats=0, kl_weight=1)
SHAPES = Shapes(channels=1, sensors=3, actions=1, discrete=False)


def test_divergences_match_pytorch():
    a, b = Noise(0).gaussian(2, 5, 6)
    p, q = Gaussian(a), Gaussian(b)
    wanted = distributions.kl_divergence(*(distributions.Normal(d.mean, d.std) for d in (p, q)))
    torch.testing.assert_close(p.kl(q), wanted.sum(-1))
    p, q = Categorical(a, 3), Categorical(b, 3)
    wanted = distributions.kl_divergence(*(distributions.Categorical(d.probs) for d in (p, q)))
    torch.testing.assert_close(p.kl(q), wanted.sum(-1))


def test_balancing_gives_the_posterior_a_fifth_of_the_gradient(monkeypatch):
    monkeypatch.setattr(fused, "run", layers.run_plainly)  # which autograd sees through
    rssm, noise = RSSM(CONFIG, actions=1), Noise(0)
    states, posterior = noise.gaussian(3, 4), noise.gaussian(3, 4).requires_grad_()
    plain = Gaussian(posterior).kl(Gaussian(rssm.prior(states[:, :2]))).mean()
    inputs = (posterior, rssm.prior.head.bias)
    whole = torch.autograd.grad(plain, inputs)
    balanced = torch.autograd.grad(rssm.divergence(states, posterior)[0], inputs)
    torch.testing.assert_close(balanced, (0.2 * whole[0], 0.8 * whole[1]))


def test_draws_follow_the_probabilities():
    codes = Categorical(Noise(0).gaussian(8), 4)
    seen = codes.draws(20_000, Noise(1)).mean(0)
    torch.testing.assert_close(seen, codes.probs.flatten(), atol=0.015, rtol=0)


def test_likeliest_codes_match_brute_force():
    codes = Categorical(Noise(0).gaussian(9), 3)
    every = torch.stack([torch.cat(rows) for rows in itertools.product(torch.eye(3), repeat=3)])
    ranked = every[codes.log_prob(every).argsort(descending=True)]
    assert torch.equal(codes.likeliest(6), ranked[:6])
    assert torch.equal(codes.likeliest(30)[:27], ranked)
    assert torch.equal(codes.likeliest(3, cutoff=1), ranked[[0, 0, 0]])


def test_two_hot_splits_a_value_between_its_neighbours():
    probs = torch.full((TwoHot.BINS,), 1e-12)
    probs[7:9] = torch.tensor([0.75, 0.25])  # The bins at 0 and 1/7.
    reward = TwoHot(probs.log())
    assert reward.mean() == pytest.approx(0.25 / 7, abs=1e-6)
    wanted = 0.75 * math.log(0.75) + 0.25 * math.log(0.25)
    assert reward.log_prob(torch.tensor(0.25 / 7)) == pytest.approx(wanted, abs=1e-4)
    assert reward.sample(MODE) == pytest.approx(0, abs=1e-6)
    draws = TwoHot(probs.log().expand(10_000, -1)).sample(Noise(0))
    assert draws.mean() == pytest.approx(0.25 / 7, rel=0.05)


@torch.no_grad()
def test_filtering_is_observing_step_by_step_from_zeros_at_each_start():
    rssm, noise = RSSM(CONFIG, actions=1), Noise(0)
    state, actions, seen = noise.gaussian(2, 4), noise.gaussian(3, 2, 1), noise.gaussian(3, 2, 4)
    first = torch.tensor([[False, False], [True, False], [False, False]])
    for time, filtered in enumerate(rssm.filter(state, actions, seen, first, MODE)[0]):
        state[first[time]] = 0
        state = rssm.observe(state, actions[time], seen[time], MODE)
        torch.testing.assert_close(filtered, state)


def test_a_places_rarity_is_minus_the_log_of_a_kernel_density():
    places, noise = Places(CONFIG, channels=1), Noise(0)
    places.known.copy_(noise.gaussian(*places.known.shape))
    points = noise.gaussian(2, 5, Places.SIZE) * torch.tensor([0, 0.5, 1, 3, 100])[:, None]
    distances = (points[..., None, :] - places.known).square().sum(-1)
    wanted = -((-distances / 1.5).exp().mean(-1) + 5e-4).log()
    torch.testing.assert_close(places.rarity(None, points), wanted)


def test_max_cosine_needs_direction_and_length():
    features = torch.tensor([[3.0, 4], [6, 8], [1.5, 2], [-4, 3], [-3, -4]])[:, None]
    reward = LatentGoals(CONFIG, SHAPES).reward(features, torch.tensor([[3.0, 4]]))
    assert reward.flatten().tolist() == pytest.approx([1, 0.5, 0.5, 0, -1])


def test_motion_pays_for_progress_and_charges_for_drift_but_not_for_swaying():
    space, ahead = MotionGoals(CONFIG, SHAPES), torch.tensor([[1.0, 0, 0]])
    swaying = torch.tensor([[3.0, 2, 0], [-1, -2, 0]])[:, None]
    drifting = torch.tensor([[3.0, 2, 0], [-1, 2, 0]])[:, None]
    assert space.reward(swaying, ahead).flatten().tolist() == [3, -1]
    assert space.reward(drifting, ahead).flatten().tolist() == [1, -3]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_optimizer_matches_adamw_even_below_the_working_precision(dtype):
    ours = torch.nn.Linear(3, 2)
    theirs = copy.deepcopy(ours)
    optimizer = Optimizer("test", ours.parameters(), 1e-4, dtype, decay=0.1, clip=2)
    reference = torch.optim.AdamW(theirs.parameters(), 1e-4, eps=1e-6, weight_decay=0.1)
    for size in (1.0, -4.0, 0.25):
        optimizer.minimize(size * (ours.weight.sum() + 2 * ours.bias.sum()))
        reference.zero_grad()
        (size * (theirs.weight.sum() + 2 * theirs.bias.sum())).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 2)
        reference.step()
    torch.testing.assert_close(optimizer.exact[ours.weight], theirs.weight, atol=1e-7, rtol=0)
    assert torch.equal(ours.weight, optimizer.exact[ours.weight].to(dtype))


def test_a_loss_that_is_not_finite_changes_nothing():
    layer = torch.nn.Linear(3, 2)
    before = layer.weight.clone()
    with pytest.raises(FloatingPointError, match="worker"):
        Optimizer("worker", layer.parameters(), 1, torch.float32).minimize(layer.bias.sum() / 0)
    assert torch.equal(layer.weight, before)


def test_standardizer_copes_with_any_scale_and_with_surprises():
    scale = Standardizer(3)
    scale.update(torch.tensor([[1e6, 1e-3, 5], [3e6, 3e-3, 5]]))
    assert scale(torch.tensor([3e6, 1e-3, 5])).tolist() == pytest.approx([1, -1, 0], abs=2e-3)
    assert scale(torch.tensor([2e6, 2e-3, 6]))[2] == 8


@pytest.mark.parametrize("given", [torch.uint8, torch.float32])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_the_standardizers_loop_matches_its_plain_form(given, dtype):
    scale, values = Standardizer(37), (255 * Noise(0).uniform(3, 5, 40)).to(given)[..., 3:]
    scale.update(values[0, :2])
    plain = scale(values.float().clone().requires_grad_(), dtype).detach()
    assert plain.min() == -8
    torch.testing.assert_close(scale(values, dtype), plain)
    with pytest.raises(ValueError, match="37"):
        scale(values[..., 1:])


def test_adaptive_weight_follows_its_target_within_limits():
    weight = AdaptiveWeight(1, target=3, speed=0.5, limits=(0.1, 2))
    assert [weight.update(torch.tensor(x)).item() for x in (4.0, 9.0, 2.0)] == [1.5, 2, 1]
