"""Pretrained encoders against transformers' own models, run on one window at a time."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from tiny_encoder import WIDTH, write_encoder, write_tokeniser
from tokenizers import Tokenizer

from aiparse_hpc.compiled.simd import HAS_BYTE_PRODUCTS
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.errors import InputError
from aiparse_hpc.neural.devices import choose_placement, placed_weights
from aiparse_hpc.neural.dropout import NO_DROPOUT, Dropout, draw_noise
from aiparse_hpc.neural.encoders import hub
from aiparse_hpc.neural.encoders.encoder import Batch
from aiparse_hpc.neural.encoders.loading import read_encoder
from aiparse_hpc.neural.encoders.pieces import Tokeniser
from aiparse_hpc.neural.encoders.pretrained import Pretrained
from aiparse_hpc.neural.encoders.vectors import ContextualVectors, read_for_vectors

TEXT = "the old miller grinds corn .\nrain\nwhen the river froze , the wheel stood still ."
PIECES = "the old corn rain when still"
SENTENCES = [line.split() for line in TEXT.splitlines()]
PLAIN = choose_placement("cpu", "float32")


@pytest.fixture(scope="module", params=["bert", "roberta", "modernbert"])
def folder(request, tmp_path_factory):
    """The last has no code of ours."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param != "modernbert":
        return write_encoder(folder, PIECES, request.param)
    pieces = write_tokeniser(folder, PIECES.split())
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 2}
    markers = {f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "cls", "sep")}
    config = transformers.ModernBertConfig(
        vocab_size=len(pieces), num_hidden_layers=2, mlp_dropout=0.1, **sizes, **markers
    )
    torch.manual_seed(0)
    model = transformers.ModernBertModel(config)
    for weights in model.parameters():
        weights.data = (weights.data + torch.randn_like(weights) / 5).half().float()
    model.save_pretrained(folder)
    return folder


def their_states(folder, words, model=None):
    """[layer, piece, unit] for one sentence, and each piece's word."""
    model = model or transformers.AutoModel.from_pretrained(folder)
    pieces = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(words, is_pretokenized=True)
    states = model(torch.tensor([pieces.ids]), output_hidden_states=True).hidden_states
    return torch.cat(states)[:, 1:-1], np.array(pieces.word_ids[1:-1])


def encoded(model, corpus, sentences, dropout=NO_DROPOUT, weights=None, pooling="ends"):
    encoder, batch = (
        Pretrained(model, PLAIN, pooling=pooling),
        Batch.of(corpus, np.array(sentences)),
    )
    words = encoder(weights or placed_weights(model, PLAIN), encoder.read(corpus), batch, dropout)
    return words.in_order(words.values)


@pytest.mark.parametrize(("pooling", "ends"), [("first", [0]), ("ends", [0, -1])])
def test_words_and_their_gradients_are_those_of_transformers(folder, pooling, ends):
    model, theirs = read_encoder(str(folder)), transformers.AutoModel.from_pretrained(folder)
    weights = {name: w.requires_grad_() for name, w in placed_weights(model, PLAIN).items()}
    found = encoded(model, Corpus.of(form=SENTENCES), range(3), weights=weights, pooling=pooling)
    by_sentence = (their_states(folder, words, theirs) for words in SENTENCES)
    pieces = (s[-1, owners == word] for s, owners in by_sentence for word in np.unique(owners))
    expected = torch.stack([own[ends].mean(0) for own in pieces])
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    (found[:, 0].sum() + expected[:, 0].sum()).backward()
    names = "encoder/0/inner/weights", "encoder.layer.0.intermediate.dense.weight"
    if names[0] not in weights:
        names = "encoder/layers.0.mlp.Wi.weight", "layers.0.mlp.Wi.weight"
    gradients = weights[names[0]].grad, theirs.get_parameter(names[1]).grad
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


@pytest.mark.parametrize("layers", [[0], [1], [0, 2]])
def test_frozen_vectors_are_means_over_pieces_and_layers(folder, layers):
    model = read_for_vectors(str(folder), layers)
    found = ContextualVectors(model, layers, precision="float32")(Corpus.of(form=SENTENCES))
    expected = [
        states[layers][:, owners == word].mean((0, 1)).detach()
        for states, owners in (their_states(folder, words) for words in SENTENCES)
        for word in np.unique(owners)
    ]
    np.testing.assert_allclose(found, np.stack(expected), atol=1e-4)


def test_dropout_is_the_same_however_a_batch_is_divided(folder):
    model, corpus = read_encoder(str(folder)), Corpus.of(form=SENTENCES)
    rates = {"encoder": 0.3, "masking": 0.3, "output": 0.1}
    noise = draw_noise(rates, WIDTH, np.random.default_rng(0), PLAIN)

    def part(*sentences):
        tokens = Batch.of(corpus, np.array(sentences)).tokens
        dropout = Dropout(noise, np.random.default_rng(1), corpus.tokens, tokens)
        return encoded(model, corpus, sentences, dropout)

    whole = part(0, 1, 2)
    torch.testing.assert_close(whole, torch.cat([part(0), part(1, 2)]), atol=1e-4, rtol=0)
    kept = whole != 0
    assert not torch.allclose(whole[kept] * 0.9, encoded(model, corpus, range(3))[kept], atol=0.1)


