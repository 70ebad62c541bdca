"""The backbones of the two papers, which load the public checkpoint that a user names.

P3D-199 (Qiu, Yao and Mei, ICCV 2017) has the tensor names of the public PyTorch port, and
3D ResNeXt-101 (Hara, Kataoka and Satoh, CVPR 2018) those of its authors' code.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import max_pool3d, relu

from densecap.errors import UsageError
from densecap.features.backbones.base import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Backbone,
    digest,
    on_byte_scale,
)
from densecap.features.backbones.checkpoints import load_into, read_checkpoint
from densecap.features.spec import Preprocessing

P3D_BLOCKS, RESNEXT_BLOCKS = (3, 8, 36, 3), (3, 4, 23, 3)
CARDINALITY = 32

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


def convolution(
    inputs: int, outputs: int, kernel: Any, stride: Any = 1, groups: int = 1
) -> nn.Conv2d | nn.Conv3d:
    kind = nn.Conv3d if len(kernel) == 3 else nn.Conv2d
    padding: Any = tuple(side // 2 for side in kernel)
    return kind(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)


def normalisation(after: nn.Conv2d | nn.Conv3d) -> nn.Module:
    return (nn.BatchNorm3d if isinstance(after, nn.Conv3d) else nn.BatchNorm2d)(after.out_channels)


def shortcut(inputs: int, outputs: int, strides: tuple[int, ...]) -> nn.Module:
    if inputs == outputs:
        return nn.Identity()
    projection = convolution(inputs, outputs, (1,) * len(strides), strides)
    return nn.Sequential(projection, normalisation(projection))


class P3D(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1_custom = convolution(channels, 64, (1, 7, 7), (1, 2, 2))
        self.bn1 = normalisation(self.conv1_custom)
        self.layer1, self.layer2, self.layer3, self.layer4 = map(_p3d_layer, range(4))

    def forward(self, clips: Tensor) -> Tensor:  # N x C x 16 x 160 x 160
        x = relu(self.bn1(self.conv1_custom(clips)))
        x = max_pool3d(x, (2, 3, 3), 2, (0, 1, 1))
        for layer in (self.layer1, self.layer2, self.layer3):
            x = max_pool3d(layer(x), (2, 1, 1))
        return self.layer4(x.squeeze(2)).mean((2, 3))


def _p3d_layer(level: int) -> nn.Sequential:
    width, first = 64 << level, sum(P3D_BLOCKS[:level])
    blocks = []
    for index in range(P3D_BLOCKS[level]):
        inputs = 4 * width if index else 2 * width if level else 64
        stride = 2 if level and not index else 1
        kind = "ABC"[(first + index) % 3] if level < 3 else "2D"
        blocks.append(_P3DBlock(inputs, width, stride, kind))
    return nn.Sequential(*blocks)


class _P3DBlock(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, kind: str) -> None:
        super().__init__()
        self.kind = kind
        point, strides = (
            ((1, 1), (stride,) * 2) if kind == "2D" else ((1, 1, 1), (1, stride, stride))
        )
        self.conv1 = convolution(inputs, width, point, strides)
        self.bn1 = normalisation(self.conv1)
        if kind == "2D":
            self.conv_normal = convolution(width, width, (3, 3))
            self.bn_normal = normalisation(self.conv_normal)
        else:
            self.conv2 = convolution(width, width, (1, 3, 3))
            self.conv3 = convolution(width, width, (3, 1, 1))
            self.bn2, self.bn3 = normalisation(self.conv2), normalisation(self.conv3)
        self.conv4 = convolution(width, 4 * width, point)
        self.bn4 = normalisation(self.conv4)
        self.downsample = shortcut(inputs, 4 * width, strides)

    def forward(self, x: Tensor) -> Tensor:
        middle = self._middle(relu(self.bn1(self.conv1(x))))
        return relu(self.bn4(self.conv4(middle)) + self.downsample(x))

    def _middle(self, x: Tensor) -> Tensor:
        if self.kind == "2D":
            return relu(self.bn_normal(self.conv_normal(x)))
        spatial = relu(self.bn2(self.conv2(x)))
        temporal = relu(self.bn3(self.conv3(x if self.kind == "B" else spatial)))
        return temporal if self.kind == "A" else spatial + temporal  # A: T(S), B: S+T, C: S+T(S)


class ResNeXt3D(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = convolution(3, 64, (7, 7, 7), (1, 2, 2))
        self.bn1 = normalisation(self.conv1)
        self.layer1, self.layer2, self.layer3, self.layer4 = map(_resnext_layer, range(4))

    def forward(self, clips: Tensor) -> Tensor:  # N x 3 x T x 112 x 112
        x = max_pool3d(relu(self.bn1(self.conv1(clips))), 3, 2, 1)
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3, 4))


def _resnext_layer(level: int) -> nn.Sequential:
    width = 128 << level
    first = _ResNeXtBlock(width, width, 2) if level else _ResNeXtBlock(64, width, 1)
    return nn.Sequential(
        first, *(_ResNeXtBlock(2 * width, width, 1) for _ in range(RESNEXT_BLOCKS[level] - 1))
    )


class _ResNeXtBlock(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1 = convolution(inputs, width, (1, 1, 1))
        self.conv2 = convolution(width, width, (3, 3, 3), stride, CARDINALITY)
        self.conv3 = convolution(width, 2 * width, (1, 1, 1))
        self.bn1, self.bn2, self.bn3 = map(normalisation, (self.conv1, self.conv2, self.conv3))
        self.downsample = shortcut(inputs, 2 * width, (stride,) * 3)

    def forward(self, x: Tensor) -> Tensor:
        y = relu(self.bn1(self.conv1(x)))
        y = relu(self.bn2(self.conv2(y)))
        return relu(self.bn3(self.conv3(y)) + self.downsample(x))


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
