"""The optimiser of the neural models against its equations, in float64."""

import sys

import numpy as np
import pytest
import torch
from support import run

from aiparse_hpc.neural.devices import Placement
from aiparse_hpc.neural.optimiser import ShardedOptimiser
from aiparse_hpc.neural.settings import OptimiserSettings
from aiparse_hpc.parallel.world import World

CPU = torch.device("cpu")
PLAIN = Placement(CPU, torch.float32)
# Takes a step for each layout of ranks on hosts, and prints the second rank's two teams.
ON_NODES = """
import socket, sys
import numpy as np, torch
from aiparse_hpc.neural.devices import Placement
from aiparse_hpc.neural.optimiser import ShardedOptimiser
from aiparse_hpc.neural.settings import OptimiserSettings
from aiparse_hpc.parallel.current import current_world

world, plain = current_world(), OptimiserSettings(type="sgd", warmup=0, l2=0, clip=0)
gradients = torch.from_numpy(np.random.default_rng(0).integers(-9, 9, (world.size, 9000)))
for hosts in sys.argv[1:]:
    socket.gethostname = lambda: hosts[world.rank]
    placement = Placement(torch.device("cpu"), torch.bfloat16)
    optimiser = ShardedOptimiser(world, plain, {"w": np.zeros(9000)}, placement, {"w": 1}.get)
    optimiser.leaves["w"].backward(gradients[world.rank].bfloat16())
    optimiser.step(1, epoch=0)
    assert torch.equal(optimiser.leaves["w"].long(), -gradients.sum(0))
    teams = [team.gather_everywhere(world.rank) for team in world.by_node()]
    if world.rank == 1:
        print(*teams)
"""


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("kind", "beta"), [("adam", 0.9), ("sgd", 0.9), ("sgd", 0)])
def test_steps_follow_the_equations(kind, beta, dtype, monkeypatch):
    monkeypatch.setattr("aiparse_hpc.neural.optimiser._BLOCK", 512)
    random = np.random.default_rng(0)
    weights = random.normal(size=(50, 30))
    settings = OptimiserSettings(
        type=kind, decay=0.25, warmup=1, momentum=beta, l2=0.1, clip=300, averaging=1
    )
    placement = Placement(CPU, dtype)
    optimiser = ShardedOptimiser(World(), settings, {"w": weights}, placement, {"w": 0.03}.get)
    momentum, squares, history = 0, 0, []
    for step in range(1, 6):
        # Small integers are exact in bfloat16. Only the later steps are clipped.
        parts = random.integers(-2 * step, 2 * step + 1, (2, 50, 30))
        for part in parts:
            optimiser.leaves["w"].backward(torch.from_numpy(part).to(dtype))
        optimiser.step(step, epoch=2)
        gradient = parts.sum(0) * min(1, 300 / np.linalg.norm(parts.sum(0)))
        if kind == "adam":
            momentum = beta * momentum + (1 - beta) * gradient
            squares = 0.98 * squares + 0.02 * gradient**2
            spread = np.sqrt(squares / (1 - 0.98**step)) + 1e-8
            change = momentum / (1 - beta**step) / spread + 0.1 * weights
        else:
            change = momentum = beta * momentum + gradient + 0.1 * weights
        weights = weights - (0.01 if step == 1 else 0.02) * change
        history.append(weights)
    found = optimiser.leaves["w"].detach().float()
    np.testing.assert_allclose(found, weights, rtol=torch.finfo(dtype).eps, atol=1e-5)
    np.testing.assert_allclose(optimiser.average()["w"], np.mean(history, 0), atol=1e-5)


def test_idle_moments_decay_to_zero_and_not_to_a_denormal():
    initial = {"w": np.ones(3)}
    optimiser = ShardedOptimiser(World(), OptimiserSettings(), initial, PLAIN, {"w": 0.003}.get)
    optimiser.leaves["w"].backward(torch.full((3,), 1e-35))
    for step in range(1, 100):
        optimiser.step(step, epoch=0)
    assert not optimiser.state()["momentum"].any()
    assert np.float32(1e-38) / np.float32(10) > 0


def test_the_linear_schedule_rises_and_falls_and_each_array_has_its_own_rate():
    settings = OptimiserSettings(type="sgd", schedule="linear", momentum=0, l2=0, clip=0)
    highest = {"low": 0.1, "w": 1, "same": 1, "high": 3}
    initial = {name: np.zeros(1) for name in highest}
    optimiser, rates = ShardedOptimiser(World(), settings, initial, PLAIN, highest.get), []
    for step in range(50):
        before = optimiser.leaves["w"].item()
        sum(optimiser.leaves.values()).backward()
        optimiser.step(step + 1, epoch=0, progress=step / 50)
        rates.append(before - optimiser.leaves["w"].item())
    np.testing.assert_allclose(rates, np.interp(range(50), [0, 4, 50], [0, 1, 0]), atol=0.01)
    for name, rate in highest.items():
        assert optimiser.leaves[name].item() == pytest.approx(-rate * sum(rates), rel=1e-4)


def test_a_step_is_the_same_however_the_ranks_lie_on_nodes():
    teams = run(sys.executable, "-c", ON_NODES, "aabb", "aaaa", "abab", "aaab", ranks=4).stdout
    assert teams.splitlines() == ["[0, 1] [1, 3]", *["[1] [0, 1, 2, 3]"] * 3]
