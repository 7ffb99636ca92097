"""A text divided among ranks, against the reader that holds it whole."""

import gzip
import logging
import os
import random
import re
import threading
import tracemalloc
import zlib
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from share_checks import check_reading, check_spooling, on_ranks

import aiparse_hpc
from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.formats import splitting
from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.corpus.shares import assembly, jobs, ranges, reading, share, spooling, writing
from aiparse_hpc.corpus.shares.compiled_vocabulary import CompiledVocabulary
from aiparse_hpc.corpus.shares.reading import read_share
from aiparse_hpc.errors import AiparseError, Stopped
from aiparse_hpc.parallel.world import World

PIECES = [
    *(text.encode() for text in "ab  \t\n\n\r\x0b\x1f\x85\xa0\u2028\ufeffé語"),
    b"\r\n",
    b"abcdefgh",
]
FAULTS = [b"\0", b"\xff", b"\xe8\xaa"]


def written(path, data):
    data = data.encode() if isinstance(data, str) else data
    path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)
    return path


def prose(lines, seed=0):
    """Words of many lengths, some with the same beginning, and now and then an empty line."""
    draw = random.Random(seed)
    words = [f"{'слово' * (n % 5)}w{n}" for n in range(400)]
    lengths = draw.choices([0, 1, 7, 12, 30], k=lines)
    return "".join(" ".join(draw.choices(words, k=length)) + "\n" for length in lengths)


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(ranges, "_BLOCK_BYTES", 3000)
    monkeypatch.setattr(jobs, "_LARGE_BYTES", 20_000)
    monkeypatch.setattr(reading, "_ROUND_BYTES", 10_000)
    monkeypatch.setattr(assembly, "_SENT_TOKENS", 500)
    monkeypatch.setattr(share, "STRETCH_TOKENS", 700)


@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=120).map(b"".join), max_size=3),
    st.sampled_from([0, 5, 1000]),
    st.sampled_from([0, 2]),
    st.sampled_from([splitting.MULTIPLIER, np.uint64(0)]),
    st.sampled_from([splitting.Vocabulary, CompiledVocabulary]),
)
def test_splitting_numbers_words_as_a_dictionary_does(texts, stretch, few, multiplier, kind):
    """With the multiplier 0, all keys collide."""
    vocabulary, numbers = kind(), {}
    changes = {"_STRETCH_BYTES": stretch, "_FEW_TOKENS": few, "MULTIPLIER": multiplier}
    for text in texts:
        with mock.patch.multiple(splitting, **changes):
            split = vocabulary.split(text)
        lines = [re.findall("[^ \t]+", line) for line in text.decode().split("\n")]
        ids = [numbers.setdefault(word, len(numbers)) for line in lines for word in line]
        assert (split.ids.tolist(), vocabulary.words) == (ids, list(numbers))
        assert split.lines.tolist() == [n for n, line in enumerate(lines) if line]
        assert np.diff(split.starts, append=len(ids)).tolist() == [len(s) for s in lines if s]
        assert split.newlines == len(lines) - 1


@pytest.mark.parametrize("kind", [splitting.Vocabulary, CompiledVocabulary])
def test_splitting_many_words_that_differ_in_one_byte(kind, monkeypatch):
    monkeypatch.setattr(splitting, "_STRETCH_BYTES", 5000)
    words = [
        f"{'x' * before}{n}{'y' * after}"
        for n in range(900)
        for before in (0, 7, 10, 16)
        for after in (0, 9)
    ]
    tokens = random.Random(0).choices(words, k=60_000)
    vocabulary = kind()
    ids = vocabulary.split(" ".join(tokens).encode()).ids
    assert vocabulary.words == list(dict.fromkeys(tokens))
    assert Column(vocabulary.words, ids).tokens().tolist() == tokens
    known = len(vocabulary.words)
    assert vocabulary.number(["a b", tokens[0], "", "a b"]).tolist() == [known, 0, known + 1, known]


