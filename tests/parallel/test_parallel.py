"""World's verbs on real ranks: `mpirun -np 3 pytest --only-mpi tests/parallel`."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from aiparse_hpc import InputError
from aiparse_hpc.learning.lbfgs import Lbfgs
from aiparse_hpc.parallel.current import current_world
from aiparse_hpc.parallel.rows import Route, Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.parallel.world import World

pytestmark = pytest.mark.mpi(min_size=2)


@pytest.fixture
def world():
    return current_world()


def test_verbs(world):
    ranks = list(range(world.size))
    assert (
        world.sum(np.array([2**60, world.rank]) // world.size)[0]
        == 2**60 // world.size * world.size
    )
    assert world.broadcast({"from": world.rank}) == {"from": 0}
    assert world.gather(world.rank) == (ranks if world.is_root else [])
    assert world.scatter([str(rank) for rank in ranks]) == str(world.rank)
    rows = world.concatenate(np.full((world.rank, 2), world.rank), ranks)
    assert rows[:, 1].tolist() == np.repeat(ranks, ranks).tolist()
    shares = np.full(world.size, world.rank)
    world.fill_in(shares)
    assert shares.tolist() == ranks
    assert world.split(2).gather_everywhere(world.rank) == ranks[world.rank % 2 :: 2]
    halves = [half.tolist() for half in np.array_split(ranks, 2)]
    assert world.split(2, adjacent=True).gather_everywhere(world.rank) in halves
    with pytest.raises(TypeError):
        world.sum(np.ones(1))


def test_long_messages_go_in_slices(world, monkeypatch):
    monkeypatch.setattr("aiparse_hpc.parallel.mpi._SLICE_BYTES", 100)
    message = list(range(1000))
    assert world.gather_everywhere(message) == [message] * world.size


def test_no_rank_sleeps_in_a_transfer_however_long_it_takes(world, monkeypatch):
    def sleep(seconds):
        asleep_during.add(world.meter._activity)

    asleep_during, rows = set(), np.full((world.size, 1 << 20), world.rank)
    clock = SimpleNamespace(perf_counter=count().__next__, sleep=sleep)
    monkeypatch.setattr("aiparse_hpc.parallel.mpi.time", clock)
    ones = np.ones(world.size, int)
    received = world.exchange(rows, ones, np.empty_like(rows), ones)
    assert world.broadcast(received)[:, -1].tolist() == list(range(world.size))
    assert asleep_during <= {"waiting"}


def test_an_error_on_the_root_is_raised_everywhere(world):
    def fail():
        raise InputError("bad")

    with pytest.raises(InputError, match="bad") as caught:
        world.on_root(fail)
    assert caught.value.on_all_ranks


def test_routes_carry_rows_and_add_them_exactly(world):
    random = np.random.default_rng(0)
    whole = random.normal(size=(700, 16)).astype(np.float32)
    # Row 3 is used too often for one int32.
    used = np.concatenate([random.integers(-1, 700, 3000), np.full(4000, 3)])
    mine = used[world.rank :: world.size]
    shards = Shards(world, 700)
    route, own = Route(shards, mine, 16), shards.scatter(whole, 16)
    np.testing.assert_array_equal(
        route.fetch(own)[route.local.slots], whole[mine] * (mine >= 0)[:, None]
    )
    sparse = Route(shards, mine, 16)
    for kept in (whole > 1, whole < -1):
        found = sparse.fetch_sparse(shards.select(whole * kept, 16))[sparse.local.slots]
        np.testing.assert_array_equal(found, (whole * kept)[mine] * (mine >= 0)[:, None])
    np.add.at(route.local.counts, route.local.slots, np.int32(FIXED_ONE))
    route.collect(own)
    counts = world.broadcast(shards.gather(own))
    np.testing.assert_array_equal(counts[:, 5], np.bincount(used[used >= 0], minlength=700))


def test_the_optimiser_gives_the_same_bits_as_one_process(world):
    target = np.random.default_rng(0).normal(size=(900, 16)).astype(np.float32)

    def solve(world):
        shards = Shards(world, 900)
        optimiser, goal, x = (
            Lbfgs(shards, 16, 0.1, 0, 3),
            shards.select(target, 16),
            shards.zeros(16),
        )

        def quartic(x, gradient):
            squares = (x - goal) ** 2
            gradient[:] = 4 * squares * (x - goal)
            return optimiser.dot(squares, squares)

        return optimiser.minimise(quartic, x, 12, 5), world.broadcast(shards.gather(x))

    (result, x), (alone, x_alone) = solve(world), solve(World())
    assert result == alone
    np.testing.assert_array_equal(x, x_alone)
