"""The LSTM, attention, the optimiser and matrix products, and the CoNLL scanner.

Sizes are those of the defaults. Run it from the folder above: `python -m fast_paths.neural`.
"""

import gzip
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import harness
import numpy as np
import torch
from numba import float32, njit
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.formats.fields import Fields
from aiparse_hpc.neural.batches import padded_rows
from aiparse_hpc.neural.devices import choose_placement
from aiparse_hpc.neural.encoders.attention import attention_within, library_attention
from aiparse_hpc.neural.encoders.quantised import QuantisedLinear
from aiparse_hpc.neural.lstm import Packing, packed_bilstm
from aiparse_hpc.neural.optimiser import ShardedOptimiser
from aiparse_hpc.neural.settings import OptimiserSettings
from aiparse_hpc.parallel.world import World

RANDOM = np.random.default_rng(0)
WEIGHTS = 3_700_000


def compare_layers(name: str, lengths: np.ndarray, units: int, inputs: int) -> list[harness.Row]:
    packing, library = Packing.of(lengths), torch.nn.LSTM(inputs, units, bidirectional=True)
    x = torch.randn(len(packing.items), inputs, requires_grad=True)
    shapes = (2, 4 * units, inputs), (2, 4 * units, units), (2, 4 * units)
    weights = [(0.05 * torch.randn(shape)).requires_grad_() for shape in shapes]
    sizes = torch.from_numpy(np.diff(packing.starts))
    layers = (
        (lambda: packed_bilstm(x, packing, *weights), weights),
        (lambda: library(PackedSequence(x[: lengths.sum()], sizes))[0].data, library.parameters()),
    )

    return compare_uses(name, x, layers)


def learn(layer: Callable[[], torch.Tensor], leaves: list[torch.Tensor]) -> None:
    outputs = layer()
    torch.autograd.grad(outputs, leaves, torch.ones_like(outputs))


def compare_uses(name: str, x: torch.Tensor, layers) -> list[harness.Row]:
    """`layers` are ours and the library's, each with its weights."""
    training = [partial(learn, layer, [x, *leaves]) for layer, leaves in layers]
    parsing = [torch.no_grad()(layer) for layer, _ in layers]
    return [
        harness.compare(f"{name}, training", *training),
        harness.compare(f"{name}, parsing", *parsing),
    ]


def lstm(_: Path) -> Iterator[harness.Row]:
    """Our layer against `torch.nn.LSTM` on a packed sequence."""
    for tokens in (200, 1500):
        lengths = RANDOM.gamma(2, 8, tokens // 16).astype(int) + 1
        yield from compare_layers(f"LSTM over {tokens:,} tokens", lengths, 192, 384)
    yield from compare_layers("LSTM over 500 spellings", RANDOM.integers(1, 12, 500), 32, 32)


def encoder(_: Path) -> Iterator[harness.Row]:
    """The parts of one layer of roberta-base, in the precision that suits this CPU."""
    dtype, lengths = choose_placement("cpu", "auto").dtype, RANDOM.gamma(2, 11, 48).astype(int) + 3
    rows = len(padded_rows(np.arange(lengths.sum())))
    stacked, x = (torch.randn(rows, width).to(dtype) for width in (3 * 768, 768))
    ways = (within(lengths, 12, x) for within in (attention_within, library_attention))
    layers = [(partial(attend, stacked.requires_grad_()), []) for attend in ways]
    yield from compare_uses("Attention", stacked, layers)
    weights = torch.randn(3072, 768).to(dtype), torch.randn(3072).to(dtype)
    products = partial(QuantisedLinear(*weights, x), x), partial(functional.linear, x, *weights)
    yield harness.compare("A product in 8 bits", *products)


@njit(error_model="numpy")
def adamw_in_one_pass(weights, gradient, momentum, squares, average):
    for i in range(len(weights)):
        momentum[i] = float32(0.9) * momentum[i] + float32(0.1) * gradient[i]
        squares[i] = float32(0.98) * squares[i] + float32(0.02) * gradient[i] * gradient[i]
        change = momentum[i] / (np.sqrt(squares[i]) + float32(1e-8)) + float32(0.05) * weights[i]
        weights[i] -= float32(0.003) * change
        average[i] += float32(0.1) * (weights[i] - average[i])


def optimiser(_: Path) -> Iterator[harness.Row]:
    """One kernel for the whole update, which is not used, against PyTorch's fused AdamW."""
    arrays = RANDOM.random((5, WEIGHTS), np.float32) / 1000
    placement = choose_placement("cpu", "float32")
    settings = OptimiserSettings()
    library = ShardedOptimiser(
        World(), settings, {"w": arrays[0]}, placement, lambda _: settings.rate
    )
    gradient, buffer = torch.from_numpy(arrays[1].copy()), torch.from_numpy(arrays[1])

    def by_hand() -> None:
        buffer.copy_(gradient).dot(buffer)
        adamw_in_one_pass(*arrays)

    def by_library() -> None:
        library.leaves["w"].backward(gradient)
        library.step(100, epoch=0)

    yield harness.compare("AdamW with clipping and averaging", by_hand, by_library)


def products(_: Path) -> Iterator[harness.Row]:
    """NumPy's BLAS, which is not used, against PyTorch's, for a layer's three large products."""
    tensors = torch.randn(1504, 384), torch.randn(1536, 384), torch.randn(1504, 1536)

    def multiply(x, weights, gradients):
        return x @ weights.T, gradients @ weights, gradients.T @ x

    by_numpy = partial(multiply, *(tensor.numpy() for tensor in tensors))
    yield harness.compare("Matrix products", by_numpy, partial(multiply, *tensors))


def scanner(_: Path) -> Iterator[harness.Row]:
    """`Fields` against `str.split`, for some or all of the columns of EWT's dev file."""
    text = gzip.decompress(harness.data("ud/en_ewt/dev.conllu.gz").read_bytes()).decode()

    def scan(wanted: list[int]) -> list[Column]:
        fields = Fields(text)
        lines = np.flatnonzero(~np.isin(fields.first_bytes, list(b"\n#")))
        return [fields.column(lines, field) for field in wanted]

    def split(wanted: list[int]) -> list[Column]:
        lines = [line for line in text.split("\n") if line and line[0] != "#"]
        cells = "\t".join(lines).split("\t")
        return [Column.of(cells[field::10]) for field in wanted]

    for wanted in ([0, 1], [0, 1, 3, 4, 6, 7], list(range(10))):
        yield harness.compare(
            f"{len(wanted)} CoNLL columns", partial(scan, wanted), partial(split, wanted)
        )


if __name__ == "__main__":
    harness.main(
        lstm=lstm, encoder=encoder, optimiser=optimiser, products=products, scanner=scanner
    )
