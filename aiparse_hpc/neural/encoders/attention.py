"""Self-attention (Vaswani et al. 2017) within windows that lie end to end.

    P = softmax(Q K' / sqrt(size)),  O = P V
    dV = P' dO,  dP = dO V',  dS = P (dP - the row sums of P dP) / sqrt(size)
    dQ = dS K,  dK = dS' Q

Sentences are so short that PyTorch's own attention spends a fifth of a CPU's training time on a
hundredth of its arithmetic. It serves GPUs, and heads that do not fill the kernels' registers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.compiled.simd import WIDTH, exp, fma, largest, load, maximum, splat, store, total
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.neural.batches import length_groups, padded_rows, places_in
from aiparse_hpc.neural.devices import as_array, on_device_of
from aiparse_hpc.neural.panels import PANEL_COLUMNS, add_products, load_four, store_four

# From each row's queries, keys and values to what it reads. Rows of padding may follow the windows.
Attention = Callable[[Tensor], Tensor]


def attention_within(lengths: np.ndarray, heads: int, like: Tensor) -> Attention:
    """For windows of these lengths, and for results of the width and the device of `like`."""
    if like.is_cpu and like.shape[1] // heads % PANEL_COLUMNS == 0:
        return partial(_Attention.apply, offsets_of(lengths), heads)
    return library_attention(lengths, heads, like)


def library_attention(lengths: np.ndarray, heads: int, like: Tensor) -> Attention:
    """Windows of about one length are padded to a rectangle."""
    groups = list(length_groups(lengths))
    slots = on_device_of(like, np.hstack([group.items.ravel() for group in groups]))
    masks = [on_device_of(like, group.is_real[:, None, None]) for group in groups]
    places = on_device_of(like, padded_rows(places_in(groups)))

    def attend(stacked: Tensor) -> Tensor:
        parts, results = stacked.index_select(0, slots).split([m.numel() for m in masks]), []
        for part, mask in zip(parts, masks, strict=True):
            by_head = part.view(len(mask), mask.shape[-1], 3, heads, -1)
            queries, keys, values = (one.transpose(1, 2) for one in by_head.unbind(2))
            read = functional.scaled_dot_product_attention(queries, keys, values, mask)
            results.append(read.transpose(1, 2).reshape(len(part), -1))
        return torch.cat(results).index_select(0, places)

    return attend


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, offsets: np.ndarray, heads: int, stacked: Tensor) -> Tensor:
        read = stacked.new_empty(len(stacked), stacked.shape[1] // 3)
        read[offsets[-1] :] = 0
        _forward(offsets, heads, as_array(stacked), as_array(read))
        context.save_for_backward(stacked)
        context.windows = offsets, heads
        return read

    @staticmethod
    def backward(context: Any, d_read: Tensor) -> tuple[None, None, Tensor]:
        (stacked,), (offsets, heads) = context.saved_tensors, context.windows
        d_stacked = torch.empty_like(stacked)
        d_stacked[offsets[-1] :] = 0
        _backward(offsets, heads, *map(as_array, (stacked, d_read.contiguous(), d_stacked)))
        return None, None, d_stacked


@jit
def _forward(offsets: np.ndarray, heads: int, stacked: np.ndarray, read: np.ndarray) -> None:
    width, size = read.shape[1], read.shape[1] // heads
    for window in range(len(offsets) - 1):
        rows = slice(offsets[window], offsets[window + 1])
        own, p = stacked[rows], _square(rows.stop - rows.start)
        for query in range(0, width, size):
            _probabilities(own, query, size, p)
            _mix(p, own, query + 2 * width, size, read[rows], query)


@jit
def _backward(
    offsets: np.ndarray, heads: int, stacked: np.ndarray, d_read: np.ndarray, d_stacked: np.ndarray
) -> None:
    """P is found again, since for long windows it would outweigh all else that is kept."""
    width, size = d_read.shape[1], d_read.shape[1] // heads
    for window in range(len(offsets) - 1):
        rows = slice(offsets[window], offsets[window + 1])
        own, d_own, d_out = stacked[rows], d_stacked[rows], d_read[rows]
        p, d_s = _square(len(own)), _square(len(own))
        for query in range(0, width, size):
            key, value = query + width, query + 2 * width
            _probabilities(own, query, size, p)
            _mix(p.T, d_out, query, size, d_own, value)
            _dots(d_out, query, own, value, size, d_s)
            _through_softmax(p, size**-0.5, d_s)
            _mix(d_s, own, key, size, d_own, query)
            _mix(d_s.T, own, query, size, d_own, key)


@jit
def _square(length: int) -> np.ndarray:
    return np.zeros((length, -(-length // WIDTH) * WIDTH), np.float32)


@inner
def _probabilities(stacked: np.ndarray, query: int, size: int, p: np.ndarray) -> None:
    """P of the head whose queries start in the column `query`."""
    _dots(stacked, query, stacked, query + stacked.shape[1] // 3, size, p)
    p[:, len(p) :] = -np.inf
    columns, scale = range(0, p.shape[1], WIDTH), splat(size**-0.5)
    for row in range(len(p)):
        highest, sums = load(p, row, 0), splat(0.0)
        for column in columns:
            highest = maximum(highest, load(p, row, column))
        shift = splat(largest(highest))
        for column in columns:
            powers = exp((load(p, row, column) - shift) * scale)
            store(p, row, column, powers)
            sums += powers
        share = splat(1 / total(sums))
        for column in columns:
            store(p, row, column, load(p, row, column) * share)
    # What `exp` leaves there is so small that its products would be denormal, and slow.
    p[:, len(p) :] = 0


@inner
def _through_softmax(p: np.ndarray, scale: float, d: np.ndarray) -> None:
    """Turn dP into dS."""
    columns = range(0, p.shape[1], WIDTH)
    for row in range(len(p)):
        sums = splat(0.0)
        for column in columns:
            sums = fma(load(p, row, column), load(d, row, column), sums)
        mean = splat(total(sums))
        for column in columns:
            change = load(p, row, column) * (load(d, row, column) - mean)
            store(d, row, column, change * splat(scale))


@inner
def _dots(a: np.ndarray, at: int, b: np.ndarray, bt: int, size: int, out: np.ndarray) -> None:
    """`out = a[:, at : at + size] @ b[:, bt : bt + size].T`."""
    out[:] = 0
    for shift in range(0, size, PANEL_COLUMNS):
        for row in range(len(a)):
            x = load_four(a, row, at + shift, WIDTH)
            for other in range(len(b)):
                y = load_four(b, other, bt + shift, WIDTH)
                out[row, other] += total(
                    fma(x[0], y[0], x[1] * y[1]) + fma(x[2], y[2], x[3] * y[3])
                )


@inner
def _mix(shares: np.ndarray, b: np.ndarray, bt: int, size: int, out: np.ndarray, at: int) -> None:
    """`out[:, at : at + size] = shares @ b[:, bt : bt + size]`."""
    zero = splat(0.0)
    for shift in range(0, size, PANEL_COLUMNS):
        for row in range(len(b)):
            sums = (zero, zero, zero, zero)
            for other in range(len(b)):
                y = load_four(b, other, bt + shift, WIDTH)
                sums = add_products(shares, splat(shares[row, other]), y, sums)
            store_four(out, row, at + shift, WIDTH, sums)