@settings(max_examples=80, deadline=None)
@given(
    files=st.lists(
        st.tuples(
            st.lists(st.sampled_from(PIECES * 12 + FAULTS), max_size=40).map(b"".join),
            st.sampled_from(["", "", ".gz"]),
        ),
        min_size=1,
        max_size=3,
    ),
    ranks=st.integers(1, 5),
    block=st.sampled_from([1, 4, 100]),
    encoding=st.sampled_from(["utf-8", "utf-8", "latin-1", "cp1252"]),
)
def test_any_bytes_cut_anywhere(tmp_path_factory, files, ranks, block, encoding):
    folder = tmp_path_factory.mktemp("bytes")
    paths = [written(folder / f"{n}{suffix}", data) for n, (data, suffix) in enumerate(files)]
    with (
        mock.patch.object(ranges, "_BLOCK_BYTES", block),
        # Detection would meet every fault of so short a file before the ranges did.
        mock.patch.object(jobs, "is_plain_text", lambda *_: True),
        mock.patch.multiple("aiparse_hpc.corpus.corpus", LONGEST_UNCUT=3, PIECE_WORDS=2),
        mock.patch.multiple("aiparse_hpc.corpus.shares.stitching", LONGEST_UNCUT=3, PIECE_WORDS=2),
        mock.patch.object(share, "CHUNK_TOKENS", 2),
        mock.patch("share_checks.CHUNK_TOKENS", 2),
    ):
        on_ranks(ranks, lambda world: check_reading(world, paths, Reading(encoding, "text")))


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["one"], "utf-8"),
        (["one.gz"], "utf-8"),
        (["one"], "utf-16"),
        (["a", "b.gz", "c", "d.gz", "e", "f", "g"], "utf-8"),
    ],
)
def test_the_files_make_no_difference(tmp_path, small_steps, names, encoding, ranks):
    lines = prose(420).splitlines(keepends=True)
    parts = np.array_split(np.array(lines, object), len(names))
    paths = [
        written(tmp_path / n, "".join(p).encode(encoding))
        for n, p in zip(names, parts, strict=True)
    ]
    shares = on_ranks(ranks, lambda world: check_reading(world, paths, Reading(encoding)))
    text = Corpus.of(form=[line.split() for line in lines if line.strip()])
    assert shares[0].fingerprint() == text.fingerprint()
    assert max(own.corpus.tokens for own in shares) < text.tokens / ranks + 600


@pytest.mark.parametrize("name", ["one", "one.gz"])
def test_each_rank_splits_only_its_part(tmp_path, small_steps, monkeypatch, name):
    path, split, sizes = (
        written(tmp_path / name, text := prose(900)),
        splitting.Vocabulary.split,
        {},
    )

    def measured(vocabulary, data):
        sizes[vocabulary] = sizes.get(vocabulary, 0) + len(data)
        return split(vocabulary, data)

    monkeypatch.setattr(splitting.Vocabulary, "split", measured)
    on_ranks(4, lambda world: read_share(world, [path]))
    assert list(sizes.values()) == pytest.approx([len(text.encode()) / 4] * 4, rel=0.1)


