"""What the training text tells about a word: its tags, its likely lemmas and its usual case.

An entry is a form with one tag and one lemma. It has two counts: of all its tokens, and of those
whose case is the word's own, since they stand inside a sentence that has both cases.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, strings
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.features import spelling
from aiparse_hpc.features.lemmas import Edit, edit_between, lowered
from aiparse_hpc.features.word_lists import as_lines, words_in
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.tagger.hashes import Tally, Texts, as_atoms, concatenated, joined

# The atoms that depend on a word's case come first.
CASED_ATOMS = ("form", "shape", "form_pos")
WORD_ATOMS = (
    *CASED_ATOMS,
    *("bias", "lower", "outline", "length", "usual_case"),
    *(f"prefix{n}" for n in range(1, 6)),
    *(f"suffix{n}" for n in range(1, 8)),
    *(f"inner{n}" for n in range(1, 6)),
    *("count", "all_pos", "all_tags", "usual_tag", "usual_pos"),
    *("stem_pos", "stem_edit", "start_pos", "start_tag", "start_rest", "end_tag", "end_rest"),
)
LEMMA_ATOMS = ("lemma", "edit", "joint", "lemma_pos", "lemma_count", "as_word", "paired_pos")
# A word that is so frequent can only take the lemmas and tags that it was seen with, up to so many.
_FREQUENT, MOST_SEEN = 40, 32
# An edit is tried on the words that end in so many letters like one that it was seen with, or in
# all that it removes. So many of the commonest edits are tried for each ending.
_CONTEXT, _MOST_EDITS = 2, 24
# Pieces of a word are looked up if their length is in this range.
_SHORTEST_PIECE, _LONGEST_PIECE = 2, 16
_COUNT_BOUNDS = (1, 2, 3, 6, 15)


class Words(NamedTuple):
    """Word types as the kernels read them. Each has a list of tags, and one of possible lemmas."""

    atoms: np.ndarray
    # Whether it may take tags other than those that it was seen with.
    is_open: np.ndarray
    tag_offsets: np.ndarray
    tags: np.ndarray
    lemma_offsets: np.ndarray
    edits: np.ndarray
    lemma_atoms: np.ndarray

    @classmethod
    def join(cls, parts: list["Words"]) -> "Words":
        def field(name: str) -> np.ndarray:
            arrays = [getattr(part, name) for part in parts]
            if name.endswith("offsets"):
                return offsets_of(np.concatenate([*map(np.diff, arrays)]))
            return np.concatenate(arrays)

        return cls(*map(field, cls._fields))


def with_entries(
    old: Arrays, forms: Column, lemmas: Column, tags: np.ndarray
) -> tuple[Arrays, np.ndarray]:
    """The model with the entries of these tokens added, uncounted; and each token's entry."""
    earlier = [words_in(old.get(f"lexicon/{name}", ())) for name in ("forms", "lemmas")]
    entries = zip(*earlier, old.get("lexicon/tags", ()), strict=True)
    numbers = {entry: number for number, entry in enumerate(entries)}
    tokens = zip(forms.tokens(), lemmas.tokens(), tags.tolist(), strict=True)
    found = np.array([numbers.setdefault(entry, len(numbers)) for entry in tokens])
    edits = {Edit(): 0} | {Edit(*edit): k for k, edit in enumerate(old.get("edits", ()))}
    applied = [*old.get("lexicon/edits", ())]
    for form, lemma, _ in [*numbers][len(applied) :]:
        edit = Edit() if lemma == MISSING else edit_between(lowered(form), lowered(lemma))
        applied.append(edits.setdefault(edit, len(edits)))
    model = old | {
        "lexicon/forms": as_lines(form for form, _, _ in numbers),
        "lexicon/lemmas": as_lines(lemma for _, lemma, _ in numbers),
        "lexicon/tags": np.array([tag for _, _, tag in numbers], np.int32),
        "lexicon/edits": np.array(applied, np.int32),
        "edits": strings(piece for edit in edits for piece in edit).reshape(len(edits), -1),
    }
    return model | {"lexicon/hashes": _hashes_of(model)}, found


def _hashes_of(model: Arrays) -> np.ndarray:
    """Rows of all entries' forms, forms in small letters, lemmas, endings and cases.

    A model stores them, since hashing would hold up every prediction. A missing lemma has 0.
    """
    forms = words_in(model["lexicon/forms"])
    lower, lemmas = (words_in(map(lowered, model[f"lexicon/{n}"])) for n in ("forms", "lemmas"))
    small = Texts(lower)
    removed = np.array([len(Edit(*edit).old_end) for edit in model["edits"].tolist()])
    context = np.maximum(removed[model["lexicon/edits"]], _CONTEXT)
    rows = (
        Texts(forms).hashes,
        small.hashes,
        Texts(lemmas).hashes * (strings(lemmas) != MISSING),
        small.ending(np.minimum(context, small.lengths)),
        _cases_of(forms).astype(np.uint64),
    )
    return np.stack(rows)


