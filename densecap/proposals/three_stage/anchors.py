"""Stage 2: a pyramid of convolutions that scores and shifts anchors of every length."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from densecap.proposals.signal import Floats
from densecap.proposals.three_stage.spans import Scored, nms, on_steps

RATIOS = (1.0, 1.25, 1.5)
KEPT = 200
LONGEST_STRETCH = 3.0  # as a log of the ratio of lengths


class AnchorOutputs(NamedTuple):
    classes: Tensor  # batch x anchors x 2 logits: background, event
    overlaps: Tensor  # batch x anchors, from 0 to 1
    offsets: Tensor  # batch x anchors x 2, as `encode` gives them


class AnchorNetwork(nn.Module):
    def __init__(self, channels: int, width: int, steps: int) -> None:
        super().__init__()
        self.cells = [2**power for power in range(2, math.ceil(math.log2(steps)) + 1)]
        self.base = nn.ModuleList(
            [nn.Conv1d(channels, width, 3, padding=1), nn.Conv1d(width, width // 2, 3, padding=1)]
        )
        self.levels = nn.ModuleList(
            nn.Conv1d(width // (4 if level else 2), width // 4, 3, stride=2, padding=1)
            for level in range(len(self.cells))
        )
        self.heads = nn.ModuleList(
            nn.Conv1d(width // 4, 5 * len(RATIOS), 3, padding=1) for _ in self.cells
        )
        for convolution in (*self.base, *self.levels):  # else the signal fades on its way up
            nn.init.kaiming_normal_(convolution.get_parameter("weight"))

    def forward(self, steps: Tensor, mask: Tensor) -> AnchorOutputs:
        """Masking every layer makes a window's result independent of its batch's padding."""
        hidden, mask = steps.mT, mask[:, None]
        for convolution in self.base:
            hidden = convolution(hidden).relu() * mask
        hidden = nn.functional.max_pool1d(hidden, 3, stride=2, padding=1) * mask[..., ::2]
        outputs = []
        for cell, level, head in zip(self.cells, self.levels, self.heads, strict=True):
            hidden = level(hidden).relu() * mask[..., ::cell]
            outputs.append(head(hidden).mT.reshape(len(steps), -1, 5))
        joined = torch.cat(outputs, 1).float()
        return AnchorOutputs(joined[..., :2], joined[..., 2].sigmoid(), joined[..., 3:])

    def anchors(self, count: int) -> tuple[Floats, np.ndarray]:
        """The spans that `forward` judges in `count` steps, and the first step of each's cell."""
        cells = np.array([(first, size) for size in self.cells for first in range(0, count, size)])
        firsts, sizes = cells.repeat(len(RATIOS), axis=0).T
        return _spans(firsts + sizes / 2, sizes * np.tile(RATIOS, len(cells))), firsts

    def candidates(self, steps: Tensor, mask: Tensor) -> Scored:
        """For a batch of one window."""
        classes, overlaps, offsets = (output[0].cpu() for output in self(steps, mask))
        count = steps.shape[1]
        spans = on_steps(decode(self.anchors(count)[0], offsets.numpy()), count)
        return nms(Scored(spans, (classes.softmax(-1)[:, 1] * overlaps).numpy()), KEPT)


def encode(anchors: Floats, events: Floats) -> Floats:
    """The shift of the centre in anchor lengths, and the log of the ratio of lengths."""
    lengths = np.diff(anchors)[:, 0]
    shifts = (events.mean(axis=1) - anchors.mean(axis=1)) / lengths
    return np.column_stack([shifts, np.log(np.diff(events)[:, 0] / lengths)])


def decode(anchors: Floats, offsets: Floats) -> Floats:
    lengths = np.diff(anchors)[:, 0]
    stretches = np.exp(offsets[:, 1].clip(max=LONGEST_STRETCH))
    return _spans(anchors.mean(axis=1) + offsets[:, 0] * lengths, lengths * stretches)


def _spans(centres: Floats, lengths: Floats) -> Floats:
    return np.column_stack([centres - lengths / 2, centres + lengths / 2])
