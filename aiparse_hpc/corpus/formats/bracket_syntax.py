"""The dialects of bracketed trees, and their rewriting in the Penn Treebank's own syntax.

Every rewriting keeps the line breaks, so that a fault is still found on its line.
"""

import re

from aiparse_hpc.corpus.treebank import EMPTY_ELEMENT, TOP_LABELS, escape

_NO_PARSE = "(())"
# A file's first characters tell its dialect.
_OPENING = 4000

# These patterns start with a literal character, which makes the search for them fast.
_NOT_A_TREE = re.compile(
    r"""\n(?![\s(])(?:
        (?P<failed>(?i:null | none | fail(?:ed|ure)? | SENTENCE_SKIPPED\w*
                       | no[ _]?parse.* | parse[ ]failed.*))
        | /~?\*(?s:.*?)\*~?/          # CorpusSearch's comments.
        | \*x\*.* | <.*>              # The Penn Treebank's banners; the Chinese Treebank's SGML.
        | Sentence[ ]skipped.*        # The Stanford parser's remark on a failed parse.
        | (?![^\s()]*\))(?:[#;%]|//).*  # A comment line, unless it is a word that ends a leaf.
    )(?=\n|\Z)""",
    re.VERBOSE,
)
_WORDLESS_LINE = re.compile(r"\n(?:\([^\s()]*+ *+)+\)[) ]*(?=\n)")
_FEATURES = re.compile(r"(\(\S+?)##\S*##(?=\s)")
_BRACKET_AS_TAG = re.compile(r"\(([()])(?= (?:[()]|-[LR]RB-)\))")
_BRACKET_AS_WORD = re.compile(r"\(([^\s()]+) ([()])\)")

_INNERMOST = re.compile(r"\(([^()]+)\)")
_WORD = re.compile(r"(?<=\s)(?!\+\s)[^\s()]+")
_WORD_IN_BRACKETS = re.compile(r"(?:(?<=\()([^\s()]+)(\s*))?\(([^()\n]+)\)")
_TAGGED_WORD = re.compile(
    r"(?<=[\s+])([()]|[^\s()]+?)/([^\s()/+]+)(?: *\+(?!/) *|(?=[\s)]))", re.ASCII
)
_TRACE = re.compile(r"(0|\*|\*[^\s*]+\*)(-[0-9]+)?")
_NUMERAL_OR_SYMBOL = re.compile(r"CD|NUM|SYM|PU|Z$|\W")

_FIRST_LEAF = re.compile(
    r"""\((?:\s*+[^\s()]*+\s*+\()+
    (?: [^\s()]+\s+[^\s()][^()\n]*(?<!\s) | \s*[^\sa-z()]+\s+[^\s()]+\s+ ) \)\s*(?:[()]|$)""",
    re.VERBOSE,
)
_PHRASE_WITH_WORDS = re.compile(r"\([A-Z]+\s.*\([A-Z]+\s.*\)$", re.MULTILINE)


def looks_like_trees(text: str) -> bool:
    """Whether a file that begins with these lines holds bracketed trees, in any dialect."""
    starts_with_failure = text.lstrip().startswith(_NO_PARSE)
    text = without_comments(text + "\n")[:_OPENING]
    if not text.lstrip().startswith("("):
        return False
    text = with_brackets_escaped(in_penn_syntax(text))
    lines = [line for line in text.split("\n") if line.strip()]
    if 2 * sum(line[0] in "() \t" for line in lines) <= len(lines):
        return False
    trees = text.replace(_NO_PARSE, "").lstrip()
    if not trees:
        return starts_with_failure
    return bool(_FIRST_LEAF.match(trees) or _PHRASE_WITH_WORDS.match(trees))


def without_comments(text: str) -> str:
    """Comments become empty lines, and a parser's note that it failed becomes an empty tree."""

    def blanked(match: re.Match[str]) -> str:
        return "\n" * match[0].count("\n") + (_NO_PARSE if match["failed"] else "")

    return _NOT_A_TREE.sub(blanked, "\n" + text)[1:]


def is_discontinuous(text: str) -> bool:
    """disco-dop's leaves are `3=word`, or just `3` where the sentence follows after a tab."""
    opening = text[:_OPENING]
    words = [leaf.split()[-1] for leaf in _INNERMOST.findall(opening) if leaf.strip()]
    position = re.compile("[0-9]+$" if re.search(r"\)\t[^\s(]", opening) else "[0-9]+=.")
    positions = [word for word in words if position.match(word)]
    return len(positions) > max(1, len(words) // 2)


def in_penn_syntax(text: str) -> str:
    """Every word as `(TAG word)`, and labels without SPMRL's `##features##`."""
    if "##" in text:
        text = _FEATURES.sub(r"\1", text)
    opening = text[:_OPENING]
    words, innermost = _WORD.findall(opening), _INNERMOST.findall(opening)
    if sum(bool(re.search("./[A-Z]", word)) for word in words) > max(2, len(words) // 2):
        # Sejong's `(NP a/NNG + b/JKS)`, and NLTK's chunks.
        return _TAGGED_WORD.sub(lambda match: f"({match[2]} {escape(match[1])})", text)
    bare_words = re.findall(r"[^\s()]\s*\([^\s()]+\)", opening)
    if len(bare_words) > max(1, len(innermost) // 2):
        return _WORD_IN_BRACKETS.sub(_out_of_its_brackets, text)
    return text


def _out_of_its_brackets(match: re.Match[str]) -> str:
    """The Indonesian treebank writes `(TAG (word))`, and a trace with no tag at all."""
    label, gap, word = match.groups("")
    return f"{label}{gap} " + (f"({EMPTY_ELEMENT} {word})" if is_trace(label, word) else word)


def is_trace(label: str, word: str) -> bool:
    """For treebanks that do not tag their empty elements as such."""
    return bool(_TRACE.fullmatch(word)) and not _NUMERAL_OR_SYMBOL.match(label)


def with_brackets_escaped(text: str) -> str:
    """Escapes round brackets that are words or part of a tag, as in TIGER's `($( ()`.

    A line such as `(ROOT )` is not one of those, but a failed parse.
    """

    def failed(match: re.Match[str]) -> str:
        return f"\n{_NO_PARSE}" if match[0].count("(") == match[0].count(")") else match[0]

    def word(match: re.Match[str]) -> str:
        return match[0] if match[1] in TOP_LABELS else f"({match[1]} {escape(match[2])})"

    text = _WORDLESS_LINE.sub(failed, "\n" + text.replace("($(", f"({escape('$(')}"))[1:]
    text = _BRACKET_AS_TAG.sub(lambda match: f"({escape(match[1])}", text)
    return _BRACKET_AS_WORD.sub(word, text)
