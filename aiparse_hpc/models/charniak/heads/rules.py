"""Which child heads a phrase: built-in rules, a user's headInfo.txt, or rules guessed from trees.

All become one table, `preference[parent, child]`. The child with the lowest entry is the head. Of
several, it is the leftmost if that entry is even, and the rightmost if it is odd.
"""

from collections.abc import Sequence

import numpy as np

from aiparse_hpc.corpus.formats.lines import Block
from aiparse_hpc.corpus.treebank import Treebank
from aiparse_hpc.errors import InputError
from aiparse_hpc.models.charniak.grammar.labels import FINAL, PHRASE, Labels

# A side to search from (L or R), then the labels to look for; with none, any child will do.
Rule = Sequence[str]
Rules = dict[str, list[Rule]]

_VERBS = "AUX AUXG MD VB VBD VBG VBN VBP VBZ"
_NOUNS = "NN NNS NNP NNPS NX NML"
_CLAUSES = "S SQ SINV SBAR SBARQ FRAG"
_BUILT_IN = {
    "english": f"""
        ADJP: R JJ JJR JJS VBN VBG; L ADJP; R {_NOUNS} QP $ CD; R RB RBR RBS ADVP; R
        ADVP: R RB RBR RBS; L ADVP; R JJ JJR JJS IN; R
        CONJP: R CC; R RB IN; R
        FRAG: L VP S SBAR; L NP ADJP PP ADVP; R
        INTJ: L UH INTJ; L
        LST: R LS CD; R
        NAC: R {_NOUNS}; L NP NAC; L
        NML: R {_NOUNS}; L NP; R
        NP: R POS {_NOUNS} PRP EX; L NP; R $ #; R CD QP; R JJ JJR JJS ADJP; R DT; R
        NX: R NN NNS NNP NNPS; L NX NML NP; R
        PP: L IN TO; L PP; L VBG VBN RP; L
        PRN: L {_CLAUSES} VP; L NP PP ADJP ADVP; L
        PRT: R RP; R
        QP: L $ #; R CD; R {_NOUNS} QP; R
        RRC: L VP; R NP ADJP PP ADVP; R
        S: L VP; L S; L {_VERBS} TO; L {_CLAUSES}; R ADJP UCP NP PP; R
        SBAR: L IN WHNP WHADVP WHPP WHADJP DT; L SBAR; L {_CLAUSES}; L
        SBARQ: L SQ; L SBARQ S SINV; L VP FRAG; L
        SINV: L VP; L {_VERBS}; L S SINV; L
        SQ: L {_VERBS}; L VP; L SQ S; L
        UCP: L
        VP: L {_VERBS} TO; L VP; L ADJP JJ NN NNS NP; L
        WHADJP: R JJ ADJP; R WRB; R
        WHADVP: R WRB; R
        WHNP: L WDT WP WP$; L WHNP WHADJP WHPP; R
        WHPP: L IN TO; L
    """,
    "chinese": """
        ADJP: R JJ ADJP; R AD NN; R
        ADVP: R AD CS ADVP; R
        CLP: R M CLP; R
        CP: R DEC SP; R CP IP; R VP; R
        DNP: R DEG DEC; R DNP; R
        DP: L DT DP; L
        DVP: R DEV DVP; R
        FRAG: R VV NR NN NT; R
        INTJ: R IJ INTJ; R
        IP: R VP; R IP; R VV; R
        LCP: R LC; R LCP; R
        LST: L CD OD; L
        NP: R NN NR NT PN NP; R QP; R
        PP: L P; L PP; L
        PRN: L NP IP VP; L NN NR NT; L
        QP: R CLP; R QP CD OD; R
        UCP: R
        VCD: L VV VA VC VE; L
        VCP: L VV VA VC VE; L
        VNV: L VV VA VC VE; L
        VP: L VV VA VC VE BA LB VCD VCP VNV VPT VRD VSB; L VP; L
        VPT: L VV VA VC VE; L
        VRD: L VV VA VC VE; L
        VSB: R VV VA VC VE; R
    """,
}


