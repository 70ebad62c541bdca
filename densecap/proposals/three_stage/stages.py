"""The three stages' networks: curves, anchors, and a re-ranker of both's candidates."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from densecap.proposals.signal import Floats, Integers
from densecap.proposals.three_stage.inputs import Likeness, Stretches, View, centred
from densecap.proposals.three_stage.spans import Scored, nms, on_steps

RECURRENT_STEPS = 100
CURVES = ("actionness", "start", "end")

RATIOS = (1.0, 1.25, 1.5)
KEPT = 200
LONGEST_STRETCH = 3.0  # as a log of the ratio of lengths

REGIONS = ("span", "first half", "second half", "before", "after")
COMPARED = ((1, 2), (0, 3), (0, 4), (1, 3), (2, 4), (3, 4))  # pairs of regions
SURE = 1e-3  # curves are read as logits, of probabilities no nearer than this to 0 or 1


class CurveLogits(NamedTuple):
    pointwise: Tensor  # batch x steps x 2: outside, inside
    pairwise: Tensor  # batch x steps: higher inside than outside
    recurrent: Tensor  # batch x steps x 2: outside, inside
    boundaries: Tensor  # batch x steps x 2: a start just before the step, an end just after it

    def curves(self) -> Tensor:
        """Batch x steps x `CURVES`, as probabilities."""
        inside = self.pointwise.softmax(-1)[..., 1] + self.recurrent.softmax(-1)[..., 1]
        actionness = (inside + self.pairwise.sigmoid()) / 3
        return torch.cat([actionness[..., None], self.boundaries.sigmoid()], -1)


class CurveNetwork(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.pointwise, self.pairwise = (
            nn.Sequential(
                nn.Linear(channels, width), nn.ReLU(), nn.Dropout(0.5), nn.Linear(width, outputs)
            )
            for outputs in (2, 1)
        )
        self.lstm = nn.LSTM(channels, width // 2, batch_first=True)
        self.recurrent = nn.Sequential(nn.Dropout(0.3), nn.Linear(width // 2, 2))
        self.convolutions = nn.ModuleList(
            nn.Conv1d(inputs, width // 4, 3, padding=1) for inputs in (channels, width // 4)
        )
        self.boundaries = nn.Linear(width // 4, 2)

    def forward(self, steps: Tensor, mask: Tensor) -> CurveLogits:
        hidden = steps.mT
        for convolution in self.convolutions:
            hidden = convolution(hidden).relu() * mask[:, None]
        return CurveLogits(
            _where(mask, self.pointwise, steps),
            _where(mask, self.pairwise, steps)[..., 0],
            self._recur(steps, mask),
            self.boundaries(hidden.mT).float(),
        )

    def _recur(self, steps: Tensor, mask: Tensor) -> Tensor:
        """The LSTM begins afresh every `RECURRENT_STEPS`."""
        count, run = steps.shape[1], min(steps.shape[1], RECURRENT_STEPS)
        runs = nn.functional.pad(steps, (0, 0, 0, -count % run)).unflatten(1, (-1, run))
        with torch.autocast(steps.device.type, enabled=False):  # its state needs float32
            logits = _where(mask[:, ::run], lambda some: self.recurrent(self.lstm(some)[0]), runs)
        return logits.flatten(1, 2)[:, :count]


def _where(mask: Tensor, network: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """The network's outputs, and zeros for the padding: most of a batch of mixed lengths."""
    present = mask.bool()
    outputs = network(inputs[present]).float()
    return outputs.new_zeros(mask.shape + outputs.shape[1:]).index_put((present,), outputs)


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


def reranker_network(raw: int, changes: int, curves: int, streams: int, width: int) -> nn.Module:
    """From what `describe` gives to the logit of a span's best tIoU with an event."""
    inputs = len(REGIONS) * raw + 3
    if changes:
        inputs += (len(REGIONS) + 3) * (changes + curves) + streams * (len(COMPARED) + 1) + 3
    return nn.Sequential(
        nn.Linear(inputs, width // 2), nn.ReLU(), nn.Dropout(0.3), nn.Linear(width // 2, 1)
    )


def describe(view: View, curves: Floats, spans: Integers) -> Floats:
    """A row for each span: the means of five regions, and its relative start, end and length.

    Means blur the very changes that mark a boundary. So with `changes`, these and the curves
    are also read at both ends and at their highest inside, and the regions are compared.
    """
    count, (starts, ends) = len(view), spans.T
    halves = (ends - starts + 1) // 2
    regions = [(starts, ends), (starts, starts + halves), (ends - halves, ends)]
    regions += [((starts - halves).clip(0), starts), (ends, (ends + halves).clip(max=count))]
    sizes = [ends - starts, *[halves] * 4]  # so that steps beyond the window count as zeros
    columns = [*_means(view.raw, regions, sizes), spans / count, np.diff(spans) / count]
    if view.likenesses:
        evidence = np.hstack([view.changes, _at_edges(curves)], dtype=np.float32)
        at_edge = np.pad(evidence, ((0, 1), (0, 0)))
        columns += _means(evidence, regions, sizes)
        columns += [at_edge[starts], at_edge[ends], _highest(evidence, starts + 1, ends)]
        columns += [_compare(likeness, regions) for likeness in view.likenesses]
        columns += [np.log(np.diff(spans) / 16), 2.0 * (spans == (0, count))]
    return np.hstack(columns, dtype=np.float32)


def _at_edges(curves: Floats) -> Floats:
    """Logits, with the end curve moved on a step: like the changes, it then speaks of the edge
    before each step."""
    logits = np.log((curves + SURE) / (1 - curves + SURE)) / 2
    logits[:, -1:] = np.roll(logits[:, -1:], 1, axis=0)
    return logits


def _means(values: Floats, regions: list[Stretches], sizes: list[Integers]) -> list[Floats]:
    sums = np.pad(values.cumsum(axis=0), ((1, 0), (0, 0)))
    return [
        (sums[last] - sums[first]) / size[:, None].astype(np.float32)
        for (first, last), size in zip(regions, sizes, strict=True)
    ]


def _highest(values: Floats, firsts: Integers, lasts: Integers) -> Floats:
    """Each column's maximum over each stretch, or its overall minimum for an empty one."""
    count = len(values)
    tables = [values]  # table k holds the maxima of 2**k steps from each step on
    while (reach := 2 ** (len(tables) - 1)) * 2 <= count:
        tables.append(np.maximum(tables[-1], np.roll(tables[-1], -reach, axis=0)))
    table, level = np.stack(tables), np.log2((lasts - firsts).clip(1)).astype(int)
    highest = np.maximum(table[level, firsts.clip(max=count - 1)], table[level, lasts - 2**level])
    highest[lasts <= firsts] = values.min(axis=0)
    return highest


def _compare(likeness: Likeness, regions: list[Stretches]) -> Floats:
    distances = [likeness.distance(regions[a], regions[b]) for a, b in COMPARED]
    return centred(np.column_stack([*distances, likeness.spread(regions[0])]))
