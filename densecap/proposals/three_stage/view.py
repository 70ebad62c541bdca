"""What the networks see of one window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from densecap.features import FeatureSpec
from densecap.proposals.signal import Floats, Signal, unit_rows
from densecap.proposals.three_stage.changes import CHANGE_CHANNELS, Likeness, changes
from densecap.proposals.three_stage.settings import Settings
from densecap.proposals.three_stage.windows import Window

PLACE_CHANNELS = 4
CUT_PRODUCT = 0.6  # neighbouring rows less alike than this lie in different shots


@dataclass(frozen=True, eq=False)
class View:
    """`raw` and `changes` have a row for each step; one that is switched off has no columns."""

    raw: Floats
    changes: Floats
    likenesses: tuple[Likeness, ...]  # one for each stream, with `changes`
    cuts: Floats  # at each edge: 0, or how sharp a cut it is; infinite at the window's ends

    @classmethod
    def of(cls, streams: Sequence[Signal], window: Window, settings: Settings) -> "View":
        nothing = np.zeros((len(window), 0), np.float32)
        rows = [unit_rows(stream.means(window.edges)) for stream in streams]
        raw = np.hstack([r * r.shape[1] ** 0.5 for r in rows]) if settings.raw else nothing
        alike = np.mean([np.einsum("ij,ij->i", r[:-1], r[1:]) for r in rows], axis=0)
        cuts = np.r_[np.inf, (CUT_PRODUCT - alike).clip(0), np.inf]
        if not settings.changes:
            return cls(raw, nothing, (), cuts)
        channels, likenesses = zip(*map(changes, rows), strict=True)
        return cls(raw, np.hstack([*channels, _places(len(window))]), likenesses, cuts)

    def __len__(self) -> int:
        return len(self.raw)

    @property
    def nbytes(self) -> int:
        return self.raw.nbytes + self.changes.nbytes + sum(x.sums.nbytes for x in self.likenesses)


def view_widths(specs: Sequence[FeatureSpec], settings: Settings) -> tuple[int, int]:
    """The number of columns in a view's `raw` and `changes`."""
    return (
        settings.raw * sum(spec.width for spec in specs),
        settings.changes * (len(specs) * CHANGE_CHANNELS + PLACE_CHANNELS),
    )


def padded(arrays: Sequence[np.ndarray]) -> torch.Tensor:
    """A batch, with zeros after the end of the shorter ones."""
    tensors = [torch.from_numpy(array).float() for array in arrays]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)


def stacked(views: Sequence[View]) -> tuple[torch.Tensor, torch.Tensor]:
    """Batch x steps x channels, and a mask of batch x steps that is 1 where a step exists."""
    steps = padded([np.hstack([view.raw, view.changes]) for view in views])
    return steps, padded([np.ones(len(view)) for view in views])


def _places(count: int) -> Floats:
    """Where each step lies in its window, and how long that is."""
    here = np.arange(count)
    nearness = 2 * np.exp(-here / 4)
    length = np.full(count, np.log(count / 128))
    return np.stack([2 * here / count - 1, nearness, nearness[::-1], length], 1, dtype=np.float32)
