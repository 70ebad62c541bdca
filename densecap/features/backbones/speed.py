"""The same network with fewer passes over memory, which is what a ResNet waits for on a CPU."""

import operator
import platform
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from densecap.devices import Compute

CONVOLUTIONS = (nn.Conv2d, nn.Conv3d)
NORMS = (nn.BatchNorm2d, nn.BatchNorm3d)


def accelerate(network: nn.Module, compute: Compute) -> nn.Module:
    """Ready `network`, which is used up, for channels-last input in `compute`'s type."""
    try:
        traced = fx.symbolic_trace(network.eval().requires_grad_(False))
    except Exception:  # a forward that branches on its input fails in a way of its own
        return network.to(compute.device, compute.dtype)
    _fold_norms(traced)
    traced.to(compute.device, compute.dtype)
    for module in traced.modules():
        if isinstance(module, CONVOLUTIONS):
            module.weight.data = channels_last(module.weight.data)
    if compute.device.type == "cpu" and _has_fused_kernels(compute.dtype):
        _fuse_activations(traced)
    traced.delete_all_unused_submodules()
    traced.recompile()
    return traced


def channels_last(tensor: Tensor) -> Tensor:
    layout = torch.channels_last if tensor.ndim == 4 else torch.channels_last_3d
    return tensor.contiguous(memory_format=layout)


class FusedConvolution(nn.Module):
    """A convolution, then a shortcut's sum and a ReLU where given, as one oneDNN kernel."""

    def __init__(self, convolution: nn.Conv2d, relu: bool) -> None:
        super().__init__()
        self.activation = "relu" if relu else "none"
        self.bias = convolution.bias
        self.weight = convolution.weight.data
        self.geometry = (
            convolution.padding,
            convolution.stride,
            convolution.dilation,
            convolution.groups,
        )
        self.packed: Tensor | None = None

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        kernels = torch.ops.mkldnn
        if self.packed is None:  # the best order of the weights depends on the input's shape
            self.packed = kernels._reorder_convolution_weight(self.weight, *self.geometry, x.shape)
        operands = (self.packed, self.bias, *self.geometry)
        if shortcut is None:
            return kernels._convolution_pointwise(x, *operands, self.activation, [], "")
        return kernels._convolution_pointwise_.binary(
            shortcut, x, *operands, "add", 1.0, self.activation, [], ""
        )


def _has_fused_kernels(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available() or platform.machine() not in ("x86_64", "AMD64"):
        return False
    return dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()


def _fold_norms(network: fx.GraphModule) -> None:
    for node in list(network.graph.nodes):
        if type(_module(node)) is nn.Identity:
            _bypass(node, node.args[0])
    for node in list(network.graph.nodes):
        convolution, after = _module(node), _only_user(node)
        if type(convolution) in CONVOLUTIONS and after and type(_module(after)) in NORMS:
            _replace_module(node, fuse_conv_bn_eval(convolution, _module(after)))
            _bypass(after, node)


def _fuse_activations(network: fx.GraphModule) -> None:
    order = {node: position for position, node in enumerate(network.graph.nodes)}
    for node in reversed(order):  # so that a sum goes to the later of two convolutions
        convolution = _module(node)
        if type(convolution) is not nn.Conv2d or convolution.padding_mode != "zeros":
            continue
        if isinstance(convolution.padding, str):
            continue
        after = _only_user(node)
        if after and (shortcut := _shortcut(node, after, order)):
            after.prepend(node)
            node.args = (*node.args, shortcut)
            _bypass(after, node)
            after = _only_user(node)
        relu = type(_module(after)) is nn.ReLU
        if after and relu:
            _bypass(after, node)
        _replace_module(node, FusedConvolution(convolution, relu))


def _shortcut(node: fx.Node, total: fx.Node, order: dict[fx.Node, int]) -> fx.Node | None:
    """What a residual block adds to `node`, if the kernel may write the sum over it."""
    if total.target is not operator.add or type(_module(_only_user(total))) is not nn.ReLU:
        return None
    others = [operand for operand in total.all_input_nodes if operand is not node]
    if len(others) != 1 or others[0] in node.all_input_nodes or others[0].op != "call_module":
        return None
    return others[0] if all(order[user] <= order[total] for user in others[0].users) else None


def _module(node: fx.Node | None) -> Any:
    """The module that `node` calls, if it calls one."""
    if node is None or node.op != "call_module" or node.graph.owning_module is None:
        return None
    return node.graph.owning_module.get_submodule(str(node.target))


def _replace_module(node: fx.Node, module: nn.Module) -> None:
    # Under a new name, as other nodes may call the old module.
    node.target = f"{node.name}_{type(module).__name__}"
    node.graph.owning_module.add_module(node.target, module)  # type: ignore[union-attr]


def _only_user(node: fx.Node) -> fx.Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _bypass(node: fx.Node, source: Any) -> None:
    node.replace_all_uses_with(source)
    node.graph.erase_node(node)
