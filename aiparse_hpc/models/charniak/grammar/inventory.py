"""All that is fixed before counting: labels, words, head rules and conditioning orders."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import strings
from aiparse_hpc.corpus.treebank import Treebank
from aiparse_hpc.features.vocabulary import Vocabulary
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.charniak.grammar.labels import CLOSED, COLON, FINAL, Labels, mark_class
from aiparse_hpc.models.charniak.grammar.parameter_files import ParameterFiles
from aiparse_hpc.models.charniak.grammar.variables import Orders, build_orders
from aiparse_hpc.models.charniak.grammar.words import infer_vocabulary, vocabulary_of
from aiparse_hpc.models.charniak.heads.rules import head_table
from aiparse_hpc.models.charniak.settings import GrammarSettings

# A word's group is 0, a class of punctuation, or one of these.
_BE, _HAVE, _GROUPS = COLON + 1, COLON + 2, COLON + 3
# A tag is split only for a group that it has so often, lest one wrong tag make a label.
LEAST_SPLIT = 3
_AUXILIARIES = {
    **dict.fromkeys("be am is are was were been being 's 're 'm ’s ’re ’m".split(), _BE),  # noqa: SIM905
    **dict.fromkeys("have has had having 've ’ve".split(), _HAVE),  # noqa: SIM905
}


class Encoded(NamedTuple):
    """A Treebank's arrays as kernels take them, with an inventory's label and word numbers."""

    labels: np.ndarray
    stops: np.ndarray
    words_before: np.ndarray
    offsets: np.ndarray
    words: np.ndarray


@dataclass(frozen=True)
class Inventory:
    """The grammar splits some tags by their word: `splits[tag, groups[word]]` is the label.

    So auxiliaries differ from other verbs, and a tag for all punctuation from mark to mark.
    """

    labels: Labels
    vocabulary: Vocabulary
    groups: np.ndarray
    splits: np.ndarray
    preference: np.ndarray
    orders: Orders
    # The label that wraps a tree in the output, if any.
    top: list[str]

    @classmethod
    def infer(
        cls,
        trees: Treebank,
        labels: Labels,
        top: str | None,
        mode: str,
        settings: GrammarSettings,
        parameters: ParameterFiles,
    ) -> "Inventory":
        language, rare = settings.language or labels.guess_language(), settings.rare
        vocabulary = infer_vocabulary(trees.forms, rare)
        groups = groups_of(vocabulary.words, language)
        words = vocabulary.encode(trees.forms.values)[trees.forms.ids]
        labels, splits = split_tags(labels, labels.of_nodes(trees)[trees.is_leaf], groups[words])
        return cls(
            labels=labels,
            vocabulary=vocabulary,
            groups=groups,
            splits=splits,
            preference=head_table(labels, trees, language, parameters.files.get("headInfo.txt")),
            orders=build_orders(mode, parameters.files),
            top=[] if top is None else [top],
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Inventory":
        return cls(
            labels=Labels(arrays["labels"].tolist(), arrays["label_classes"]),
            vocabulary=vocabulary_of(arrays["words"].tolist()),
            groups=arrays["word_groups"],
            splits=arrays["tag_splits"],
            preference=arrays["head_preference"],
            orders=Orders(**{name: arrays[f"orders/{name}"] for name in Orders._fields}),
            top=arrays["top_label"].tolist(),
        )

    def arrays(self) -> Arrays:
        return {
            "labels": strings(self.labels.names),
            "label_classes": self.labels.classes,
            "words": strings(self.vocabulary.words),
            "word_groups": self.groups,
            "tag_splits": self.splits,
            "head_preference": self.preference,
            "top_label": strings(self.top),
            **{f"orders/{name}": array for name, array in self.orders._asdict().items()},
        }

    @cached_property
    def outcomes(self) -> np.ndarray:
        """How many outcomes each distribution has. STOP takes the number of the root label."""
        labels = len(self.labels.names)
        return np.array([self.labels.tags, len(self.vocabulary.words), labels - 1, labels, labels])

    def encode(self, trees: Treebank) -> Encoded:
        words = self.vocabulary.encode(trees.forms.values)[trees.forms.ids]
        labels = self.labels.of_nodes(trees)
        labels[trees.is_leaf] = self.splits[labels[trees.is_leaf], self.groups[words]]
        return Encoded(
            labels=labels,
            stops=trees.stops,
            words_before=trees.words_before,
            offsets=trees.offsets,
            words=words,
        )


def groups_of(words: list[str], language: str) -> np.ndarray:
    auxiliaries = _AUXILIARIES if language == "english" else {}
    return np.array([auxiliaries.get(w) or mark_class(w.upper()) or 0 for w in words], np.int32)


def split_tags(labels: Labels, tags: np.ndarray, groups: np.ndarray) -> tuple[Labels, np.ndarray]:
    """The split tags come after the treebank's own, and have the same names."""
    splits = np.repeat(np.arange(labels.tags, dtype=np.int32)[:, None], _GROUPS, 1)
    names, classes = labels.names[: labels.tags], labels.classes[: labels.tags].tolist()
    pairs = Counter(zip(tags[groups > 0].tolist(), groups[groups > 0].tolist(), strict=True))
    for (tag, group), count in sorted(pairs.items()):
        if group >= _BE:
            differs = names[tag].startswith("VB")
        else:
            differs = FINAL <= classes[tag] != group and not mark_class(names[tag])
        if differs and count >= LEAST_SPLIT:
            splits[tag, group] = len(names)
            names.append(names[tag])
            classes.append(CLOSED if group >= _BE else group)
    classes += labels.classes[labels.tags :].tolist()
    return Labels(names + labels.names[labels.tags :], np.array(classes, np.int32)), splits
