"""A run's word vectors: from files, else from an 11th column, else computed from its text."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.corpus.vectors.files import read_vectors, source_vectors
from aiparse_hpc.corpus.vectors.lookup import lookup_arrays
from aiparse_hpc.corpus.vectors.word_vectors import (
    COMPUTED_DIMENSIONS,
    TokenVectors,
    Vectors,
    by_form,
)
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.stage import Arrays

log = logging.getLogger(__name__)

_TRAIN = "data.train"
# Vectors that differ by less than this share of their largest entry were only rounded differently.
_ROUNDING = 1e-3
# Where the shared words span a direction more weakly than this, a map between spaces ignores it.
_WEAKEST_DIRECTION = 0.01


@dataclass(frozen=True)
class Embedded:
    """The vectors of each corpus's tokens, by the key that names the corpus."""

    vectors: dict[str, TokenVectors]
    computed: bool = False

    def fingerprint(self) -> str:
        # Computed vectors follow from the text, but round differently on another kind of CPU.
        if self.computed:
            return "computed"
        return "; ".join(vectors.fingerprint() for vectors in self.vectors.values())


def find_vectors(
    sources: dict[str, Source], paths: list[Path] | None, dimensions: int | None, encoding: str
) -> tuple[Embedded, Arrays]:
    """The vectors of `sources`, and the arrays from which `VectorLookup` finds those of new text.

    An 11th column is seen only if the sources were read with the column "vector".
    """
    column = sources[_TRAIN].corpus.columns.get("vector")
    in_column = not paths and column is not None and not column.is_missing
    if paths:
        lexicon, embedded = _from_files(sources, paths, dimensions, encoding)
    elif in_column:
        lexicon, embedded = _from_column(sources, dimensions)
    else:
        lexicon, embedded = _from_text(sources, dimensions or COMPUTED_DIMENSIONS)
    return embedded, lookup_arrays(lexicon, in_column)


def extend_vectors(
    sources: dict[str, Source], paths: list[Path] | None, earlier: Arrays, encoding: str
) -> tuple[Embedded, Arrays]:
    """`find_vectors` for a run that goes on from an `earlier` model, whose vectors all stay."""
    train, dimensions = sources[_TRAIN].corpus, int(earlier["dimensions"])
    reads_column = bool(earlier["reads_column"])
    given = None
    if paths:
        given = _from_files(sources, paths, dimensions, encoding)
    elif reads_column and not train["vector"].is_missing:
        given = _from_column(sources, dimensions)
    if "lexicon/words" not in earlier:
        if not given:
            raise InputError(
                "init was trained on token-based vectors, so the new data needs them too, from "
                "the same source: in data.vectors, or in an 11th column"
            )
        return given[1], lookup_arrays(None, True)
    old = Vectors(earlier["lexicon/words"].tolist(), earlier["lexicon/vectors"])
    new = _same_space(old, given[0]) if given else _mapped_from_text(old, train, earlier)
    added = [row for row, word in enumerate(new.words) if word not in old.index]
    words = [*old.words, *(new.words[row] for row in added)]
    lexicon = Vectors(words, np.vstack([old.values, new.values[added]]))
    log.info(f"vectors: those of init, and {len(added):,} for new words")
    embedded = replace(_by_type(lexicon, sources), computed=not given)
    return embedded, lookup_arrays(lexicon, reads_column)


def _shared_rows(old: Vectors, new: Vectors) -> tuple[np.ndarray, np.ndarray]:
    shared = [word for word in new.index if word in old.index]
    return old.values[[old.index[w] for w in shared]], new.values[[new.index[w] for w in shared]]


def _same_space(old: Vectors, new: Vectors | None) -> Vectors:
    if new and np.allclose(*_shared_rows(old, new), atol=_ROUNDING * np.abs(old.values).max()):
        return new
    raise InputError(
        "init's weights depend on its own word vectors, and those given differ from them. Leave "
        "out data.vectors and the 11th column, and the model's own are used"
    )


def _mapped_from_text(old: Vectors, train: Corpus, earlier: Arrays) -> Vectors:
    """Vectors for the new text's words, in the old space: a linear map fitted on shared words."""
    from aiparse_hpc.corpus.vectors.embedding import compute_vectors

    texts = [Corpus(train.offsets, {"form": train["form"]})]
    if "training/words" in earlier:
        forms = Column(earlier["training/words"].tolist(), earlier["training/word_ids"])
        texts.append(Corpus(earlier["training/offsets"], {"form": forms}))
    own = compute_vectors(Corpus.join(texts), old.values.shape[1])
    # A word whose lower case has a vector goes on using that.
    words = [w for w in train["form"].values if w in own.index and w.lower() not in old.index]
    theirs, ours = _shared_rows(old, own)
    with threadpool_limits(1):  # LAPACK's rounding follows its number of threads.
        mapping = np.linalg.lstsq(ours, theirs, rcond=_WEAKEST_DIRECTION)[0]
        return Vectors(words, own.values[[own.index[word] for word in words]] @ mapping)


def _from_files(
    sources: dict[str, Source], paths: list[Path], dimensions: int | None, encoding: str
) -> tuple[Vectors | None, Embedded]:
    try:
        files = find_files(paths)
    except InputError as error:
        raise InputError(f"data.vectors: {error}; data.vectors=null computes them") from None
    vectors = read_vectors(files, encoding, dimensions)
    size = f"{len(vectors.words):,} rows of {vectors.values.shape[1]} numbers"
    forms = sources[_TRAIN].corpus["form"]
    if vectors.is_token_based(forms):
        log.info(f"data.vectors: token based, {size}")
        return None, Embedded({key: _by_token(vectors, key, s) for key, s in sources.items()})
    if not (share := vectors.coverage(forms)):
        raise InputError(f"data.vectors: {files[0]} has no word of the training data")
    log.info(f"data.vectors: {size}, which cover {share:.1%} of the training tokens")
    return vectors, _by_type(vectors, sources)


def _from_column(
    sources: dict[str, Source], dimensions: int | None
) -> tuple[Vectors | None, Embedded]:
    vectors = {_TRAIN: source_vectors(sources[_TRAIN], dimensions)}
    dimensions = vectors[_TRAIN].values.shape[1]
    lexicon = by_form(sources[_TRAIN].corpus["form"], vectors[_TRAIN])
    log.info(f"vectors: {'type' if lexicon else 'token'} based, {dimensions} numbers in column 11")
    for key, source in sources.items():
        if lexicon and source.corpus["vector"].is_missing:
            vectors[key] = lexicon.by_type(source.corpus["form"])
        elif key != _TRAIN:
            vectors[key] = source_vectors(source, dimensions)
    return lexicon, Embedded(vectors)


def _from_text(sources: dict[str, Source], dimensions: int) -> tuple[Vectors, Embedded]:
    from aiparse_hpc.corpus.vectors.embedding import compute_vectors

    vectors = compute_vectors(sources[_TRAIN].corpus, dimensions)
    log.info(f"vectors: {dimensions} numbers a word, computed from the training text")
    return vectors, replace(_by_type(vectors, sources), computed=True)


def _by_type(vectors: Vectors, sources: dict[str, Source]) -> Embedded:
    return Embedded({key: vectors.by_type(s.corpus["form"]) for key, s in sources.items()})


def _by_token(vectors: Vectors, key: str, source: Source) -> TokenVectors:
    if found := vectors.by_token(source.corpus["form"]):
        return found
    raise InputError(
        "data.vectors repeats its words, so it is token based, but no run of its rows matches "
        f"the words of {key}. List a file for each corpus, or use `aiparse enrich --token`"
    )
