"""Checks that two corpora hold the same sentences."""

import numpy as np

from aiparse_hpc.corpus.normal_forms import normalised, spaced
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.errors import InputError, refuse


def length_faults(one: Source, other: Source) -> dict[int, str]:
    """By sentence, for those that both have."""
    ours, theirs = one.corpus.lengths[: len(other.corpus)], other.corpus.lengths[: len(one.corpus)]
    return {
        s: f"{other.where(s)}: {theirs[s]} tokens, but {one.where(s)} has {ours[s]}"
        for s in np.flatnonzero(ours != theirs).tolist()
    }


def check_aligned(one: Source, other: Source) -> None:
    """Refuse two corpora whose sentences differ in number or in length."""
    problems = list(length_faults(one, other).values())
    shorter, longer = sorted([one, other], key=lambda source: len(source.corpus))
    if (common := len(shorter.corpus)) < len(longer.corpus):
        problems.append(
            f"{longer.where(common)}: no partner for this sentence, "
            f"as {shorter.files[-1]} ends after {common:,} sentences"
        )
    refuse(problems)


def check_same_text(gold: Source, predicted: Source) -> None:
    check_aligned(gold, predicted)
    ours, theirs = (spaced(normalised(source.corpus["form"])) for source in (gold, predicted))
    if ours.values != theirs.values or not np.array_equal(ours.ids, theirs.ids):
        token = int(np.argmax(ours.tokens() != theirs.tokens()))
        sentence = gold.corpus.sentence_of(token)
        raise InputError(
            f"{predicted.where(sentence)}: this sentence has {theirs.tokens()[token]!r} "
            f"where {gold.where(sentence)} has {ours.tokens()[token]!r}"
        )
