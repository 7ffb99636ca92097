"""A trained model is a pipeline of annotators, each of which takes a Corpus to a Corpus."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Corpus
from aiparse_hpc.corpus.given_arcs import given_heads, with_given_relations
from aiparse_hpc.corpus.normal_forms import Respeller
from aiparse_hpc.corpus.profile import InputCheck
from aiparse_hpc.corpus.tree_notes import (
    HEAD_PROB,
    RANK,
    SCORE,
    as_nbest,
    nbest_lists,
    with_head_probs,
    without_notes,
)
from aiparse_hpc.interfaces.stage import Scores
from aiparse_hpc.structures.limits import LONGEST_PARSED

TAGS, DEPENDENCIES = ("lemma", "upos", "xpos", "feats"), ("head", "deprel", "deps")


class Annotator(ABC):
    """A trained model, or one part of it, on one process."""

    # The layers that it reads, and those that it adds: columns, "head", or layers of sentences.
    requires: tuple[str, ...] = ("form",)
    provides: tuple[str, ...]
    # Columns that it adds for later annotators alone. They never reach the user.
    hands_on: tuple[str, ...] = ()
    # The longest sentence that it takes, in words.
    longest: int | None = None
    # How much of a file it takes at a time. Large blocks keep a fast model's weights in the cache,
    # and small ones spread a slow model's work evenly over the ranks.
    block_characters = 1 << 20

    @abstractmethod
    def __call__(self, corpus: Corpus) -> Corpus:
        """The corpus with the layers provided. No sentence's result depends on the others."""

    @property
    def owns(self) -> set[str]:
        """Whoever predicts part of an analysis owns it all, as the rest would be another's."""
        groups = (group for group in (TAGS, DEPENDENCIES) if {*group} & {*self.provides})
        return {*self.provides}.union(*groups)

    def results(self, corpus: Corpus, layer: str) -> list[Any]:
        """Each sentence's values in one of the layers provided, as Python's users get them."""
        if layer in corpus.sentences:
            return corpus.sentences[layer].tolist()
        if layer == HEAD_PROB:
            return corpus.by_sentence(corpus[layer].tokens().astype(float))
        values = corpus.heads if layer == "head" else corpus[layer].tokens()
        return corpus.by_sentence(np.asarray(values))

    def tally(self) -> Counter[str]:
        """Counts that the user should hear of, such as that of the sentences parsed in pieces."""
        return Counter()

    def summary(self, tally: Counter[str]) -> Scores:
        """What to tell the user, given the sum of all ranks' tallies."""
        return dict(tally)


class ArcScorer(Annotator):
    """A dependency parser."""

    provides: tuple[str, ...] = ("head",)
    longest = LONGEST_PARSED
    # The decoder in use. Only "eisner" is taken to keep to projective trees.
    decoder: str = "mst"
    # Whether it may write several root words in a sentence.
    several_roots = False
    # Whether a tree's score is the sum of its arcs' scores, so that those give the n best trees.
    is_arc_factored = True
    # Whether it keeps the arcs in `corpus.heads` itself. The open words there have NO_HEAD, and
    # `corpus.heads` is None unless the user asks to keep arcs.
    completes_trees = False

    @abstractmethod
    def arc_scores(self, corpus: Corpus, sentence: int) -> np.ndarray:
        """`[head, child]` for one sentence, with the root at 0."""

    def all_arc_scores(self, corpus: Corpus) -> Iterator[np.ndarray]:
        """Each sentence's `arc_scores`, with minus infinity for an arc that is not considered.

        A parser that is not arc-factored finds its own trees in `corpus.heads`, and may score each
        arc by what its tree would gain from that one change.
        """
        return (self.arc_scores(corpus, sentence) for sentence in range(len(corpus)))

    def labelled(self, corpus: Corpus) -> Corpus:
        """The trees in `corpus.heads`, with all else that the parser provides for those heads."""
        if self.provides == ("head",):
            return corpus
        return replace(self(replace(corpus, heads=None)), heads=corpus.heads)

    def completed(self, corpus: Corpus) -> Corpus:
        """As a call, but the arcs in `corpus.heads` are kept, whatever the parser thinks."""
        from aiparse_hpc.structures.all_trees.completion import complete_tree

        given, bare = np.asarray(corpus.heads), replace(corpus, heads=None)
        parsed = self(corpus if self.completes_trees else bare)
        heads = np.array(parsed.heads)
        is_lost = (heads != given) & (given != NO_HEAD)
        if not is_lost.any():
            return parsed
        mended = np.logical_or.reduceat(is_lost, corpus.offsets[:-1])
        matrices = self.all_arc_scores(replace(corpus, heads=heads).select(mended))
        heads = heads.copy()
        for sentence, scores in zip(np.flatnonzero(mended), matrices, strict=True):
            words = slice(*corpus.offsets[sentence : sentence + 2])
            is_projective = self.decoder == "eisner"
            heads[words] = complete_tree(scores, given[words], is_projective, self.several_roots)
        return self.labelled(replace(corpus, heads=heads))


