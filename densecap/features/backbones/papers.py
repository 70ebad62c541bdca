"""The backbones of the two papers, which load the public checkpoint that a user names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from torch import nn

from densecap.errors import UsageError
from densecap.features.backbones.base import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Backbone,
    digest,
    on_byte_scale,
)
from densecap.features.backbones.checkpoints import load_into, read_checkpoint
from densecap.features.backbones.p3d import P3D
from densecap.features.backbones.resnext import ResNeXt3D
from densecap.features.spec import Preprocessing

WIDTH = 2048
# "Consecutive frames" are taken at this rate, so that motion looks alike at any frame rate.
CLIP_GAP_SECONDS = 1 / 25

_IMAGENET = on_byte_scale(IMAGENET_MEAN), on_byte_scale(IMAGENET_STD)
_PICTURE = Preprocessing(2.0, 224, *_IMAGENET, short_side=256)
_CLIP = replace(_PICTURE, size=160, short_side=182, frames=16, gap=CLIP_GAP_SECONDS)
_FLOW = replace(_CLIP, flow="tvl1", mean=(127.5,) * 2, std=on_byte_scale((0.226,) * 2))
_CAFFE_CLIP = replace(_CLIP, mean=(104.0, 117.0, 123.0), std=(1.0,) * 3, bgr=True)
_CAFFE_FLOW = replace(_FLOW, mean=(128.0,) * 2, std=(1.0,) * 2)
_MOTION = replace(
    _CLIP, size=112, short_side=112, mean=(114.7748, 107.7354, 99.475), std=(1.0,) * 3
)


@dataclass(frozen=True)
class _Design:
    build: Callable[[], nn.Module]
    stream: str
    steps: Preprocessing
    public_file: str


def _resnet152() -> nn.Module:
    import torchvision

    network = torchvision.models.resnet152()
    network.fc = nn.Identity()
    return network


_P3D_RGB = _Design(partial(P3D, 3), "frame", _CLIP, "p3d_rgb_199.checkpoint.pth.tar")
_P3D_FLOW = _Design(partial(P3D, 2), "flow", _FLOW, "p3d_flow_199.checkpoint.pth.tar")
_RESNEXT = _Design(ResNeXt3D, "motion", _MOTION, "resnext-101-kinetics.pth")
DESIGNS = {
    "p3d-rgb": _P3D_RGB,
    "p3d-rgb-caffe": replace(_P3D_RGB, steps=_CAFFE_CLIP),
    "p3d-flow": _P3D_FLOW,
    "p3d-flow-caffe": replace(_P3D_FLOW, steps=_CAFFE_FLOW),
    "p3d-flow-dis": replace(_P3D_FLOW, steps=replace(_FLOW, flow="dis")),
    "resnext101-3d": _RESNEXT,
    "resnext101-3d-64f": replace(
        _RESNEXT, steps=replace(_MOTION, frames=64), public_file="resnext-101-64f-kinetics.pth"
    ),
    "resnet152": _Design(_resnet152, "frame", _PICTURE, "resnet152-394f9c45.pth"),
}


def load_paper_backbone(name: str, checkpoint: str) -> Backbone:
    design, file = DESIGNS[name], Path(checkpoint).expanduser().resolve()
    if not checkpoint:
        raise UsageError(
            f"{name} needs its weights. Download {design.public_file} (docs/features.md says "
            f"where) and type `backbones='{name}=FILE'`."
        )
    weights = read_checkpoint(file)
    network = design.build().eval()
    load_into(network, weights, name, file)
    streams = {design.stream: design.steps}
    return Backbone(name, network, WIDTH, digest(network.state_dict()), streams, f"{name}={file}")
