"""An estimate of an induction run's memory, from the size of its text.

Most of it is tables with a row for each word or feature, and a float32 for each class. The figures
count the tables that each stage holds at its peak, and leave out whatever is small.
"""

from math import prod
from pathlib import Path
from typing import NamedTuple

from aiparse_hpc.compiled.aligned import padded
from aiparse_hpc.corpus.vectors.word_vectors import COMPUTED_DIMENSIONS
from aiparse_hpc.features.notation import parse_term
from aiparse_hpc.features.settings import FeatureSettings
from aiparse_hpc.models.induction.restarts import MOST_TEAM_TOKENS
from aiparse_hpc.models.induction.run_settings import ONE_CLASS_PER_WORD, InductionRun
from aiparse_hpc.parallel.memory import MemoryNeed
from aiparse_hpc.parallel.sharding import count_teams

# Python with its libraries; a word's strings and counts; a token's id, label and sentence bounds.
_PROCESS_BYTES, _WORD_BYTES, _TOKEN_BYTES = 200e6, 200, 5.5
# What truecasing takes for each spelling: on every rank, and again on the root as it saves.
_CASE_BYTES = 150
# The values of all templates of spelling together, as a share of the words.
_SPELLING_ROWS = 0.2
# What a clustering holds for each distinct bigram, and a Pitman-Yor chain for each token.
_BIGRAM_BYTES, _PYP_TOKEN_BYTES = 32, 60
# PyTorch with the low layers of a base-sized encoder, and its 768 numbers a token in float16.
_ENCODER_BYTES, _VECTOR_BYTES = 600e6, 1536
# Without batches, a clustering tabulates the terms of its loss up to the total of all counts.
# Saturation leaves a bigram a count of about 2.
_TERM_BYTES, _SATURATED_COUNT = 32, 2
# A text of n tokens has about 10 * n ** 0.78 distinct bigrams.
_BIGRAMS_FACTOR, _BIGRAMS_POWER = 10, 0.78
# With Gaussian classes every rank has each token's vector row and label, and copies as it counts.
_GAUSSIAN_TOKEN_BYTES = 20
# Each number of a vector as it is stored, and as two moments in float64 on the rank that owns it.
_NUMBER_BYTES, _MOMENT_BYTES = 8, 48
# The root gathers a checkpoint's tables, and then makes an image of the file.
_SAVING_COPIES = 2
# A rank lays out so many tokens at a time, as `batches.ROUND_TOKENS` has it, at so many bytes each.
# A pass over a longer text can pause.
_ROUND_TOKENS, _ROUND_BYTES = 1 << 21, 60
# English has about 5 bytes a token as plain text and 50 as CoNLL, and compresses to a third.
_TEXT_BYTES, _CONLL_BYTES, _COMPRESSION = 5, 50, 3
_SENTENCE_TOKENS = 30
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
# Heaps' law: n tokens have about 30 * n ** 0.55 distinct words.
_HEAPS_FACTOR, _HEAPS_POWER = 30, 0.55


class TextSize(NamedTuple):
    tokens: float
    words: float
    # The words as they were read, before truecasing and pooling.
    spellings: float
    # The rows and the columns of the vectors, if they have been read.
    vectors: tuple[int, ...] | None = None

    @classmethod
    def guessed(cls, files: list[Path], run: InductionRun) -> "TextSize":
        """From the files' sizes, for a text that has not been read."""
        tokens, limit = 0.0, run.data.limit
        for file in files:
            size = file.stat().st_size * (_COMPRESSION if file.suffix in _COMPRESSED else 1)
            tokens += size / (_CONLL_BYTES if ".conll" in file.name else _TEXT_BYTES)
        tokens = max(1, min(tokens, limit * _SENTENCE_TOKENS) if limit else tokens)
        words = _HEAPS_FACTOR * (tokens / run.min_count) ** _HEAPS_POWER
        spellings = _HEAPS_FACTOR * tokens**_HEAPS_POWER
        return cls(tokens, min(words, run.max_words or words), spellings)


def memory_needed(run: InductionRun, size: TextSize, ranks: int) -> MemoryNeed:
    """That of the stage which needs the most, and that of the text."""
    shares = 2 if run.data.gold else 1
    cases = _CASE_BYTES * size.spellings * bool(run.truecase)
    text = _PROCESS_BYTES + _WORD_BYTES * size.spellings + cases
    text += _TOKEN_BYTES * shares * size.tokens / ranks
    if run.needs_vectors:
        text += _GAUSSIAN_TOKEN_BYTES * size.tokens + _NUMBER_BYTES * prod(_vector_shape(run, size))
    needs = (_stage(run, stage, size, ranks) for stage in run.chain)
    most = max(needs, key=lambda need: need.on_first_node(ranks))
    advice = most.advice
    if most.on_first_node(ranks) < text * ranks:
        advice = "Read less with data.limit, or spread the ranks over more nodes"
        if run.needs_vectors:
            advice = "With Gaussian classes every rank holds all of it: read less with data.limit"
    about = f"The text has {size.tokens:,.0f} tokens of {size.words:,.0f} words"
    return MemoryNeed(text + most.each, most.root + cases, f"{about}. {advice}")


def _stage(run: InductionRun, stage: str, size: TextSize, ranks: int) -> MemoryNeed:
    """The model's own need, and that of its passes, its vectors and the tally of its labels."""
    if stage in ONE_CLASS_PER_WORD:
        return _NEEDS[stage](run, size, ranks)
    each = _ROUND_BYTES * min(size.tokens / ranks, _ROUND_TOKENS)
    # A tally has an int64 for each class and each word of a share, or on the root for all words.
    tally = 8 * run.classes * size.words * (stage != run.model or run.is_gaussian(stage))
    each += tally / ranks**_HEAPS_POWER
    if run.is_gaussian(stage):
        rows, dimensions = _vector_shape(run, size)
        each += _MOMENT_BYTES * rows * dimensions / ranks
        size = size._replace(words=max(size.words, rows))
    need = _NEEDS[stage](run, size, ranks)
    return need._replace(each=need.each + each, root=max(need.root, tally))


