"""A model is one safetensors file whose metadata says what it is. Nothing is unpickled."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from densecap.errors import DensecapError, InputError
from densecap.system.devices import OUT_OF_MEMORY, is_out_of_memory
from densecap.system.files import replacing

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parents[1] / "weights"


@dataclass(frozen=True)
class ModelFile:
    """`details` is JSON: settings, vocabulary, feature specs, whatever the architecture needs."""

    architecture: str
    details: dict[str, Any]
    tensors: Mapping[str, torch.Tensor]

    def write(self, path: Path) -> None:
        header = {"version": FORMAT_VERSION, "architecture": self.architecture, **self.details}
        tensors = {name: value.detach().cpu().contiguous() for name, value in self.tensors.items()}
        with replacing(path) as temporary:
            temporary.write_bytes(safetensors.torch.save(tensors, {"densecap": json.dumps(header)}))

    def halved(self) -> "ModelFile":
        """The same model stored in float16: half the size, for shipping."""
        tensors = {k: v.half() if v.is_floating_point() else v for k, v in self.tensors.items()}
        return ModelFile(self.architecture, self.details, tensors)


def read_model(path: Path) -> ModelFile:
    if not path.is_file():
        raise InputError(f"{path}: no such model file. Check the path.")
    with understanding(path), safetensors.safe_open(path, "pt") as stored:
        details = json.loads((stored.metadata() or {})["densecap"])
        if (version := details.pop("version")) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}. Upgrade densecap to open it.")
        names = stored.keys()
        # Copied, because Windows cannot replace a file that is still mapped.
        tensors = {name: stored.get_tensor(name).clone() for name in names}
        return ModelFile(details.pop("architecture"), details, tensors)


@contextmanager
def understanding(path: Path) -> Iterator[None]:
    """Turn whatever a damaged or foreign file makes a model's constructor raise into our error."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}. Check its permissions.") from error
    except (
        safetensors.SafetensorError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        if is_out_of_memory(error):
            raise DensecapError(OUT_OF_MEMORY) from error
        raise InputError(
            f"{path} is damaged or is not a densecap model. "
            "Name a file written by `densecap train` or `densecap fuse`."
        ) from error


def with_prefix(prefix: str, tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Name tensors as a part of a larger file."""
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under_prefix(prefix: str, tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The inverse of `with_prefix`."""
    start = f"{prefix}/"
    return {k.removeprefix(start): v for k, v in tensors.items() if k.startswith(start)}