def _cases_of(forms: list[str]) -> np.ndarray:
    """0 for small letters, 2 for a capital initial, 3 for capitals, 4 for both, or else 1."""
    is_lower, is_title, is_upper = (
        np.fromiter(map(test, forms), bool) for test in (str.islower, str.istitle, str.isupper)
    )
    return ~is_lower * (1 + is_title + 2 * is_upper)


def _shapes(forms: list[str]) -> Column:
    """A word's kinds of character in order of first appearance, and then that of its last."""
    in_full = Column.of([form.translate(spelling.FOR_ARCS) for form in forms])
    # A mark tells a word with several capitals from one with a single one.
    return in_full.mapped(lambda s: "".join(dict.fromkeys(s)) + s[-1] + "X" * (s.count("X") > 1))


class Entries:
    """A model's entries, hashed. `pos` gives each tag's part of speech as a number."""

    def __init__(self, model: Arrays, pos: np.ndarray) -> None:
        hashes = model["lexicon/hashes"] if "lexicon/hashes" in model else _hashes_of(model)
        self.forms, self.lower, self.lemmas, self.endings, cases = hashes
        self.tags, self.edits = model["lexicon/tags"], model["lexicon/edits"]
        self.pos, self.cases, self.has_lemma = pos[self.tags], cases.view(np.int64), self.lemmas > 0
        self.old_start, self.new_start, self.old_end, self.new_end = map(Texts, model["edits"].T)


