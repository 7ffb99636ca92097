"""Random analyses of a random text, which disagree in every way that the scorer has a rule for."""

import io
import random
from itertools import pairwise

from udtools import udeval

RELATIONS = ["nsubj", "obj", "nmod:poss", "nmod", "det", "case", "aux:pass", "punct", "other"]
FEATURES = ["_", "Case=Nom", "Number=Sing|Case=Nom", "Case=Nom|Number=Sing", "Typo=Yes|Case=Nom"]
# Few letters and few choices make words and their analyses agree by chance.
LETTERS = "aabA\u00e9"


def _rarely(rng, usual, choices, rate):
    return rng.choice(choices) if rng.random() < rate else usual


def _token(rng, own, text, multiwords):
    """Its form and its words. `own` gives the same for the same span, whoever asks."""
    own = rng if rng.random() < 0.3 else own
    form = _rarely(rng, text, [f"{text[0]} {text[1:]}".strip(), f"{text[0]}\u2009{text[1:]}"], 0.1)
    if own.random() >= multiwords:
        return form, []
    return form, own.choices(["a", "b", "A", "ab", "a b", "aa", text], k=own.randint(2, 3))


def _sentence(rng, tokens, noise):
    size, lines, number = sum(len(words) or 1 for _, words in tokens), [], 0
    for form, words in tokens:
        if words:
            lines.append(f"{number + 1}-{number + len(words)}\t{form}" + "\t_" * 8)
        for word in words or [form]:
            number += 1
            own = random.Random(word)
            lemma, upos, xpos, feats, relation = (
                _rarely(rng, own.choice(choices), choices, noise)
                for choices in (["_", "x", "y"], ["NOUN", "PUNCT"], "PQ", FEATURES, RELATIONS)
            )
            head = (
                0
                if number == size
                else _rarely(rng, number + 1, range(number + 1, size + 1), noise)
            )
            cells = (number, word, lemma, upos, xpos, feats, head, relation, "_", "_")
            lines.append("\t".join(map(str, cells)))
        if rng.random() < 0.02:
            lines.append(f"{number}.1\tgap" + "\t_" * 8)
    return "# a comment\n" + "\n".join(lines) + "\n\n"


def analyses(seed, letters=300, count=2, change=0.15, multiwords=0.3, noise=0.2):
    """So many CoNLL-U texts of the same letters."""
    rng = random.Random(seed)
    text = "".join(rng.choices(LETTERS, k=letters))
    # After each letter: nothing, the end of a token, or the end of a sentence.
    kinds = [0] * 6 + [1] * 5 + [2]
    usual, texts = rng.choices(kinds, k=letters - 1), []
    for _ in range(count):
        ends = [2, *(_rarely(rng, kind, kinds, change) for kind in usual), 2]
        sentences, tokens = [], []
        for start, end in pairwise(place for place, kind in enumerate(ends) if kind):
            own = random.Random(f"{seed} {start} {end}")
            tokens.append(_token(rng, own, text[start:end], multiwords))
            if ends[end] == 2:
                sentences.append(_sentence(rng, tokens, noise))
                tokens = []
        texts.append("".join(sentences))
    return texts


def officially(gold, system):
    return udeval.evaluate(*(udeval.load_conllu(io.StringIO(t), "", {}) for t in (gold, system)))
