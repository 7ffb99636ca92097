"""Where tokens end: one decision at each junction of two symbols that training left in doubt.

A kind of junction is its gap and the Unicode categories on its sides. In most kinds, such as two
small letters, the treebank always does the same. The symbols between the other junctions form
pieces: runs of letters in English, characters in Chinese, syllables in Vietnamese. The features are
those of pointwise segmentation with a dictionary (Neubig, Nakata and Mori 2011), over pieces.
"""

import numpy as np

from aiparse_hpc.models.segmenter.choices import (
    Candidates,
    Neighbours,
    combined,
    last_marked,
    next_marked,
)
from aiparse_hpc.models.segmenter.lexicon import Lexicon
from aiparse_hpc.models.segmenter.symbols import (
    CATEGORIES,
    FIRST_PUNCTUATION,
    NO_GAP,
    PARAGRAPH,
    SPACE,
    Substrings,
    Symbols,
)

JOIN, CUT, OPEN = range(3)
JUNCTIONS = (2, len(CATEGORIES), len(CATEGORIES))
# The offset 0 is the piece after the junction. A chunk is the pieces between two spaces.
TEMPLATES = """
gap piece-2 piece-1 piece piece+1 piece-3&piece-2 piece-2&piece-1 piece-1&piece piece&piece+1
piece+1&piece+2 piece-2&piece-1&piece piece-1&piece&piece+1 piece-2&piece-1&piece&piece+1
piece-2&piece piece-1&piece+1
shape-1&shape shape-2&shape-1&shape shape-1&shape&shape+1 shape-2&shape-1&shape&shape+1
shape-3&shape-2&shape-1&shape shape-1&shape&shape+1&shape+2
shape-2&shape-1&shape&shape+1&gap+1&gap-1
piece-1&shape shape-1&piece piece-2&piece-1&shape shape-1&piece&piece+1 piece-1&piece&shape+1&gap+1
piece-2&piece-1&gap-1 piece&piece+1&gap+1 shape-1&shape&gap+1&gap-1
tag-1&tag tag-2&piece-1&tag tag-1&piece&tag+1 tag-1&piece&gap+1&shape+1 tag-1&piece piece-1&tag
category-1&category category-1&shape shape-1&category category-1&category&gap-1&gap+1
again&shape again&again-1&again+1 tail-1&shape shape-1&head length-1&shape-1&piece&gap+1
ending starting across ending&starting ending&starting&across across&shape-1&shape
ending_tag&starting_tag ending_tag&piece piece-1&starting_tag across&across-1&across+1
across&across_frequency ending&ending_frequency starting&starting_frequency
chunk_head&shape-1&shape chunk_tail&shape-1&shape chunk_marks&shape-1&shape
chunk_shape&chunk_place chunk_tag&shape-1&shape left_tag&right_tag&shape-1&shape
"""
# A kind of junction is settled if the treebank has so many, and less than this share disagree.
_ENOUGH, _NOISE = 200, 0.001
# The lexicon is searched for words of up to so many pieces.
_LONGEST_WORD = 6
# A chunk of more pieces is no word with its punctuation, but text in a script without spaces.
_LONGEST_CHUNK = 24


def junction_kinds(symbols: Symbols) -> np.ndarray:
    """Before each symbol, a flat index into an array of the shape JUNCTIONS."""
    categories, count = symbols.categories, np.int16(len(CATEGORIES))
    return ((symbols.gaps[:-1] != NO_GAP) * count + np.roll(categories, 1)) * count + categories


def settled(counts: np.ndarray) -> np.ndarray:
    """JOIN, CUT or OPEN for each kind, from how often the treebank joins and cuts it.

    A kind that it lacks is cut at a space or beside punctuation, as nearly every treebank would.
    """
    joins, cuts = counts.reshape(2, *JUNCTIONS)
    is_spaced, left, right = np.indices(JUNCTIONS)
    total, actions = joins + cuts, np.full(JUNCTIONS, OPEN, np.uint8)
    actions[(total >= _ENOUGH) & (cuts < _NOISE * total)] = JOIN
    actions[(joins < _NOISE * total) & ((total >= _ENOUGH) | (is_spaced == 1))] = CUT
    is_apart = (is_spaced == 1) | (np.maximum(left, right) >= FIRST_PUNCTUATION)
    return np.where(total > 0, actions, np.where(is_apart, CUT, JOIN)).astype(np.uint8).ravel()


def bound_signs(forms: Symbols) -> np.ndarray:
    """The keys of the punctuation and signs that some of these forms hold beside other symbols."""
    joins = (forms.gaps[1:-1] == NO_GAP) & (forms.keys[1:] != forms.keys[:-1])
    is_bound = np.append(joins, False) | np.append(False, joins)
    return np.unique(forms.keys[is_bound[: len(forms)] & (forms.categories >= FIRST_PUNCTUATION)])


