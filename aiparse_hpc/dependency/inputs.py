"""Fitting training trees to the decoders, and refusing text that would be parsed badly."""

from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, strings
from aiparse_hpc.errors import SentenceError
from aiparse_hpc.stage import Arrays

# Decoding takes quadratic memory and, for projective trees, cubic time.
LONGEST_PARSED = 3000
# In fewer tokens, unusual values may be chance.
_ENOUGH_TOKENS = 10


def with_single_roots(corpus: Corpus) -> Corpus:
    """Where CoNLL-X gives a sentence several roots, the one with most dependents takes the rest."""
    heads = np.array(corpus.heads)
    sentence = np.repeat(np.arange(len(corpus)), corpus.lengths)
    dependents = np.bincount(
        (corpus.offsets[sentence] + heads - 1)[heads > 0], minlength=len(heads)
    )
    roots = np.flatnonzero(heads == 0)
    ranked = roots[np.lexsort((-dependents[roots], sentence[roots]))]
    main = ranked[np.unique(sentence[ranked], return_index=True)[1]]
    heads[roots] = (main - corpus.offsets[:-1] + 1)[sentence[roots]]
    heads[main] = 0
    return replace(corpus, heads=heads)


def expectations(train: Corpus, sources: dict[str, str]) -> Arrays:
    """What `check_columns` needs: the columns used, their longest runs of `_`, and the tags."""
    names = [name for name in sources.values() if name != "form"]
    gaps = (np.flatnonzero(~np.pad(_is_blank(train[name]), 1)) for name in names)
    tags = [sources["tag"]] if "tag" in sources else []
    return {
        "input/columns": strings(names),
        "input/blank_runs": np.array([np.diff(gap).max() - 1 for gap in gaps], np.int64),
        "input/tag_column": strings(tags),
        "input/tags": strings(value for name in tags for value in train[name].values),
    }


def check_columns(corpus: Corpus, expected: Arrays, remedy: str | None = None) -> None:
    """Refuse text that lacks a column which the training text had, or has another tag set."""
    runs = dict(zip(expected["input/columns"], expected["input/blank_runs"], strict=True))
    for name in expected["input/tag_column"]:
        blanks = np.add.reduceat(_is_blank(corpus[name]), corpus.offsets[:-1], dtype=int)
        untagged = (blanks > runs[name]) & ((blanks == corpus.lengths) | (runs[name] == 0))
        for s in np.flatnonzero(untagged)[:1]:
            raise SentenceError(
                f"this sentence lacks {name.upper()} tags, which the model needs. "
                f"Tag the text, or {remedy or 'train a model with tags=predicted'}",
                int(s),
            )
        known = corpus[name].lookup(dict.fromkeys(expected["input/tags"], 1), 0)
        if corpus.tokens >= _ENOUGH_TOKENS and known.mean() < 0.5:
            example = corpus[name].tokens()[known.argmin()]
            raise SentenceError(
                f"most {name.upper()} tags from here on, such as {example}, are not in the "
                f"model's tag set ({', '.join(expected['input/tags'][:5])}, ...)"
            )
    lacking = [
        name
        for name, run in runs.items()
        if corpus[name].is_missing and corpus.tokens > (run and 2 * run + _ENOUGH_TOKENS)
    ]
    if lacking:
        usable = ",".join(["form", *(name for name in runs if name not in lacking)])
        raise SentenceError(
            f"the text lacks {' and '.join(map(str.upper, lacking))}, which the "
            f"model needs. Fill that in, or {remedy or f'train a model with columns=[{usable}]'}"
        )


def _is_blank(column: Column) -> np.ndarray:
    return column.ids == (column.values.index(MISSING) if MISSING in column.values else -1)
