"""The scores of the CoNLL 2018 shared task (Zeman et al. 2018), as its official scorer counts them.

Each is an F1 over words, 2 right / (gold + system), and only aligned words can be right.
"""

from collections.abc import Mapping

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, NO_HEAD, Column, Corpus
from aiparse_hpc.scoring.ratios import Ratio
from aiparse_hpc.scoring.segmentation import Segmentation
from aiparse_hpc.scoring.word_alignment import Alignment, align

_TITLES = (
    *("Tokens", "Sentences", "Words", "UPOS", "XPOS", "UFeats", "AllTags", "Lemmas"),
    *("UAS", "LAS", "CLAS", "MLAS", "BLEX"),
)
NAMES = tuple(title.lower() for title in _TITLES)
SEGMENTATION, MORPHOLOGY, SYNTAX = NAMES[:3], NAMES[3:8], NAMES[8:]
# Beside the F1 `las` stand `las_precision` and so on.
DETAILS = ("precision", "recall", "aligned_accuracy")
ROOT = -1

_OF_CONTENT_WORDS = ("clas", "mlas", "blex")
_FUNCTION_RELATIONS = {"aux", "case", "cc", "clf", "cop", "det", "mark"}
_CONTENT_RELATIONS = {
    *("acl", "advcl", "advmod", "amod", "appos", "ccomp", "compound", "conj", "csubj", "dep"),
    *("discourse", "dislocated", "expl", "fixed", "flat", "goeswith", "iobj", "list", "nmod"),
    *("nsubj", "nummod", "obj", "obl", "orphan", "parataxis", "reparandum", "root", "vocative"),
    "xcomp",
}
_UNIVERSAL_FEATURES = {
    *("Abbr", "Animacy", "Aspect", "Case", "Definite", "Degree", "Evident", "Foreign", "Gender"),
    *("Mood", "NumType", "Number", "Person", "Polarity", "Polite", "Poss", "PronType", "Reflex"),
    *("Tense", "VerbForm", "Voice"),
}


def conll18_scores(gold: Corpus, system: Corpus) -> dict[str, float]:
    """Each F1 in percent, by its name in lower case, for two corpora of the same text.

    A column that is absent counts as blank. The scores of trees need heads in both.
    """
    alignment = align(Segmentation.of(gold), Segmentation.of(system))
    ratios = conll18_ratios(alignment, judge(alignment))
    return {name: ratios[name].value() for name in NAMES if name in ratios}


def judge(alignment: Alignment) -> dict[str, np.ndarray]:
    """For each score of words, which of the aligned pairs are right."""
    gold, system, ours = alignment.gold, alignment.system, alignment.gold_words
    upos, xpos, lemmas = (
        alignment.same(_column(gold, name), _column(system, name))
        for name in ("upos", "xpos", "lemma")
    )
    feats = alignment.same(*(_column(c, "feats").mapped(_universal) for c in (gold, system)))
    lemmas |= _among(_column(gold, "lemma"), {MISSING})[ours]
    right = {"words": np.ones(len(ours), bool), "upos": upos, "xpos": xpos, "ufeats": feats}
    right |= {"alltags": upos & xpos & feats, "lemmas": lemmas}
    if not (has_trees(gold) and has_trees(system)):
        return right

    relations = main_relations(gold), main_relations(system)
    parents, their_parents = parents_of(gold), parents_of(system)
    attached = in_gold(alignment)[their_parents[alignment.system_words]] == parents[ours]
    labelled = attached & alignment.same(*relations)
    # MLAS wants all of a word's function words to be right, and none to be added.
    is_function = [_among(column, _FUNCTION_RELATIONS) for column in relations]
    tagged = labelled & upos & feats
    found = _children(parents, ours[tagged & is_function[0][ours]])[ours]
    is_complete = found == _children(parents, is_function[0])[ours]
    is_complete &= found == _children(their_parents, is_function[1])[alignment.system_words]
    right |= {"uas": attached, "las": labelled, "clas": labelled}
    return right | {"mlas": tagged & is_complete, "blex": labelled & lemmas}


