"""From the blocks that each rank happened to hold, to one vocabulary and to equal shares."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.corpus.formats.splitting import strings_at
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.shares.holding import Holding
from aiparse_hpc.corpus.shares.origins import ORIGIN, origins_between
from aiparse_hpc.corpus.shares.share import note_first, share_marks
from aiparse_hpc.corpus.shares.stitching import Stitching
from aiparse_hpc.parallel.sharding import join_shares
from aiparse_hpc.parallel.world import World

# A rank sends about so many tokens at a time, and then frees their memory.
_SENT_TOKENS = 1 << 20
# So many words are decoded at a time, which bounds the memory for that.
_DECODED_WORDS = 1 << 13


class Assembled(NamedTuple):
    """This rank's share. Rank r's begins at `token_bounds[r]` and `sentence_bounds[r]`."""

    corpus: Corpus
    origins: np.ndarray
    token_bounds: np.ndarray
    sentence_bounds: np.ndarray


class _Run(NamedTuple):
    """Consecutive sentences. Their `starts` count from `token`, which counts in the whole text."""

    token: int
    sentence: int
    starts: np.ndarray
    origins: np.ndarray


def assemble(world: World, holding: Holding, stitching: Stitching) -> Assembled:
    """This empties the holding."""
    runs, sentences = _number_sentences(world, holding, stitching)
    token_bounds, sentence_bounds = _bounds(world, runs, stitching.tokens, sentences)
    offsets, origins = _move_sentences(world, runs, token_bounds, sentence_bounds)
    if world.size == 1:
        columns = {
            name: Column(v.words, holding.ids[name]) for name, v in holding.vocabularies.items()
        }
    else:
        merged = {name: merge(world, holding, name, stitching) for name in holding.ids}
        ids = _move_tokens(world, holding, merged, stitching, token_bounds)
        columns = {name: Column(column.values, ids[name]) for name, column in merged.items()}
    return Assembled(Corpus(offsets, columns), origins, token_bounds, sentence_bounds)


def _number_sentences(
    world: World, holding: Holding, stitching: Stitching
) -> tuple[list[_Run], int]:
    """The sentences that begin in this rank's blocks, and how many the whole text has."""
    found = {block.outline.place: stitching.sentences(block) for block in holding.blocks}
    counts = [len(found[place].starts) if place in found else 0 for place in stitching.first_tokens]
    firsts, runs = offsets_of(world.sum(np.array(counts))).tolist(), []
    for (place, token), count, first in zip(
        stitching.first_tokens.items(), counts, firsts, strict=False
    ):
        if count:
            found[place].origins["sentence"] += first
            runs.append(_Run(token, first, found[place].starts, found[place].origins))
    return runs, firsts[-1]


def _bounds(world: World, runs: list[_Run], tokens: int, sentences: int) -> np.ndarray:
    """Two rows: the token and the sentence with which each share begins, and the text ends."""
    marks = share_marks(tokens, world.size)
    bounds = np.repeat([[tokens], [sentences]], len(marks), axis=1)
    for run in reversed(runs):
        found = np.searchsorted(
            run.starts, marks[marks <= run.token + int(run.starts[-1])] - run.token
        )
        bounds[0, : len(found)] = run.token + run.starts[found].astype(np.int64)
        bounds[1, : len(found)] = run.sentence + found
    return world.minimum(bounds)


def _overlaps(
    start: int, stop: int, bounds: np.ndarray, extra: int = 0
) -> Iterator[tuple[int, int, int]]:
    """Each rank whose share, with `extra` more at its end, meets a range, and where they meet."""
    starts, stops = np.maximum(bounds[:-1], start), np.minimum(bounds[1:] + extra, stop)
    for rank in np.flatnonzero(starts < stops).tolist():
        yield rank, int(starts[rank]), int(stops[rank])


