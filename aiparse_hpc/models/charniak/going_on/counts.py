"""An earlier model's counts, in the numbers of an extended inventory.

A stored context has its outcomes' probabilities and their total count, so the products are its
counts. Contexts that were pruned are lost, but those told little more than their parents.
"""

import numpy as np

from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.charniak.going_on.inventory import label_numbers
from aiparse_hpc.models.charniak.grammar import trigram
from aiparse_hpc.models.charniak.grammar import variables as at
from aiparse_hpc.models.charniak.grammar.counts import (
    UNIT_MASS,
    ContextLevel,
    EventCounts,
    number_keys,
    typical_ratios,
)
from aiparse_hpc.models.charniak.grammar.inventory import Inventory

# An outcome is a word or a label, so it is below this.
_OUTCOMES = 1 << 31
_WITH_END = (at.GRANDPARENT_AND_END, at.PARENT_TAG_AND_END)


class EarlierCounts:
    def __init__(self, arrays: Arrays, inventory: Inventory) -> None:
        self.arrays, self._new, self._old = arrays, inventory, Inventory.from_arrays(arrays)
        self.labels = label_numbers(self._old, inventory)
        # The number after the last word stands for no word.
        self._words = np.append(np.arange(len(self._old.vocabulary)), len(inventory.vocabulary))

    @property
    def tokens(self) -> float:
        """Each word was drawn once."""
        return float(self.arrays["h/first_counts"].sum())

    def add_transitions(self, masses: np.ndarray) -> None:
        phrases = self.labels[self._old.labels.tags :] - self._new.labels.tags
        masses[np.ix_(phrases, self.labels, self.labels)] += self.arrays["transitions"]

    def trigrams(self) -> EventCounts:
        stored = trigram.stored_counts(self.arrays, len(self._words))
        return stored._replace(events=self._words[stored.events].astype(np.int32))

    def first_level(self, number: int) -> ContextLevel:
        """With its plain counts."""
        counts = self.arrays[f"{at.DISTRIBUTIONS[number]}/first_counts"]
        return self.levels(number)[0]._replace(counts=counts, masses=counts * UNIT_MASS)

    def levels(self, number: int) -> list[ContextLevel]:
        """One distribution's, with damped counts. They are not in order, and lack `above`."""
        prefix = f"{at.DISTRIBUTIONS[number]}/"
        table = {k.removeprefix(prefix): v for k, v in self.arrays.items() if k.startswith(prefix)}
        sizes, outcomes = table["sizes"], table["outcomes"]
        # A model of an earlier release has no totals, but a context's bucket tells roughly.
        totals = table.get("totals", sizes * typical_ratios()[table["buckets"]])
        counts = table["probabilities"] * np.repeat(totals.astype(float), sizes)
        # Whole counts come back whole, so that a context at the edge of a bucket stays in it.
        counts = counts.round(3).clip(0.001)
        outcomes = outcomes if number == at.DRAW_WORD else self.labels[outcomes]
        bounds, firsts, levels = offsets_of(table["level_sizes"]), offsets_of(sizes), []
        orders, root, is_roots = self._old.orders, len(self.labels) - 1, [np.zeros(1, bool)]
        for level in range(1, len(bounds)):
            own = slice(bounds[level - 1], bounds[level])
            pairs = slice(firsts[own.start], firsts[own.stop])
            variable, old = orders.variables[number, level], table["values"][own]
            below_root = is_roots[orders.parents[number, level]][table["parents"][own]]
            is_roots.append(below_root | (variable == at.LABEL) & (old == root))
            values = self._values(variable)[old]
            if variable in _WITH_END:  # The root itself has its bare label there.
                values[below_root] = self.labels[root]
            levels.append(
                ContextLevel(
                    parents=table["parents"][own],
                    values=values,
                    contexts=np.repeat(np.arange(len(values)), sizes[own]),
                    outcomes=outcomes[pairs],
                    counts=counts[pairs],
                    masses=counts[pairs] * UNIT_MASS,
                    above=np.zeros(0, int),
                )
            )
        return levels

    def _values(self, variable: int) -> np.ndarray:
        """The new number of each old value, as `grammar.contexts` composes them."""
        if variable in (at.WORD, at.PARENT_WORD, at.GRANDPARENT_WORD):
            return self._words
        if variable in (at.CONSTANT, at.ENDS_CLAUSE, at.IN_QUOTES):
            return np.arange(2)
        if variable in _WITH_END:
            return np.add.outer(2 * self.labels, np.arange(2)).ravel()
        if variable == at.PARENT_KIND:
            return np.add.outer(np.arange(3) * len(self._new.labels.names), self.labels).ravel()
        return self.labels


def added(
    old: list[ContextLevel], new: list[ContextLevel], parents: np.ndarray
) -> list[ContextLevel]:
    """The sum of two trees of contexts. `parents[k]` is the parent of level k + 1."""
    # By level: what the old and the new contexts are now numbered, and its outcomes' sorted keys.
    numbers, keys, levels = [[np.zeros(1, int)] * 2], [np.zeros(0, int)], []
    for one, other, parent in zip(old, new, parents, strict=True):
        above = np.append(numbers[parent][0][one.parents], numbers[parent][1][other.parents])
        values = np.append(one.values, other.values)
        seen, joined = number_keys(above * (int(values.max(initial=0)) + 1) + values)
        numbers.append(np.split(joined, [len(one.values)]))
        contexts = np.append(numbers[-1][0][one.contexts], numbers[-1][1][other.contexts])
        outcomes = np.append(one.outcomes, other.outcomes)
        examples, pairs = number_keys(contexts * _OUTCOMES + outcomes)
        above, contexts, outcomes = above[seen], contexts[examples], outcomes[examples]
        keys.append(contexts * _OUTCOMES + outcomes)
        level = ContextLevel(
            parents=above,
            values=values[seen].astype(np.int32),
            contexts=contexts,
            outcomes=outcomes.astype(np.int32),
            counts=np.bincount(pairs, np.append(one.counts, other.counts)),
            masses=np.bincount(pairs, np.append(one.masses, other.masses)),
            above=np.searchsorted(keys[parent], above[contexts] * _OUTCOMES + outcomes),
        )
        levels.append(level)
    return levels
