"""Faster matrix products on x86 processors.

PyTorch sends float32 products to MKL, which leaves AMD's wide vector units idle. oneDNN ships in the same wheel and
uses them on every make.
"""

import platform

import torch


class _OneDnnLinear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if torch.is_grad_enabled():
            return super().forward(input)
        return torch.nn.functional.linear(input.to_mkldnn(), self.weight, self.bias).to_dense()


def use_onednn(network: torch.nn.Module) -> None:
    if platform.machine().lower() not in ("x86_64", "amd64") or not torch.backends.mkldnn.is_available():
        return
    for module in network.modules():
        if type(module) is torch.nn.Linear and module.weight.is_cpu and module.weight.dtype == torch.float32:
            module.__class__ = _OneDnnLinear
