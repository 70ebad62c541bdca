"""3D ResNeXt-101 (Hara, Kataoka and Satoh, CVPR 2018), with the tensor names of their code."""

from torch import Tensor, nn
from torch.nn.functional import max_pool3d, relu

from densecap.features.backbones.layers import convolution, normalisation, shortcut

BLOCKS = (3, 4, 23, 3)
CARDINALITY = 32


class ResNeXt3D(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = convolution(3, 64, (7, 7, 7), (1, 2, 2))
        self.bn1 = normalisation(self.conv1)
        self.layer1, self.layer2, self.layer3, self.layer4 = map(_layer, range(4))

    def forward(self, clips: Tensor) -> Tensor:  # N x 3 x T x 112 x 112
        x = max_pool3d(relu(self.bn1(self.conv1(clips))), 3, 2, 1)
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3, 4))


def _layer(level: int) -> nn.Sequential:
    width = 128 << level
    first = _Block(width, width, 2) if level else _Block(64, width, 1)
    return nn.Sequential(first, *(_Block(2 * width, width, 1) for _ in range(BLOCKS[level] - 1)))


class _Block(nn.Module):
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
