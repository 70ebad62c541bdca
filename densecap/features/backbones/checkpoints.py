"""Weights in other people's checkpoint files, also those from before PyTorch 1.6.

Newer torch reads those only unsafely. Such a file is three pickles of facts, one of the content,
one of its storages' keys, and then each storage's length and bytes. No class or function that the
file names is ever called.
"""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.torch
import torch
from torch import nn

from densecap.errors import DensecapError
from densecap.features.backbones.base import Weights

_TYPES = {"Double": "f8", "Float": "f4", "Half": "f2", "Long": "i8", "Int": "i4", "Byte": "u1"}


def read_old_checkpoint(file: BinaryIO) -> Any:
    storages: dict[str, np.ndarray] = {}
    *_, content, keys = (_Unpickler(file, storages).load() for _ in range(5))
    for storage in map(storages.__getitem__, keys):
        file.read(8)
        if file.readinto(storage.data) != storage.nbytes:  # type: ignore[attr-defined]
            raise EOFError
    if storages.keys() - keys:
        raise EOFError
    return content


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, storages: dict[str, np.ndarray]) -> None:
        super().__init__(file, encoding="latin1")  # most were written by Python 2
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.cuda") and name.endswith("Storage"):
            return _TYPES[name.removesuffix("Storage")]
        return {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor": _tensor,
            "torch._utils._rebuild_tensor_v2": _tensor,
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        }[f"{module}.{name}"]

    def persistent_load(self, saved: tuple) -> np.ndarray:
        _, kind, key, _, length, view = saved
        storage = self.storages.setdefault(key, np.zeros(length, f"<{kind}"))
        return storage[view[1] : view[1] + view[2]] if view else storage


def _tensor(storage: np.ndarray, offset: int, size: tuple, stride: tuple, *_: object) -> Any:
    return torch.from_numpy(storage).as_strided(size, stride, offset)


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
