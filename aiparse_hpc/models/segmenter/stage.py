"""Training the segmenter's three classifiers together, as an averaged perceptron with a margin.

The features of each tenth of the treebank come from a lexicon of the other nine. The classifiers
then meet unknown words about as often as they will in new text, and learn how far to trust it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import offsets_of, strings
from aiparse_hpc.corpus.formats.raw import Passage
from aiparse_hpc.corpus.ragged import spans
from aiparse_hpc.features.word_lists import words_in
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.segmenting import SegmenterSettings
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.learning.epochs import weights_of
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import PerceptronStage, Schedule, batch_for, bits_for
from aiparse_hpc.learning.stored_tables import bits_of
from aiparse_hpc.models.segmenter import sentences, tokens, words
from aiparse_hpc.models.segmenter.choices import Candidates, winners
from aiparse_hpc.models.segmenter.knowledge import CLASSIFIERS, Knowledge
from aiparse_hpc.models.segmenter.lexicon import Lexicon
from aiparse_hpc.models.segmenter.predictor import LearntSegmenter
from aiparse_hpc.models.segmenter.symbols import PARAGRAPH, Symbols, folded
from aiparse_hpc.models.segmenter.treebank import Inventory, Text, Treebank
from aiparse_hpc.parallel.world import World

_FOLDS = 10
# In training, each right decision must win by so much.
_MARGIN = 30 * UNIT
# The share of the templates that a batch leaves out, so that no one of them is relied on.
_DROPOUT = 0.2
# This share of the text is learnt once more in capitals, and as much in small letters.
_RECASED = 0.05
# This share of the paragraph breaks is left out, so that a heading is known without one.
_RUN_ON = 0.3

# The spans of the tokens, the words and the sentences of a text.
_Segments = dict[str, set[tuple[int | str, ...]]]


class Gold(NamedTuple):
    """A text's symbols, and those at which its tokens and sentences start or all of them end."""

    symbols: Symbols
    tokens: np.ndarray
    sentences: np.ndarray

    @classmethod
    def of(cls, text: Text) -> "Gold":
        symbols = Symbols(text.layout.text)
        bounds = np.append(np.searchsorted(symbols.starts, text.layout.starts), len(symbols))
        return cls(symbols, bounds, bounds[text.sentences])


class Examples(NamedTuple):
    """One classifier's candidates, each with its sentence and a number for its decision."""

    sentences: np.ndarray
    places: np.ndarray
    slots: np.ndarray
    is_gold: np.ndarray


class SegmenterStage(PerceptronStage):
    criterion = "segments"

    def __init__(self, world: World, treebanks: Treebanks, settings: SegmenterSettings) -> None:
        train, old = treebanks.train, treebanks.init.get("segmenter", {})
        treebank = Treebank(train, treebanks.seed, _RUN_ON)
        inventory = Inventory(treebank, old)
        folds = [f for f in np.array_split(np.arange(len(train)), _FOLDS) if len(f)]
        texts = [list(_texts(treebank, fold)) for fold in folds]
        self._description = _describe(treebank, inventory, [own[0][1] for own in texts], old)
        self._known = Knowledge(self._description)

        origins = np.concatenate([chosen for own in texts for chosen, _ in own])
        costs = train.lengths[origins]
        bits = bits_of(old) if old else bits_for(train.tokens, at_200k=21)
        schedule = Schedule(
            settings.epochs,
            treebanks.seed,
            batch_for(len(train)),
            bits,
            prune=0.1,
            weights=weights_of(train)[origins],
        )
        super().__init__(world, schedule, costs, int(costs.sum()))
        if old:
            self.start_from(old)

        parts, done = [], 0
        for own in texts:
            in_fold = np.zeros(len(treebank.after), bool)
            in_fold[own[0][1].tokens] = True
            lexicon = self._known.lexicon_without(inventory.counts(in_fold))
            for chosen, text in own:
                parts.append(list(self._examples_in(text, inventory, lexicon, done)))
                done += len(chosen)
        self._examples = [
            Examples(*map(np.concatenate, zip(*own, strict=True)))
            for own in zip(*parts, strict=True)
        ]
        self._offsets = [np.searchsorted(e.sentences, np.arange(done + 1)) for e in self._examples]
        self._dev = _held_out(Treebank(treebanks.dev, treebanks.seed)) if treebanks.dev else None

    def _examples_in(
        self, text: Text, inventory: Inventory, lexicon: Lexicon, first: int
    ) -> Iterator[Examples]:
        """For each classifier in turn. `first` is the number of the text's first sentence."""
        known, gold = self._known, Gold.of(text)

        def examples(name: str, candidates: Candidates, is_gold: np.ndarray) -> Examples:
            slots = np.empty((len(is_gold), len(known.templates[name])), np.int32)
            for column, own in enumerate(candidates.slots(known.templates[name], self.table)):
                slots[:, column] = own
            owners = first + np.searchsorted(gold.sentences, candidates.places, "right") - 1
            return Examples(owners, candidates.places + (first << 32), slots, is_gold)

        actions = known.token_actions(gold.symbols)
        cuts = tokens.token_candidates(gold.symbols, actions, lexicon)
        yield examples("tokens", cuts, np.isin(cuts.places, gold.tokens))

        # A token of marks or control characters alone has no symbol of its own.
        kept = np.diff(gold.tokens, append=len(gold.symbols) + 1) > 0
        found = sentences.Tokens(gold.symbols, gold.tokens[kept], lexicon)
        splits = known.rules.fitting(found)
        fronts, backs = inventory.rules[:, text.tokens[kept[:-1]][splits.tokens]]
        is_gold = (splits.fronts == fronts) & (splits.backs == backs)
        yield examples("words", known.rules.candidates(found, splits, lexicon), is_gold)

        starts = sentences.sentence_candidates(found, known.possible_starts(found))
        yield examples("sentences", starts, np.isin(starts.places, gold.sentences))

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        random, updates, wrong = np.random.default_rng([self.schedule.seed, step, 1]), [], 0
        for examples, offsets in zip(self._examples, self._offsets, strict=True):
            rows, counts = spans(offsets, sentences)
            is_used = random.random(examples.slots.shape[1]) >= _DROPOUT
            slots, is_gold = np.compress(is_used, examples.slots[rows], 1), examples.is_gold[rows]
            # A sentence may come twice in a batch, so its decisions are numbered afresh.
            is_first = np.diff(examples.places[rows], prepend=-1) != 0
            is_first[offsets_of(counts)[:-1][counts > 0]] = True
            places = np.cumsum(is_first)
            # To take no candidate scores 0, so that choice's lead is taken from all the others.
            has_gold = np.bincount(places, is_gold)[places] > 0
            scores = table.take(slots).sum(1) + _MARGIN * (1 - is_gold - has_gold)
            is_found = np.zeros(len(rows), bool)
            is_found[winners(places, scores)] = True
            raised, lowered = slots[is_gold & ~is_found], slots[is_found & ~is_gold]
            updates += [2 * raised.ravel(), 2 * lowered.ravel() + 1]
            wrong += len(np.unique(places[is_found != is_gold]))
        return np.concatenate(updates), wrong

    def evaluate(self, table: np.ndarray) -> Scores:
        """F1 by exact spans. A word is right if its token's words are, whatever their case."""
        if not self._dev:
            return {}
        text, gold = self._dev
        found = LearntSegmenter(table, self._known, SegmenterSettings())([Passage(text)])
        ours = _segments(found.starts, found.stops, found.splits, found.sentences)
        counts = {n: np.array([len(gold[n] & ours[n]), len(gold[n]) + len(ours[n])]) for n in gold}
        counts["segments"] = counts["words"] + counts["sentences"]
        return {name: float(200 * right / total) for name, (right, total) in counts.items()}

    def model(self) -> Arrays:
        return super().model() | self._description