@pytest.mark.skipif(not HAS_BYTE_PRODUCTS, reason="this CPU lacks AVX-512 VNNI")
def test_a_quantised_encoder_is_near_the_exact_one_whatever_it_read_before(tmp_path):
    model = read_encoder(str(write_encoder(tmp_path, PIECES, width=256)))
    corpus, weights = Corpus.of(form=SENTENCES), placed_weights(model, PLAIN)

    def last_sentence(*before):
        encoder = Pretrained(model, PLAIN, pooling="ends")
        encoder.quantise(weights)
        for sentences in (*before, [2]):
            batch = Batch.of(corpus, np.array(sentences))
            words = encoder(weights, encoder.read(corpus), batch, NO_DROPOUT)
        return words.in_order(words.values)

    found, exact = last_sentence(), encoded(model, corpus, [2])
    assert 1e-3 < (found - exact).norm() / exact.norm() < 0.06
    assert torch.equal(found, last_sentence([0, 1]))


@pytest.fixture(scope="module")
def roberta(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("roberta"), PIECES)


@pytest.mark.parametrize("longest", [6, 7, 12, 33])
def test_each_piece_is_read_near_the_middle_of_a_window(roberta, longest):
    tokeniser = Tokeniser(read_encoder(str(roberta))["encoder/tokeniser"], longest)
    corpus = Corpus.of(form=[TEXT.split()[:size] for size in range(1, 18)])
    text, batch = tokeniser.read(corpus["form"]), Batch.of(corpus, np.arange(len(corpus)))
    windows = tokeniser.windows(text, batch)
    assert windows.lengths.max() == longest
    runs = np.split(windows.numbers, np.cumsum(windows.lengths)[:-1])
    library, rows = Tokenizer.from_file(str(roberta / "tokenizer.json")), iter(windows.rows)
    for words in corpus.by_sentence(corpus["form"].tokens()):
        pieces = library.encode(words, is_pretokenized=True, add_special_tokens=False).ids
        for place, row in zip(range(len(pieces)), rows, strict=False):
            opening, *run, closing = runs[np.searchsorted(np.cumsum(windows.lengths), row, "right")]
            before = windows.positions[row] - 1
            assert (opening, closing) == (0, 2)
            assert run == pieces[place - before :][: longest - 2]
            margin = (longest - 2) // 4 - 1
            assert before >= min(place, margin)
            assert len(run) - before > min(len(pieces) - 1 - place, margin)


def test_every_piece_of_a_masked_word_is_hidden(roberta):
    tokeniser = Tokeniser(read_encoder(str(roberta))["encoder/tokeniser"], 32)
    corpus = Corpus.of(form=[["the", "mill", "still"]])
    text, batch = tokeniser.read(corpus["form"]), Batch.of(corpus, np.arange(1))
    numbers = tokeniser.windows(text, batch, np.array([False, True, False])).numbers
    pieces = map(Tokenizer.from_file(str(roberta / "tokenizer.json")).id_to_token, numbers)
    assert list(pieces) == ["[CLS]", "the", *["[MASK]"] * 4, "still", "[SEP]"]


def test_words_without_a_piece_or_with_hundreds_get_vectors(roberta):
    words = ["\u00ad", "ab" * 400, "[SEP]", "\u200b", "_", "the"] * 30
    corpus, model = Corpus.of(form=[words, ["\u00ad"], ["_"]]), read_encoder(str(roberta))
    for vectors in (
        ContextualVectors(model, [2])(corpus),
        encoded(model, corpus, range(3)).numpy(),
    ):
        assert vectors.shape == (corpus.tokens, WIDTH)
        assert vectors.std(1).min() > 0.1
        np.testing.assert_allclose(vectors[-2], vectors[-1], atol=0.05)
    text = Pretrained(model, PLAIN).read(corpus)
    assert 2 not in text.numbers, "the word [SEP] became the marker"


def test_what_is_no_encoder_gets_one_clear_error(roberta, tmp_path, monkeypatch):
    def refusal(name):
        with pytest.raises(InputError, match=r"^encoder\.name") as caught:
            read_encoder(str(name))
        assert "\n" not in str(caught.value)
        return str(caught.value)

    assert "is not a folder" in refusal(tmp_path / "absent")
    folder = shutil.copytree(roberta, tmp_path / "encoder")
    config = json.loads((folder / "config.json").read_text())
    remote = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Own"}}
    (folder / "config.json").write_text(json.dumps(config | remote))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "cannot serve" in refusal(folder)
    assert not (tmp_path / "ran").exists()
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").unlink()
    assert "cannot serve" in refusal(folder)
    (folder / "model.safetensors").write_bytes(b"cut short")
    assert "cannot serve" in refusal(folder)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "pickle" in refusal(folder)

    def unreachable(*arguments, **options):
        raise ConnectionError("no route")

    monkeypatch.setattr(hub, "_snapshot", unreachable)
    assert "aiparse doctor" in refusal("someone/encoder")
    monkeypatch.setattr(hub, "find_spec", lambda name: name == "torch")
    assert "transformers, the `neural` extra" in refusal(roberta)


def test_a_real_encoder_from_the_hub(real_data):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        folder = hub.fetch_encoder(name)
    except InputError as error:
        pytest.skip(str(error))
    model, words = read_for_vectors(name, [2]), SENTENCES[0]
    assert len(model["encoder/revision"][0]) == 40
    found = ContextualVectors(model, [2], precision="float32")(Corpus.of(form=[words]))
    theirs = transformers.AutoModel.from_pretrained(folder)
    pieces = transformers.AutoTokenizer.from_pretrained(folder)(
        " ".join(words), return_tensors="pt"
    )
    expected = theirs(**pieces, output_hidden_states=True).hidden_states[2][0, 1:4]
    np.testing.assert_allclose(found[:3], expected.detach(), atol=0.01)
