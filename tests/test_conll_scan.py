"""The byte scanner against the general CoNLL reader."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from aiparse_hpc.corpus.conll import ConllBlock
from aiparse_hpc.corpus.conll_scan import ScannedBlock, scanned
from aiparse_hpc.corpus.corpus import strings

COLUMNS = ("form", "upos", "misc", "vector")


def row(identifier, form="a", fields=10):
    return "\t".join([identifier, form, *"_X_____mv"][:fields])


REGULAR = [
    *("# text = a\tb", row("1-2"), row("1", "é é"), row("2", "#"), row("2.1"), row("3"), ""),
    *(row("0.1"), row("1", "中"), row("2", "é é"), ""),
]
ODD = [
    *("", "#", "1", row("1"), row("3"), row("4"), row("01"), row("0"), row("1-"), row(".1")),
    *(row("1.1.1"), row("x"), row(""), row("3", ""), row("3", fields=9), row("3", fields=11)),
]


def outcome(block):
    problems = []
    corpus, lines = block.parse(COLUMNS, problems)
    if problems or not len(corpus):
        return problems
    predicted = {
        "deprel": strings("ü" * (1 + token % 3) for token in range(corpus.tokens)),
        "head": np.arange(corpus.tokens) * 7,
    }
    return corpus.fingerprint(), lines.tolist(), block.render(corpus, predicted)


def test_a_regular_block_is_scanned(sample):
    for lines in (REGULAR, (sample / "dev.conllu").read_text().splitlines()):
        block = ConllBlock("file", 1, lines)
        assert isinstance(scanned(block), ScannedBlock)
        assert outcome(scanned(block)) == outcome(block)


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(st.integers(0, 11), st.integers(0, 1), st.sampled_from([*ODD, None])), max_size=2
    )
)
def test_any_edit_gives_the_same_outcome(edits):
    lines = list(REGULAR)
    for index, replaced, line in edits:
        lines[index : index + replaced] = [] if line is None else [line]
    block = ConllBlock("file", 1, lines)
    assert outcome(scanned(block)) == outcome(block)
