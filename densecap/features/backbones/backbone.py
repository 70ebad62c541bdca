"""A pretrained network with its weights, and the streams of features that it gives."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from densecap.devices import Compute
from densecap.errors import DensecapError
from densecap.features.backbones.speed import accelerate, channels_last
from densecap.features.spec import FeatureSpec, Preprocessing


@dataclass(frozen=True)
class Architecture:
    name: str
    build: Callable[[], nn.Module]  # a network from pixels to one pooled row each
    width: int
    streams: Mapping[str, Preprocessing]


@dataclass(frozen=True, eq=False)
class Backbone:
    architecture: Architecture
    checkpoint: Path
    source: str  # what finds these weights again
    _networks: dict[Compute, nn.Module] = field(default_factory=dict)

    @cached_property
    def specs(self) -> tuple[FeatureSpec, ...]:
        kind, weights = self.architecture, _identity(read_checkpoint(self.checkpoint))
        return tuple(
            FeatureSpec(stream, kind.width, kind.name, weights, steps, self.source)
            for stream, steps in kind.streams.items()
        )

    def network(self) -> nn.Module:
        """The plain float32 network with its weights."""
        network, tensors = self.architecture.build(), read_checkpoint(self.checkpoint)
        wanted = network.state_dict()
        for name, tensor in wanted.items():
            if _is_weight(name) and (name not in tensors or tensors[name].shape != tensor.shape):
                raise DensecapError(
                    f"{self.checkpoint} does not hold the weights of {self.architecture.name}: it "
                    f"has no '{name}' of shape {tuple(tensor.shape)}. Name that network's file."
                )
        network.load_state_dict({name: tensors.get(name, wanted[name]) for name in wanted})
        return network.eval()

    def encoder(self, steps: Preprocessing, compute: Compute) -> Callable[[np.ndarray], np.ndarray]:
        """A function from a batch of uint8 inputs, channels last, to float32 rows."""
        if compute not in self._networks:
            self._networks[compute] = accelerate(self.network(), compute)
        return partial(_encode, self._networks[compute], steps, compute)


@torch.inference_mode()
def _encode(
    network: nn.Module, steps: Preprocessing, compute: Compute, batch: np.ndarray
) -> np.ndarray:
    mean, std = torch.tensor([steps.mean, steps.std], device=compute.device)
    pixels = torch.from_numpy(batch).to(compute.device).float().sub_(mean).div_(std)
    with torch.autocast(compute.device.type, enabled=False):  # a caller's must not change rows
        rows = network(channels_last(pixels.to(compute.dtype).movedim(-1, 1)))
    return rows.float().cpu().numpy()


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """The tensors in a file, out of the wrappers that training scripts leave around them."""
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        content = torch.load(path, map_location="cpu", weights_only=True)
        tensors = content.get("state_dict", content)
        return {name.removeprefix("module."): tensor.detach() for name, tensor in tensors.items()}
    except OSError as error:
        cause = error.strerror or "no such file"
        raise DensecapError(f"Cannot read {path}: {cause}. Check the path.") from error
    except Exception as error:  # unpickling a damaged file can raise anything
        raise DensecapError(
            f"{path} is not a checkpoint of plain tensors, or is incomplete. Download it again."
        ) from error


def _identity(tensors: Mapping[str, Tensor]) -> str:
    """A hash of the values, whatever file format holds them."""
    digest = hashlib.sha256()
    for name in sorted(filter(_is_weight, tensors)):
        digest.update(name.encode())
        digest.update(tensors[name].float().contiguous().numpy().reshape(-1))
    return digest.hexdigest()[:32]


def _is_weight(name: str) -> bool:
    return not name.endswith("num_batches_tracked")
