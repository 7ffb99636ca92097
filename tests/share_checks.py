"""Ranks as threads, and what a share must be, given the reader that holds a whole corpus."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from aiparse_hpc import InputError
from aiparse_hpc.corpus.reading import DEFAULT, read_source
from aiparse_hpc.corpus.shares.reading import read_share
from aiparse_hpc.corpus.shares.share import CHUNK_TOKENS
from aiparse_hpc.corpus.shares.spooling import spooled
from aiparse_hpc.parallel.world import World


class ThreadWorld(World):
    """Cheap enough for thousands of examples on any number of ranks."""

    def __init__(self, rank, posts, barrier):
        super().__init__()
        self.rank, self.size, self._posts, self._barrier = rank, len(posts), posts, barrier

    def gather_everywhere(self, value):
        self._posts[self.rank] = pickle.dumps(value)
        self._barrier.wait()
        values = list(map(pickle.loads, self._posts))
        self._barrier.wait()
        return values

    def sum(self, integers):
        return np.sum(self.gather_everywhere(integers), axis=0)

    def minimum(self, values):
        return np.min(self.gather_everywhere(values), axis=0)

    def concatenate(self, rows, counts):
        return np.concatenate(self.gather_everywhere(rows))

    def broadcast(self, value):
        return self.gather_everywhere(value)[0]

    def gather(self, value):
        return list(self.send_each({0: value}).values())

    def gather_rows(self, rows):
        return np.concatenate([rows[:0], *self.gather(rows)])

    def scatter(self, values):
        return self.broadcast(values)[self.rank]

    def send_each(self, by_rank):
        posts = enumerate(self.gather_everywhere(by_rank))
        return {rank: post[self.rank] for rank, post in posts if self.rank in post}

    def deliver(self, values, counts):
        parts = self.send_each(dict(enumerate(np.split(values, np.cumsum(counts)[:-1])))).values()
        return np.concatenate(list(parts)), np.array(list(map(len, parts)))


def on_ranks(size, task):
    """Each rank's `task(world)`."""
    posts, barrier, failures = [None] * size, threading.Barrier(size), []

    def run(rank):
        try:
            return task(ThreadWorld(rank, posts, barrier) if size > 1 else World())
        except BaseException as error:
            failures.append(error)
            barrier.abort()

    with ThreadPoolExecutor(size) as pool:
        results = list(pool.map(run, range(size)))
    if failures:
        raise failures[0]
    return results


def check_spooling(world, files, reading=DEFAULT):
    """The ranks' runs have the sentences of the shares, each once."""
    whole = read_share(world, files, reading).normalised(world).whole(world).corpus
    with spooled(world, files, reading) as text:
        own = [tuple(s) for run in text.runs(50) for s in run.by_sentence(run["form"].ids)]
    assert text.words == whole["form"].values
    found = sorted(sentence for part in world.gather_everywhere(own) for sentence in part)
    assert found == sorted(map(tuple, whole.by_sentence(whole["form"].ids)))


def check_reading(world, files, reading=DEFAULT, columns=("form",), truth_from=None):
    """Returns the share, or nothing if the files are refused."""
    try:
        source = read_source(truth_from or files, columns, reading)
    except InputError as expected:
        with pytest.raises(InputError) as found:
            read_share(world, files, reading, columns)
        assert (found.value.problems, found.value.on_all_ranks) == (expected.problems, True)
        return None
    share, text = read_share(world, files, reading, columns), source.corpus.in_pieces()
    assert share.fingerprint() == text.fingerprint()
    assert (share.tokens, share.sentences) == (text.tokens, len(text))
    assert (share.is_conll, share.skipped) == (source.is_conll, source.skipped)
    assert share.word_counts.tolist() == np.bincount(text["form"].ids).tolist()

    mine = slice(share.first_sentence, share.first_sentence + len(share.corpus))
    assert np.array_equal(share.corpus.offsets[:-1] + share.first_token, text.offsets[mine])
    for name, column in text.columns.items():
        assert share.corpus[name].values == column.values
        assert share.corpus[name].ids.dtype == np.int32
        own = column.ids[share.first_token :][: share.corpus.tokens]
        assert np.array_equal(share.corpus[name].ids, own)
    cuts = np.searchsorted(text.offsets, np.arange(0, text.tokens, CHUNK_TOKENS))
    found_cuts = world.gather_everywhere(share.chunk_cuts() + share.first_sentence)
    assert {*np.concatenate(found_cuts)} == {*cuts, len(text)}

    lines = np.searchsorted(source.corpus.offsets, text.offsets[:-1], "right") - 1
    breaks = np.diff(lines, prepend=-1) * (1 + source.empty_lines()[lines])
    whole = share.whole(world)
    assert whole.corpus.fingerprint() == text.fingerprint()
    assert whole.line_breaks().tolist() == breaks.tolist()
    for own in (share, whole.part(world)):
        assert (own.first_token, len(own.corpus)) == (share.first_token, len(share.corpus))
        assert own.line_breaks().tolist() == breaks[mine].tolist()
        for s in range(0, len(own.corpus) * (not truth_from), 1 + len(own.corpus) // 20):
            assert own.where(s) == source.where(lines[mine][s])
    return share
