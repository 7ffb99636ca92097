"""The LSTM, attention and 8-bit products against PyTorch's own, and dropout."""

import numpy as np
import pytest
import torch

from aiparse_hpc.neural.devices import choose_placement
from aiparse_hpc.neural.dropout import Dropout, draw_noise
from aiparse_hpc.neural.encoders.attention import attention_within, library_attention
from aiparse_hpc.neural.encoders.quantised import QuantisedLinear
from aiparse_hpc.neural.lstm import Packing, library_bilstm, packed_bilstm

in_both_precisions = pytest.mark.parametrize(
    ("dtype", "limit"),
    [(torch.float32, 1e-5), pytest.param(torch.bfloat16, 0.03, marks=pytest.mark.lanes)],
)


@pytest.mark.parametrize("units", [5, 16, 80])
@in_both_precisions
def test_the_layer_and_its_gradient_match_pytorchs_lstm(units, dtype, limit):
    torch.manual_seed(units)
    lengths, reference = np.array([3, 9, 1, 9, 4, 2]), torch.nn.LSTM(7, units, bidirectional=True)
    packing, x = Packing.of(lengths), torch.randn(28, 7, requires_grad=True)
    names = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")
    stacked = [torch.stack([getattr(reference, n + d) for d in ("", "_reverse")]) for n in names]
    weights = [stacked[0], stacked[1], stacked[2] + stacked[3]]
    expected = torch.cat([reference(sentence)[0] for sentence in x.split(lengths.tolist())])
    direction, leaves = torch.randn_like(expected), [x, *reference.parameters()]

    def results(outputs):
        return outputs, *torch.autograd.grad((outputs * direction).sum(), leaves, retain_graph=True)

    for layer, kind in ((packed_bilstm, dtype), (library_bilstm, torch.float32)):
        ours = layer(x[packing.items].to(kind), packing, *(w.to(kind) for w in weights))
        for found, truth in zip(
            results(ours[packing.rows].float()), results(expected), strict=True
        ):
            assert (found - truth).abs().max() <= limit * truth.abs().max()


@pytest.mark.parametrize("size", [64, 128])
@pytest.mark.parametrize("within", [attention_within, library_attention])
@in_both_precisions
def test_attention_and_its_gradient_follow_the_definition(within, size, dtype, limit):
    torch.manual_seed(size)
    lengths, heads = [3, 17, 1, 32, 5], 3
    stacked = torch.randn(64, 3 * heads * size).to(dtype).requires_grad_()
    rows, expected = sum(lengths), []
    for window in stacked[:rows].double().split(lengths):
        queries, keys, values = window.view(len(window), 3, heads, size).permute(1, 2, 0, 3)
        read = (queries @ keys.mT / size**0.5).softmax(2) @ values
        expected.append(read.transpose(0, 1).flatten(1))
    expected = torch.cat(expected)
    found = within(np.array(lengths), heads, expected)(stacked)
    assert len(found) == len(stacked)
    assert found.isfinite().all()
    direction = torch.randn_like(expected)
    gradients = [
        torch.autograd.grad(x[:rows].double(), stacked, direction)[0] for x in (found, expected)
    ]
    for ours, truth in ((found[:rows], expected), gradients):
        assert (ours - truth).abs().max() <= limit * truth.abs().max()


@pytest.mark.lanes
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_bytes_keep_a_product_within_two_percent_beside_a_huge_unit(dtype):
    torch.manual_seed(0)
    weights, bias, x = (torch.randn(shape).to(dtype) for shape in ((48, 256), (48,), (90, 256)))
    x[:, 7] = 100 + 5 * x[:, 7]
    weights[:, 7] /= 100
    layer = QuantisedLinear(weights, bias, typical=x[:50])
    found, expected = layer(x[50:]), x[50:].double() @ weights.double().T + bias
    assert (found - expected).norm() < 0.02 * expected.norm()
    assert torch.equal(layer(x[60:61]), found[10:11])


def test_a_tokens_mask_does_not_depend_on_the_tokens_beside_it():
    placement = choose_placement("cpu", "float32")
    noise = draw_noise({"units": 0.25}, 200, np.random.default_rng(0), placement)

    def masks(tokens):
        dropout = Dropout(noise, np.random.default_rng(1), batch_tokens=50, tokens=tokens)
        return dropout.units("units", torch.ones(len(tokens), 200)).numpy()

    whole, part = masks(np.arange(50)), np.array([31, 2, 17])
    np.testing.assert_array_equal(masks(part), whole[part])
    assert (whole == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert whole.mean() == pytest.approx(1, abs=0.03)