class Lexicon:
    """The entries under some `counts`, which may leave out a part of the training text."""

    def __init__(self, entries: Entries, counts: np.ndarray) -> None:
        self._entries, (counts, inside) = entries, counts.T
        tagged, lemmatised = counts * (entries.tags >= 0), counts * entries.has_lemma
        self._tags = Tally(entries.lower, entries.tags, tagged)
        self._pos = Tally(entries.lower, entries.pos, tagged)
        self._form_pos = Tally(entries.forms, entries.pos, tagged)
        self._cases = Tally(entries.lower, entries.cases, inside)
        self._lemma_pos = Tally(entries.lemmas, entries.pos, lemmatised)
        self._paired_pos = Tally(joined(entries.lower, entries.lemmas), entries.pos, lemmatised)
        self._edits = Tally(entries.endings, entries.edits, (lemmatised > 0) * (entries.edits > 0))

    def describe(self, forms: list[str]) -> Words:
        lower, exact = Texts([*map(lowered, forms)]), Texts(forms).hashes
        rows, cases = self._tags.rows(lower.hashes), self._cases.rows(lower.hashes)
        counts, shapes = self._tags.total[rows], _shapes(forms)
        tags, tag_counts = self._tags.labels(rows, MOST_SEEN)
        owners, edits, lemmas = self._lemmas(lower, counts >= _FREQUENT)
        outlines = ["".join(dict.fromkeys(shape.lower())) for shape in shapes.values]
        atoms = {
            "form": exact,
            "shape": Texts(shapes.values).hashes[shapes.ids],
            "form_pos": self._form_pos.ambiguity[self._form_pos.rows(exact)] + 1,
            "bias": np.ones(len(forms)),
            "lower": lower.hashes,
            "outline": Texts(outlines).hashes[shapes.ids],
            "length": np.minimum(lower.lengths, 12),
            "usual_case": joined(self._cases.best[cases], self._cases.ambiguity[cases]),
            **{f"prefix{n}": lower.piece(0, n) for n in range(1, 6)},
            **{f"suffix{n}": lower.ending(n) for n in range(1, 8)},
            **{
                f"inner{n}": lower.piece(lower.lengths - n - 3, lower.lengths - n)
                for n in range(1, 6)
            },
            "count": np.digitize(counts, _COUNT_BOUNDS) + 1,
            "all_pos": self._pos.ambiguity[rows] + 1,
            "all_tags": self._tags.ambiguity[rows] + 1,
            "usual_tag": self._tags.best[rows] + 1,
            "usual_pos": self._pos.best[rows] + 1,
            **_stems(len(forms), owners, edits, lemmas),
            **self._known_pieces(lower),
        }
        return Words(
            atoms=as_atoms([atoms[name] for name in WORD_ATOMS]),
            is_open=(counts < _FREQUENT) | (tag_counts == MOST_SEEN),
            tag_offsets=offsets_of(tag_counts),
            tags=tags.astype(np.int32),
            lemma_offsets=offsets_of(np.bincount(owners, minlength=len(forms))),
            edits=edits.astype(np.int32),
            lemma_atoms=as_atoms([lemmas[name] for name in LEMMA_ATOMS]),
        )

    def _lemmas(
        self, lower: Texts, is_frequent: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Arrays]:
        """Every edit that applies: the word's number, the edit's, and the LEMMA_ATOMS."""
        known, (words, lengths) = self._entries, _up_to(lower.lengths, _LONGEST_PIECE)
        edits, counts = self._edits.labels(
            self._edits.rows(lower.ending(lengths, words)), _MOST_EDITS
        )
        # The edit that changes nothing applies to every word.
        owners = np.append(np.arange(len(lower.lengths)), np.repeat(words, counts))
        order = np.argsort(owners, stable=True)
        owners, edits = owners[order], np.append(np.zeros_like(lower.lengths), edits)[order]
        start = known.old_start.lengths[edits]
        stop = lower.lengths[owners] - known.old_end.lengths[edits]
        fits = (start <= stop) & (lower.piece(0, start, owners) == known.old_start.hashes[edits])
        owners, edits, start, stop = owners[fits], edits[fits], start[fits], stop[fits]
        new_end = known.new_end.hashes[edits]
        rest = concatenated(lower.piece(start, stop, owners), stop - start, new_end)
        lemmas = concatenated(known.new_start.hashes[edits], known.new_start.lengths[edits], rest)
        rows = self._lemma_pos.rows(lemmas)
        pairs = self._paired_pos.rows(joined(lower.hashes[owners], lemmas))
        atoms = {
            "lemma": lemmas,
            "edit": edits + 1,
            "joint": joined(lower.piece(stop - 2, stop, owners), new_end),
            "lemma_pos": self._lemma_pos.ambiguity[rows] + 1,
            "lemma_count": np.digitize(self._lemma_pos.total[rows], _COUNT_BOUNDS) + 1,
            "as_word": self._pos.best[self._pos.rows(lemmas)] + 1,
            "paired_pos": self._paired_pos.ambiguity[pairs] + 1,
            "kept": stop - start,
        }
        is_paired = atoms["paired_pos"] != 1
        is_settled = is_frequent & (_last_of_each(len(is_frequent), owners, is_paired) >= 0)
        kept = is_paired | ~is_settled[owners]
        return owners[kept], edits[kept], {name: atom[kept] for name, atom in atoms.items()}

    def _known_pieces(self, lower: Texts) -> Arrays:
        """The longest other word with which each word starts, and that with which it ends."""
        words, lengths = _up_to(lower.lengths - 1, _LONGEST_PIECE)
        found = []
        for pieces in (lower.piece(0, lengths, words), lower.ending(lengths, words)):
            rows = self._tags.rows(pieces)
            is_word = self._tags.total[rows] > 0
            chosen = _last_of_each(len(lower.lengths), words, is_word)
            found.append((np.append(rows, -1)[chosen], np.append(lengths, 0)[chosen]))
        (start, start_length), (end, end_length) = found
        is_start, is_end = start_length >= 1, end_length >= 1
        return {
            "start_pos": self._pos.ambiguity[start] * is_start,
            "start_tag": self._tags.best[start] * is_start,
            "start_rest": lower.piece(start_length, lower.lengths) * is_start,
            "end_tag": joined(self._tags.best[end], np.minimum(end_length, 5)) * is_end,
            "end_rest": lower.piece(0, lower.lengths - end_length) * is_end,
        }


def _stems(count: int, owners: np.ndarray, edits: np.ndarray, lemmas: Arrays) -> Arrays:
    """Of the edits that lead to a known lemma, that which keeps most of each word."""
    order = np.argsort((owners << 32) + (lemmas["kept"] << 4) + lemmas["lemma_count"], stable=True)
    is_known = (lemmas["lemma_count"] > 1) & (edits > 0) & (lemmas["kept"] >= _SHORTEST_PIECE)
    chosen = _last_of_each(count, owners, is_known[order])
    return {
        "stem_pos": np.append(lemmas["lemma_pos"][order], np.uint64(1))[chosen],
        "stem_edit": np.append(edits[order], 0)[chosen],
    }


def _up_to(limits: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (i, n) for each n from 1 to `limits[i]`, but to `most` at most."""
    limits = np.minimum(limits, most)
    owners = np.repeat(np.arange(len(limits)), limits)
    return owners, np.arange(1, len(owners) + 1) - offsets_of(limits)[owners]


def _last_of_each(count: int, owners: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    """For each of `count` owners, the last place that is its own and is wanted, or -1."""
    last = np.full(count, -1)
    np.maximum.at(last, owners[is_wanted], np.flatnonzero(is_wanted))
    return last
