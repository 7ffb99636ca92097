"""The notation of all feature templates.

A template joins terms, with spaces or `&` between them, and commas part the templates of a list.
A term names an atom, which is one property of a word. An offset moves to a neighbour: `suffix-1` is
the suffix of the word before. Where a feature looks at several words, a role says which one is
meant, and the offset follows the role: `h+1.tag` is the tag of the word after the head.

Each model has its own atoms. Models store their templates as text, and some hash that text.
"""

import functools
import re
from typing import NamedTuple

_TERM = re.compile(r"(?:([a-z])([-+][0-9])?\.)?(.*?)([-+][0-9])?", re.DOTALL)


class Term(NamedTuple):
    role: str
    offset: int
    atom: str


@functools.cache
def parse_term(text: str) -> Term:
    """Any text is a term; the caller checks that it knows the atom. The role may be empty."""
    match = _TERM.fullmatch(text)
    assert match
    role, after_role, atom, after_atom = match.groups("")
    return Term(role, int(after_role or after_atom or 0), atom)


def parse_template(text: str) -> list[Term]:
    return [parse_term(term) for term in text.replace("&", " ").split()]
