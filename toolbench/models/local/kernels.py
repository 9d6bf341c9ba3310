"""Faster matrix products on x86 processors.

PyTorch sends float32 products to MKL, which leaves AMD's wide vector units idle. oneDNN ships in the same wheel and
uses them on every make.
"""

import platform
from typing import Any

import torch


def _product(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    return torch.nn.functional.linear(rows.contiguous().to_mkldnn(), weight, bias).to_dense()


class _FrozenProduct(torch.autograd.Function):
    """For a layer that is not trained itself, but passes gradients on to adapters below it."""

    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, layer: "_OneDnnLinear") -> torch.Tensor:
        ctx.layer = layer
        return _product(rows.detach(), layer.weight, layer.bias)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _product(gradient, ctx.layer.weight.T.contiguous()), None


class _OneDnnLinear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not torch.is_grad_enabled():
            return _product(input, self.weight, self.bias)
        if self.weight.requires_grad:
            return super().forward(input)
        output: torch.Tensor = _FrozenProduct.apply(input, self)  # type: ignore[no-untyped-call]
        return output


def use_onednn(network: torch.nn.Module) -> None:
    if platform.machine().lower() not in ("x86_64", "amd64") or not torch.backends.mkldnn.is_available():
        return
    for module in network.modules():
        if type(module) is torch.nn.Linear and module.weight.is_cpu and module.weight.dtype == torch.float32:
            module.__class__ = _OneDnnLinear
