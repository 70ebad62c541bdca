"""Backbones by name. Each is loaded once in a process."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch

from densecap.errors import DensecapError, UsageError, wrap_errors
from densecap.features.backbones.base import Backbone, of_module
from densecap.features.backbones.running import encoder
from densecap.features.backbones.zoo import load_timm
from densecap.features.spec import FeatureSpec
from densecap.registry import BACKBONES
from densecap.system.files import stamp

__all__ = ["Backbone", "backbone_for", "encoder", "load_backbone"]


def load_backbone(request: str) -> Backbone:
    """`request` is NAME, NAME=WEIGHTS, a timm model's hub name or folder, or STREAM=that."""
    places = filter(None, (request, request.partition("=")[2]))
    return _load(request, *(stamp(Path(place).expanduser()) for place in places))


@cache
def _load(request: str, *stamps: str) -> Backbone:
    name, _, weights = request.partition("=")
    # Building a network draws random numbers, which a seeded training run must not notice.
    with torch.random.fork_rng(devices=[]):
        if entry := BACKBONES.find(name):
            if entry.summary:
                return entry.create(name, weights)
            if weights:
                raise UsageError(f"The plug-in {name} loads its own weights. Leave out ={weights}.")
            with wrap_errors(f"The plug-in {name}", DensecapError):
                return of_module(name, entry.point.load()())
        if Path(request).is_dir() or (not weights and Path(request).name != request):
            return load_timm(request)
        if not weights or Path(weights).expanduser().is_file():
            raise UsageError(
                f"Unknown backbone '{name}'. Name a timm model or its folder, or choose from: "
                f"{', '.join(BACKBONES.entries())}."
            )
    model = load_backbone(str(Path(weights).expanduser()) if weights[0] == "~" else weights)
    return replace(model, streams={name: model.streams[name]}) if name in model.streams else model


def backbone_for(spec: FeatureSpec, requests: Sequence[str]) -> Backbone:
    """The backbone that makes `spec`: one of those asked for, or the one that the spec names."""
    for backbone in map(load_backbone, requests):
        if backbone.gives(spec):
            return backbone
    try:
        backbone = load_backbone(spec.source or str(spec.backbone))
    except DensecapError as error:
        raise DensecapError(f"{error} Use `backbones` for the weights of {spec}.") from error
    if not backbone.gives(spec):
        raise DensecapError(
            f"The features {spec} were made with other weights than {spec.source} now holds. Name "
            "the same weights with `backbones`."
        )
    return backbone
