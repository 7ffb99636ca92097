"""The encodings' names. A label is a *link*, which locates the word's head, and a relation."""

import re
from typing import Any, Literal, get_args

Encoding = Literal[
    "absolute", "relative", "tag-relative", "brackets", "2-planar", "hexatags", "2-planar-greedy"
]
ENCODINGS: tuple[Encoding, ...] = get_args(Encoding)
# A link of these points at the head. The others spell the tree out across the sentence.
POINTERS = ENCODINGS[:3]
ROOT_TAG = "ROOT"
NO_BRACKETS = "."
# In each plane: the previous word's head is to the right, and it has a dependent on the right;
# this word has a dependent on the left, and its head is to the left.
PLANES = ("<RL>", "[rl]")

_PLANE_ONE, _PLANE_TWO = "<?R*L*>?", r"\[?r*l*\]?"
LINK_PATTERNS = {
    "absolute": re.compile("[0-9]{1,9}"),
    "relative": re.compile("[-+][0-9]{1,9}"),
    "tag-relative": re.compile("[-+][0-9]{1,9}@.+"),
    "brackets": re.compile(rf"\.|(?=.){_PLANE_ONE}"),
    "2-planar": re.compile(rf"\.|(?=.){_PLANE_ONE}{_PLANE_TWO}"),
    "hexatags": re.compile("[lr]([LR][<>]|!)"),
}
LINK_PATTERNS["2-planar-greedy"] = LINK_PATTERNS["2-planar"]
# Links that name no head, where the encoding has such.
SILENT_LINKS = {
    "absolute": "999999",
    "relative": "+0",
    "tag-relative": f"+0@{ROOT_TAG}",
    "hexatags": "rL<",
}

# What the releases of dep2label call them.
_ALIASES = {str(number): name for number, name in enumerate(ENCODINGS[:6], 1)} | {
    "rel-pos": "tag-relative",
    "1-planar-brackets": "brackets",
    "2-planar-brackets": "2-planar",
    "2-planar-brackets-propagation": "2-planar",
    "2-planar-brackets-greedy": "2-planar-greedy",
}


def canonical(name: Any) -> Any:
    text = str(name).lower()
    return _ALIASES.get(text, text)