def conll18_ratios(alignment: Alignment, right: Mapping[str, np.ndarray]) -> dict[str, Ratio]:
    """Each F1 and its details, by gold sentence."""
    ours, theirs, count = alignment.gold_homes, alignment.system_homes, alignment.count
    ratios: dict[str, Ratio] = {}
    for name, units in (("tokens", alignment.tokens), ("sentences", alignment.sentences)):
        totals = count(ours[units.gold]), count(theirs[units.system])
        ratios |= _ratios(name, count(ours[units.shared]), *totals)
    paired = ours[alignment.gold_words]
    is_content = [
        _among(main_relations(corpus), _CONTENT_RELATIONS)
        for corpus in (alignment.gold, alignment.system)
    ]
    is_content_pair = is_content[0][alignment.gold_words]
    words = count(ours), count(theirs), count(paired)
    content = count(ours[is_content[0]]), count(theirs[is_content[1]])
    for name, is_right in right.items():
        if name in _OF_CONTENT_WORDS:
            found = count(paired[is_right & is_content_pair])
            ratios |= _ratios(name, found, *content, count(paired[is_content_pair]))
        else:
            ratios |= _ratios(name, count(paired[is_right]), *words)
    del ratios["words_aligned_accuracy"]
    return ratios


def official_report(scores: Mapping[str, float]) -> str:
    """What the official scorer prints with `--verbose`."""
    lines = ["Metric     | Precision |    Recall |  F1 Score | AligndAcc", "+".join(["-" * 11] * 5)]
    for name, title in zip(NAMES, _TITLES, strict=True):
        if name in scores:
            keys = (f"{name}_precision", f"{name}_recall", name, f"{name}_aligned_accuracy")
            cells = (f"{scores[key]:10.2f}" if key in scores else "" for key in keys)
            lines.append(f"{title:11}|" + " |".join(cells))
    return "\n".join(lines)


def has_trees(corpus: Corpus) -> bool:
    return corpus.heads is not None and NO_HEAD not in corpus.heads


def main_relations(corpus: Corpus) -> Column:
    """Without subtypes, such as the second half of nmod:poss."""
    return _column(corpus, "deprel").mapped(lambda relation: relation.partition(":")[0])


def parents_of(corpus: Corpus) -> np.ndarray:
    """Each word's head as a word of the whole corpus, or ROOT."""
    heads = np.asarray(corpus.heads)
    return np.where(heads > 0, np.repeat(corpus.offsets[:-1], corpus.lengths) + heads - 1, ROOT)


def in_gold(alignment: Alignment) -> np.ndarray:
    """The gold word for each of the system's and for ROOT. One without a partner equals nothing."""
    words = np.full(alignment.system.tokens + 1, ROOT - 1)
    words[alignment.system_words], words[ROOT] = alignment.gold_words, ROOT
    return words


def _ratios(
    name: str,
    right: np.ndarray,
    gold: np.ndarray,
    system: np.ndarray,
    aligned: np.ndarray | None = None,
) -> dict[str, Ratio]:
    wholes = zip(DETAILS, (system, gold, aligned), strict=True)
    details = {f"{name}_{key}": Ratio(right, whole) for key, whole in wholes if whole is not None}
    return {name: Ratio(2 * right, gold + system)} | details


def _children(parents: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """How many of the chosen words each word heads."""
    return np.bincount(parents[chosen] - ROOT, minlength=len(parents) + 1)[1:]


def _column(corpus: Corpus, name: str) -> Column:
    return corpus.columns.get(name) or Column.blank(corpus.tokens)


def _among(column: Column, values: set[str]) -> np.ndarray:
    return np.array([value in values for value in column.values], bool)[column.ids]


def _universal(features: str) -> str:
    kept = (one for one in features.split("|") if one.partition("=")[0] in _UNIVERSAL_FEATURES)
    return "|".join(sorted(kept))
