"""A trained neural dependency parser on new text."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Corpus, strings
from aiparse_hpc.interfaces.annotator import ArcScorer
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.neural.layers import UNKNOWN_CLASS
from aiparse_hpc.neural.network import Head, Network
from aiparse_hpc.scoring.attachment import attachment_scores
from aiparse_hpc.structures.relations import learn_rules
from aiparse_hpc.structures.roots import has_several_roots

# A pretrained encoder takes small blocks of a file, which spread its work evenly over the ranks.
_BLOCK_CHARACTERS, _SMALL_BLOCK_CHARACTERS = 1 << 19, 1 << 16


class TreeHead(Head):
    """Finds heads and relations. Where a corpus has its heads already, it finds their relations."""

    provides, score_names = ("head", "deprel"), ("uas", "las")
    # As in `ArcScorer`.
    decoder: str
    several_roots: bool
    is_arc_factored = True

    @abstractmethod
    def arc_scores(self, network: Network, corpus: Corpus, quickly: bool) -> Iterator[np.ndarray]:
        """Each sentence's `[head, child]`. If they are sampled, `quickly` asks for few samples."""

    def tally(self, gold: Corpus, predicted: Corpus) -> Counter[str]:
        scores = attachment_scores(gold, predicted)
        return Counter({name: round(scores[name] * gold.tokens / 100) for name in self.score_names})


def describe_relations(treebanks: Treebanks, old: Arrays) -> tuple[Arrays, np.ndarray]:
    """The relations, the rules for their use, and each training token's own, if that is known."""
    train = treebanks.train
    column = train["deprel"]
    by_frequency = strings(column.values)[np.argsort(-np.bincount(column.ids), stable=True)]
    known = [name for name in by_frequency if not (treebanks.is_partial and name == MISSING)]
    relations = list(dict.fromkeys([*old.get("relations", ()), *known])) or [MISSING]
    numbers = column.lookup({name: relations.index(name) for name in known}, UNKNOWN_CLASS)
    several_roots = has_several_roots(train) or bool(old.get("several_roots"))
    arrays = {"relations": strings(relations), "several_roots": np.array(several_roots, np.uint8)}
    return arrays | learn_rules(train, relations, numbers, old), numbers


class NeuralParser(ArcScorer):
    def __init__(self, network: Network, model: Arrays) -> None:
        self._network, self._head = network, cast(TreeHead, network.heads[-1])
        self.provides = network.provides
        read = ("form", *model["input/columns"], *network.encoder.requires)
        self.requires = tuple(dict.fromkeys(read))
        self.decoder, self.several_roots = self._head.decoder, self._head.several_roots
        self.is_arc_factored = self._head.is_arc_factored
        is_pretrained = "encoder/name" in model
        self.block_characters = _SMALL_BLOCK_CHARACTERS if is_pretrained else _BLOCK_CHARACTERS

    def __call__(self, corpus: Corpus) -> Corpus:
        return self._network(replace(corpus, heads=None))

    def labelled(self, corpus: Corpus) -> Corpus:
        return self._network(corpus)

    def arc_scores(self, corpus: Corpus, sentence: int) -> np.ndarray:
        alone = corpus.select([sentence])
        return next(self._head.arc_scores(self._network, alone, quickly=False))

    def all_arc_scores(self, corpus: Corpus) -> Iterator[np.ndarray]:
        return self._head.arc_scores(self._network, corpus, quickly=True)
