"""The parsers' feature templates, compiled into the arrays that kernels read.

In the terms of `notation`, `h.tag c-1.word verbs` joins the head's tag, the word before the child
and the number of verbs between the two. The roles are h (head), c (child), b (a word between them),
s (the child's inner sibling), g (the head's own head), and i and o (the head's dependents in the
guiding tree next to the child, inner and outer). Each role takes up to three ATOMS, and a template
one of the PAIRS. With the term `label`, it has a weight for each relation that the arc may bear.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from aiparse_hpc.features.context import ATOMS, REACH, TREE_ATOMS
from aiparse_hpc.features.hashed_corpus import ATOMS_OF
from aiparse_hpc.features.notation import Term, parse_template
from aiparse_hpc.features.pairs import CHEAP_PAIRS, PAIRS

# The kinds of part that templates score.
ARC, BETWEEN, LABELLED, SIBLING, GRAND, GRAND_SIBLING = range(6)
KINDS = 6
# A part's words: the head, the child, the word between or the sibling, and the grandparent.
ROLES = {"h": 0, "c": 1, "b": 2, "s": 2, "i": 2, "g": 3, "o": 3}
# The columns of `Features.cells`. The three places of the atoms start at CELL_ATOMS.
CELL_ROLE, CELL_TEMPLATE, CELL_ATOMS = range(3)
_ATOMS_PER_ROLE = 3
# What serves for an atom whose column the treebank lacks.
_STAND_INS = {"lemma": "word", "fine": "tag"}
# What templates can see only if the treebank has a certain source.
_OPTIONAL = {
    source: {*atoms, *["agreement"] * (source == "feats")}
    for source, atoms in ATOMS_OF.items()
    if source not in ("form", "tag", *_STAND_INS)
}


class Features(NamedTuple):
    """Templates `bounds[k]` up to `bounds[k + 1]` score parts of kind k.

    A cell is one role's share of one template: its role, its template and three places in a
    window of atoms, which the cell's row of `salts` multiplies. `pairs` gives each template's index
    in PAIRS, and `key >> shift` is a feature's slot.
    """

    cells: np.ndarray
    salts: np.ndarray
    pairs: np.ndarray
    bounds: np.ndarray
    shift: int
    # Whether a feature has two weights, one for its direction and one for its length as well.
    by_length: bool
    # Whether every word between counts, or only the first with each tag.
    all_between: bool
    # The last kind that needs more than the cheap pair properties, or -1.
    last_rich: int
    # Whether any template looks at the guiding tree.
    guided: bool


def terms_of(template: str) -> list[Term]:
    """The terms that look at one word."""
    return [term for term in parse_template(template) if term.role]


def pair_of(template: str) -> str:
    others = (term.atom for term in parse_template(template) if not term.role)
    return next((atom for atom in others if atom != "label"), "")


def kind_of(template: str) -> int:
    roles = {term.role for term in terms_of(template)}
    if "label" in template.split():
        return LABELLED
    if "g" in roles:
        return GRAND_SIBLING if "s" in roles else GRAND
    return BETWEEN if "b" in roles else SIBLING if "s" in roles else ARC


def usable(
    templates: Iterable[str], sources: dict[str, str], stored: Iterable[str] = ()
) -> list[str]:
    """The templates that a treebank with these sources supports, by kind and without repeats.

    A model that goes on from another has that one's `stored` templates, and those of new sources.
    """
    found = list(stored)
    seen = _atoms_in(" ".join(found))
    lacking = set().union(*(atoms for name, atoms in _OPTIONAL.items() if name not in sources))
    unseen = set().union(*(atoms for atoms in _OPTIONAL.values() if seen.isdisjoint(atoms)))
    for template in templates:
        for atom, stand_in in _STAND_INS.items():
            if atom not in sources:
                template = template.replace(f".{atom}", f".{stand_in}")
        atoms = _atoms_in(template)
        if not atoms & lacking and (not seen or atoms & unseen):
            found.append(" ".join(dict.fromkeys(template.split())))
    return sorted(dict.fromkeys(found), key=kind_of)


def _atoms_in(template: str) -> set[str]:
    return {term.atom for term in parse_template(template)}


def compile_templates(templates: Sequence[str], shift: int, by_length: bool) -> Features:
    """`templates` are in order of kind."""
    cells, salts = [], b""
    for number, template in enumerate(templates):
        # The head always has a share, so that templates of a pair property alone differ too.
        places: dict[int, list[int]] = {ROLES["h"]: []}
        for role, offset, atom in terms_of(template):
            place = (REACH + offset) * len(ATOMS) + ATOMS.index(atom)
            places.setdefault(ROLES[role], []).append(place)
        for slot, found in places.items():
            unused = [ATOMS.index("one")] * (_ATOMS_PER_ROLE - len(found))
            cells.append([slot, number, *found, *unused])
            salts += hashlib.blake2b(f"{slot} {template}".encode(), digest_size=12).digest()
    pairs = [PAIRS.index(pair_of(template)) for template in templates]
    kinds = list(map(kind_of, templates))
    names = {
        name for term in parse_template(" ".join(templates)) for name in (term.role, term.atom)
    }
    return Features(
        cells=np.array(cells, np.uint16),
        # An odd multiplier loses no bit of an atom.
        salts=np.frombuffer(salts, "<u4").reshape(-1, _ATOMS_PER_ROLE) | 1,
        pairs=np.array(pairs, np.uint8),
        bounds=np.searchsorted(kinds, range(KINDS + 1)).astype(np.uint64),
        shift=shift,
        by_length=by_length,
        all_between=PAIRS.index("offsets") in pairs,
        last_rich=max(np.compress(np.array(pairs) >= CHEAP_PAIRS, kinds).tolist(), default=-1),
        guided=not names.isdisjoint([*TREE_ATOMS, "guide", "i", "o"]),
    )


def subset(features: Features, kept: np.ndarray) -> Features:
    """The templates that the mask `kept` selects."""
    numbers = np.concatenate([[0], np.cumsum(kept)])
    kept_cells = kept[features.cells[:, CELL_TEMPLATE]]
    cells = features.cells[kept_cells]
    cells[:, CELL_TEMPLATE] = numbers[cells[:, CELL_TEMPLATE]]
    return features._replace(
        cells=cells,
        salts=features.salts[kept_cells],
        pairs=features.pairs[kept],
        bounds=numbers[features.bounds].astype(np.uint64),
    )
