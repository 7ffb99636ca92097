"""Files with a token a line. A layout names their columns, and each is read as CoNLL-U."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from aiparse_hpc.corpus.corpus import MISSING, UNIVERSAL_TAGS
from aiparse_hpc.corpus.formats.conll import COLUMNS, ConllBlock, whole_sentences
from aiparse_hpc.corpus.formats.lines import Block, join_lines
from aiparse_hpc.corpus.formats.names import LAYOUTS
from aiparse_hpc.corpus.formats.text import split_tokens

STANDARD = COLUMNS[:10]
DECLARATION = re.compile(r"# ?global\.columns ?=(.*)")
# The structure of a vertical file, and CoNLL-2003's mark between documents.
_BOUNDARY = re.compile(r"</?(s|p|doc|text)(\s[^<>]*)?>|-DOCSTART-(\s.*)?")
_ELEMENT = re.compile(r"</[A-Za-z][^<>]*>|<[?!A-Za-z][^<>]*[=/?][^<>]*>")
_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_NUMBER_IN_TEXT = re.compile(r"(?<!\S)[0-9]+(,[0-9]+)+(?= )")
_ANY = re.compile(".+")
_HEAD = re.compile(r"[0-9]+(\.0)?|_")
# A spreadsheet quotes the cells that hold a comma or a quotation mark, and never leaves one bare.
_QUOTED_CELL = re.compile(r'"(?<![^\t\n]")(?:""|[^\t\n",]*(?:""|,))(?:[^\t\n"]|"")*"(?=[\t\n])')
# R and some spreadsheets quote every word.
_QUOTED_ROW = re.compile(r'\s*(#.*\n)*(\d+\t)?"[^"\t\n]+"\t"')
_BARE_QUOTE = re.compile(r'"(?<![^\t\n]")[\t\n]')
# The tag of the word `#`, which tells it from a comment at the start of a sentence.
_HASH = ("#", "# ")
# The share of rows that must agree on a layout; the others are faults.
_AGREEMENT = 0.8


@dataclass(frozen=True)
class Layout:
    """`columns` are CoNLL-U's, `tag` for a tag of either kind, or `_` for one that is not read."""

    name: str
    columns: tuple[str, ...]
    # None stands for any run of spaces and tabs.
    separator: str | None = "\t"
    # Whether all tags are universal ones, so that `tag` fills UPOS as well as XPOS.
    is_universal: bool = False

    @property
    def is_open(self) -> bool:
        """Whether a row may go on after the named columns."""
        return self.columns[-1] == "..."

    @property
    def extra(self) -> list[str]:
        """The further columns of CoNLL-U Plus, which are kept and never read."""
        return [name for name in self.columns if name not in (*COLUMNS, "tag", MISSING, "...")]

    @property
    def is_standard(self) -> bool:
        return self.separator == "\t" and self.columns == (*STANDARD, *self.extra)


def is_structure(line: str) -> bool:
    return line[:1] in "<-" and bool(_BOUNDARY.fullmatch(line) or _ELEMENT.fullmatch(line))


def _cells(row: str, separator: str | None) -> list[str]:
    """`str.split` would cut a word at a no-break space."""
    return row.split(separator) if separator or row.isascii() else split_tokens(row)


def fit_layout(lines: list[str], given: str | None) -> Layout | None:
    """The layout of a file that begins so, if it has a known one. `given` names its columns."""
    lines = _unquoted(join_lines(lines)).split("\n")
    rows = [line for line in lines if line and line[0] != "#" and not is_structure(line)]
    separator = "\t" if 2 * sum("\t" in row for row in rows) >= len(rows) else None
    cells = [[cell.strip() for cell in _cells(row, separator)] for row in rows]
    declared = next(filter(None, map(DECLARATION.match, lines)), None)
    if declared and not given:
        names = (name.lower() if name.lower() in STANDARD else name for name in declared[1].split())
        return Layout("CoNLL-U Plus", tuple(names) or STANDARD, separator)
    if not (name := given or _guess(cells, separator)):
        return None
    columns = tuple(LAYOUTS.get(name, name).split(","))
    if len(columns) == 1:
        separator = "\t"  # The one column is the whole line.
    place = columns.index("tag") if "tag" in columns else None
    tags = {row[place] for row in cells if place is not None and place < len(row)}
    return Layout(name, columns, separator, bool(tags) and tags <= UNIVERSAL_TAGS)


def is_numbered(cells: list[list[str]]) -> bool:
    """Whether most rows begin with a word's number, which the row before leads one to expect."""
    numbers = [int(row[0]) if row[0].isdecimal() and len(row[0]) < 9 else -2 for row in cells]
    counted = sum(this in (1, last + 1) for last, this in pairwise([0, *numbers]))
    return 2 * counted > len(cells)


def usual_width(cells: list[list[str]]) -> int | None:
    """The number of cells that nearly all rows have."""
    counts = Counter(map(len, cells)).most_common(1)
    return next((width for width, count in counts if count >= _AGREEMENT * len(cells)), None)


def is_comma_separated(rows: list[str]) -> bool:
    """Whether nearly all rows have as many commas, or semicolons, with no space after them."""
    rows = [_NUMBER_IN_TEXT.sub("", row) if "," in row else row for row in rows]
    cells = ([re.split(f"{mark}(?=\\S)", row) for row in rows] for mark in ",;")
    return len(rows) > 2 and any((usual_width(split) or 1) > 1 for split in cells)


