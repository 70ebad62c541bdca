"""Layers that the 3-D networks share. The length of a kernel says whether it is 2-D or 3-D."""

from typing import Any

from torch import nn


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
