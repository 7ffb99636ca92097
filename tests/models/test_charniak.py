"""The constituency parser and language model, against enumeration and as a user runs them."""

import itertools
import json
import math
from collections import Counter

import numpy as np
import pytest
from support import run

import aiparse_hpc
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.brackets import parse_brackets, read_brackets
from aiparse_hpc.corpus.formats.lines import Block
from aiparse_hpc.corpus.rooting import rooted
from aiparse_hpc.models.charniak.grammar import counts, smoothing, trigram
from aiparse_hpc.models.charniak.grammar.events import tree_events
from aiparse_hpc.models.charniak.grammar.inventory import Inventory
from aiparse_hpc.models.charniak.guide import spans
from aiparse_hpc.models.charniak.guide.stage import Guide
from aiparse_hpc.models.charniak.search.sentence import Search
from aiparse_hpc.report.evaluation import evaluate

TINY = """\
(TOP (S (NP (N a)) (V b)))
(TOP (S (NP (N a) (N b)) (V b) (NP (N a))))
(TOP (S (NP (NP (N b)) (NP (N a))) (V a)))
(TOP (S (NP (N a))))
(TOP (NP (N a) (S (V b))))
"""
# Model-labelled, in the style of the Chinese Treebank.
CHINESE = """\
<S ID=1>
( (IP (NP-SBJ (PN 我)) (VP (VV 喜欢) (NP-OBJ (NN 音乐))) (PU 。)) )
</S>
( (IP (NP-SBJ (NR 北京)) (PU ，) (VP (ADVP (AD 很)) (VP (VA 大))) (PU 。)) )
( (IP (NP-SBJ (DNP (NP (PN 他)) (DEG 的)) (NP (NN 朋友))) (VP (VV 来)) (PU 。)) )
"""


def train(folder, trees, **settings):
    folder.mkdir(exist_ok=True)
    if isinstance(trees, str):
        (folder / "train.mrg").write_text(trees, encoding="utf-8")
        trees = folder / "train.mrg"
    run_file = {"model": "charniak", "data": {"train": trees}, "output": folder / "run"}
    return aiparse_hpc.train(run_file, settings, quiet=True)


def read(*lines):
    return parse_brackets([[Block.of("", lines)]]).trees


def log_of(model):
    return (model.path / "train.log").read_text()