def head_table(
    labels: Labels, trees: Treebank, language: str, head_info: Block | None = None
) -> np.ndarray:
    """Phrases that the rules leave out get guessed ones."""
    rules = _guessed_rules(labels, trees)
    rules |= _read_rules(head_info, labels) if head_info else _built_in_rules(language)
    table = np.zeros((len(labels.names),) * 2, np.int32)
    for parent in range(labels.tags, len(table)):
        table[parent] = _preferences([*rules.get(labels.names[parent], []), ["R"]], labels)
    return table


def _preferences(rules: list[Rule], labels: Labels) -> np.ndarray:
    """One row of the table: 4 per rule, plus 2 for punctuation, plus 1 to search from the right."""
    preferences = np.zeros(len(labels.names), np.int32)
    for rank, (side, *wanted) in reversed(list(enumerate(rules))):
        if wanted:
            preferences[[name in wanted for name in labels.names]] = 4 * rank + (side == "R")
        else:  # Punctuation is the last resort.
            preferences[:] = 4 * rank + 2 * (labels.classes >= FINAL) + (side == "R")
    return preferences


def _built_in_rules(language: str) -> Rules:
    lines = (line.split(":") for line in _BUILT_IN.get(language, "").strip().splitlines())
    return {parent.strip(): [rule.split() for rule in rules.split(";")] for parent, rules in lines}


def _guessed_rules(labels: Labels, trees: Treebank) -> Rules:
    """Prefer the children that a phrase most often has, and that are most particular to it."""
    numbers, size = labels.of_nodes(trees).astype(np.int64), len(labels.names)
    children = np.flatnonzero(trees.depths > 0)
    parents = trees.parents[children]
    pairs = numbers[parents] * size + numbers[children]
    counts = np.bincount(pairs, minlength=size * size).reshape(size, size)
    is_last = trees.stops[children] == trees.stops[parents]
    leaning = np.bincount(pairs, 1.0 * is_last - (children == parents + 1), size * size)
    affinity = counts * (counts / np.maximum(counts.sum(0), 1)) * (labels.classes < FINAL)
    return {
        labels.names[parent]: [
            ["R" if leaning[parent * size + child] > 0 else "L", labels.names[child]]
            for child in np.argsort(-affinity[parent], kind="stable")
            if affinity[parent, child]
        ]
        for parent in range(labels.tags, size)
    }


def _read_rules(file: Block, labels: Labels) -> Rules:
    rows = [(file.where(n), line.split()) for n, line in enumerate(file.lines) if line.strip()]
    if not rows:
        raise InputError(f"{file.source} holds no head rules")
    return _read_two_lists(rows, labels) if rows[0][1][0] == "1" else _read_searches(rows)


def _read_two_lists(rows: list[tuple[str, list[str]]], labels: Labels) -> Rules:
    """The English format: `1`, pairs of parent and child, `2`, and more pairs."""
    lists: dict[str, list[tuple[str, str]]] = {"1": [], "2": []}
    words = ((where, word) for where, row in rows for word in row)
    for where, word in words:
        if word in lists:
            pairs = lists[word]
        elif (child := next(words, ("", "1"))[1]) in lists:
            raise InputError(f"{where}: {word} needs a child label after it")
        else:
            pairs.append((word, child))
    kinds = list(zip(labels.names, labels.classes, strict=True))
    rules: Rules = {}
    for parent in labels.names[labels.tags :]:
        first, second = ([c for p, c in pairs if p == parent] for pairs in lists.values())
        ranks = [
            ["L" if parent == "PP" else "R", *first],
            ["L", parent],
            ["R", *second],
            ["R", *(name for name, kind in kinds if PHRASE < kind < FINAL)],
            ["R", *(name for name, kind in kinds if kind == PHRASE and name != "PP")],
        ]
        rules[parent] = [rule for rule in ranks if len(rule) > 1]
    return rules


def _read_searches(rows: list[tuple[str, list[str]]]) -> Rules:
    """The Chinese format: a label and a count, then that many rules."""
    rules: Rules = {}
    remaining = iter(rows)
    for where, row in remaining:
        if len(row) != 2 or not row[1].isdecimal():
            raise InputError(f"{where}: expected a label and its number of rules, such as `NP 2`")
        rules[row[0]] = []
        for _ in range(int(row[1])):
            place, rule = next(remaining, (where, [""]))
            if rule[0] not in ("L", "R"):
                raise InputError(f"{place}: {row[0]} needs {row[1]} rules that start with L or R")
            rules[row[0]].append(rule)
    return rules