def test_a_text_of_one_line_is_not_held_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "_BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr(reading, "_ROUND_BYTES", 1 << 16)
    path = written(tmp_path / "text", f"{'a' * 23} {'b' * 23} " * 200_000)
    tracemalloc.start()
    (own,) = on_ranks(1, lambda world: read_share(world, [path]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (own.tokens, own.sentences) == (400_000, 400)
    assert peak < path.stat().st_size


def test_a_file_that_is_compressed_in_secret(tmp_path, small_steps):
    path = written(tmp_path / "text", gzip.compress(prose(200).encode()))
    assert on_ranks(3, lambda world: check_reading(world, [path]))[0].tokens


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    copy = written(tmp_path / "copy", text := prose(200))
    threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()
    assert on_ranks(3, lambda world: check_reading(world, [pipe], truth_from=[copy]))[0].tokens


def test_a_file_that_only_the_root_can_see(tmp_path):
    path = written(tmp_path / "text", prose(200))

    def read(world):
        return read_share(world, [path if world.is_root else tmp_path / "absent"]).fingerprint()

    assert on_ranks(3, read) == [read_source([path]).corpus.fingerprint()] * 3


@pytest.mark.parametrize(
    "how",
    [
        Reading(),
        Reading(limit=37),
        Reading(longest=12),
        Reading(limit=50, longest=12, skip_bad=True),
    ],
)
def test_other_formats_and_ways_to_read(tmp_path, sample, how):
    treebank, text = sample / "dev.conllu", written(tmp_path / "text", prose(60))
    tagged = written(tmp_path / "tagged", "a/DT dog/NN\n\n" * 300 + "untagged\n")
    marked = written(tmp_path / "marked", "<s> a b </s> <s> c </s>\n\n<s> d\ne </s>\n" * 150)
    cases = [
        ([treebank, treebank], ["form", "xpos"]),
        ([text, marked, text], ["form", "vector"]),
        ([tagged], ["form", "xpos"]),
        ([text, treebank], ["form"]),
        ([text], ["form", "upos"]),
        ([sample / "train.mrg", tmp_path / "absent"], ["form"]),
    ]
    for files, columns in cases:
        on_ranks(3, lambda world, case=(files, how, columns): check_reading(world, *case))


def test_a_fault_deep_in_a_large_file_has_its_line(tmp_path):
    lines = [b"a long enough line, " * 50 + b"\n"] * 4000
    lines[2900] = lines[3900] = b"caf\xe9\n"
    path = written(tmp_path / "text", b"".join(lines))
    with pytest.raises(AiparseError, match="text:2901: this is not utf-8"):
        on_ranks(5, lambda world: read_share(world, [path]))


def test_a_large_texts_fingerprint(tmp_path, small_steps, monkeypatch):
    monkeypatch.setattr(share, "_SMALL_TOKENS", 0)
    text = prose(200) + "w0 w0\nw0\n"
    path = written(tmp_path / "text", text)
    former = read_source([path]).corpus.fingerprint()

    def fingerprints(world):
        own = read_share(world, [path])
        return own.fingerprint(), own.corpus_fingerprint(world)

    ((found, recomputed),) = {*on_ranks(1, fingerprints), *on_ranks(3, fingerprints)}
    assert recomputed == former != found
    for ending in ("w0\nw0 w0\n", "w0 w0\nw5\n"):
        written(path, prose(200) + ending)
        assert on_ranks(2, fingerprints)[0][0] != found


def test_a_run_that_knows_its_large_text_as_a_corpus_resumes(tmp_path, monkeypatch):
    path = written(tmp_path / "text", text := prose(100) + "w0 w5\n")
    run = {"model": "hmm", "classes": 2, "data": {"train": path}, "output": tmp_path / "run"}
    aiparse_hpc.train(run | {"hmm": {"iterations": 1, "restarts": 1}})
    monkeypatch.setattr(share, "_SMALL_TOKENS", 0)
    run |= {"hmm": {"iterations": 2, "restarts": 1}}
    aiparse_hpc.train(run)
    written(path, text.removesuffix("w0 w5\n") + "w5 w0\n")
    with pytest.raises(AiparseError, match=r"data\.train was"):
        aiparse_hpc.train(run)


@pytest.mark.parametrize("ranks", [1, 3])
def test_respelling(tmp_path, small_steps, ranks):
    path = written(tmp_path / "text", "e\u0301 w1 \n" + prose(300) + "é")
    text = canonical(read_source([path]).corpus, spaces=False)
    lines = text.by_sentence(text["form"].tokens())
    expected = Corpus.of(form=[[line[0].upper(), *(w[-2:] for w in line[1:])] for line in lines])

    def check(world):
        own = read_share(world, [path]).normalised(world)
        assert own.fingerprint() == text.fingerprint()
        initial = np.bincount(text["form"].ids[text.offsets[:-1]], minlength=len(own.words))
        assert own.initial_counts(world).tolist() == initial.tolist()
        new = own.respelt(world, [w[-2:] for w in own.words], [w.upper() for w in own.words])
        assert new.fingerprint() == expected.fingerprint()
        assert new.word_counts.tolist() == np.bincount(expected["form"].ids).tolist()
        assert own.corpus_fingerprint(world) == text.fingerprint()

    on_ranks(ranks, check)


@pytest.mark.parametrize(("ranks", "small"), [(1, 0), (4, 0), (4, 1 << 20)])
def test_labels_align_with_the_text(tmp_path, small_steps, monkeypatch, ranks, small):
    monkeypatch.setattr(writing, "SMALL_BYTES", small)
    monkeypatch.setattr(ranges, "_BLOCK_BYTES", 50_000)
    text = "\n\n" + prose(100) + "a b c " * 34_000 + "d\n" + prose(100) + "end\n"
    path, output, numbers = written(tmp_path / "text", text), tmp_path / "labels", {}

    def label(world):
        own = read_share(world, [path])
        lines = writing.label_lines(own, own.corpus["form"].ids)
        return writing.write_in_order(world, output, lines)

    checksums = on_ranks(ranks, label)
    expected = re.sub(r"\S+", lambda word: str(numbers.setdefault(word[0], len(numbers))), text)
    assert output.read_text() == expected
    assert checksums == [zlib.crc32(expected.encode())] * ranks


@pytest.mark.parametrize("small", [0, 1 << 20])
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch, small):
    monkeypatch.setattr(writing, "SMALL_BYTES", small)
    path = written(tmp_path / "labels", "old")

    def blocks(world):
        yield b"new"
        if world.rank == 1:
            raise OSError(28, "No space left on device")

    def write(world):
        with pytest.raises(AiparseError, match="No space"):
            writing.write_in_order(world, path, writing.Output(3, blocks(world)))

    on_ranks(3, write)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_long_read_shows_progress_and_can_be_stopped(tmp_path, small_steps, monkeypatch, caplog):
    monkeypatch.setattr(reading, "_LOG_SECONDS", 0)
    path = written(tmp_path / "text", prose(900))
    assert on_ranks(1, lambda world: read_share(world, [path], stop=lambda: "SIGTERM"))[0].tokens
    monkeypatch.setattr(reading, "_PATIENCE_SECONDS", 0)

    def read(world):
        reasons = iter(["", "SIGTERM" * (world.rank == 1)])
        with pytest.raises(Stopped, match="by SIGTERM while reading"):
            read_share(world, [path], stop=reasons.__next__)

    with caplog.at_level(logging.INFO, reading.log.name):
        on_ranks(3, read)
    assert re.search(r"reading: [\d,]+ tokens", caplog.text)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_spooled_text_has_the_sentences_of_the_shares(tmp_path, small_steps, monkeypatch, ranks):
    monkeypatch.setattr(spooling, "_MEMORY_BYTES", 1000)
    files = [
        written(tmp_path / "a.txt", prose(200) + "cafe\u0301 caf\xe9 " * 900),
        written(tmp_path / "b.txt.gz", prose(200, seed=1)),
        written(tmp_path / "line.txt", "a b c " * 34_000),
    ]
    on_ranks(ranks, lambda world: check_spooling(world, files))


def test_a_spooled_text_takes_no_memory_for_its_tokens(tmp_path, monkeypatch):
    monkeypatch.setattr(spooling, "_MEMORY_BYTES", 1000)
    monkeypatch.setattr(ranges, "_BLOCK_BYTES", 1 << 15)
    monkeypatch.setattr(reading, "_ROUND_BYTES", 1 << 15)

    def peak(lines):
        path = written(tmp_path / "text", "a b c d e f g h i j\n" * lines)
        tracemalloc.start()
        with spooling.spooled(World(), [path], Reading()) as text:
            assert sum(run.tokens for run in text.runs(1000)) == 10 * lines
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(200_000) - peak(100_000) < 500_000
