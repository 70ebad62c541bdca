"""What every backbone is: a network with its weights, and the streams that it can give."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import nn

from densecap.features.spec import FeatureSpec, Preprocessing

Weights = Mapping[str, torch.Tensor]


@dataclass(frozen=True, eq=False)
class Backbone:
    """`network` takes N x C (x T) x H x W, and gives N x width."""

    architecture: str
    network: nn.Module
    width: int
    digest: str
    streams: Mapping[str, Preprocessing]
    source: str  # what to type after --backbone to get it again

    def spec(self, stream: str) -> FeatureSpec:
        steps = self.streams[stream]
        return FeatureSpec(stream, self.width, self.architecture, self.digest, steps, self.source)

    def gives(self, spec: FeatureSpec) -> bool:
        return (spec.backbone, spec.weights) == (self.architecture, self.digest)


def digest(weights: Weights, settings: str = "") -> str:
    """The same for the same tensors, whatever file or wrapping they came in."""
    hashed = hashlib.sha256(settings.encode())
    for name in sorted(weights):
        if not name.endswith("num_batches_tracked"):
            hashed.update(name.encode())
            hashed.update(weights[name].detach().float().contiguous().numpy().data)
    return hashed.hexdigest()[:32]


def on_byte_scale(values: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(round(255 * value, 4) for value in values)
