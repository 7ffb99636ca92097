"""A table of parameters split among the ranks, each of which uses a few of its rows."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from aiparse_hpc.compiled.aligned import LINE, aligned_zeros
from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.compiled.windows import prefetch
from aiparse_hpc.parallel.exact_rows import ExactRows
from aiparse_hpc.parallel.sharding import FIXED_ONE, even_bounds
from aiparse_hpc.parallel.world import World

# Row r lies in stripe r % STRIPES, and a rank owns whole stripes. Float sums over the table go
# stripe by stripe, so they do not depend on the rank count; frequent rows spread evenly too.
STRIPES = 256
# How many fixed-point values of size up to 1 an int32 can add up.
_USES_PER_SLOT = int(2**31 / FIXED_ONE) - 1


class Shards:
    """Which rank owns which rows. An owner keeps them in a table of its own, stripe by stripe."""

    def __init__(self, world: World, rows: int) -> None:
        self.world, self.rows = world, rows
        self.depth = -(-rows // STRIPES)
        stripe_bounds = even_bounds(STRIPES, world.size)
        self.stripe_counts = np.diff(stripe_bounds)
        self.stripe_owners = np.repeat(np.arange(world.size, dtype=np.uint16), self.stripe_counts)
        self.stripes = int(self.stripe_counts[world.rank])
        self.bounds = stripe_bounds * self.depth

    @cached_property
    def own_rows(self) -> np.ndarray:
        return self._rows_of(self.world.rank)

    def _rows_of(self, rank: int) -> np.ndarray:
        """The row at each place of a rank's table. Those past the last row are filler."""
        stripe, level = np.divmod(np.arange(self.bounds[rank], self.bounds[rank + 1]), self.depth)
        return level * STRIPES + stripe

    @cached_property
    def open_slots(self) -> np.ndarray:
        """Working space for making routes, so that each costs only as much as it is used."""
        return np.zeros(self.rows + 1, np.int32)

    def zeros(self, width: int, dtype: DTypeLike = np.float32) -> np.ndarray:
        return aligned_zeros((len(self.own_rows), width), dtype)

    def stacked(self, own: np.ndarray) -> np.ndarray:
        """A view of this rank's table as (stripes, rows of a stripe, columns)."""
        return own.reshape(self.stripes, self.depth, own.shape[1])

    def by_stripe(self, own: np.ndarray) -> np.ndarray:
        """A view of this rank's table with one row for each stripe."""
        return own.reshape(self.stripes, self.depth * own.shape[1])

    def total(self, per_stripe: np.ndarray) -> np.ndarray:
        """The sum over all ranks' stripes, added in stripe order."""
        return self.world.concatenate(per_stripe, self.stripe_counts).sum(axis=0)

    def fixed_total(self, per_stripe: np.ndarray) -> np.ndarray:
        """Like `total` for larger arrays: added in fixed point, so that a rank sends only one."""
        fixed = np.rint(per_stripe * FIXED_ONE).astype(np.int64)
        return self.world.sum(fixed.sum(axis=0)) / FIXED_ONE

    def select(self, whole: np.ndarray, width: int) -> np.ndarray:
        """This rank's rows of a table that every rank holds, padded to `width`."""
        return self._place(whole[self.own_rows[self.own_rows < self.rows]], width)

    def scatter(
        self, whole: np.ndarray | None, width: int, dtype: DTypeLike = np.float32
    ) -> np.ndarray:
        """Like `select`, for a table that the root alone holds."""
        parts = []
        if self.world.is_root and whole is not None:
            parts = [whole[r[r < self.rows]] for r in map(self._rows_of, range(self.world.size))]
        return self._place(self.world.scatter(parts), width, dtype)

    def _place(self, rows: np.ndarray, width: int, dtype: DTypeLike = np.float32) -> np.ndarray:
        own = self.zeros(width, dtype)
        own[self.own_rows < self.rows, : rows.shape[1]] = rows
        return own

    def gather(self, own: np.ndarray) -> np.ndarray:
        """The whole table on the root; no rows elsewhere."""
        stripes = self.world.gather_rows(own).reshape(-1, self.depth, *own.shape[1:])
        return stripes.swapaxes(0, 1).copy().reshape(-1, *own.shape[1:])[: self.rows]


class SlotTables(NamedTuple):
    """A rank's copy of the rows that it uses. Token t reads and adds to the rows `slots[t]`."""

    slots: np.ndarray
    table: np.ndarray
    counts: np.ndarray  # In fixed point.