class ScoredTree(NamedTuple):
    """An entry of an n-best list. The layer "nbest" has a list of these for each sentence."""

    log2_probability: float
    tree: str


@dataclass(frozen=True)
class Pipeline:
    """`main` is the annotator that the model is named after."""

    annotators: list[Annotator]
    main: Annotator
    check: InputCheck
    respell: Respeller

    @property
    def provides(self) -> tuple[str, ...]:
        return _distinct(annotator.provides for annotator in self.annotators)

    @property
    def requires(self) -> tuple[str, ...]:
        """What the input must supply, since no annotator does."""
        needed = _distinct(annotator.requires for annotator in self.annotators)
        supplied = _distinct(one.provides + one.hands_on for one in self.annotators)
        return tuple(layer for layer in needed if layer not in supplied)

    def unchecked(self) -> "Pipeline":
        """For text that was checked when it was read."""
        return replace(self, check=replace(self.check, enabled=False))

    def __call__(self, corpus: Corpus, keep: Collection[str] = ()) -> Corpus:
        """The corpus as written, but for the layers owned: those are new or, unless kept, blank."""
        owned = set().union(*(annotator.owns for annotator in self.annotators))
        stale = owned - {*keep}
        if not len(corpus):
            return corpus.without(stale)
        annotated, written = self.run(corpus, keep=keep), corpus.without(stale)
        if "head" not in self.provides:
            return written.with_layers(annotated, self.provides)
        written = without_notes(written)
        if RANK in annotated.sentences:
            written = as_nbest(written, annotated.sentences[RANK], annotated.sentences[SCORE])
        if {"head", "deprel"} <= {*keep}:
            annotated = with_given_relations(annotated, written)
        written = written.with_layers(annotated, self.provides)
        return with_head_probs(written) if HEAD_PROB in self.provides else written

    def results(self, corpus: Corpus) -> list[Any]:
        """For Python's users, each annotated sentence's one layer, or else a dict of its layers.

        The entries of an n-best list of dependency trees come together, in a list.
        """
        names = [*self.provides, *[SCORE] * (RANK in corpus.sentences)]
        layers = [self.main.results(corpus, name) for name in names]
        if len(layers) == 1:
            return layers[0]
        rows = [dict(zip(names, row, strict=True)) for row in zip(*layers, strict=True)]
        return nbest_lists(rows, corpus.sentences[RANK]) if RANK in corpus.sentences else rows

    def run(
        self, corpus: Corpus, until: Annotator | None = None, keep: Collection[str] = ()
    ) -> Corpus:
        """The corpus as the annotators see it, after all of them or before one."""
        corpus.check_length(self.main.longest)
        read = {name: corpus[name] for name in self.requires}
        completes = "head" in keep and "head" in self.provides
        heads = given_heads(corpus) if completes else None
        # A labeller may take the given relations into account.
        has_relations = completes and "deprel" in keep and "deprel" in corpus.columns
        hints = {"given_deprel": corpus["deprel"]} if has_relations else {}
        corpus = self.respell(replace(corpus, columns=read, heads=heads))
        self.check.verify(corpus, self.requires)
        corpus = self.check.as_trained(corpus).with_columns(**hints)
        for annotator in self.annotators[: self.annotators.index(until) if until else None]:
            if completes and isinstance(annotator, ArcScorer):
                corpus = annotator.completed(corpus)
            else:
                corpus = annotator(corpus)
        return corpus


def _distinct(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(layer for group in groups for layer in group))
