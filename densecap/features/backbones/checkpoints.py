"""Weights in other people's checkpoint files."""

import zipfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from densecap.errors import DensecapError
from densecap.features.backbones.base import Weights
from densecap.features.backbones.old_checkpoints import read_old_checkpoint


def read_checkpoint(path: Path) -> Weights:
    """Tensors by name, unwrapped. Nothing but tensors and plain data is unpickled."""
    if not path.is_file():
        raise DensecapError(f"There is no checkpoint file at {path}. Check the path.")
    content: Any
    try:
        if path.suffix == ".safetensors":
            content = safetensors.torch.load_file(path)
        elif zipfile.is_zipfile(path):
            content = torch.load(path, map_location="cpu", weights_only=True)
        else:
            with path.open("rb") as file:
                content = read_old_checkpoint(file)
        return {
            name.removeprefix("module."): tensor
            for name, tensor in content.get("state_dict", content).items()
            if isinstance(tensor, torch.Tensor)
        }
    except Exception as error:  # a damaged pickle can raise anything
        raise DensecapError(
            f"Cannot read {path}: it is damaged, or holds more than tensors and plain data. "
            "Download it again, or save its state_dict alone."
        ) from error


def load_into(network: nn.Module, weights: Weights, name: str, origin: object) -> None:
    """Fill every tensor of `network`. A classifier that it lacks is left out."""
    needed = {
        key: tensor
        for key, tensor in network.state_dict().items()
        if not key.endswith("num_batches_tracked")
    }
    for key, tensor in needed.items():
        if key not in weights or weights[key].shape != tensor.shape:
            found = tuple(weights[key].shape) if key in weights else "missing"
            raise DensecapError(
                f"{origin} does not hold weights for {name}: {key} should be "
                f"{tuple(tensor.shape)} and is {found}. Check the backbone's name and the file."
            )
    for key in sorted(weights.keys() - needed.keys()):
        if not key.startswith(("fc.", "head.")) and not key.endswith(("_tracked", "_index")):
            raise DensecapError(
                f"{origin} holds a larger network than {name}: it has {key}. Check the backbone's "
                "name and the file."
            )
    network.load_state_dict({key: weights[key] for key in needed}, strict=False)
