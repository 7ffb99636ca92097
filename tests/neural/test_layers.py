"""The LSTM against PyTorch's own, and dropout."""

import numpy as np
import pytest
import torch

from aiparse_hpc.neural.devices import choose_placement
from aiparse_hpc.neural.dropout import Dropout, draw_noise
from aiparse_hpc.neural.lstm import Packing, library_bilstm, packed_bilstm


@pytest.mark.parametrize("units", [5, 16, 80])
@pytest.mark.parametrize(
    ("dtype", "limit"),
    [(torch.float32, 1e-5), pytest.param(torch.bfloat16, 0.03, marks=pytest.mark.lanes)],
)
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
