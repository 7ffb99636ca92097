"""The synthetic sample as text, tags, dependencies and brackets."""

from collections.abc import Callable
from itertools import zip_longest

from aiparse_hpc.sample.grammar import Grammar, Node

TRAIN_SENTENCES, DEV_SENTENCES = 600, 100
_FEATURES = {"NN": "Number=Sing", "NNS": "Number=Plur", "VBD": "Tense=Past", "VBZ": "Tense=Pres"}
_NOTICE = """\
This corpus is synthetic: a small grammar in aiparse_hpc generated its text and all its labels.
It shows the file formats and lets every command run. Scores on it say nothing about real text.

synthetic.eng, synthetic.pos   the training sentences and their Penn tags
train.conllu, dev.conllu       dependency trees
train.mrg, dev.mrg             bracketed trees
"""


def sample_files() -> dict[str, str]:
    grammar = Grammar(seed=18)
    train = [grammar.sentence() for _ in range(TRAIN_SENTENCES)]
    dev = [grammar.sentence() for _ in range(DEV_SENTENCES)]

    def lines(trees: list[Node], render: Callable[[Node], str]) -> str:
        return "".join(render(tree) + "\n" for tree in trees)

    files = {
        "README.txt": _NOTICE,
        "synthetic.eng": lines(train, _text),
        "synthetic.pos": lines(train, lambda tree: " ".join(word.label for word in tree.words())),
    }
    for name, trees in (("train", train), ("dev", dev)):
        files[f"{name}.mrg"] = lines(trees, lambda tree: f"(ROOT {_brackets(tree)})")
        files[f"{name}.conllu"] = "".join(
            f"# sent_id = synthetic-{name}-{number}\n# text = {_raw(tree)}\n{_conllu(tree)}\n"
            for number, tree in enumerate(trees, 1)
        )
    return files


def _text(tree: Node) -> str:
    return " ".join(word.form for word in tree.words())


def _raw(tree: Node) -> str:
    return "".join(" " * (word.upos != "PUNCT") + word.form for word in tree.words()).lstrip()


def _brackets(node: Node) -> str:
    return f"({node.label} {node.form or ' '.join(map(_brackets, node.children))})"


def _conllu(tree: Node) -> str:
    numbers = {id(word): number for number, word in enumerate(tree.words(), 1)}
    arcs = {id(tree.head()): (0, "root")}
    phrases = [tree]
    for phrase in phrases:
        phrases += phrase.children
        for index, child in enumerate(phrase.children):
            if child.relation:
                # In Universal Dependencies a conjunction belongs to the conjunct after it.
                governor = phrase.children[index + 1] if child.relation == "cc" else phrase
                arcs[id(child.head())] = (numbers[id(governor.head())], child.relation)
    rows = (
        (
            numbers[id(w)],
            w.form,
            w.lemma,
            w.upos,
            w.label,
            _FEATURES.get(w.label, "_"),
            *arcs[id(w)],
            "_",
            "SpaceAfter=No" if following and following.upos == "PUNCT" else "_",
        )
        for w, following in zip_longest(tree.words(), tree.words()[1:])
    )
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)
