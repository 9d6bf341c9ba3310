"""Faster matrix products on x86 processors.

PyTorch sends float32 products to MKL, which leaves AMD's wide vector units idle. oneDNN ships in the same wheel and
uses them on every make.
"""

import platform
from functools import cached_property
from typing import Any

import torch

_ROWS = 256  # that the layout is chosen for
_PRIVATE_OPERATIONS = ("_linear_pointwise", "_reorder_linear_weight")  # which a later torch may drop
_MOST_KEPT = 2**30  # parameters; above that, a second copy of the weights costs more memory than it is worth


class _OneDnnLinear(torch.nn.Linear):
    """A layer whose weights no longer change. Putting them in oneDNN's layout takes as long as a product of 8 rows."""

    keeps_layout: bool
    product_dtype: torch.dtype  # float32 for half-precision weights too, where the processor has nothing faster

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        rows = input.to(self.weight.dtype)
        if not rows.requires_grad:
            return self.times(rows)
        output: torch.Tensor = _Product.apply(rows, self)  # type: ignore[no-untyped-call]
        return output

    def times(self, rows: torch.Tensor) -> torch.Tensor:
        weight = self._forwards if self.keeps_layout else self.weight.to(self.product_dtype)
        bias = None if self.bias is None else self.bias.to(self.product_dtype)
        return product(rows.to(self.product_dtype), weight, bias).to(rows.dtype)

    def times_transposed(self, rows: torch.Tensor) -> torch.Tensor:
        weight = self._backwards if self.keeps_layout else self._transposed()
        return product(rows.to(self.product_dtype), weight, None).to(rows.dtype)

    def _transposed(self) -> torch.Tensor:
        return self.weight.T.to(self.product_dtype).contiguous()

    @cached_property
    def _forwards(self) -> Any:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.to(self.product_dtype), _ROWS)

    @cached_property
    def _backwards(self) -> Any:
        return torch.ops.mkldnn._reorder_linear_weight(self._transposed(), _ROWS)


class _Product(torch.autograd.Function):
    """Passes gradients on to the adapters below a frozen layer."""

    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, layer: _OneDnnLinear) -> torch.Tensor:
        ctx.layer = layer
        return layer.times(rows.detach())

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return ctx.layer.times_transposed(gradient), None


def product(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`rows` times the transpose of `weight`."""
    output: torch.Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return output


def use_onednn(network: torch.nn.Module) -> None:
    """For the layers that are frozen."""
    if not has_onednn():
        return

    is_small = sum(value.numel() for value in network.parameters()) <= _MOST_KEPT
    for module in network.modules():
        if type(module) is not torch.nn.Linear:
            continue
        weight = module.weight
        if weight.is_cpu and weight.dtype in (torch.float32, torch.bfloat16) and not weight.requires_grad:
            module.__class__ = _OneDnnLinear
            vars(module)["keeps_layout"] = is_small
            vars(module)["product_dtype"] = weight.dtype if has_bfloat16() else torch.float32


def has_bfloat16() -> bool:
    """Whether this processor multiplies bfloat16 itself, which is twice as fast as float32 or more."""
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def has_wide_vectors() -> bool:
    """Without them, MKL is as fast as oneDNN."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def has_onednn() -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    if not is_x86 or not torch.backends.mkldnn.is_available():
        return False
    return all(hasattr(torch.ops.mkldnn, name) for name in _PRIVATE_OPERATIONS)
