"""Backbones by name. Each is loaded once in a process."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch

from densecap.errors import DensecapError, UsageError
from densecap.features.backbones import kinetics, papers, siglip
from densecap.features.backbones.base import Backbone
from densecap.features.backbones.running import encoder
from densecap.features.backbones.timm_models import load_timm
from densecap.features.spec import FeatureSpec

__all__ = ["BACKBONES", "DEFAULT_BACKBONE", "Backbone", "backbone_for", "encoder", "load_backbone"]

DEFAULT_BACKBONE = "timm/resnet50.a1_in1k"
BACKBONES: dict[str, Callable[[str, Path | None], Backbone]] = {
    **dict.fromkeys(papers.DESIGNS, papers.load_paper_backbone),
    **dict.fromkeys(kinetics.CLIPS, kinetics.load_kinetics),
}


@cache
def load_backbone(request: str) -> Backbone:
    """`request` is NAME, NAME=WEIGHTS, a timm model's hub name or folder, or STREAM=that."""
    name, _, weights = request.partition("=")
    # Building a network draws random numbers, which a seeded training run must not notice.
    with torch.random.fork_rng(devices=[]):
        if name == siglip.SIGLIP:  # its weights may be a hub name
            return siglip.load_siglip(weights)
        if name in BACKBONES:
            return BACKBONES[name](name, Path(weights).expanduser().resolve() if weights else None)
        if Path(request).is_dir() or (not weights and Path(request).name != request):
            return load_timm(request)
        if not weights or Path(weights).expanduser().is_file():
            raise UsageError(
                f"Unknown backbone '{name}'. Name a timm model, such as {DEFAULT_BACKBONE}, or "
                f"its folder, or choose from: {', '.join(BACKBONES)}."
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
