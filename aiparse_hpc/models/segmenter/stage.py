"""Training the segmenter's three classifiers together, as an averaged perceptron with a margin.

The features of each tenth of the treebank come from a lexicon of the other nine. The classifiers
then meet unknown words about as often as they will in new text, and learn how far to trust it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import strings
from aiparse_hpc.corpus.formats.raw import Passage
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.features.word_lists import words_in
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.segmenting import SegmenterSettings
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.learning.epochs import weights_of
from aiparse_hpc.learning.perceptron import PerceptronStage, Schedule, batch_for, bits_for
from aiparse_hpc.learning.stored_tables import bits_of
from aiparse_hpc.models.segmenter import sentences, tokens, words
from aiparse_hpc.models.segmenter.choices import Candidates
from aiparse_hpc.models.segmenter.examples import Examples, list_updates
from aiparse_hpc.models.segmenter.knowledge import CLASSIFIERS, Knowledge, hashed_forms
from aiparse_hpc.models.segmenter.lexicon import Lexicon
from aiparse_hpc.models.segmenter.predictor import DOUBT, LearntSegmenter
from aiparse_hpc.models.segmenter.sentences import Tokens
from aiparse_hpc.models.segmenter.symbols import PARAGRAPH, Symbols, folded
from aiparse_hpc.models.segmenter.treebank import Inventory, Text, Treebank
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World

_FOLDS = 10
# The share of the templates that a batch leaves out, so that no one of them is relied on.
_DROPOUT = 0.2
# This share of the text is learnt once more in capitals, and as much in small letters.
_RECASED = 0.05
# This share of the paragraph breaks is left out, so that a heading is known without one.
_RUN_ON = 0.3
# Dev is segmented in pieces of so many sentences, which the ranks share.
_DEV_SENTENCES = 500
# Where ends are hard to see, as without punctuation, the classifier would find hardly any. The
# threshold then falls until it finds at least this share of as many ends as dev has.
_LEAST_ENDS = 2 / 3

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

    def found(self, lexicon: Lexicon) -> tuple[Tokens, np.ndarray]:
        """The tokens that have symbols, as one of marks alone does not; and which those are."""
        kept = np.diff(self.tokens, append=len(self.symbols) + 1) > 0
        return Tokens(self.symbols, self.tokens[kept], lexicon), kept[:-1]


class _Dev(NamedTuple):
    """This rank's pieces of dev: their texts and segments, and where their sentences may end."""

    pieces: list[tuple[str, _Segments]]
    ends: list[Examples]


