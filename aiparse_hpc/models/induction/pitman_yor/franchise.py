"""Hierarchical Pitman-Yor processes as a Chinese restaurant franchise (Teh 2006), in flat arrays.

A customer follows a path of DEPTH (restaurant, dish) pairs, from its longest context to none.
With n customers at t tables in a restaurant, n_w and t_w of them for dish w:

    p(w) = (n_w - a * t_w + (a * t + b) * p_shorter(w)) / (n + b)

An emptied table stays in its list until `release`, so that a rejected move is undone exactly.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner

# A trigram backs off to a bigram, and that to a unigram.
DEPTH = 3
# The discount and the concentration start at the means of their own priors.
FIRST_PRIOR = (0.5, 1.0)
# Columns of `dishes` and `restaurants`, of `tables`, and of `pool`.
CUSTOMERS, TABLES, FIRST_TABLE = 0, 1, 2
SIZE, NEXT, PARENT, DISH = 0, 1, 2, 3
FREE, USED = 0, 1


class Franchise(NamedTuple):
    """The counts of all dishes and restaurants, and a linked list of tables for each dish.

    Table 0 means none. A table's PARENT is where it sits as a customer of the next shorter context.
    """

    dishes: np.ndarray
    restaurants: np.ndarray
    tables: np.ndarray
    pool: np.ndarray  # The first free table, and how many have ever been used.
    priors: np.ndarray  # Discount a and concentration b, by depth.
    base: float  # The probability of an outcome when no context is left.

    @classmethod
    def empty(cls, dishes: int, restaurants: int, customers: int, outcomes: int) -> "Franchise":
        return cls(
            dishes=np.zeros((dishes, 3), np.int32),
            restaurants=np.zeros((restaurants, 2), np.int32),
            # A move holds the old tables and the new ones at once.
            tables=np.zeros((2 * DEPTH * customers + 1, 4), np.int32),
            pool=np.zeros(2, np.int32),
            priors=np.tile(FIRST_PRIOR, (DEPTH, 1)),
            base=1 / outcomes,
        )


class Backoff(NamedTuple):
    """A customer's path: its dish and its restaurant at each depth."""

    dishes: tuple[int, int, int]
    restaurants: tuple[int, int, int]


@inlined
def _weights(f: Franchise, path: Backoff, depth: int, shorter: float) -> tuple[float, float, float]:
    """Return the weight of the dish's tables, that of a new one, and their normaliser."""
    dish, restaurant = np.uintp(path.dishes[depth]), np.uintp(path.restaurants[depth])
    a, b = f.priors[depth, 0], f.priors[depth, 1]
    old = f.dishes[dish, CUSTOMERS] - a * f.dishes[dish, TABLES]
    new = (a * f.restaurants[restaurant, TABLES] + b) * shorter
    return old, new, f.restaurants[restaurant, CUSTOMERS] + b


@inlined
def _probabilities(f: Franchise, path: Backoff) -> tuple[float, float, float, float]:
    """Return the dish's probability at each depth, and then under the base."""
    old, new, total = _weights(f, path, 2, f.base)
    shortest = (old + new) / total
    old, new, total = _weights(f, path, 1, shortest)
    middle = (old + new) / total
    old, new, total = _weights(f, path, 0, middle)
    return (old + new) / total, middle, shortest, f.base


@inlined
def probability(f: Franchise, path: Backoff) -> float:
    """Return the probability that the next customer of the restaurant eats this dish."""
    return _probabilities(f, path)[0]


@inner
def seat(f: Franchise, path: Backoff, draws: np.ndarray) -> tuple[int, float]:
    """Seat a customer at random. Return its table, and its probability beforehand."""
    probabilities = _probabilities(f, path)
    first = child = 0
    for depth in range(DEPTH):
        dish = path.dishes[depth]
        old, new, _ = _weights(f, path, depth, probabilities[depth + 1])
        target, table = uniform(draws) * (old + new), 0
        if target < old:
            candidate = f.dishes[dish, FIRST_TABLE]
            while candidate and target >= 0:
                if f.tables[candidate, SIZE]:
                    table = candidate
                    target -= f.tables[candidate, SIZE] - f.priors[depth, 0]
                candidate = f.tables[candidate, NEXT]
        joined = table > 0
        if not joined:
            table = _open_table(f, dish)
        if child:
            f.tables[child, PARENT] = table
        first, child = first or table, table
        if joined:
            break
    shift(f, path, first, 1)
    return first, probabilities[0]


@inlined
def _open_table(f: Franchise, dish: int) -> int:
    """Put a free or a new table, still empty, at the head of a dish's list, and return it."""
    table = f.pool[FREE]
    if table:
        f.pool[FREE] = f.tables[table, NEXT]
    else:
        f.pool[USED] += 1
        table = f.pool[USED]
    f.tables[table, SIZE], f.tables[table, PARENT], f.tables[table, DISH] = 0, 0, dish
    f.tables[table, NEXT], f.dishes[dish, FIRST_TABLE] = f.dishes[dish, FIRST_TABLE], table
    return table


@inner
def shift(f: Franchise, path: Backoff, table: int, sign: int) -> None:
    """Add a customer at a table, or take one away. A table is itself a customer further up."""
    for depth in range(DEPTH):
        dish, restaurant = path.dishes[depth], path.restaurants[depth]
        f.tables[table, SIZE] += sign
        f.dishes[dish, CUSTOMERS] += sign
        f.restaurants[restaurant, CUSTOMERS] += sign
        if f.tables[table, SIZE] != (sign > 0):
            break
        f.dishes[dish, TABLES] += sign
        f.restaurants[restaurant, TABLES] += sign
        table = f.tables[table, PARENT]


@inner
def release(f: Franchise, table: int) -> None:
    """Free a table if it is empty, and so on upwards."""
    while table and f.tables[table, SIZE] == 0:
        dish = f.tables[table, DISH]
        before = f.dishes[dish, FIRST_TABLE]
        if before == table:
            f.dishes[dish, FIRST_TABLE] = f.tables[table, NEXT]
        else:
            while f.tables[before, NEXT] != table:
                before = f.tables[before, NEXT]
            f.tables[before, NEXT] = f.tables[table, NEXT]
        f.tables[table, SIZE], f.tables[table, NEXT], f.pool[FREE] = -1, f.pool[FREE], table
        table = f.tables[table, PARENT]


@inlined
def uniform(state: np.ndarray) -> float:
    """Draw from [0, 1) by SplitMix64 (Steele, Lea and Flood 2014), whose state is one uint64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