def _move_sentences(
    world: World, runs: list[_Run], token_bounds: np.ndarray, sentence_bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """This share's offsets and origins. Both also cover the sentence that follows the share."""
    outgoing = defaultdict(list)
    for run in runs:
        end = run.sentence + len(run.starts)
        for rank, start, stop in _overlaps(run.sentence, end, sentence_bounds, extra=1):
            starts = run.starts[start - run.sentence : stop - run.sentence]
            origins = origins_between(run.origins, start, stop - 1)
            outgoing[rank].append(_Run(run.token, start, starts, origins))
    arrived = sorted(chain(*world.send_each(outgoing).values()), key=lambda run: run.sentence)
    first_token, next_token = token_bounds[world.rank : world.rank + 2]
    first, following = sentence_bounds[world.rank : world.rank + 2]
    offsets = np.full(following - first + 1, next_token - first_token)
    for run in arrived:
        part = offsets[run.sentence - first :][: len(run.starts)]
        part[:] = run.starts.astype(np.int64) + run.token - first_token
    return offsets, np.concatenate([np.zeros(0, ORIGIN), *(run.origins for run in arrived)])


def merge(world: World, holding: Holding, name: str, stitching: Stitching) -> Column:
    """All ranks' words in order of first appearance, and the number there of each of this rank's.

    Each word has an owner, chosen by a hash of its spelling, who finds where it first appears.
    """
    words = strings(holding.vocabularies.pop(name).words)
    first = np.full(len(words), stitching.tokens)
    for block, ids in holding.in_order(name):
        note_first(first, ids, stitching.first_tokens[block.outline.place])
    owners = np.fromiter(map(zlib.crc32, map(str.encode, words)), np.int64) % world.size
    order = np.argsort(owners)
    sent = np.split(order, np.searchsorted(owners[order], np.arange(1, world.size)))
    asked = world.send_each(
        {rank: (_packed(words[own]), first[own]) for rank, own in enumerate(sent)}
    )

    owned = Column.of(chain.from_iterable(_unpacked(text) for text, _ in asked.values()))
    earliest = np.full(len(owned.values), stitching.tokens)
    np.minimum.at(earliest, owned.ids, np.concatenate([firsts for _, firsts in asked.values()]))
    values, own_numbers = _in_order(world, owned.values, earliest)
    numbers = np.empty(len(words), np.int32)
    counts = np.array([len(firsts) for _, firsts in asked.values()])
    numbers[order], _ = world.deliver(own_numbers[owned.ids], counts)
    return Column(values, numbers)


def _in_order(
    world: World, words: list[str], positions: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """All ranks' words by their positions, and the place of each of this rank's among them."""
    order = np.argsort(join_shares(world, positions))
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    before = sum(world.gather_everywhere(len(words))[: world.rank])
    # Strings that are made in their final order lie so in memory, which speeds every later pass.
    codes = join_shares(world, _packed(words))
    starts = np.append(0, np.flatnonzero(codes == ord("\n")) + 1)
    text, lengths = codes.tobytes(), np.diff(starts) - 1
    parts = np.array_split(order, 1 + len(order) // _DECODED_WORDS)
    values = [word for part in parts for word in strings_at(text, starts[part], lengths[part])]
    return values, places[before:][: len(words)]


def _packed(words: list[str] | np.ndarray) -> np.ndarray:
    return np.frombuffer("\n".join([*words, ""]).encode(), np.uint8)


def _unpacked(text: np.ndarray) -> list[str]:
    return text.tobytes().decode().split("\n")[:-1]


def _move_tokens(
    world: World,
    holding: Holding,
    merged: dict[str, Column],
    stitching: Stitching,
    bounds: np.ndarray,
) -> dict[str, np.ndarray]:
    """This share's ids. The holding shrinks from its end as they grow, so nothing is held twice."""
    first, following = bounds[world.rank : world.rank + 2]
    share = {name: np.empty(following - first, np.int32) for name in merged}
    while world.sum(np.array([holding.tokens]))[0]:
        outgoing, kept = defaultdict(list), holding.tokens
        while kept > max(holding.tokens - _SENT_TOKENS, 0):
            block = holding.blocks.pop()
            token = stitching.first_tokens[block.outline.place]
            for name, column in merged.items():
                ids = column.ids.take(holding.ids[name][block.at : kept])
                for rank, start, stop in _overlaps(token, token + len(ids), bounds):
                    outgoing[rank].append((name, start, ids[start - token : stop - token]))
            kept = block.at
        holding.resize(kept)
        for name, start, ids in chain(*world.send_each(outgoing).values()):
            share[name][start - first :][: len(ids)] = ids
    return share
