"""P3D-199 (Qiu, Yao and Mei, ICCV 2017), with the tensor names of the public PyTorch port."""

from torch import Tensor, nn
from torch.nn.functional import max_pool3d, relu

from densecap.features.backbones.layers import convolution, normalisation, shortcut

BLOCKS = (3, 8, 36, 3)


class P3D(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1_custom = convolution(channels, 64, (1, 7, 7), (1, 2, 2))
        self.bn1 = normalisation(self.conv1_custom)
        self.layer1, self.layer2, self.layer3, self.layer4 = map(_layer, range(4))

    def forward(self, clips: Tensor) -> Tensor:  # N x C x 16 x 160 x 160
        x = relu(self.bn1(self.conv1_custom(clips)))
        x = max_pool3d(x, (2, 3, 3), 2, (0, 1, 1))
        for layer in (self.layer1, self.layer2, self.layer3):
            x = max_pool3d(layer(x), (2, 1, 1))
        return self.layer4(x.squeeze(2)).mean((2, 3))


def _layer(level: int) -> nn.Sequential:
    width, first = 64 << level, sum(BLOCKS[:level])
    blocks = []
    for index in range(BLOCKS[level]):
        inputs = 4 * width if index else 2 * width if level else 64
        stride = 2 if level and not index else 1
        kind = "ABC"[(first + index) % 3] if level < 3 else "2D"
        blocks.append(_Block(inputs, width, stride, kind))
    return nn.Sequential(*blocks)


class _Block(nn.Module):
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
