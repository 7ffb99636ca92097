"""The interpolated, modified Kneser-Ney trigram (Chen and Goodman 1998).

    p(w | c) = (N(c, w) - D(N(c, w))) / N(c) + backoff(c) p(w | c without its first word)
    backoff(c) = sum over w of D(N(c, w)) / N(c)
    D(k) = k - (k + 1) Y n[k + 1] / n[k] for k up to 3, where Y = n[1] / (n[1] + 2 n[2])

N counts trigrams, and at the lower orders the distinct words that precede an n-gram. n[k] is the
number of n-grams with N = k. Below the unigrams lies the uniform distribution.

Discounts and continuation counts come from plain counts. A corpus weight only scales what is left
of an n-gram's count, and what it gives up, so that n-grams seen once are still known as such.
"""

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.charniak.grammar.counts import EventCounts, merge

_ORDER = 3


def trigrams(words: np.ndarray, offsets: np.ndarray, boundary: int) -> np.ndarray:
    """Rows of a word and the two before it. Each sentence ends with `boundary`."""
    ended = np.insert(words, offsets[1:], boundary)
    previous = np.roll(ended, 1)
    return np.stack(
        [ended, previous, np.where(previous == boundary, boundary, np.roll(ended, 2))], 1
    )


def _keys(columns: np.ndarray, symbols: int) -> np.ndarray:
    return columns @ symbols ** np.arange(columns.shape[1])[::-1].astype(np.int64)


def _discounts(counts: np.ndarray) -> np.ndarray:
    """For counts of 1, 2, and 3 or more. Where the data is too small to say, half the count."""
    n = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    sizes = np.arange(1, 4)
    if not n.all():
        return sizes / 2
    discounts = sizes - (sizes + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
    return np.where(discounts > 0, discounts, sizes / 2)


def estimate(merged: EventCounts, symbols: int) -> Arrays:
    """By order: sorted n-grams with their discounted shares, and contexts with what is left."""
    # Only a run that goes on from this one reads these.
    arrays: Arrays = {
        "trigram/counts": merged.counts.astype(np.int32),
        "trigram/masses": merged.masses.astype(np.float32),
    }
    for order in range(_ORDER, 0, -1):
        events, counts = merged.events, merged.counts.astype(np.int64)
        weights = merged.masses / counts
        discounts = _discounts(counts)[np.minimum(counts, 3) - 1]
        contexts, numbers = np.unique(_keys(events[:, 1:], symbols), return_inverse=True)
        totals = np.bincount(numbers, merged.masses)
        arrays |= {
            f"trigram/{order}/contexts": contexts,
            f"trigram/{order}/backoffs": np.bincount(numbers, discounts * weights) / totals,
            f"trigram/{order}/ngrams": numbers * symbols + events[:, 0],
            f"trigram/{order}/shares": (counts - discounts) * weights / totals[numbers],
        }
        # Nothing but the start can precede the start, so there the plain count stands.
        kept = np.where(events[:, 1] == symbols - 1, counts, 1) if order == _ORDER else counts**0
        if order > 1:
            merged = merge([EventCounts(events=events[:, :-1], counts=kept, masses=kept * weights)])
    return arrays


def stored_counts(arrays: Arrays, symbols: int) -> EventCounts:
    """What `estimate` was given."""
    contexts, words = np.divmod(arrays[f"trigram/{_ORDER}/ngrams"], symbols)
    before = np.divmod(arrays[f"trigram/{_ORDER}/contexts"][contexts], symbols)
    counts, masses = arrays["trigram/counts"], arrays["trigram/masses"]
    return EventCounts(events=np.stack([words, *before], 1), counts=counts, masses=masses)


def probabilities(arrays: Arrays, events: np.ndarray, symbols: int) -> np.ndarray:
    result = np.full(len(events), 1 / symbols)
    for order in range(1, _ORDER + 1):
        names = "contexts", "backoffs", "ngrams", "shares"
        contexts, backoffs, ngrams, shares = (arrays[f"trigram/{order}/{name}"] for name in names)
        context, has_context = _find(contexts, _keys(events[:, 1:order], symbols))
        ngram, is_seen = _find(ngrams, context * symbols + events[:, 0])
        result = np.where(has_context, shares[ngram] * is_seen + backoffs[context] * result, result)
    return result


def _find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return places, keys[places] == wanted
