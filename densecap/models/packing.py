"""Faster stand-ins for the linear layers of a network that is no longer trained.

They use the oneDNN kernels that PyTorch's own compiler emits on x86, without needing a compiler.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from densecap.system.devices import cpu_has, has_onednn


def pack_linears(network: nn.Module, int8: bool = False) -> None:
    """Replace every linear layer below `network`, where the processor gains from it."""
    for name, child in network.named_children():
        if type(child) is nn.Linear:
            setattr(network, name, packed(child, int8))
        else:
            pack_linears(child, int8)


def pack_encoder(encoder: Any, int8: bool) -> None:
    """For a transformer of SigLIP's kind."""
    pack_linears(encoder, int8)
    if int8:  # the exact GELU has the faster kernel, and differs by less than 8 bits do
        for layer in encoder.layers:
            layer.mlp.activation_fn = nn.GELU()


def packed(linear: nn.Linear, int8: bool = False) -> nn.Module:
    """The operators are private to torch, so each kind is tried before it is trusted."""
    weight = linear.weight
    for kind in (Int8Linear, PackedLinear)[not int8 :]:
        if has_onednn(weight.device) and _works(kind, weight.dtype):
            return kind(linear)
    return linear


@cache
def _works(kind: Callable[[nn.Linear], nn.Module], dtype: torch.dtype) -> bool:
    with torch.random.fork_rng(devices=[]), torch.no_grad(), suppress(Exception):
        linear, x = nn.Linear(64, 64, dtype=dtype), torch.rand(2, 64, dtype=dtype)
        return torch.allclose(kind(linear)(x), linear(x), atol=0.05)
    return False


class PackedLinear(nn.Module):
    """The weights are put in the kernel's order once, rather than at every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach())
        self.bias = linear.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")


class Int8Linear(nn.Module):
    """Each row of the weights and of the input has its own scale, so an outlier spoils no other."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach().to(torch.float32, copy=True)
        # Without VNNI, pairs of products are summed in 16 bits, which 8-bit weights overflow.
        levels = 127 if cpu_has("vnni") else 63
        self.scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp(min=1e-12) / levels
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        whole = weight.div_(self.scales[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(whole, None)
        self.bias = linear.weight.new_zeros(1) if linear.bias is None else linear.bias

    def forward(self, x: Tensor) -> Tensor:
        whole, step = _as_bytes(x)
        weights = self.packed, self.scales, self.zeros
        product = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 128, *weights, None, 1.0, 0, x.dtype, "none", [], ""
        )
        return torch.addcmul(self.bias, product, step, out=product)


def _as_bytes(x: Any) -> tuple[Tensor, Tensor]:
    """With each row's step. Kept on the tensor, as queries, keys and values all read the same."""
    if not hasattr(x, "as_bytes"):
        step = x.abs().amax(dim=-1, keepdim=True).clamp(min=1e-12) / 126
        # The fast kernels take unsigned bytes; flipping the top bit adds the zero point, 128.
        x.as_bytes = (x / step).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(128), step
    return x.as_bytes