class Route:
    """Carries the rows that one rank's tokens use from their owners, and their counts back.

    `local.slots` has the shape of `used`. A use of -1 gets the last slot, which reads as zeros.
    Counts are int32, which halves the traffic; a row that is used more often than an int32 can bear
    has several slots.
    """

    def __init__(self, shards: Shards, used: np.ndarray, width: int) -> None:
        self._world = world = shards.world
        self._shards, used = shards, np.ascontiguousarray(used, np.int32)
        slots, (rows, uses) = np.empty_like(used), np.empty((2, used.size), np.int32)
        opened = _open_slots(used.ravel(), shards.open_slots, slots.ravel(), rows, uses)
        rows = rows[:opened]
        shards.open_slots[rows] = 0
        # The slots are grouped by owner, and otherwise stay in order of first use. Frequent rows
        # then lie together and rare ones are read in turn, which suits the caches.
        owners = shards.stripe_owners[rows % STRIPES]
        order = np.argsort(owners, stable=True)
        numbers = np.full(opened + 1, opened, np.int32)
        numbers[1:][order] = np.arange(opened)
        _renumber(slots.ravel(), numbers)
        places = (rows % STRIPES * np.int32(shards.depth) + rows // STRIPES)[order]

        # This rank wants `_wanted[r]` rows of rank r, and serves it `_served[r]` of those `_asked`.
        self._wanted = np.bincount(owners, minlength=world.size)
        asked, self._served = world.deliver(places, self._wanted)
        self._asked = asked - np.int32(shards.bounds[world.rank])

        table = aligned_zeros((opened + 1, width))
        counts = aligned_zeros(table.shape, np.int32)
        self.local = SlotTables(slots=slots, table=table, counts=counts)
        self._post = table[:-1] if world.size == 1 else aligned_zeros((len(asked), width))
        self._arrived = self._listed = np.zeros(0, np.int64)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self._asked)

    @cached_property
    def _firsts(self) -> np.ndarray:
        """Where the requests for each row of this rank's table begin, in `_order`."""
        askers = np.bincount(self._asked, minlength=len(self._shards.own_rows))
        return np.append(0, np.cumsum(askers))

    @cached_property
    def _entries(self) -> np.ndarray:
        return np.empty(len(self._shards.own_rows) * self._post.shape[1] + 1, np.int64)

    def fetch(self, own: np.ndarray) -> np.ndarray:
        """Bring the local table up to date with the owners' tables, and return it."""
        # The default mode would copy through a buffer.
        np.take(own, self._asked, axis=0, out=self._post, mode="clip")
        self._world.exchange(self._post, self._served, self.local.table[:-1], self._wanted)
        return self.local.table

    def fetch_sparse(self, own: np.ndarray) -> np.ndarray:
        """Like `fetch`, for tables that are mostly zeros. A route uses one of the two only."""
        world = self._world
        if world.size == 1:
            return self.fetch(own)
        starts, served = np.empty(len(own) + 1, np.int64), np.empty_like(self._served)
        _list_entries(own.view(np.uint32), starts, self._entries)
        # The steps of an iteration often start from the same table.
        listed = np.concatenate([starts, self._entries[: starts[-1]]])
        changed, self._listed = not np.array_equal(listed, self._listed), listed
        if not world.sum(np.array([int(changed)]))[0]:
            return self.local.table
        post = _address(self._entries, starts, self._asked, self._served, own.shape[1], served)
        arrived, wanted = world.deliver(post, served)
        _enter(self._arrived, arrived, wanted, self._wanted, self.local.table.view(np.uint32))
        self._arrived = arrived
        return self.local.table

    @contextlib.contextmanager
    def _counts_for_owner(self) -> Iterator[np.ndarray]:
        """All ranks' `counts` for the rows that they asked of this one. Each clears its own."""
        yield self._world.exchange(
            self.local.counts[:-1], self._wanted, self._post.view(np.int32), self._served
        )
        self.local.counts.fill(0)

    def collect(self, own: np.ndarray) -> None:
        """Set the owners' tables to the sums of all ranks' `counts`."""
        with self._counts_for_owner() as arrived:
            _add_rows(arrived, self._order, self._firsts, own, np.empty(own.shape[1], np.int64))

    def collect_used(self) -> tuple[np.ndarray, np.ndarray]:
        """Like `collect`, but returns only the rows of the owner's table in use, and their sums."""
        asked, width = self._asked[self._order], self._post.shape[1]
        firsts = np.flatnonzero(np.diff(asked, prepend=-1, append=-1))
        sums = np.empty((max(len(firsts) - 1, 0), width), np.float32)
        with self._counts_for_owner() as arrived:
            _add_rows(arrived, self._order, firsts, sums, np.empty(width, np.int64))
        return asked[firsts[:-1]], sums

    def add_to(self, sums: ExactRows) -> None:
        """Add all ranks' `counts` to the owners' sums, which stay in fixed point."""
        with self._counts_for_owner() as arrived:
            sums.add(self._asked, arrived)