class SegmenterStage(PerceptronStage):
    criterion, may_go_on = "segments", False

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

        parts = []
        for fold in my_sentences(world, np.array([len(own[0][1].tokens) for own in texts])):
            in_fold = np.zeros(len(treebank.after), bool)
            in_fold[texts[fold][0][1].tokens] = True
            lexicon = self._known.lexicon_without(inventory.counts(in_fold))
            parts += [self._examples_in(text, inventory, lexicon) for _, text in texts[fold]]
        self._examples = [self._joined(name, [p[name] for p in parts]) for name in CLASSIFIERS]
        self._offsets = [offsets_of(examples.counts) for examples in self._examples]
        self._doubt = int(old.get("doubt", DOUBT))
        self._dev = treebanks.dev and self._held_out(Treebank(treebanks.dev, treebanks.seed))

    def _examples_in(
        self, text: Text, inventory: Inventory, lexicon: Lexicon
    ) -> dict[str, Examples]:
        known, gold = self._known, Gold.of(text)
        actions = known.token_actions(gold.symbols)
        cuts = tokens.token_candidates(gold.symbols, actions, lexicon)
        found, has_symbols = gold.found(lexicon)
        splits = known.rules.fitting(found)
        fronts, backs = inventory.rules[:, text.tokens[has_symbols][splits.tokens]]
        is_gold = (splits.fronts == fronts) & (splits.backs == backs)
        ways = known.rules.candidates(found, splits, lexicon)
        return {
            "tokens": self._examples_of("tokens", gold, cuts, np.isin(cuts.places, gold.tokens)),
            "words": self._examples_of("words", gold, ways, is_gold),
            "sentences": self._sentence_examples(gold, found),
        }

    def _sentence_examples(self, gold: Gold, found: Tokens) -> Examples:
        starts = sentences.sentence_candidates(found, self._known.possible_starts(found))
        return self._examples_of("sentences", gold, starts, np.isin(starts.places, gold.sentences))

    def _examples_of(
        self, name: str, gold: Gold, candidates: Candidates, is_gold: np.ndarray
    ) -> Examples:
        templates = self._known.templates[name]
        slots = np.empty((len(is_gold), len(templates)), np.int32)
        for column, own in enumerate(candidates.slots(templates, self.table)):
            slots[:, column] = own
        counts = np.diff(np.searchsorted(candidates.places, gold.sentences))
        return Examples(counts, candidates.places, slots, is_gold)

    def _joined(self, name: str, mine: list[Examples]) -> Examples:
        """Those of all ranks, of which some may have none."""
        numbers = np.zeros(0, np.int64)
        slots = np.zeros((0, len(self._known.templates[name])), np.int32)
        fields = zip(Examples(numbers, numbers, slots, np.zeros(0, bool)), *mine, strict=True)
        return Examples(*(join_shares(self.world, np.concatenate(field)) for field in fields))

    def _held_out(self, dev: Treebank) -> _Dev:
        everything, pieces, ends = np.arange(len(dev.surface.corpus)), [], []
        chunks = np.array_split(everything, -(-len(everything) // _DEV_SENTENCES))
        splits = {token: list(split[1:]) for token, split in dev.splits().items()}
        for text in map(dev.text, chunks[self.world.rank :: self.world.size]):
            own = {k: splits[t] for k, t in enumerate(text.tokens.tolist()) if t in splits}
            written, starts, stops = text.layout
            pieces.append((written, _segments(starts, stops, own, text.sentences)))
            gold = Gold.of(text)
            ends.append(self._sentence_examples(gold, gold.found(self._known.lexicon)[0]))
        return _Dev(pieces, ends)

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        random, found, wrong = np.random.default_rng([self.schedule.seed, step, 1]), [], 0
        for examples, offsets in zip(self._examples, self._offsets, strict=True):
            _, places, slots, is_gold = examples
            templates = np.flatnonzero(random.random(slots.shape[1]) >= _DROPOUT)
            spans = offsets[sentences[:, None] + [0, 1]]
            updates = np.empty(examples.counts[sentences].sum() * len(templates), np.int32)
            used, errors = list_updates(table, slots, is_gold, places, spans, templates, updates)
            found.append(updates[:used])
            wrong += errors
        return np.concatenate(found), wrong

    def _doubt_for(self, table: np.ndarray) -> int:
        """How far below 0 a score may be at which a sentence ends."""
        if not self._dev:
            return self._doubt
        ends = sum(int(examples.is_gold.sum()) for examples in self._dev.ends)
        wanted = int(_LEAST_ENDS * self.world.sum(np.array([ends]))[0])
        mine = [table.take(examples.slots).sum(1) for examples in self._dev.ends]
        scores = np.sort(join_shares(self.world, np.concatenate([np.zeros(0, np.int64), *mine])))
        return max(DOUBT, -int(scores[-wanted - 1])) if wanted else self._doubt

    def evaluate(self, table: np.ndarray) -> Scores:
        """F1 by exact spans. A word is right if its token's words are, whatever their case."""
        if not self._dev:
            return {}
        segment = LearntSegmenter(table, self._known, SegmenterSettings(), self._doubt_for(table))
        tallies = np.zeros((len(CLASSIFIERS), 2), np.int64)
        for text, gold in self._dev.pieces:
            found = segment([Passage(text)])
            ours = _segments(found.starts, found.stops, found.splits, found.sentences)
            tallies += [[len(gold[n] & ours[n]), len(gold[n]) + len(ours[n])] for n in CLASSIFIERS]
        counts = dict(zip(CLASSIFIERS, self.world.sum(tallies), strict=True))
        counts["segments"] = counts["words"] + counts["sentences"]
        return {name: float(200 * right / total) for name, (right, total) in counts.items()}

    def model(self) -> Arrays:
        return super().model() | self._description | {"doubt": np.array(self._doubt_for(self.best))}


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
        "lexicon/hashes": hashed_forms(arrays),
        "junctions/bound": tokens.bound_signs(Symbols(" ".join(words_in(arrays["lexicon/forms"])))),
        **{name: array + old.get(name, 0) for name, array in counts.items()},
        **{name: old.get(name, array) for name, array in templates.items()},
        "longest": np.array(longest),
    }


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
