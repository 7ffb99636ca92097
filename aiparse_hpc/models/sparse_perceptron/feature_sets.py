"""The templates of each model, in the notation of `features.templates`."""

from collections.abc import Collection

# These score every arc, so they are few.
_FILTER = """
h.tag c.tag ranks, h.fine c.fine head_rank, h.tag c.tag separators, h.tag h+1.tag c-1.tag c.tag,
h-1.tag h.tag c-1.tag c.tag, h.tag h+1.tag c.tag c+1.tag, h-1.tag h.tag c.tag c+1.tag,
h.word c.tag, h.tag c.word, h.tag h.morph c.tag c.morph, h.fine h-1.fine c.tag,
h.tag c.fine c-1.fine
"""
# A second-order model repays a better choice of arcs.
_FINER_FILTER = """
h.lemma c.lemma, h.fine c.word head_rank, h.lemma c.fine, h.tag c.tag c-1.word,
h.tag h+1.word c.tag, h.tag c-2.tag c-1.tag c.tag, h.tag h.feats c.tag, h.tag c.tag c.feats,
h.word c.word, h.tag c.tag c+1.word, h-1.word h.tag c.tag, h.tag h+1.tag h+2.tag c.tag,
h-2.tag h-1.tag h.tag c.tag, h.tag c.tag c+1.tag c+2.tag, h.fine c.fine separators,
h.outline c.outline h.tag, h.tag c.word separators, h.fine h+1.fine c.fine, h.fine c.fine c+1.fine,
h.suffix2 c.suffix2
"""
# After McDonald et al. (2005), with morphology and with the function words that the filter found.
_ARCS = """
h.word h.tag, h.lemma, h.fine h.feats, h.tag c.tag, h.fine c.fine, h.word c.word, h.lemma c.lemma,
h.word c.tag, h.tag c.word, h.lemma c.fine, h.fine c.lemma, h.lemma h.tag c.tag c.morph,
h.tag h.feats c.tag, h.tag c.tag c.feats, h.tag h.morph c.tag c.morph, h.suffix2 h.tag c.tag,
h.tag c.tag c.suffix2, h.suffix3 c.suffix3, h.suffix1 c.suffix1 c.tag,
h.outline h.tag c.outline c.tag, h.tag c.tag agreement, h.tag c.tag likeness,
h.tag h+1.tag c-1.tag c.tag, h-1.tag h.tag c-1.tag c.tag, h.tag h+1.tag c.tag c+1.tag,
h-1.tag h.tag c.tag c+1.tag, h-1.fine h.fine c.fine, h.fine h+1.fine c.fine,
h.fine c-1.fine c.fine, h.fine c.fine c+1.fine, h-2.tag h-1.tag h.tag c.tag,
h.tag h+1.tag h+2.tag c.tag, h.tag c-2.tag c-1.tag c.tag, h.tag c.tag c+1.tag c+2.tag,
h-1.word h.tag c.tag, h.tag h+1.word c.tag, h.tag c-1.word c.tag, h.tag c.tag c+1.word,
h.fine c.fine ranks, h.tag c.word head_rank, h.tag c.tag separators, h.fine c.fine verbs,
h.tag c.word punctuation, h.tag b.tag c.tag, h.tag b.word c.tag, h.fine b.fine c.fine,
h.tag c.tag brackets, c.word brackets, h.tag c.tag c.marker, h.lemma c.tag c.marker,
h.tag c.lemma c.marker, h.tag h.marker c.tag c.marker, h.fine c.fine c.conjunction,
h.tag c.tag c.conjunction likeness, h.tag h.auxiliary c.tag c.auxiliary
"""
# A first-order model takes an arc's surroundings from the filter's tree.
_GUIDED = """
h.tag h.conjunction c.tag c.first, h.tag h.first c.tag, h.tag h.first_tag c.tag c.first_tag,
h.tag h.last_tag c.tag c.last_tag, h.tag h.left_tags c.tag, h.tag h.right_tags c.tag,
h.tag c.tag c.left_tags, h.tag c.tag c.right_tags, h.tag h.before c.tag c.before,
h.tag h.after c.tag c.after, h.tag h.above_tag c.tag, h.tag c.tag c.above, h.tag i.tag c.tag,
h.fine i.fine c.fine, h.tag i.word c.tag, i.tag c.word, h.tag i.tag i.marker c.tag c.marker,
h.tag o.tag c.tag, h.tag o.word c.tag, h.tag i.tag o.tag c.tag, h.tag h.above_tag i.tag c.tag,
h.tag o.fine c.word, h.tag b.tag b.above_tag c.tag c.marker
"""
# Siblings, grandparents, and both at once.
_HIGHER_ORDER = """
s.tag c.tag, h.tag s.tag c.tag, h.fine s.fine c.fine, s.word c.word, s.word c.tag, s.tag c.word,
h.lemma s.tag c.tag, h.tag s.word c.tag, h.tag s.tag c.word,
h.tag h.morph s.tag s.morph c.tag c.morph, h.tag s.tag c.tag separators, s.tag c.tag likeness,
h.tag s.tag s+1.tag c.tag, h.tag s.tag c-1.tag c.tag, h.tag s-1.tag s.tag c.tag,
h.tag s.tag c.tag c+1.tag, g.tag c.tag, g.tag h.tag c.tag, g.fine h.fine c.fine, g.lemma c.word,
g.lemma h.tag c.tag, g.tag h.lemma c.tag, g.tag h.tag c.word, g.lemma h.tag c.word,
g.tag h.lemma c.word, g.fine h.fine c.word, g.tag g.morph h.tag h.morph c.tag c.morph,
g.tag h.tag c.tag separators, g.tag g+1.tag h.tag c.tag, g-1.tag g.tag h.tag c.tag,
g.tag h.tag c.tag c+1.tag, g.tag h.tag c-1.tag c.tag, g.tag h.tag s.tag c.tag,
g.tag h.tag s.word c.tag, g.tag h.fine s.fine c.fine, h.tag s.tag s.marker c.tag c.marker,
g.tag h.tag h.marker c.tag c.marker, s.fine c.fine, s.lemma c.lemma h.tag, h.lemma s.lemma c.tag,
h.lemma s.tag c.lemma, h.fine s.tag c.tag c.feats, h.feats h.tag s.tag c.tag,
h.tag s.tag s.feats c.tag, s.outline c.outline h.tag, h.tag s.tag c.tag brackets,
h.tag s.tag c.tag agreement, h.tag s.fine s+1.fine c.fine, h.tag s.fine c-1.fine c.fine,
h.tag s.tag c-1.word c.tag, h.tag s.tag s+1.word c.tag, h.tag s.tag c.tag c+1.word,
h.tag h+1.tag s.tag c.tag, h-1.tag h.tag s.tag c.tag, h.lemma s.tag s.marker c.tag c.marker,
h.tag s.tag s.conjunction c.tag c.conjunction, h.tag s.tag c.tag ranks, h.tag s.tag c.tag c.first,
h.tag s.tag s.last c.tag, h.tag s.tag s.after c.tag c.before, h.tag s.tag c.tag c.left_tags,
h.tag s.tag s.left_tags c.tag, g.fine c.fine, g.lemma h.lemma c.tag, g.lemma h.tag c.lemma,
g.tag h.tag c.tag c.feats, g.tag g.feats h.tag c.tag, g.tag h.tag h.feats c.tag,
g.tag h.tag h+1.tag c.tag, g.tag h-1.tag h.tag c.tag, g.tag h.tag c.tag ranks,
g.tag h.tag c.tag brackets, g.tag h.tag c.tag likeness, g.outline h.outline c.word,
g.tag h.tag h.conjunction c.tag c.conjunction, g.tag g.marker h.tag c.word,
g.tag h.tag c.tag c+1.word, g.tag h.tag c-1.word c.tag, g.tag h.tag h.first c.tag,
g.fine h.tag h.auxiliary c.tag, g.tag h.tag c.tag agreement, g.lemma h.tag c.tag c.marker,
g.tag h.lemma c.tag c.marker
"""
# Each of these is joined with the label, which ties them together, so most can be simple.
_BY_LABEL = """
c.word, h.lemma, c.lemma c.tag, h.fine c.fine, h.tag c.tag length, c.tag c.feats, h.tag h.feats,
h.lemma c.tag, h.tag c.word, c-1.fine c.fine, c.fine c+1.fine, h-1.fine h.fine, h.fine h+1.fine,
c-1.word c.tag, c+1.word c.tag, h-1.word h.tag, h+1.word h.tag, separators, ranks, agreement,
likeness, c.marker c.tag, c.conjunction c.tag, h.marker h.tag, c.suffix2, h.suffix2, c.left_tags,
h.left_tags, h.auxiliary, c.first, h.lemma c.lemma, h.lemma c.marker, h.tag c.tag c.marker,
h.fine c.word, c.right_tags, h.right_tags, c.before c.tag, c.after c.tag, h.before h.tag,
h.after h.tag, c.auxiliary, h.first, c.last, c-2.tag c-1.tag c.tag, c.tag c+1.tag c+2.tag,
h-2.tag h-1.tag h.tag, h.tag h+1.tag h+2.tag, c.outline, h.outline, brackets, h.tag c.tag head_rank,
h.tag c.tag separators, h.word, c.suffix3, h.suffix3, c-2.word, h-2.word, c+2.word, h+2.word,
c.above_tag c.tag, h.above_tag h.tag, h.conjunction, h.tag h+1.tag c-1.tag c.tag,
h-1.tag h.tag c.tag c+1.tag, h.tag h+1.tag c.tag c+1.tag, h-1.tag h.tag c-1.tag c.tag,
h.lemma c.fine, h.fine c.lemma, h.morph c.morph c.tag, c.lemma c.marker, h.marker c.marker c.tag,
h.auxiliary c.auxiliary c.tag, h.tag h.left_tags c.tag, h.tag h.right_tags c.tag,
h.tag c.tag c.left_tags, h.tag c.tag likeness, h.tag c.tag agreement, c.word separators,
c.word head_rank, c-1.word c.word, c.word c+1.word, h.word h+1.word, h-1.word h.word, c.prefix3,
c.suffix1 c.tag, h.tag c.tag c.conjunction, h.tag c.tag c.first_tag, h.fine h.feats c.tag,
c.above c.tag, h.above h.tag
"""
# A tagger's second choice lets the parser doubt the first.
_RIVALS_IN_ARCS = "h.tag h.rival c.tag, h.tag c.tag c.rival"
_RIVALS_IN_HIGHER_ORDER = """
h.tag h.rival s.tag c.tag, h.tag s.tag c.tag c.rival, h.tag s.tag s.rival c.tag,
g.tag h.tag h.rival c.tag, g.tag g.rival h.tag c.tag
"""
_RIVALS_BY_LABEL = """
c.tag c.rival, h.tag h.rival, h.rival c.tag, h.tag c.rival, c-1.tag c-1.rival c.tag,
c.tag c+1.tag c+1.rival
"""
_SPELLING = """
h.stem c.stem, h.stem c.tag, h.tag c.stem, h.tag h.categories c.tag c.morph,
h.tag c.case c+1.tag c+1.case, h.tag h.suffix1 c.tag c.suffix2, h.tag s.case c.case agreement
"""
_SPELLING_BY_LABEL = """
c.prefix1 c.tag, h.prefix1 h.tag, h.suffix1 h.tag, c.suffix4, c.stem, h.stem,
h.categories c.case, c.categories c.tag, h.tag c.tag c.case, h.lemma c.case
"""
# Word classes stand for the words (Koo, Carreras and Collins 2008). `?` is either fine kind.
_CLASSES_IN_FILTER = "h.? c.tag, h.tag c.?"
_CLASSES_IN_ARCS = """
h.? c.?, h.? c.tag, h.tag c.?, h.? c.word, h.word c.?, h.? c.tag c.marker, h.tag c.? c.marker,
h.tag c-1.? c.tag, h.tag c.tag c+1.?, h-1.? h.tag c.tag, h.tag h+1.? c.tag,
h.coarse_class c.coarse_class ranks, h.coarse_class h+1.coarse_class c.coarse_class,
h.coarse_class c-1.coarse_class c.coarse_class, h-1.coarse_class h.coarse_class c.coarse_class,
h.coarse_class c.coarse_class c+1.coarse_class
"""
_CLASSES_IN_HIGHER_ORDER = """
h.? s.tag c.tag, h.tag s.? c.tag, h.tag s.tag c.?, h.coarse_class s.coarse_class c.coarse_class,
g.? h.tag c.word, g.tag h.? c.word, g.? h.tag c.tag, g.coarse_class h.coarse_class c.coarse_class
"""
_CLASSES_BY_LABEL = "h.?, c.?, h.? c.tag, h.? c.marker, c.? c.marker, h.coarse_class c.coarse_class"