@inlined
def prefetch_row(table: np.ndarray, row: int) -> None:
    """Start to fetch a row from memory. A rare word's is in no cache, and is long in coming."""
    for column in range(0, table.shape[1], LINE):
        prefetch(table[np.uintp(row)], column)


@inner
def _open_slots(
    used: np.ndarray, open_slots: np.ndarray, slots: np.ndarray, rows: np.ndarray, uses: np.ndarray
) -> int:
    """Give each use its row's open slot, counted from 1, or a new one. Return how many there are.

    `rows` and `uses` receive each slot's row, and how often it is used.
    """
    opened = 0
    for index, row in enumerate(used):
        slot = 0
        if row >= 0:
            slot = open_slots[np.uintp(row)]
            if slot == 0 or uses[np.uintp(slot - 1)] == _USES_PER_SLOT:
                rows[opened], uses[opened] = row, 0
                opened += 1
                open_slots[np.uintp(row)] = slot = opened
            uses[np.uintp(slot - 1)] += 1
        slots[index] = slot
    return opened


@inner
def _renumber(slots: np.ndarray, numbers: np.ndarray) -> None:
    """Replace each slot by its new number."""
    for index in range(len(slots)):
        slots[index] = numbers[np.uintp(slots[index])]


@inner
def _list_entries(bits: np.ndarray, starts: np.ndarray, entries: np.ndarray) -> None:
    """List each row's values that are not zero, with their columns in the upper 32 bits."""
    size = starts[0] = 0
    for row in range(len(bits)):
        for column in range(bits.shape[1]):
            entries[np.uintp(size)] = column << 32 | bits[row, column]
            size += bits[row, column] != 0
        starts[row + 1] = size


@jit
def _address(
    entries: np.ndarray,
    starts: np.ndarray,
    asked: np.ndarray,
    rows_by_rank: np.ndarray,
    width: int,
    entries_by_rank: np.ndarray,
) -> np.ndarray:
    """Return the entries of the rows asked for, each with its cell among its rank's rows."""
    size = 0
    for row in asked:
        size += starts[row + 1] - starts[row]
    post, size, first = np.empty(size, np.int64), 0, 0
    for rank, rows in enumerate(rows_by_rank):
        before = size
        for index in range(rows):
            row = np.uintp(asked[first + index])
            for entry in range(np.uintp(starts[row]), np.uintp(starts[1:][row])):
                post[np.uintp(size)] = entries[entry] + (index * width << 32)
                size += 1
        entries_by_rank[rank], first = size - before, first + rows
    return post


@jit
def _enter(
    old: np.ndarray,
    new: np.ndarray,
    entries_by_rank: np.ndarray,
    rows_by_rank: np.ndarray,
    bits: np.ndarray,
) -> None:
    """Clear the old entries and set the new, whose cells then count from the table's start."""
    cells, first, shift = bits.reshape(bits.size), 0, 0
    for entry in old:
        cells[np.uintp(entry >> 32)] = 0
    for rank, count in enumerate(entries_by_rank):
        for k in range(np.uintp(first), np.uintp(first + count)):
            new[k] += shift << 32
            cells[np.uintp(new[k] >> 32)] = np.uint32(new[k])
        first, shift = first + count, shift + rows_by_rank[rank] * bits.shape[1]


@inner
def _add_rows(
    counts: np.ndarray, order: np.ndarray, firsts: np.ndarray, sums: np.ndarray, exact: np.ndarray
) -> None:
    """Set `sums[r]` to the total of rows `order[firsts[r]:firsts[r + 1]]`, rounded only once."""
    unit = np.float32(1 / FIXED_ONE)
    for row in range(len(sums)):
        if firsts[row + 1] - firsts[row] == 1:
            source = np.uintp(order[firsts[row]])
            for column in range(len(exact)):
                sums[row, column] = np.float32(counts[source, column]) * unit
            continue
        for column in range(len(exact)):
            exact[column] = 0
        for index in range(firsts[row], firsts[row + 1]):
            source = np.uintp(order[index])
            for column in range(len(exact)):
                exact[column] += counts[source, column]
        for column in range(len(exact)):
            sums[row, column] = np.float32(exact[column]) * unit
