"""Feeding a network on the device at hand, in as few passes over memory as possible."""

import copy
import operator
from contextlib import suppress
from functools import cache

import numpy as np
import torch
from torch import fx, nn
from torch.fx.experimental.optimization import fuse

from densecap.features.computing import Encoder
from densecap.features.spec import Preprocessing
from densecap.system.devices import Compute, in_batches

_LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}


def tuned(network: nn.Module, compute: Compute) -> nn.Module:
    """A copy for inference: channels last, and batch norm folded into the convolutions."""
    try:
        folded = fuse(network) if _has_batch_norm(network) else _sharing_weights(network)
    except Exception:  # tracing runs the network's own code, which may not allow it
        folded = _sharing_weights(network)
    folded.to(compute.device, compute.dtype).requires_grad_(False)
    for module in folded.modules():
        if isinstance(module, nn.Conv2d | nn.Conv3d):
            layout = _LAYOUTS[module.weight.ndim]
            module.weight.data = module.weight.data.contiguous(memory_format=layout)
    if isinstance(folded, fx.GraphModule) and _has_onednn(compute):
        _fuse_activations(folded)
    if tune := getattr(folded, "tune", None):  # a network may know more ways of its own
        tune(compute)
    return folded


def _sharing_weights(network: nn.Module) -> nn.Module:
    """A copy whose weights may be replaced, but not changed in place."""
    shared = {id(weight): nn.Parameter(weight.data, False) for weight in network.parameters()}
    return copy.deepcopy(network, shared)


def _has_batch_norm(network: nn.Module) -> bool:
    return any(type(module) in (nn.BatchNorm2d, nn.BatchNorm3d) for module in network.modules())


def _has_onednn(compute: Compute) -> bool:
    return (
        compute.device.type == "cpu"
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and _kernels_work(compute.dtype)
    )


@cache
def _kernels_work(dtype: torch.dtype) -> bool:
    """The operators are private to torch, so they are tried before they are trusted."""
    with torch.random.fork_rng(devices=[]), torch.no_grad(), suppress(Exception):
        plain, x = nn.Conv2d(8, 8, 1, dtype=dtype), torch.rand(1, 8, 4, 4, dtype=dtype)
        x, fused = x.contiguous(memory_format=torch.channels_last), _Convolution(plain, relu=True)
        pairs = (fused(x), plain(x)), (fused(x, x), plain(x) + x)
        return all(torch.allclose(ours, theirs.relu(), atol=0.05) for ours, theirs in pairs)
    return False


def _fuse_activations(network: fx.GraphModule) -> None:
    """Let each convolution add its shortcut and apply its ReLU while its result is in cache."""
    modules = dict(network.named_modules())

    def module_of(node: fx.Node | None) -> nn.Module | None:
        return modules[str(node.target)] if node and node.op == "call_module" else None

    def only_user(node: fx.Node) -> fx.Node | None:
        return next(iter(node.users)) if len(node.users) == 1 else None

    for node in list(network.graph.nodes):
        if type(module_of(node)) is nn.Identity:
            node.replace_all_uses_with(node.all_input_nodes[0])
            network.graph.erase_node(node)
    for node in reversed(list(network.graph.nodes)):
        convolution = module_of(node)
        if not (type(convolution) is nn.Conv2d and _is_plain(convolution)):
            continue
        chain, inputs = [node], list(node.args)
        user = only_user(node)
        if (
            user
            and user.target is operator.add
            and user.args[0] is node
            and _keeps_size(convolution)
        ):
            chain, inputs = [node, user], [*inputs, user.args[1]]
            user = only_user(user)
        if relu := type(module_of(user)) is nn.ReLU:
            chain.append(user)
        name = f"fused_{node.name}"
        network.add_submodule(name, _Convolution(convolution, relu))
        with network.graph.inserting_after(chain[-1]):
            chain[-1].replace_all_uses_with(network.graph.call_module(name, tuple(inputs)))
        for replaced in reversed(chain):
            network.graph.erase_node(replaced)
    network.delete_all_unused_submodules()
    network.recompile()


def _is_plain(convolution: nn.Conv2d) -> bool:
    return convolution.padding_mode == "zeros" and not isinstance(convolution.padding, str)


def _keeps_size(convolution: nn.Conv2d) -> bool:
    return convolution.kernel_size == convolution.stride == (1, 1) and convolution.padding == (0, 0)


class _Convolution(nn.Module):
    """oneDNN's fused kernels, as torch.compile would call them but with no compiler needed."""

    def __init__(self, convolution: nn.Conv2d, relu: bool) -> None:
        super().__init__()
        self.plain, self.relu = convolution, relu
        self._packed: dict[torch.Size, torch.Tensor] = {}  # the best layout depends on the size

    def forward(self, x: torch.Tensor, shortcut: torch.Tensor | None = None) -> torch.Tensor:
        plain, ops, size = self.plain, torch.ops.mkldnn, x.shape[2:]
        geometry = (plain.padding, plain.stride, plain.dilation, plain.groups)
        if size not in self._packed:
            self._packed[size] = ops._reorder_convolution_weight(plain.weight, *geometry, x.shape)
        operands = (self._packed[size], plain.bias, *geometry)
        if shortcut is None:
            return ops._convolution_pointwise(x, *operands, "relu" if self.relu else "none", [], "")
        if getattr(shortcut, "shape", None) != (len(x), plain.out_channels, *size):
            total = plain(x) + shortcut
            return total.relu_() if self.relu else total
        after = "relu" if self.relu else None
        return ops._convolution_pointwise.binary(
            x, shortcut, *operands, "add", None, after, [], None
        )


CPU_BATCH_PIXELS = 4 * 224 * 224  # more would no longer fit in the processor's cache
GPU_BATCH_PIXELS = 64 * 224 * 224

_tuned = cache(tuned)


@cache
def encoder(network: nn.Module, steps: Preprocessing, compute: Compute) -> Encoder:
    mean, std = (torch.tensor(values, device=compute.device) for values in (steps.mean, steps.std))
    ready = _tuned(network, compute)

    @torch.inference_mode()
    def run(pixels: np.ndarray) -> np.ndarray:
        inputs = (torch.from_numpy(pixels).to(compute.device) - mean) / std
        return ready(inputs.to(compute.dtype).movedim(-1, 1)).float().cpu().numpy()

    def encode(pixels: np.ndarray) -> np.ndarray:
        return np.stack(in_batches(run, pixels, len(pixels)))

    on_cpu = compute.device.type == "cpu"
    pixels = CPU_BATCH_PIXELS if on_cpu else GPU_BATCH_PIXELS
    return Encoder(steps, encode, max(1, pixels // (steps.frames * steps.size**2)), on_cpu)
