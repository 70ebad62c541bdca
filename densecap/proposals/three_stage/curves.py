"""Stage 1: for each step, is it inside an event, does one start, does one end?"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

RECURRENT_STEPS = 100
CURVES = ("actionness", "start", "end")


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
