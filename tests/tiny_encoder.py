"""A pretrained encoder's folder in miniature, with random weights. It needs no transformers."""

import json

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

WIDTH, LAYERS = 32, 2
LETTERS = "abcdefghijklmnopqrstuvwxyz.,_"
MARKERS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"]


def write_tokeniser(folder, words):
    """The `words` are pieces of their own, and any other is spelt out. Returns the pieces."""
    pieces = [*MARKERS, *LETTERS, *(f"##{letter}" for letter in LETTERS), *words]
    pieces = list(dict.fromkeys(pieces))
    numbers = {piece: number for number, piece in enumerate(pieces)}
    tokeniser = Tokenizer(models.WordPiece(numbers, max_input_chars_per_word=1000))
    tokeniser.add_special_tokens(MARKERS)
    tokeniser.normalizer = normalizers.BertNormalizer()
    tokeniser.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokeniser.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    folder.mkdir(parents=True, exist_ok=True)
    tokeniser.save(str(folder / "tokenizer.json"))
    return pieces


def write_encoder(folder, text, kind="roberta", positions=34, width=WIDTH):
    """The words of `text` are pieces."""
    pieces = write_tokeniser(folder, sorted(set(text.lower().split())))
    config = {
        "model_type": kind,
        "vocab_size": len(pieces),
        "hidden_size": width,
        "intermediate_size": 2 * width,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 2,
        "hidden_act": "gelu",
        "max_position_embeddings": positions,
        "type_vocab_size": 1,
        "pad_token_id": 1,
    }
    (folder / "config.json").write_text(json.dumps(config))
    random, weights = np.random.default_rng(0), {}
    for name, rows in (("word", len(pieces)), ("position", positions), ("token_type", 1)):
        table = random.normal(0, 1 if name == "word" else 0.3, (rows, width))
        weights[f"embeddings.{name}_embeddings.weight"] = table.astype(np.float16)
    parts = {f"attention.self.{name}": (width, width) for name in ("query", "key", "value")} | {
        "attention.output.dense": (width, width),
        "attention.output.LayerNorm": (width,),
        "intermediate.dense": (2 * width, width),
        "output.dense": (width, 2 * width),
        "output.LayerNorm": (width,),
    }
    shapes = {f"encoder.layer.{n}.{k}": shape for n in range(LAYERS) for k, shape in parts.items()}
    for name, shape in (shapes | {"embeddings.LayerNorm": (width,)}).items():
        weights[f"{name}.weight"] = random.normal("Norm" in name, 0.1, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.1, shape[0])
    named = {f"{kind}.{name}": array.astype(np.float32) for name, array in weights.items()}
    save_file(named, folder / "model.safetensors", {"format": "pt"})
    return folder