def _guess(cells: list[list[str]], separator: str | None) -> str | None:
    def mostly(column: int, pattern: re.Pattern[str]) -> bool:
        fitting = (column < len(row) and pattern.fullmatch(row[column]) for row in cells)
        return 2 * sum(map(bool, fitting)) > len(cells)

    width = usual_width(cells)
    if width == 1 and is_comma_separated([row[0] for row in cells]):
        return None
    # A line of class numbers is no row of a treebank, however many cells it has.
    if 2 * sum("".join(row).isdigit() for row in cells) > len(cells) and width != 1:
        return None
    if mostly(0, _ID) and 2 * sum(len(row) >= 6 for row in cells) > len(cells):
        if mostly(11, _ANY) and mostly(8, _HEAD) and mostly(9, _HEAD) and not mostly(6, _ID):
            return "conll2009"
        has_heads = mostly(4, _ID) or mostly(5, _ID)
        if width == 6 and not has_heads and (separator or is_numbered(cells)):
            return "conllx6"
        if separator or mostly(6, _HEAD):
            return "conllx8" if width == 8 else "conllu"
    if width == 1 or (width and width <= 5 and not is_numbered(cells)):
        if width in (3, 4) and mostly(2, _HEAD):
            return "malt" if width == 4 else "dp"
        repeats = sum(row[0].lower() == row[1].lower() for row in cells if row[1:])
        if width > 2 and 3 * repeats > len(cells):
            return "form,lemma,tag,..."
        return {1: "words", 2: "tagged", 3: "conll2003", 4: "conll2003"}.get(width)
    return None


def with_empty_cells(block: Block) -> Block:
    """Put back the last of CoNLL's ten cells where they were empty, and so were trimmed."""
    if "\t\n" not in block.untrimmed and "\t " not in block.untrimmed:
        return block
    pairs = zip(block.lines, block.untrimmed.split("\n"), strict=False)
    lines = (
        line + "\t_" * (9 - line.count("\t")) * (line[:1].isdigit() and whole.count("\t") >= 9)
        for line, whole in pairs
    )
    return replace(block, text=join_lines(lines), untrimmed="")


def table_blocks(blocks: Iterable[Block], layout: Layout) -> Iterator[ConllBlock]:
    """Whole sentences in CoNLL-U, on the lines that they have in the file."""
    if "id" not in layout.columns:
        blocks = (_with_boundaries(block) for block in blocks)
    elif len(layout.columns) == len(STANDARD):
        blocks = map(with_empty_cells, blocks)
    for block in whole_sentences(blocks):
        block = replace(block, text=_unquoted(block.text), extra=len(layout.extra))
        yield block if layout.is_standard else _translated(block, layout)


def _with_boundaries(block: Block) -> Block:
    lines = ("" if line[:1] in "<-" and _BOUNDARY.fullmatch(line) else line for line in block.lines)
    return Block.of(block.source, lines, block.first_line)


def _unquoted(text: str) -> str:
    if _BARE_QUOTE.search(text) or not (_QUOTED_ROW.match(text) or _QUOTED_CELL.search(text)):
        return text
    try:
        rows = csv.reader(text.split("\n")[:-1], delimiter="\t", strict=True)
        unquoted = join_lines(map("\t".join, rows))
    except csv.Error:
        return text
    return unquoted if unquoted.count("\n") == text.count("\n") else text


def _template(layout: Layout) -> str:
    """A format string that makes a CoNLL-U row from a word's number and its cells."""
    places = {name: f"{{{place}}}" for place, name in enumerate(layout.columns, 1)}
    if tag := places.get("tag"):
        places = dict.fromkeys(["xpos", *["upos"] * layout.is_universal], tag) | places
    names = [*STANDARD, *layout.extra, *["vector"] * ("vector" in places)]
    return "\t".join(({"id": "{0}"} | places).get(name, MISSING) for name in names)


def _translated(block: ConllBlock, layout: Layout) -> ConllBlock:
    template, width = _template(layout), len(layout.columns) - layout.is_open
    expected = f"expected {width}{' or more' * layout.is_open} columns ({layout.name}), found"
    lines: list[str] = []
    faults, number = [], 0
    for index, line in enumerate(block.lines):
        cells = _cells(line, layout.separator)
        fits = len(cells) == width or (len(cells) > width and layout.is_open)
        if not line:
            lines += [""] * (index + 1 - len(lines))
            number = 0
        elif DECLARATION.match(line):
            names = [*map(str.upper, STANDARD), *layout.extra]
            lines.append(f"# global.columns = {' '.join(names)}")
        elif line[0] == "#" and _is_comment(
            line, layout, fits and (number > 0 or line[2:4] in _HASH)
        ):
            lines.append(line)
        elif len(cells) > 1 or not is_structure(line):
            number += 1
            if not fits:
                faults.append((len(lines), f"{expected} {len(cells)}"))
                cells = [str(number)] * width
            lines.append(template.format(number, *cells))
    return replace(block, text=join_lines(lines), faults=tuple(faults))


def _is_comment(line: str, layout: Layout, could_be_a_word: bool) -> bool:
    if layout.columns[0] == "id" or line.startswith(("#begin document", "#end document")):
        return True
    return line.startswith("# ") and "\t" not in line and not could_be_a_word
