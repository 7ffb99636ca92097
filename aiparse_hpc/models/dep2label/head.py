"""The labels as a head on an encoder: their loss, each token's best candidates, and the trees.

    scores = W relu(V h + a) + b

There is one softmax over pairs of link and relation, or else one over each. This is the output of
Strzyz, Vilares and Gómez-Rodríguez (2019), but for the rectified layer.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.corpus.corpus import Column, Corpus, column_of
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.dep2label.encodings.decoding import Candidates, LabelDecoder
from aiparse_hpc.models.dep2label.encodings.names import POINTERS
from aiparse_hpc.models.dep2label.settings import Dep2LabelSettings
from aiparse_hpc.neural.encoders.encoder import Batch, WordVectors
from aiparse_hpc.neural.layers import InitialWeights, Weights, linear, softmax_loss
from aiparse_hpc.neural.network import Network
from aiparse_hpc.neural.parser import TreeHead
from aiparse_hpc.structures.relations import best_relations

# The decoder chooses among so many of the best links of each token.
_CANDIDATES = 12
# The more samples give an arc's share to within about 0.025. The fewer cost about one parse.
_MANY_SAMPLES, _FEW_SAMPLES = 400, 12


class LabelHead(TreeHead):
    def __init__(self, settings: Dep2LabelSettings, model: Arrays) -> None:
        self._model, self._hidden = model, settings.network.output_hidden
        self._labels, self._allowed = model.get("labels"), torch.from_numpy(model["allowed"] > 0)
        names = ["links", "relations"] if self._labels is None else ["labels"]
        self._sizes = [len(model[name]) for name in names]
        self.decoder = model["decoder"][0] if settings.decoder == "auto" else settings.decoder
        self.several_roots, encoding = bool(model.get("several_roots")), model["encoding"][0]
        self.is_arc_factored = encoding in POINTERS and self.decoder != "repair"
        links = model["links"].tolist()
        self._decoder = LabelDecoder(encoding, links, model["allowed"], self.several_roots)

    def add_weights(self, weights: InitialWeights, width: int) -> None:
        if self._hidden:
            weights.add_linear("rectified", width, self._hidden)
        rows = self._model.get("earlier_outputs")
        weights.add_linear("output", self._hidden or width, sum(self._sizes), rows)

    def _scores(self, weights: Weights, words: WordVectors) -> Tensor:
        x = words.values
        if self._hidden:
            x = words.dropout.units("output", linear(weights, "rectified", x).relu())
        return words.in_order(linear(weights, "output", x)).float()

    def loss(self, weights: Weights, words: WordVectors, batch: Batch, targets: Arrays) -> Tensor:
        parts, gold = (
            self._scores(weights, words).split(self._sizes, 1),
            targets["labels"][batch.tokens],
        )
        return torch.stack([softmax_loss(part, gold[:, n]) for n, part in enumerate(parts)]).sum()

    def predict(self, weights: Weights, words: WordVectors, batch: Batch) -> Arrays:
        scores = self._scores(weights, words).cpu()
        first, *second = (part.log_softmax(1) for part in scores.split(self._sizes, 1))
        # A joint softmax spends many ranks on one link with different relations.
        values, chosen = first.topk(min(_CANDIDATES * (1 if second else 2), self._sizes[0]))
        if self._labels is not None:
            links, relations = (column[chosen.numpy()] for column in self._labels.T)
            return Candidates(links=links, relations=relations, scores=values.numpy())._asdict()
        # Each link is paired with the best relation for a root word, and the best for any other.
        extra, best = torch.where(self._allowed, second[0][:, None], -torch.inf).max(2)
        pairs = (values[:, :, None] + extra[:, None]).flatten(1)
        values, order = pairs.sort(dim=1, descending=True)
        return {
            "links": chosen.gather(1, order // 2).int().numpy(),
            "relations": best.gather(1, order % 2).int().numpy(),
            "scores": values.numpy(),
            "relation_scores": second[0].numpy(),
        }

    def annotate(self, corpus: Corpus, answers: Arrays) -> Corpus:
        method = self.decoder if corpus.heads is None else "given"
        heads, relations = self._decoder.decode(corpus, self._tags(corpus), _best(answers), method)
        corpus = replace(corpus, heads=heads)
        if "groups" in self._model and "relation_scores" in answers:
            relations = best_relations(answers["relation_scores"], corpus, self._model)
        return corpus.with_columns(deprel=column_of(self._model["relations"].tolist(), relations))

    def arc_scores(self, network: Network, corpus: Corpus, quickly: bool) -> Iterator[np.ndarray]:
        answers = network.ask(corpus, *(head.predict for head in network.heads))
        for tagger in network.heads[:-1]:
            corpus = tagger.annotate(corpus, answers)
        samples = _FEW_SAMPLES if quickly else _MANY_SAMPLES
        return self._decoder.arc_scores(corpus, self._tags(corpus), _best(answers), samples)

    def _tags(self, corpus: Corpus) -> Column | None:
        """Those that the links name, if they name any."""
        return next((corpus[name] for name in self._model["link_tags"]), None)


def _best(answers: Arrays) -> Candidates:
    return Candidates(*(answers[name] for name in Candidates._fields))
