"""The best relations for the arcs of finished trees, within the rules that a treebank shows.

The root word and the others each have their own relations. Besides, relations form groups of which
a head has at most one dependent, such as its subjects. Choosing the relations of one head's
dependents is then an assignment problem, which is solved exactly where the free choice breaks a
rule.

The rules are arrays, for a model to store:

    allowed[0 or 1, r]   whether the root word, or any other, may take relation r
    uses[r]              how many training words have r
    siblings[r, s]       how many training heads have one dependent with r and another with s
    groups[r]            the number of r's group, or -1 if r may repeat
"""

from collections.abc import Mapping, Sequence

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.structures.roots import has_several_roots

RULES = ("allowed", "uses", "siblings", "groups")
# What a word loses by breaking a rule, which it does only if all its relations are taken.
_BREACH = 1e9


def learn_rules(
    train: Corpus,
    relations: Sequence[str],
    numbers: np.ndarray,
    earlier: Mapping[str, np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """The RULES of these trees. `numbers` has each word's index in `relations`, or -1 if unknown.

    The rules of an `earlier` model, whose relations must come first, count as more evidence.
    """
    heads, size = np.asarray(train.heads), len(relations)
    known = (heads >= 0) & (numbers >= 0)
    allowed = np.zeros((2, size), bool)
    allowed[np.minimum(heads[known], 1), numbers[known]] = True
    below = known & (heads > 0)
    uses = np.bincount(numbers[below], minlength=size)
    siblings = _count_siblings(_head_tokens(train)[below], numbers[below], size)
    for name, counts in (("allowed", allowed), ("uses", uses), ("siblings", siblings)):
        if earlier and name in earlier:
            counts[tuple(map(slice, earlier[name].shape))] += earlier[name].astype(counts.dtype)
    is_root = np.array([name.lower() == "root" for name in relations]) & allowed[0]
    if is_root.any():
        allowed[0] = allowed[0] if has_several_roots(train) else is_root
        allowed[1] &= ~is_root
    # Where nothing was seen, nothing is ruled out, except that `root` stays with the root word.
    for row, fallback in enumerate((True, ~is_root | is_root.all())):
        allowed[row] |= fallback & ~allowed[row].any()
    groups = _unique_groups(relations, uses, siblings)
    return dict(zip(RULES, (allowed.astype(np.uint8), uses, siblings, groups), strict=True))


def best_relations(
    scores: np.ndarray, trees: Corpus, rules: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Each word's relation number, by `scores[word, relation]` and the heads of `trees`.

    Each word needs a finite score. Of the rules, `allowed` is needed and `groups` is optional.
    """
    heads = np.asarray(trees.heads)
    scores = scores + np.where(rules["allowed"], 0, -np.inf).astype(np.float32)[1 * (heads != 0)]
    chosen = scores.argmax(1)
    if "groups" not in rules:
        return chosen
    groups, owners = rules["groups"], np.where(heads > 0, _head_tokens(trees), -1)
    bound = (owners >= 0) & (groups[chosen] >= 0)
    taken = np.sort(owners[bound] * len(groups) + groups[chosen[bound]])
    for head in np.unique(taken[1:][taken[1:] == taken[:-1]] // len(groups)):
        sentence = trees.sentence_of(head)
        start, stop = trees.offsets[sentence : sentence + 2]
        words = start + np.flatnonzero(owners[start:stop] == head)
        chosen[words] = _assign(scores[words].astype(float), groups)
    return chosen


def _head_tokens(trees: Corpus) -> np.ndarray:
    """The number of each word's head among all tokens, which means nothing unless it is a word."""
    return np.repeat(trees.offsets[:-1], trees.lengths) + np.asarray(trees.heads) - 1


def _count_siblings(heads: np.ndarray, relations: np.ndarray, size: int) -> np.ndarray:
    from scipy.sparse import csr_array

    shape = (heads.max(initial=0) + 1, size)
    dependents = csr_array((np.ones(len(heads), np.int64), (heads, relations)), shape)
    has = dependents.sign()
    siblings = (has.T @ has).toarray()
    np.fill_diagonal(siblings, (dependents > 1).sum(0))
    return siblings


def _unique_groups(relations: Sequence[str], uses: np.ndarray, siblings: np.ndarray) -> np.ndarray:
    """Join the relations that do not repeat, if they have like names and never share a head.

    Subtypes join first: `nsubj:pass` counts with `nsubj`, whereas `nsubj:outer` meets it and stays
    apart. Then come the names that differ in the first letter alone, as `nsubj` and `csubj` do.
    """
    kinds = [name.partition(":")[0] for name in relations]
    is_unique = (uses > 0) & (siblings.diagonal() <= _exceptions(uses))
    groups = [[relation] for relation in np.argsort(-uses, stable=True) if is_unique[relation]]
    for names in (kinds, [kind[1:] if len(kind) > 3 else kind for kind in kinds]):
        waiting, groups = groups, []
        for other in waiting:
            meetings, most = siblings[other].sum(0), _exceptions(uses[other].sum())
            alike = (group for group in groups if names[group[0]] == names[other[0]])
            if group := next((group for group in alike if meetings[group].sum() <= most), None):
                group += other
            else:
                groups.append(other)
    numbers = np.full(len(relations), -1)
    for number, group in enumerate(groups):
        numbers[group] = number
    return numbers


def _exceptions(uses: np.ndarray) -> np.ndarray:
    """How many breaches of a rule pass as errors of annotation: 1 in 36 uses, 10 in 3,600."""
    return np.sqrt(uses) / 6


def _assign(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The best relations for one head's dependents, with at most one word in each group.

    A word has its best relation that may repeat, unless it wins a group and gains by that.
    """
    by_group = np.where(groups == np.arange(-1, groups.max() + 1)[:, None, None], scores, -np.inf)
    best, relation = by_group.max(2), by_group.argmax(2)
    is_stuck = best[0] == -np.inf
    chosen = np.where(is_stuck, scores.argmax(1), relation[0])
    gains = np.maximum(best[1:] - np.where(is_stuck, scores.max(1) - _BREACH, best[0]), 0)
    for group, word in zip(*_best_matching(gains), strict=True):
        if gains[group, word] > 0:
            chosen[word] = relation[group + 1, word]
    return chosen


def _best_matching(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns of the entries with the largest sum, of which no two share either.

    Mostly each row can have its best column. A short text is then spared SciPy's slow import.
    """
    rows = np.flatnonzero(gains.max(1) > 0)
    columns = gains[rows].argmax(1)
    if len(set(columns.tolist())) == len(rows):
        return rows, columns
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(gains, maximize=True)
