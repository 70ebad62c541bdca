"""Checkpoints from before PyTorch 1.6, such as the papers'. Newer torch reads them only unsafely.

Such a file is three pickles of facts, one of the content, one of its storages' keys, and then each
storage's length and bytes. No class or function that the file names is ever called.
"""

import pickle
from collections import OrderedDict
from typing import Any, BinaryIO

import numpy as np
import torch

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
