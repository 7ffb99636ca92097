"""Toy treebanks with spacing and multiword tokens, and an independent reader of MISC's spaces."""

import functools
import io
import random
import re
from itertools import product

from udtools.validator import Validator

from aiparse_hpc.corpus.formats.conll import ConllBlock
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.segmenting import SegmenterSettings
from aiparse_hpc.models.segmenter.part import PART
from aiparse_hpc.parallel.world import World

STEMS = ["".join(letters) for letters in product("bdfglmnprstv", "aeio", "lmnrst", "aio")]
random.Random(0).shuffle(STEMS)
# The words of a language without spaces. No character tells where its word starts.
_HAN = [chr(code) for code in range(0x4E00, 0x4E3C)]
HAN_WORDS = ["".join(random.Random(n).sample(_HAN, 2 + n % 2)) for n in range(60)]


def spaced_sentence(chance, stems):
    """Tokens as (form, words, space after), with clitics on both sides and a fused article."""
    tokens = []
    for _ in range(chance.randint(3, 7)):
        stem, number = chance.choice(stems), chance.randint(10, 99)
        tokens += chance.choice(
            [
                *[[(stem, [stem], " ")]] * 4,
                [(f"{stem}que", [stem, "que"], " ")],
                [(f"zu{stem}", ["zu", "he", stem], " ")],
                [("du", ["de", "le"], " "), (stem, [stem], " ")],
                [("Dr.", ["Dr."], " "), (stem.title(), [stem.title()], " ")],
                [(f"{number} 000", [f"{number} 000"], " ")],
                [(stem, [stem], ""), (",", [","], " ")],
            ]
        )
    first, last = chance.choice(stems).title(), chance.choice(stems)
    return [(first, [first], " "), *tokens, (last, [last], ""), (".", ["."], " ")]


def unspaced_sentence(chance, words):
    chosen = [*chance.choices(words, k=chance.randint(4, 9)), "。"]
    return [(word, [word], "") for word in chosen]


def treebank(make, vocabulary, count, seed=1, text=True, misc=True):
    """CoNLL-U, and its sentences as they are written."""
    chance, lines, texts = random.Random(seed), [], []
    for _ in range(count):
        tokens, number = make(chance, vocabulary), 1
        texts.append("".join(form + space for form, _, space in tokens))
        lines += [f"# text = {texts[-1].strip()}"] * text
        for form, words, space in tokens:
            cell = "SpaceAfter=No" if misc and not space else "_"
            if len(words) > 1:
                lines.append(
                    f"{number}-{number + len(words) - 1}\t{form}" + "\t_" * 7 + f"\t{cell}"
                )
            for word in words:
                tree = f"{int(number > 1)}\t{'dep' if number > 1 else 'root'}"
                own = cell if len(words) == 1 else "_"
                lines.append(f"{number}\t{word}\t_\tX\t_\t_\t{tree}\t_\t{own}")
                number += 1
        lines.append("")
    return "\n".join([*lines, ""]), texts


def as_corpus(conllu):
    return ConllBlock("toy", 1, conllu).parse(["form"], whole=True).corpus


def learnt(conllu, init=None, dev=None):
    """A segmenter's arrays."""
    earlier = {"segmenter": init} if init else {}
    treebanks = Treebanks(as_corpus(conllu), dev and as_corpus(dev), {}, 1, earlier)
    part = PART(SegmenterSettings(epochs=4))
    part.check(treebanks)
    stage = part.stage(World(), treebanks)
    while not stage.finished:
        stage.step()
    return stage.model()


def segmenter_of(model, **settings):
    return PART(SegmenterSettings(**settings)).segmenter(model)


def surface_rows(conllu):
    """Each token's form and MISC, as a dict."""
    last = 0
    for line in conllu.split("\n"):
        last *= bool(line)
        if line[:1].isdigit():
            cells = line.split("\t")
            first, _, end = cells[0].partition("-")
            if end or int(first) > last:
                yield cells[1], dict(a.split("=", 1) for a in cells[9].split("|") if a != "_")
            last = int(end or last)


def rebuilt(conllu):
    def plain(value):
        short = dict(zip("strnp\\", " \t\r\n|\\", strict=True))
        escape = r"\\(u.{4}|U.{8}|.)"
        return re.sub(escape, lambda m: short.get(m[1]) or chr(int(m[1][1:], 16)), value)

    return "".join(
        plain(misc.get("SpacesBefore", ""))
        + (plain(misc.get("SpacesInToken", "")) or form)
        + ("" if "SpaceAfter" in misc else plain(misc.get("SpacesAfter", " ")))
        for form, misc in surface_rows(conllu)
    )


def complaints(conllu):
    """The official validator's errors and warnings, at level 2."""
    validator, output = _validator()
    start = output.tell()
    validator.validate_end(validator.validate_file_handle(io.StringIO(conllu, newline="\n")))
    return output.getvalue()[start:]


@functools.cache
def _validator():
    output = io.StringIO()
    return Validator(lang="ud", level=2, output=output), output