def _listed(*groups: str, suffix: str = "") -> list[str]:
    templates = ",".join(groups).split(",")
    return [t.replace("?", kind) + suffix for kind in ("class", "vector_class") for t in templates]


# By the parser's order.
FILTERS = {
    1: _listed(_FILTER, _CLASSES_IN_FILTER),
    2: _listed(_FILTER, _FINER_FILTER, _RIVALS_IN_ARCS, _CLASSES_IN_FILTER),
}
_ALL_ARCS = ",".join([_ARCS, _RIVALS_IN_ARCS, _CLASSES_IN_ARCS])
STANDARD = {
    1: _listed(_ALL_ARCS, _GUIDED),
    2: _listed(
        _ALL_ARCS, _HIGHER_ORDER, _RIVALS_IN_HIGHER_ORDER, _CLASSES_IN_HIGHER_ORDER, _SPELLING
    )
    + _listed(_BY_LABEL, _RIVALS_BY_LABEL, _CLASSES_BY_LABEL, _SPELLING_BY_LABEL, suffix=" label"),
}

_ORIGINAL_POSITIONS = ["distance", "h.position c.position"]
_ORIGINAL_WORDS = [
    *(
        template.replace("?", role)
        for role in "hc"
        for template in ("?.form", "?.shape", "?.tag", "?.form ?.tag", "?.shape ?.tag")
    ),
    *("h.form c.form", "h.tag c.tag", "h.form c.tag", "h.tag c.form", "h.shape c.shape"),
    *(
        f"h.{ours}{length} c.{theirs}{length}"
        for length in (2, 3)
        for ours in ("prefix", "suffix")
        for theirs in ("prefix", "suffix")
    ),
]
_ORIGINAL_OPTIONS = {
    "surround": [
        f"h.tag h{ours}.tag c{theirs}.tag c.tag" for ours in ("+1", "-1") for theirs in ("-1", "+1")
    ],
    "between": ["h.tag b.tag c.tag offsets"],
}


def original_templates(options: Collection[str]) -> list[str]:
    """The 25 base templates of perceptron-dependency-parser, with any of its three options."""
    base = _ORIGINAL_POSITIONS + _ORIGINAL_WORDS
    if "dist" in options:
        base = [f"{template} distance" for template in _ORIGINAL_WORDS]
    return base + [t for name, added in _ORIGINAL_OPTIONS.items() if name in options for t in added]
