"""The values of `data.format`, `--format` and `--keep`."""

from collections.abc import Iterable

_COLUMN_NAMES = {
    *("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"),
    *("tag", "vector", "_", "..."),
}
# The formats with a token a line. `_` is a column that is not read, and `...` any number of them.
LAYOUTS = {
    "conllu": "id,form,lemma,upos,xpos,feats,head,deprel,deps,misc",
    "conllx8": "id,form,lemma,upos,xpos,feats,head,deprel",
    "conllx6": "id,form,lemma,upos,xpos,feats",
    "conll2009": "id,form,lemma,_,tag,_,feats,_,head,_,deprel,...",
    "conll2003": "form,tag,...",
    "malt": "form,tag,head,deprel",
    "dp": "form,tag,head",
    "tagged": "form,tag",
    "words": "form",
}
OTHERS = ("text", "word/tag", "word_tag", "brackets")
# What `--keep all` keeps. Heads must be named, since a parser then builds its trees around them.
_ALL_KEPT = ("lemma", "upos", "xpos", "feats", "deprel", "deps")


def check_format(name: str) -> str:
    """A format's name, or a list of columns, in its usual spelling."""
    columns = name.lower().replace(",", " ").split()
    if (name := ",".join(columns)) in (*LAYOUTS, *OTHERS):
        return name
    named = [column for column in columns if column != "_"]
    if "form" not in named or len(named) > len(_COLUMN_NAMES & {*named}) or "..." in columns[:-1]:
        raise ValueError(
            f"give one of {', '.join([*OTHERS, *LAYOUTS])}, or name the columns with CoNLL-U's "
            "names and _ for one to pass over, as in id,form,_,xpos,head"
        )
    return name


def check_kept(names: str | Iterable[str]) -> tuple[str, ...]:
    """The columns to keep, from a list or from one string with commas."""
    listed = [name.lower() for name in (names.split(",") if isinstance(names, str) else names)]
    chosen = tuple(one for name in listed for one in (_ALL_KEPT if name == "all" else [name]))
    if not {*chosen} <= {*_ALL_KEPT, "head"}:
        raise ValueError(f"give `all`, or some of {','.join(_ALL_KEPT)} and head")
    return chosen