@pytest.fixture(scope="module")
def parser(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parser")
    return train(folder, sample / "train.mrg", **{"data.dev": sample / "dev.mrg"})


@pytest.fixture(scope="module")
def lm(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lm")
    return train(folder, sample / "train.mrg", mode="lm", **{"data.dev": sample / "dev.mrg"})


class Grammar:
    """Scores whole trees event by event, without any search."""

    def __init__(self, model):
        self.inventory = Inventory.from_arrays(model.stages["charniak"])
        self.tables = smoothing.build_tables(self.inventory, model.stages["charniak"])
        self.trace = smoothing.new_trace()

    def probability(self, distribution, event):
        return smoothing.probability(self.tables, distribution, event, self.trace)

    def logs(self, lines):
        trees = self.inventory.encode(rooted(read(*lines))[0])
        for tree in range(len(lines)):
            events = enumerate(tree_events(self.inventory, trees, tree, tree + 1))
            yield sum(math.log(self.probability(d, row)) for d, rows in events for row in rows)


def all_trees(words, phrases):
    """Every tree over the words whose label is a tag or in `phrases`, which is in unary order."""
    trees = [f"({tag} {words[0]})" for tag in "NV"] if len(words) == 1 else []
    sequences = list(all_sequences(words))
    for label in phrases:
        trees += [f"({label} {children})" for children in trees + sequences]
    return trees


def all_sequences(words):
    for cut in range(1, len(words)):
        rests = all_trees(words[cut:], ["NP", "S"]) + list(all_sequences(words[cut:]))
        yield from map(" ".join, itertools.product(all_trees(words[:cut], ["NP", "S"]), rests))


@pytest.mark.parametrize("mode", ["parser", "lm"])
def test_the_search_agrees_with_enumeration(tmp_path, mode):
    model = train(tmp_path, TINY, mode=mode, **{"grammar.keep": 1})
    grammar, guide, words = Grammar(model), Guide(model.stages["guide"]), ["a", "b", "a"]
    assert grammar.inventory.labels.names == ["N", "V", "NP", "S", ""]
    lines = [f"(TOP {t})" for t in all_trees(words, ["NP", "S"]) + list(all_sequences(words))]
    logs = np.sort(list(grammar.logs(lines)))[::-1]
    search = Search(model.stages["charniak"], guide, beam=1e-200, guide_weight=0, longest=9)
    numbers = grammar.inventory.vocabulary.encode(words)
    (sentence,) = guide.read(Corpus.of(form=[words]), numbers, np.full(3, -1))
    assert search.parse(sentence)
    assert search.log_probability() == pytest.approx(np.logaddexp.reduce(logs))
    assert [log for log, _ in search.best_trees(500)] == pytest.approx(logs[:500].tolist())


def test_nbest_lists_hold_the_probabilities_of_their_trees(parser, sample):
    sentences = (sample / "synthetic.eng").read_text().splitlines()[:30]
    model = aiparse_hpc.load(
        parser.path, {"search.nbest": 5, "guide.weight": 0, "search.beam": 1e-5}
    )
    for best in model.predict(sentences):
        logs, trees = zip(*best, strict=True)
        assert len(set(trees)) == len(trees)
        assert list(logs) == sorted(logs, reverse=True)
        assert np.array(logs) * math.log(2) == pytest.approx(list(Grammar(model).logs(trees)))


def test_the_grammars_distributions_sum_to_one(lm, sample):
    grammar, random = Grammar(lm), np.random.default_rng(0)
    trees = grammar.inventory.encode(rooted(read_brackets([sample / "dev.mrg"]).trees)[0])
    for distribution, events in enumerate(tree_events(grammar.inventory, trees, 0, 20)):
        seen = random.choice(events, 15)
        for event in [*seen, *random.permuted(seen, axis=0)]:
            total = 0
            for event[0] in range(grammar.inventory.outcomes[distribution]):
                total += grammar.probability(distribution, event)
            assert total == pytest.approx(1, abs=1e-6)


def test_all_sentences_together_have_a_probability_below_one(tmp_path):
    model = train(tmp_path, TINY * 20, mode="lm")
    sentences = [list(words) for n in range(1, 6) for words in itertools.product("ab", repeat=n)]
    logs = model.predict(sentences)
    for name in ("grammar", "trigram", "mixture"):
        assert 0.7 < sum(2 ** row[name] for row in logs) <= 1


def kneser_ney(sentences, symbols):
    """The textbook recursion, on dictionaries."""
    edge, grams = symbols - 1, {3: Counter(), 2: Counter(), 1: Counter()}
    for words in sentences:
        padded = [edge, edge, *words, edge]
        grams[3].update(zip(padded, padded[1:], padded[2:], strict=False))
    for gram, count in grams[3].items():
        grams[2][gram[1:]] += count if gram[1] == edge else 1
    grams[1].update(gram[1:] for gram in grams[2])

    def probability(gram):
        if not gram:
            return 1 / symbols
        table, lower = grams[len(gram)], probability(gram[1:])
        n = Counter(table.values())
        y = n[1] / (n[1] + 2 * n[2])

        def discount(count):
            c = min(count, 3)
            return c and c - (c + 1) * y * n[c + 1] / n[c]

        seen = [count for other, count in table.items() if other[:-1] == gram[:-1]]
        kept = table[gram] - discount(table[gram])
        return (kept + sum(map(discount, seen)) * lower) / sum(seen) if seen else lower

    return probability


def test_the_trigram_is_modified_kneser_ney_and_sums_to_one_under_weights():
    random, symbols = np.random.default_rng(1), 301
    sentences = np.minimum(random.zipf(1.3, (300, 8)), 300) - 1
    events = trigram.trigrams(sentences.ravel(), np.arange(301) * 8, symbols - 1)
    plain, weighted = (
        trigram.estimate(counts.count_events(events, masses), symbols)
        for masses in (7, np.repeat(random.integers(1, 9, 300), 9))
    )
    probes, textbook = (
        np.vstack([events[:30], random.permuted(events[:30], axis=0)]),
        kneser_ney(sentences.tolist(), symbols),
    )
    expected = [textbook(tuple(row[::-1])) for row in probes.tolist()]
    assert trigram.probabilities(plain, probes, symbols) == pytest.approx(expected)
    for probe in probes:
        every = np.column_stack([np.arange(symbols), np.tile(probe[1:], (symbols, 1))])
        assert trigram.probabilities(weighted, every, symbols).sum() == pytest.approx(1)


@pytest.mark.lanes
def test_the_span_classifier_follows_the_gradient_of_its_likelihood():
    """Spans of up to three words are never left out of learning."""
    random, rate, step = np.random.default_rng(0), 1e-5, 1e-4
    network, scratch = spans.new_network(8, 2, random), spans.new_scratch()
    network.output[spans.HIDDEN] = 0
    rows, tags = random.integers(8, size=(4, 2), dtype=np.int32), np.array([0, 1, 0], np.int32)
    starts, ends, outputs = np.array([0, 1]), np.array([3, 3]), np.array([2, 5], np.int32)

    def likelihood():
        odds = np.zeros((3, 4, spans.OUTPUTS), np.float32)
        spans.score_spans(network, scratch, rows, tags, odds.reshape(12, -1))
        return odds[starts, ends, outputs].sum() - np.logaddexp(0, odds.astype(float)).sum()

    direction, before = random.normal(size=network.ends.shape), likelihood()
    network.ends[:] = step * direction
    expected = (likelihood() - before) / step
    network.ends[:] = 0
    examples = spans.SpanExamples(
        offsets=np.array([0, 3]),
        rows=rows,
        tags=tags,
        span_offsets=np.array([0, 2]),
        starts=starts,
        ends=ends,
        outputs=outputs,
    )
    spans.learn_spans(network, scratch, examples, np.array([0]), np.array([rate]))
    assert (network.ends * direction).sum() / rate == pytest.approx(expected, rel=0.02)


def test_tuning_lowers_the_dev_loss(lm):
    losses = [row["objective"] for row in lm.history.stage("charniak")]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0]


def test_corpus_weights_shift_the_probabilities(tmp_path):
    files = [tmp_path / "a.mrg", tmp_path / "b.mrg"]
    for file in files:
        file.write_text(f"(S (N {file.stem}) (V c))\n" * 30)
    model = train(tmp_path, files, mode="lm", **{"data.weights": [3, 1]})
    first, second = model.predict(["a c", "b c"])
    for name in ("grammar", "trigram"):
        assert 2 ** (first[name] - second[name]) == pytest.approx(3, rel=0.05)
    with pytest.raises(aiparse_hpc.InputError, match="each of the 2 corpora"):
        train(tmp_path, files, **{"data.weights": [3]})


def relabelled(lines):
    """With a new word, a new tag and a new phrase label."""
    return [line.replace("(DT the)", "(AP (ART yon))") for line in lines]


@pytest.mark.parametrize("mode", ["parser", "lm"])
def test_going_on_without_pruning_counts_as_training_on_both_sets(sample, tmp_path, mode):
    lines = (sample / "train.mrg").read_text().splitlines(keepends=True)
    old, new, last = lines[:60], relabelled(lines[60:90]), lines[90:100]
    plain = {"grammar.keep": 1, "grammar.damping": 1, "grammar.rare": 0, "guide.epochs": 1}
    both = train(tmp_path / "both", "".join(old + new + last), mode=mode, **plain)
    model = train(tmp_path / "old", "".join(old), mode=mode, **plain)
    for name, trees in (("new", new), ("last", last)):
        model = train(tmp_path / name, "".join(trees), init=model.path)
    trees = [line.strip() for line in old[:10] + new[:10] + last]
    assert list(Grammar(model).logs(trees)) == pytest.approx(list(Grammar(both).logs(trees)))
    assert model["transitions"].sum() == both["transitions"].sum()
    if mode == "lm":
        text = [" ".join(read(tree).forms.tokens()) for tree in trees]
        ours, theirs = ([row["trigram"] for row in m.predict(text)] for m in (model, both))
        assert ours == pytest.approx(theirs)


def test_going_on_learns_what_is_new_and_keeps_the_rest(parser, sample, tmp_path):
    before, lines = (parser.path / "model.h5").read_bytes(), (sample / "train.mrg").read_text()
    new = "\n".join(relabelled(lines.splitlines()[:40]))
    tuned = train(tmp_path, new, init=parser.path, **{"data.test": sample / "dev.mrg"})
    assert "(AP (ART yon))" in tuned.predict(["yon farmer waits ."])[0]
    assert tuned.scores["test"]["f1"] > 90
    assert (tuned["weights"] == parser["weights"]).all()
    assert (parser.path / "model.h5").read_bytes() == before
    refusals = {"`mode`": {"mode": "lm"}, "data of init": {"data.test": sample / "train.mrg"}}
    for message, change in refusals.items():
        with pytest.raises(aiparse_hpc.InputError, match=message):
            train(tmp_path / "other", TINY, init=parser.path, **change)


def test_it_learns_the_sample(parser, sample, tmp_path):
    parser.predict_file(sample / "dev.mrg", tmp_path / "out")
    assert evaluate(sample / "dev.mrg", tmp_path / "out")["f1"] > 85


def test_every_sentence_keeps_its_tokens(parser, sample):
    long = (sample / "synthetic.eng").read_text().split()[:1200]
    sentences = [
        ["."],
        ["(", "[", ":)", "Ünseen", "十", "a\u00a0b"],
        long,
        ["the"] * 200,
        ["zq"] * 150,
    ]
    text = "".join(f"{' '.join(words)}\n\n" for words in sentences)
    result = run("aiparse", "predict", parser.path, "-", stdin=text)
    lines = result.stdout.split("\n")
    assert not any(lines[1::2])
    corpus = read(*lines).corpus
    sentences[1] = ["-LRB-", "[", ":-RRB-", "Ünseen", "十", "a b"]
    assert corpus.by_sentence(corpus["form"].tokens()) == sentences
    assert lines[4].count("(NP ") > 200
    assert "sentences parsed in pieces: " in result.stderr
    refused = run("aiparse", "predict", parser.path, "-", stdin="a\n" + "a " * 5001, status=2)
    assert "standard input:2: a sentence of 5,001 words" in refused.stderr


def test_given_tags_and_nbest_on_the_command_line(parser):
    settings = "search.tags=given", "search.nbest=3", "search.longest=3"
    text = "<s> the/NN 1/2/DT saw/_ it/ODD </s>"
    result = run("aiparse", "predict", parser.path, "-", *settings, stdin=text)
    assert result.stdout.endswith(")\n\n")
    for line in result.stdout.strip().split("\n"):
        log, tree = line.split("\t")
        assert float(log) < 0
        assert all(leaf in tree for leaf in ("(NN the)", "(DT 1/2)", "(ODD it)"))
    assert "does not know: 1" in result.stderr


def test_the_language_model_reports_perplexity_on_any_ranks(lm, sample):
    one, two = (run("aiparse", "predict", lm.path, sample / "dev.mrg", ranks=r) for r in (None, 2))
    assert (one.stdout, one.stderr) == (two.stdout, two.stderr)
    figures = {
        k: float(v.replace(",", "")) for k, v in (s.split(": ") for s in one.stderr.splitlines())
    }
    bits = -np.loadtxt(one.stdout.splitlines()).sum(0) / (figures["words"] + figures["sentences"])
    assert figures["perplexity of the mixture"] == pytest.approx(2 ** bits[2], abs=0.01)
    assert bits[2] < bits[1]


def test_a_word_with_a_space_survives_parsing_and_conversion(tmp_path):
    model = train(tmp_path, "(S (NP (N con mèo)) (VP (V ngủ trưa)))\n" * 3)
    vocabulary = Inventory.from_arrays(model.stages["charniak"]).vocabulary
    assert vocabulary.words[vocabulary.number("con mèo")] == "con_mèo"
    run("aiparse", "convert", "train.mrg", "-o", "a.conllu", cwd=tmp_path)
    assert (tmp_path / "a.conllu").read_text().startswith("1\tcon mèo\t")
    run("aiparse", "predict", "run", "a.conllu", "-o", "out.mrg", cwd=tmp_path)
    scores = evaluate(tmp_path / "train.mrg", tmp_path / "out.mrg")
    assert (scores["valid"], scores["f1"]) == (3, 100)


def test_chinese(tmp_path):
    model = train(tmp_path, CHINESE * 10)
    assert "Chinese head rules" in log_of(model)
    assert model["labels"].tolist().count("PU") == 2
    tree = "( (IP (NP (PN 他)) (VP (VV 喜欢) (NP (NN 朋友))) (PU 。)))"
    assert model.predict(["他 喜欢 朋友 。"]) == [tree]


@pytest.mark.parametrize("tree", ["(VROOT (S (N a) (V b)))", "(S (N a) (V b))", "(N a)"])
def test_any_top_label_and_a_label_only_in_dev(tmp_path, tree):
    (tmp_path / "dev.mrg").write_text("(S (NEW c))")
    model = train(tmp_path, f"{tree}\n" * 9, **{"data.dev": tmp_path / "dev.mrg"})
    assert model.predict([read(tree).forms.values]) == [tree]
    assert "guessed from the trees" in log_of(model)
    assert "lacks their labels: " in log_of(model)


def test_the_originals_parameter_files(tmp_path):
    files = {
        "terms.txt": "N 2\nV 4\nSTOP 1\nS1 0\n",
        "headInfo.txt": "1\nS NP\n2\n",
        "bugFix.txt": "( (FRAG (NP (N Task) (# #))))",
        "featInfo.m": "18\n1 t 0 0 |\n2 tu 1 1 |\n3 th 2 1 |\n--\n"
        "0 t 0 0 |\n1 u 2 1 2 |\n2 h 3 |\n--\nFactorPos",
    }
    (folder := tmp_path / "EN").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    inventory = Grammar(train(tmp_path, TINY, **{"data.parameters": folder})).inventory
    number = inventory.labels.names.index
    assert inventory.labels.classes[number("V")] == 4
    assert inventory.preference[number("S")].argmin() == number("NP")
    assert "FRAG" in inventory.labels.names
    assert [inventory.orders.describe(2, level) for level in (2, 3)] == [
        "p(m | t, u)",
        "p(m | t, h)",
    ]
    (folder / "featInfo.u").write_text(files["featInfo.m"])
    with pytest.raises(aiparse_hpc.InputError, match=r"featInfo\.u: level 2 uses variable 2"):
        train(tmp_path, TINY, **{"data.parameters": folder})


@pytest.mark.parametrize("job", ["charniak", "charniak-lm", "charniak-chinese"])
def test_the_jobs_run_on_the_sample(starter, tmp_path, job):
    run_file, sample = starter / f"jobs/{job}.yaml", starter / "sample"
    with pytest.raises(aiparse_hpc.InputError, match="does not exist"):
        aiparse_hpc.train(run_file, {"output": tmp_path}, quiet=True)
    data = {"data.train": sample / "train.mrg", "data.dev": sample / "dev.mrg", "data.limit": 50}
    assert aiparse_hpc.train(run_file, data | {"output": tmp_path}, quiet=True).predict(["a"])


def test_inspect_and_plot(lm, tmp_path):
    assert "p(h | u, t)" in json.dumps(
        json.loads(run("aiparse", "inspect", lm.path, "--json").stdout)
    )
    pytest.importorskip("matplotlib")
    run("aiparse", "plot", lm.path, "-k", "tree", "-o", tmp_path / "tree.svg")
    assert "<!-- NP -->" in (tmp_path / "tree.svg").read_text()


def test_accuracy_on_gum(real_data, tmp_path):
    gum = real_data / "brackets/gum"
    model = train(tmp_path, gum / "train.mrg.gz", **{"data.dev": gum / "dev.mrg.gz"})
    model.predict_file(gum / "dev.mrg.gz", tmp_path / "out")
    assert evaluate(gum / "dev.mrg.gz", tmp_path / "out")["f1"] > 84