def actions_at(symbols: Symbols, by_kind: np.ndarray, bound: np.ndarray) -> np.ndarray:
    """The action before each symbol, and after the last. Signs that are not `bound` stand apart."""
    actions = np.full(len(symbols) + 1, CUT, np.uint8)
    actions[:-1] = by_kind.take(junction_kinds(symbols))
    signs = np.flatnonzero(symbols.categories >= FIRST_PUNCTUATION)
    free = signs[~np.isin(symbols.keys[signs], bound)]
    for side in (free, free + 1):
        is_run = symbols.keys.take(side - 1, mode="clip") == symbols.keys.take(side, mode="clip")
        actions[side[~is_run]] = CUT
    actions[symbols.gaps == PARAGRAPH] = CUT
    return actions


def token_candidates(symbols: Symbols, actions: np.ndarray, lexicon: Lexicon) -> Candidates:
    """One for each open junction. To take it is to cut there."""
    bounds = np.flatnonzero(actions != JOIN)
    starts, stops, gaps = bounds[:-1], bounds[1:], symbols.gaps[bounds]
    is_open = actions[bounds] == OPEN
    keys, lengths = symbols.hash(starts, stops), stops - starts
    shapes = combined(symbols.shapes[starts], symbols.shapes[stops - 1], lengths > 1)
    entries = lexicon(keys)
    atoms = {
        "piece": keys,
        "shape": shapes,
        "category": symbols.categories[starts] + 1,
        "gap": np.minimum(gaps[:-1], SPACE) + 1,
        "tag": lexicon.tags[entries] + 1,
        "length": np.minimum(lengths, 5),
        "head": symbols.hash(starts, np.minimum(starts + 2, stops)),
        "tail": symbols.hash(np.maximum(stops - 2, starts), stops),
        "again": (keys == np.roll(keys, 1)) & (gaps[:-1] != PARAGRAPH),
    }
    atoms |= _known_words(symbols, bounds, is_open, entries, lexicon)
    chosen = np.flatnonzero(is_open)
    near = Neighbours(gaps, chosen, atoms)
    own = _chunks(symbols, bounds, chosen, shapes, lexicon)
    return Candidates(bounds[chosen], lambda name, at: own[name] if name in own else near(name, at))


def _known_words(
    symbols: Symbols, bounds: np.ndarray, is_open: np.ndarray, entries: np.ndarray, lexicon: Lexicon
) -> dict[str, np.ndarray]:
    """The longest words of the lexicon that end before each piece, start at it, and lie across."""
    sizes = np.zeros((3, len(bounds)), np.int8)
    words = np.full((3, len(bounds)), -1)
    firsts = np.arange(len(entries))
    for size in range(1, _LONGEST_WORD + 1):
        if size > 1:
            firsts = firsts[is_open[firsts + size - 1]]
            entries = lexicon(symbols.hash(bounds[firsts], bounds[firsts + size]))
        known, found = firsts[entries >= 0], entries[entries >= 0]
        for role, offset in ((0, size), (1, 0), *((2, inside) for inside in range(1, size))):
            sizes[role, known + offset], words[role, known + offset] = size, found
    atoms = {}
    for name, pieces, word in zip(("ending", "starting", "across"), sizes, words, strict=True):
        atoms[name], atoms[f"{name}_tag"] = pieces[:-1], lexicon.tags[word[:-1]]
        atoms[f"{name}_frequency"] = lexicon.frequency[word[:-1]]
    return atoms


def _chunks(
    symbols: Symbols, bounds: np.ndarray, chosen: np.ndarray, shapes: np.ndarray, lexicon: Lexicon
) -> dict[str, np.ndarray]:
    """Atoms of the chunk around each chosen junction, by which addresses and numbers stay whole."""
    is_spaced = symbols.gaps[bounds] != NO_GAP
    first, stop = last_marked(is_spaced)[chosen - 1], next_marked(is_spaced)[chosen + 1]
    start, middle, end = bounds[first], bounds[chosen], bounds[stop]
    is_mark = symbols.categories[bounds[:-1]] >= FIRST_PUNCTUATION
    bits = np.append(is_mark << shapes % np.uint64(61), np.uint64(0))
    marks = np.bitwise_or.reduceat(bits, np.flatnonzero(is_spaced))
    atoms = {
        "chunk_shape": Substrings(shapes)(first, stop),
        "chunk_place": chosen - first,
        "chunk_tag": lexicon.tags[lexicon(symbols.hash(start, end))],
        "left_tag": lexicon.tags[lexicon(symbols.hash(start, middle))],
        "right_tag": lexicon.tags[lexicon(symbols.hash(middle, end))],
    }
    is_short = stop - first <= _LONGEST_CHUNK
    return {name: atom * is_short for name, atom in atoms.items()} | {
        "chunk_head": symbols.hash(start, np.minimum(start + 4, end)),
        "chunk_tail": symbols.hash(np.maximum(end - 3, start), end),
        "chunk_marks": marks[np.cumsum(is_spaced)[chosen] - 1],
    }
