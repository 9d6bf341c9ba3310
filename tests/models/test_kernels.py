"""The fast products, against plain ones in double precision."""

import pytest
import torch

from toolbench.models.local import kernels


@pytest.mark.parametrize("has_bfloat16", [kernels.has_bfloat16(), False], ids=["this processor", "one without"])
@pytest.mark.parametrize("most_kept", [0, 2**30], ids=["large", "small"])
def test_bfloat16_products_and_gradients_are_right_to_their_rounding(monkeypatch, has_bfloat16, most_kept):
    monkeypatch.setattr(kernels, "has_bfloat16", lambda: has_bfloat16)
    monkeypatch.setattr(kernels, "_MOST_KEPT", most_kept)
    torch.manual_seed(0)
    layer = torch.nn.Linear(96, 80, dtype=torch.bfloat16).requires_grad_(False)
    rows = torch.randn(1, 7, 96).bfloat16().requires_grad_()
    above = torch.randn(1, 7, 80).bfloat16()

    kernels.use_onednn(layer)
    with torch.autocast("cpu", torch.bfloat16):
        output = layer(rows.float())
    [gradient] = torch.autograd.grad(output, rows, above)

    weight = layer.weight.double()
    expected = [rows.double() @ weight.T + layer.bias.double(), above.double() @ weight]
    assert output.dtype == torch.bfloat16
    torch.testing.assert_close([output.double(), gradient.double()], expected, rtol=2**-8, atol=1e-5)
