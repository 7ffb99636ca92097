"""The trained model as a parser, and as a language model."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, strings
from aiparse_hpc.corpus.formats.brackets import LONGEST_TREE
from aiparse_hpc.corpus.treebank import escape
from aiparse_hpc.interfaces.annotator import Annotator, ScoredTree
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.models.charniak.grammar import trigram
from aiparse_hpc.models.charniak.grammar.labels import COLON, COMMA, FINAL
from aiparse_hpc.models.charniak.guide.stage import Guide, GuidedSentence
from aiparse_hpc.models.charniak.search.sentence import Search
from aiparse_hpc.models.charniak.settings import SearchSettings
from aiparse_hpc.parallel.sharding import FIXED_ONE

_MODELS = ("grammar", "trigram", "mixture")
_IN_PIECES = "sentences parsed in pieces"
_NEW_TAGS = "given tags that the model does not know"


class _Reader(Annotator):
    """What the parser and the language model share: sentences, cut into pieces where need be."""

    default_beam: float
    longest = LONGEST_TREE
    # A sentence's cost grows steeply with its length.
    block_characters = 1 << 14

    def __init__(
        self, grammar: Arrays, guide: Arrays, settings: SearchSettings, weight: float
    ) -> None:
        self._settings, self._grammar, self._guide = settings, grammar, Guide(guide)
        beam = settings.beam or self.default_beam
        self._search = Search(grammar, self._guide, beam, weight, settings.longest)
        self._inventory = self._search.inventory
        self._tally: Counter[str] = Counter()
        self.requires = ("form", "xpos") if settings.tags == "given" else ("form",)

    def tally(self) -> Counter[str]:
        return self._tally

    def _words(self, corpus: Corpus) -> np.ndarray:
        return self._inventory.vocabulary.encode(corpus["form"].values)[corpus["form"].ids]

    def _sentences(self, corpus: Corpus, words: np.ndarray) -> Iterator[GuidedSentence]:
        given = np.full(corpus.tokens, -1, np.int32)
        if "xpos" in self.requires:
            names = self._inventory.labels.names[: len(self._guide.tag_priors)]
            numbers = {MISSING: -2} | {name: tag for tag, name in enumerate(names)}
            column = corpus["xpos"]
            given = Column(list(map(escape, column.values)), column.ids).lookup(numbers)
            self._tally[_NEW_TAGS] += int(np.count_nonzero(given == -1))
        return self._guide.read(corpus, words, given)

    def _pieces(self, tokens: GuidedSentence) -> Iterator[int]:
        """Prepare the search for each piece in turn, and yield where it starts."""
        pending = [(0, len(tokens.words))]
        while pending:
            start, stop = pending.pop()
            piece = tokens.between(start, stop)
            if stop - start <= self._settings.longest and self._search.parse(piece):
                yield start
            else:
                self._tally[_IN_PIECES] += stop - start == len(tokens.words)
                cut = start + self._best_cut(piece)
                pending += [(cut, stop), (start, cut)]

    def _best_cut(self, tokens: GuidedSentence) -> int:
        """After the strongest punctuation, preferring the middle."""
        inventory, size = self._inventory, len(tokens.words)
        labels = inventory.splits[tokens.tags, inventory.groups[tokens.words]]
        kinds = inventory.labels.classes[labels[:-1]]
        strength = np.select([kinds == FINAL, kinds == COLON, kinds == COMMA], [0.6, 0.3, 0.2])
        return 1 + int(np.argmax(strength - abs(np.arange(1, size) / size - 0.5)))


class Parser(_Reader):
    default_beam = 1e-3

    def __init__(
        self, grammar: Arrays, guide: Arrays, settings: SearchSettings, weight: float
    ) -> None:
        super().__init__(grammar, guide, settings, weight)
        self.provides = ("nbest" if settings.nbest else "tree",)
        names, self._tags = self._inventory.labels.names, self._inventory.labels.tags
        self._openings = [f"({name}" for name in names]
        # The commonest label below the root holds together what would otherwise be several trees.
        self._clause = names[int(grammar["transitions"][-1, -1].argmax())]

    def __call__(self, corpus: Corpus) -> Corpus:
        forms = corpus.columns.get("written", corpus["form"])
        texts = corpus.by_sentence(strings(map(escape, forms.values))[forms.ids])
        given = (
            corpus["xpos"].tokens() if "xpos" in self.requires else np.full(corpus.tokens, MISSING)
        )
        sentences = self._sentences(corpus, self._words(corpus))
        inputs = zip(sentences, texts, corpus.by_sentence(given), strict=True)
        parse = self._best_trees if self._settings.nbest else self._safest_tree
        values = np.fromiter((parse(*sentence) for sentence in inputs), object)
        return replace(corpus, sentences={self.provides[0]: values})

    def _safest_tree(self, tokens: GuidedSentence, words: list[str], given: list[str]) -> str:
        parts = []
        for start in self._pieces(tokens):
            parts += self._children(self._search.safest_tree(), start, words, given)
        return self._wrapped(parts, pieces=start > 0)

    def _best_trees(
        self, tokens: GuidedSentence, words: list[str], given: list[str]
    ) -> list[ScoredTree]:
        most = self._settings.nbest or 1
        best: list[tuple[float, list[str]]] = [(0.0, [])]
        for start in self._pieces(tokens):
            trees = self._search.best_trees(most)
            piece = [(log, self._children(tree, start, words, given)) for log, tree in trees]
            # A pair of ranks r and s has at least r s - 1 better ones.
            pairs = ((a, b) for rank, a in enumerate(best, 1) for b in piece[: most // rank])
            joined = ((a[0] + b[0], a[1] + b[1]) for a, b in pairs)
            best = heapq.nlargest(most, joined, key=lambda pair: pair[0])
        return [
            ScoredTree(log / math.log(2), self._wrapped(parts, start > 0)) for log, parts in best
        ]

    def _children(
        self, tree: np.ndarray, shift: int, words: list[str], given: list[str]
    ) -> list[str]:
        """The text of each child of the root."""
        children, parts, open_ends = [], [], []
        for start, end, label in tree[1:].tolist():
            if label >= self._tags:
                parts.append(self._openings[label])
                open_ends.append(end)
                continue
            tag, closings = given[shift + start], ")"
            while open_ends and open_ends[-1] == end:
                closings += ")"
                open_ends.pop()
            opening = self._openings[label] if tag == MISSING else f"({escape(tag)}"
            parts += opening, words[shift + start] + closings
            if not open_ends:
                children.append(" ".join(parts))
                parts.clear()
        return children

    def _wrapped(self, children: list[str], pieces: bool) -> str:
        text, top = " ".join(children), self._inventory.top
        if pieces or (len(children) > 1 and not top):
            text = f"({self._clause} {text})"
        return f"({top[0]} {text})" if top else text


class LanguageModel(_Reader):
    default_beam = 1e-4
    provides = ("probabilities",)

    def __call__(self, corpus: Corpus) -> Corpus:
        """Each sentence's log2 probability under the grammar, the trigram and their mixture."""
        words, boundary = self._words(corpus), len(self._inventory.vocabulary.words)
        grammar = np.array(list(map(self._log_probability, self._sentences(corpus, words))))
        events = trigram.trigrams(words, corpus.offsets, boundary)
        logs = np.log2(trigram.probabilities(self._grammar, events, boundary + 1))
        ngram = np.bincount(np.repeat(np.arange(len(corpus)), corpus.lengths + 1), logs)
        share = self._settings.mixture
        mixture = np.logaddexp2(grammar + math.log2(share), ngram + math.log2(1 - share))
        predicted = dict(zip(_MODELS, (grammar, ngram, mixture), strict=True))
        self._tally.update(sentences=len(corpus), words=corpus.tokens)
        self._tally.update({k: int(np.rint(-FIXED_ONE * v).sum()) for k, v in predicted.items()})
        return replace(corpus, sentences={"probabilities": np.stack([grammar, ngram, mixture], 1)})

    def results(self, corpus: Corpus, layer: str) -> list[dict[str, float]]:
        return [dict(zip(_MODELS, logs, strict=True)) for logs in super().results(corpus, layer)]

    def _log_probability(self, tokens: GuidedSentence) -> float:
        return sum(self._search.log_probability() for _ in self._pieces(tokens)) / math.log(2)

    def summary(self, tally: Counter[str]) -> Scores:
        """The end of a sentence counts as a word."""
        events = tally.get("words", 0) + tally.get("sentences", 0)
        summary: Scores = {name: count for name, count in tally.items() if name not in _MODELS}
        return summary | {
            f"perplexity of the {name}": 2 ** (tally[name] / FIXED_ONE / events)
            for name in _MODELS
            if name in tally
        }
