import copy

import pytest
import torch
from torch import nn

from udoppler.core.recipe import Recipe
from udoppler.nn.networks import NETWORKS
from udoppler.training.budget import Budget, rate_factor
from udoppler.training.optimizer import Optimizer, orthogonalised


def steps_of(network, step, images, penalties=()):
    for _ in range(4):
        (network(images).square().sum() + sum(factor * value.square().sum() for value, factor in penalties)).backward()
        step()
    return [value.detach() for value in network.parameters()]


@pytest.mark.parametrize("has_penalties", [False, True])
def test_adam_steps_as_torchs_own(has_penalties):
    torch.manual_seed(0)
    ours = NETWORKS["base-cnn"]((1, 12, 12), 2) if has_penalties else nn.Sequential(nn.Flatten(), nn.Linear(144, 2))
    theirs, images, decay = copy.deepcopy(ours), torch.randn(4, 1, 12, 12), 0.0 if has_penalties else 0.1
    optimizer = Optimizer(ours, Recipe(learning_rate=0.02, weight_decay=decay))
    oracle = torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=decay)
    penalties = theirs.l2_penalties().items() if has_penalties else ()
    expected = steps_of(theirs, lambda: (oracle.step(), oracle.zero_grad()), images, penalties)
    torch.testing.assert_close(steps_of(ours, lambda: optimizer.step(0.5), images), expected, atol=1e-4, rtol=0)


def test_muon_moves_an_inner_kernel_equally_in_every_direction_of_its_gradient():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(1, 8, 3), nn.Conv2d(8, 6, 3))
    network(torch.randn(16, 1, 9, 9)).square().sum().backward()
    kernel, optimizer = network[1].weight, Optimizer(network, Recipe(optimizer="muon", learning_rate=0.01))
    before, (left, _, right) = kernel.detach().clone(), torch.linalg.svd(kernel.grad.flatten(1), full_matrices=False)
    optimizer.step(1.0)
    moved = left.T @ (before - kernel.detach()).flatten(1) @ right.T
    torch.testing.assert_close(moved / 0.05, torch.eye(6), atol=0.35, rtol=0)


def test_orthogonalising_keeps_directions_and_evens_sizes():
    matrix = torch.randn(24, 90, generator=torch.Generator().manual_seed(0)) * torch.linspace(1, 5, 24)[:, None]
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalised(matrix) @ right.T, torch.eye(24), atol=0.35, rtol=0)


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [("constant", [1, 1, 1, 1, 1]), ("anneal", [0.02, 0.52, 1, 0.5, 0]), ("average", [0.02, 0.52, 1, 0.6, 0.6])],
)
def test_schedules(schedule, factors):
    assert [rate_factor(schedule, done) for done in (0, 0.025, 0.3, 0.7, 1)] == pytest.approx(factors)


@pytest.mark.parametrize("step_s", [0.01, 0.7, 11])
def test_a_budget_ends_before_its_deadline_less_the_reserve(step_s):
    budget, progress, now = Budget(deadline=100), 0.0, 0.0
    while progress < 1:
        now += step_s
        progress = budget.advance(progress, 0, now, step_s, reserve_s=10)
    assert 90 - step_s - 1e-6 <= now <= 90 + 1e-6