def _texts(treebank: Treebank, fold: np.ndarray) -> Iterator[tuple[np.ndarray, Text]]:
    """A fold's sentences and their text, and then some of them in other cases."""
    yield fold, treebank.text(fold)
    count = int(_RECASED * len(fold))
    for recase, chosen in ((str.upper, fold[:count]), (str.lower, fold[len(fold) - count :])):
        forms = treebank.forms.mapped(recase)
        changed = np.mean(forms.tokens() != treebank.forms.tokens())
        if count and changed > 0.01:
            yield chosen, treebank.text(chosen, forms)


def _describe(treebank: Treebank, inventory: Inventory, texts: list[Text], old: Arrays) -> Arrays:
    """The arrays from which `Knowledge` is made, with the counts of an old model added."""
    size = int(np.prod(tokens.JUNCTIONS))
    cuts, ends = np.zeros((2, 2 * size), np.int64)
    for symbols, starts, firsts in map(Gold.of, texts):
        inside = np.flatnonzero(symbols.gaps != PARAGRAPH)
        kinds, is_cut = tokens.junction_kinds(symbols)[inside], np.isin(inside, starts)
        cuts += np.bincount(kinds + size * is_cut, minlength=2 * size)
        ends += np.bincount((kinds + size * np.isin(inside, firsts))[is_cut], minlength=2 * size)
    counts = {
        "junctions/tokens": cuts.reshape(2, size),
        "junctions/sentences": ends.reshape(2, size),
        "spaces": treebank.spaces,
    }
    modules = zip(CLASSIFIERS, (tokens, words, sentences), strict=True)
    templates = {f"templates/{name}": strings(module.TEMPLATES.split()) for name, module in modules}
    longest = np.maximum(treebank.surface.corpus.lengths.max(), old.get("longest", 0))
    return {
        **(arrays := inventory.arrays()),
        "junctions/bound": tokens.bound_signs(Symbols(" ".join(words_in(arrays["lexicon/forms"])))),
        **{name: array + old.get(name, 0) for name, array in counts.items()},
        **{name: old.get(name, array) for name, array in templates.items()},
        "longest": np.array(longest),
    }


def _held_out(dev: Treebank) -> tuple[str, _Segments]:
    (text, starts, stops), _, offsets = dev.text(np.arange(len(dev.surface.corpus)))
    splits = {token: list(split[1:]) for token, split in dev.splits().items()}
    return text, _segments(starts, stops, splits, offsets)


def _segments(
    starts: np.ndarray,
    stops: np.ndarray,
    splits: dict[int, list[str]],
    offsets: np.ndarray,
) -> _Segments:
    places = list(zip(starts.tolist(), stops.tolist(), strict=True))
    parts = {(*places[t], folded(word)) for t, own in splits.items() for word in own}
    firsts, lasts = starts[offsets[:-1]].tolist(), stops[offsets[1:] - 1].tolist()
    return {
        "tokens": set(places),
        "words": {place for token, place in enumerate(places) if token not in splits} | parts,
        "sentences": set(zip(firsts, lasts, strict=True)),
    }
