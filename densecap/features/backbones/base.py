"""What every backbone is: a network with its weights, and the streams that it can give."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import nn

from densecap.features.spec import FeatureSpec, Preprocessing

Weights = Mapping[str, torch.Tensor]

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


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


def of_module(name: str, network: nn.Module) -> Backbone:
    """A plug-in's network, whose attributes `size`, `mean`, `std` and `rate` say what it sees."""
    mean, std = (
        on_byte_scale(getattr(network, key, usual))
        for key, usual in (("mean", IMAGENET_MEAN), ("std", IMAGENET_STD))
    )
    steps = Preprocessing(getattr(network, "rate", 2.0), getattr(network, "size", 224), mean, std)
    with torch.no_grad():
        _, width = network.eval()(torch.zeros(1, 3, steps.size, steps.size)).shape
    identity = digest(network.state_dict(), f"{network} {getattr(network, 'identity', '')}")
    return Backbone(name, network, width, identity, {"frame": steps}, name)


def digest(weights: Weights, settings: str = "") -> str:
    """The same for the same tensors, whatever file or wrapping they came in."""
    hashed = hashlib.sha256(settings.encode())
    for name in sorted(weights):
        if not name.endswith("num_batches_tracked"):
            hashed.update(name.encode())
            hashed.update(weights[name].detach().float().contiguous().numpy().data)
    return hashed.hexdigest()[:32]


def on_byte_scale(values: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(round(255 * float(value), 4) for value in values)
