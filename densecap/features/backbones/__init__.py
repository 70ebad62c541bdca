"""Backbones by name. Each is loaded once in a process."""

from collections.abc import Sequence
from functools import cache

from densecap.errors import DensecapError
from densecap.features.backbones.base import Backbone
from densecap.features.backbones.running import encoder
from densecap.features.backbones.timm_models import load_timm
from densecap.features.spec import FeatureSpec

__all__ = ["DEFAULT_BACKBONE", "Backbone", "backbone_for", "encoder", "load_backbone"]

DEFAULT_BACKBONE = "timm/resnet50.a1_in1k"


@cache
def load_backbone(request: str) -> Backbone:
    """`request` is NAME or NAME=WEIGHTS."""
    return load_timm(request)


def backbone_for(spec: FeatureSpec, requests: Sequence[str]) -> Backbone:
    """The backbone that makes `spec`: one of those asked for, or the one that the spec names."""
    for request in [*requests, *filter(None, [spec.source])]:
        if (backbone := load_backbone(request)).gives(spec):
            return backbone
    raise DensecapError(
        f"The features {spec} were made with other weights than {spec.source} now holds. Name "
        "the same weights with --backbone."
    )
