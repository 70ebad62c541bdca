"""Feeding a network on the device at hand."""

from functools import cache

import numpy as np
import torch
from torch import nn

from densecap.features.backbones.fusing import tuned
from densecap.features.computing import Encoder
from densecap.features.spec import Preprocessing
from densecap.system.devices import Compute, in_batches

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