def _vector_shape(run: InductionRun, size: TextSize) -> tuple[float, ...]:
    return size.vectors or (size.words, run.vectors.dimensions or COMPUTED_DIMENSIONS)


def _table(run: InductionRun, rows: float) -> float:
    return 4 * padded(run.classes) * rows


def _feature_rows(settings: FeatureSettings, size: TextSize) -> float:
    """Only the templates of whole words have about as many values as there are words."""
    whole = sum(parse_term(name).atom in ("word", "lower") for name in settings.features)
    return size.words * (whole + _SPELLING_ROWS)


def _pooling(run: InductionRun) -> str:
    if run.max_words:
        return f"Pool more of the rare words with max_words={run.max_words // 4 + 1}"
    return f"Pool the rare words with min_count={max(5, 3 * run.min_count)}"


def _advice(run: InductionRun, *others: str) -> str:
    return f"{_pooling(run)}, or lower {' or '.join(['classes', *others])}"


def _hmm(run: InductionRun, size: TextSize, ranks: int) -> MemoryNeed:
    """Each restart has a table, and a pass another for its counts."""
    table, restarts = _table(run, size.words), run.hmm.restarts
    teams = count_teams(restarts, ranks) if size.tokens <= MOST_TEAM_TOKENS else 1
    # A checkpoint in the middle of a pass has those counts too.
    saved = restarts + teams * (size.tokens > _ROUND_TOKENS)
    return MemoryNeed(
        each=table * (restarts + teams) / ranks,
        root=table * saved * _SAVING_COPIES,
        advice=_advice(run, *["hmm.restarts"] * (restarts > 1)),
    )


def _latent_crf(run: InductionRun, size: TextSize, ranks: int) -> MemoryNeed:
    """L-BFGS has two tables for each pair that it gets to keep, and eight others."""
    crf = run.crf
    if run.encoder.name:
        each = _ENCODER_BYTES + _VECTOR_BYTES * size.tokens / ranks + _table(run, size.words)
        advice = "An encoder's vectors are kept for every token, so read less with data.limit"
        return MemoryNeed(each, _ENCODER_BYTES, advice)
    theta = _table(run, size.words) * (run.classes + 1 if crf.reconstruction == "pair" else 1)
    weights, in_batches = (
        _table(run, _feature_rows(crf, size)),
        crf.batches_of(int(size.tokens)) > 1,
    )
    longest_run = max(crf.optimiser_iterations, crf.fit_iterations * (crf.handover == "posteriors"))
    tables = 4 if in_batches else 8 + 2 * min(crf.history, longest_run - 1)
    remedy = "" if in_batches else ". Mini-batches need less too: crf.batch_tokens=100000"
    return MemoryNeed(
        each=(3 * theta + tables * weights) / ranks,
        root=(theta + weights) * _SAVING_COPIES,
        advice=_advice(run) + remedy,
    )


def _feature_hmm(run: InductionRun, size: TextSize, ranks: int) -> MemoryNeed:
    """Every rank holds five tables of the words, and all sixteen of the optimiser."""
    settings = run.feature_hmm
    table, weights = _table(run, size.words), _table(run, _feature_rows(settings, size))
    return MemoryNeed(
        each=5 * table + (16 + -(-settings.restarts // ranks)) * weights,
        root=(table + (settings.restarts + 1) * weights) * _SAVING_COPIES,
        advice=_advice(run)
        + ". Each rank holds all of feature-hmm, so fewer ranks a node help too",
    )


def _pyp_hmm(run: InductionRun, size: TextSize, ranks: int) -> MemoryNeed:
    """Every rank holds the whole text, and each chain the seats of its tokens."""
    chains = -(-run.pyp.restarts // ranks)
    busy = min(run.pyp.restarts, ranks) / ranks
    return MemoryNeed(
        each=size.tokens * (_TOKEN_BYTES + _PYP_TOKEN_BYTES * chains * busy),
        advice="pyp-hmm holds all of it on every rank: read less with data.limit, or use clusters",
    )


def _clusters(run: InductionRun, size: TextSize, ranks: int) -> MemoryNeed:
    """Counting takes four bytes a token. Without `batches`, each restart then has all bigrams."""
    settings = run.clusters
    tokens = min(size.tokens, settings.max_tokens or size.tokens)
    bigrams = min(_BIGRAMS_FACTOR * tokens**_BIGRAMS_POWER, size.words**2, tokens)
    graph, copies, advice = _BIGRAM_BYTES * bigrams, 1, _advice(run)
    if not settings.batches:
        total = min(tokens, _SATURATED_COUNT * bigrams) if settings.saturation else tokens
        graph, copies = graph + _TERM_BYTES * total, min(ranks, settings.restarts)
    tables = _table(run, run.classes) * (2 + -(-settings.restarts // ranks))
    if graph * copies > tables * ranks:
        advice = f"Count the bigrams in a sample with clusters.max_tokens={tokens // 4:.0f}"
    return MemoryNeed(
        each=(4 * tokens + graph * copies) / ranks + tables,
        root=_table(run, run.classes) * (1 + _SAVING_COPIES),
        advice=advice,
    )


_NEEDS = {
    "hmm": _hmm,
    "latent-crf": _latent_crf,
    "feature-hmm": _feature_hmm,
    "pyp-hmm": _pyp_hmm,
    "clusters": _clusters,
}
