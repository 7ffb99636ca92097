"""From raw text to CoNLL-U with jobs/pipeline.yaml, beside UDPipe 1, by the official scorer.

Dev also chooses the epochs. UDPipe takes hours to train on all the treebanks, so set
AIPARSE_PEER_MODELS to a folder to keep its models.
"""

import functools
import re
import statistics

import harness
from treebanks import ENGLISH, raw_text, split, tokens_in, unpacked
from udpipe_peer import udpipe_parse
from udtools import udeval
from udtools.validator import Validator

OTHERS = ("tr_imst", "ug_udt", "la_circse", "zh_pud", "he_htb")
COPIES = 5  # Of the English training text, which makes a million words.
FIRST_ORDER = ("order=1",)


def parse(scratch, model, source, ranks=None):
    command = ("aiparse", "predict", model, source, "-o", scratch / "parsed")
    return harness.measure(*command, ranks=ranks)


@functools.cache
def trained(scratch, treebank, *overrides, ranks=None):
    """The run's folder and its cost."""
    folder = scratch / "-".join(map(str, [treebank, *overrides, ranks]))
    files = [f"data.{name}={split(treebank, name)}" for name in ("train", "dev")]
    job = harness.JOBS / "pipeline.yaml"
    return folder, harness.train(folder, job, *files, *overrides, ranks=ranks)


def scores(scratch, gold):
    """F1 of the latest output, by the official scorer's names."""
    files = (udeval.load_conllu_file(str(path)) for path in (gold, scratch / "parsed"))
    return {name: 100 * score.f1 for name, score in udeval.evaluate(*files).items()}


def listed(found, *names):
    return " / ".join(f"{found[name]:.2f}" for name in names)


@functools.cache
def english_model(scratch):
    """A small run comes first, so that no timing includes the compiler's."""
    parse(scratch, trained(scratch, OTHERS[-1])[0], raw_text(scratch, OTHERS[-1], "dev"))
    return trained(scratch, ENGLISH)


def english(scratch):
    (folder, cost), gold = english_model(scratch), unpacked(scratch, ENGLISH, "dev")
    parse(scratch, folder, raw_text(scratch, ENGLISH, "dev"))
    raw = scores(scratch, gold)
    verdict = Validator(lang="ud", level=2, output=None).validate_files([str(scratch / "parsed")])
    parse(scratch, folder, gold)
    from_tokens = scores(scratch, gold)["LAS"]
    capitals = scratch / "capitals.conllu"
    forms = re.compile(r"(?m)(?<=^[0-9])[0-9.-]*\t[^\t]+")
    capitals.write_text(forms.sub(lambda form: form[0].upper(), gold.read_text("utf-8")), "utf-8")
    parse(scratch, folder, capitals)
    lost = from_tokens - scores(scratch, capitals)["LAS"]
    (sentence := scratch / "sentence.txt").write_text("The old pilot didn't wait for us.\n")
    seconds = statistics.median(parse(scratch, folder, sentence).seconds for _ in range(5))
    return [
        ("EWT: Words / Sentences", listed(raw, "Words", "Sentences")),
        ("EWT: UPOS / UFeats / Lemmas", listed(raw, "UPOS", "UFeats", "Lemmas")),
        ("EWT: UAS / LAS", listed(raw, "UAS", "LAS")),
        ("EWT: the official validator at level 2", "passed" if verdict.passed() else "FAILED"),
        ("EWT from gold tokens: LAS", f"{from_tokens:.2f}"),
        ("EWT in capitals, from gold tokens: LAS lost", f"{lost:.2f}"),
        ("Training all stages on EWT", f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"),
        ("Model file", f"{(folder / 'model.h5').stat().st_size / 1e6:.1f} MB"),
        ("One sentence from the command line", f"{seconds:.2f} s"),
    ]


def languages(scratch):
    for treebank in OTHERS:
        text, gold = raw_text(scratch, treebank, "dev"), unpacked(scratch, treebank, "dev")
        parse(scratch, trained(scratch, treebank)[0], text)
        ours = listed(scores(scratch, gold), "Words", "Sentences", "LAS")
        udpipe_parse(scratch, treebank, text, raw=True)
        theirs = listed(scores(scratch, gold), "Words", "Sentences", "LAS")
        yield f"{treebank}: Words / Sentences / LAS", f"{ours}; UDPipe 1 {theirs}"


def speed(scratch):
    def words_per_second(cost):
        return tokens_in(scratch / "parsed") / cost.seconds

    once = raw_text(scratch, ENGLISH, "train")
    peer = words_per_second(udpipe_parse(scratch, ENGLISH, once, raw=True))
    source, short = raw_text(scratch, ENGLISH, "train", COPIES), raw_text(scratch, ENGLISH, "dev")
    models = {"": english_model(scratch), ", first order": trained(scratch, ENGLISH, *FIRST_ORDER)}
    for name, (folder, _) in models.items():
        parse(scratch, folder, short)
        ours = words_per_second(parse(scratch, folder, source))
        measured = f"{ours:,.0f} words/s, {ours / peer:.1f}x UDPipe 1 ({peer:,.0f} words/s)"
        yield f"Raw text to CoNLL-U, file to file{name}", measured


def ranks(scratch):
    (folder, cost), source = english_model(scratch), raw_text(scratch, ENGLISH, "train", COPIES)
    pairs = {
        "Training": (cost, trained(scratch, ENGLISH, ranks=2)[1]),
        "Predicting": [parse(scratch, folder, source, count) for count in (None, 2)],
    }
    for name, (one, two) in pairs.items():
        times = f"{two.seconds:.1f} s against {one.seconds:.1f} s"
        yield f"{name} on 2 ranks against 1", f"{one.seconds / two.seconds:.2f}x ({times})"


def one_line(scratch):
    """Memory must not grow with the length of a line."""
    text = " ".join(raw_text(scratch, ENGLISH, "train").read_text("utf-8").split()) + " "
    peaks = []
    for copies in (1, COPIES):
        (source := scratch / "line.txt").write_text(text * copies, "utf-8")
        cost = parse(scratch, english_model(scratch)[0], source)
        peaks.append(f"{cost.megabytes:.0f} MB for {source.stat().st_size / 1e6:.0f} MB")
    return [("Memory on text without a line break", ", ".join(peaks))]


if __name__ == "__main__":
    harness.main(english=english, languages=languages, speed=speed, ranks=ranks, line=one_line)
