"""A model is one safetensors file whose metadata holds its settings. Nothing is unpickled."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from densecap.errors import DensecapError, InputError, UsageError, require_range, unknown
from densecap.system.devices import OUT_OF_MEMORY, is_out_of_memory
from densecap.system.files import Placer, replacing

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parents[1] / "weights"

_TRUTH = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


@dataclass(frozen=True)
class ModelFile:
    """`details` is JSON: settings, vocabulary, feature specs, whatever the architecture needs."""

    architecture: str
    details: dict[str, Any]
    tensors: Mapping[str, torch.Tensor]

    def write(self, path: Path, place: Placer = replacing) -> None:
        header = {"version": FORMAT_VERSION, "architecture": self.architecture, **self.details}
        tensors = {name: value.detach().cpu().contiguous() for name, value in self.tensors.items()}
        with place(path) as temporary:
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


def override(changes: Mapping[str, object], *groups: Any) -> tuple[Any, ...]:
    """Copies of the dataclasses `groups`, each with the `changes` that name one of its fields."""
    current = {key: value for group in groups for key, value in asdict(group).items()}
    for key in changes.keys() - current.keys():
        raise unknown("setting", key, sorted(current))
    parsed = {key: _parse(key, str(value), type(current[key])) for key, value in changes.items()}
    return tuple(
        replace(group, **{key: parsed[key] for key in asdict(group).keys() & parsed.keys()})
        for group in groups
    )


def require(settings: object, *names: str, least: float, most: float = math.inf) -> None:
    """Refuse any of the named fields that lies outside least..most."""
    for name in names:
        require_range(f"The setting {name}", getattr(settings, name), least, most)


def _parse(key: str, text: str, kind: type) -> object:
    try:
        return _TRUTH[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise UsageError(f"The setting {key} takes {wanted}, not '{text}'.") from None
