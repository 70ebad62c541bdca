"""Making a network fast on the device at hand, and feeding it."""

from functools import lru_cache

import numpy as np
import torch
from torch import nn
from torch.fx.experimental.optimization import fuse

from densecap.devices import Compute
from densecap.features.computing import Encoder
from densecap.features.spec import Preprocessing

CPU_BATCH_PIXELS = 8 * 224 * 224
GPU_BATCH_PIXELS = 64 * 224 * 224


def encoder(network: nn.Module, steps: Preprocessing, compute: Compute) -> Encoder:
    mean, std = (torch.tensor(values, device=compute.device) for values in (steps.mean, steps.std))

    @torch.inference_mode()
    def encode(pixels: np.ndarray) -> np.ndarray:
        inputs = (torch.from_numpy(pixels).to(compute.device) - mean) / std
        return (
            _tuned(network, compute)(inputs.to(compute.dtype).movedim(-1, 1)).float().cpu().numpy()
        )

    pixels = CPU_BATCH_PIXELS if compute.device.type == "cpu" else GPU_BATCH_PIXELS
    return Encoder(steps, encode, max(1, pixels // (steps.frames * steps.size**2)))


@lru_cache(maxsize=8)
def _tuned(network: nn.Module, compute: Compute) -> nn.Module:
    return fuse(network).to(compute.device, compute.dtype, memory_format=torch.channels_last)
