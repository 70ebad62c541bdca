"""What a protocol counted, in a form that can be summed over any choice of videos."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from densecap.scoring.ragged import Floats, ratio

Scores = dict[str, Floats]


@dataclass(frozen=True)
class Tally:
    """`scores` takes sums of rows, one sum a row, and gives each metric's value for each sum.

    The sum of all rows gives the result, each row alone a video's scores, and a sum with random
    weights a bootstrap sample. A score that a sum says nothing of is NaN.
    """

    rows: Floats  # one for each video
    scores: Callable[[Floats], Scores]
    settings: Mapping[str, object] = field(default_factory=dict)  # for the signature
    tious: tuple[float, ...] = ()
    per_tiou: Callable[[Floats], Scores] = lambda totals: {}  # with a column for each threshold
    overall: Mapping[str, float] | None = None  # the result, where no sum of rows gives it
    warnings: Sequence[str] = ()  # left to the caller, so that controls are scored in silence

    @property
    def total(self) -> Floats:
        return self.rows.sum(axis=0, keepdims=True)

    def result(self) -> Mapping[str, float]:
        return self.overall or {k: float(v[0]) for k, v in self.scores(self.total).items()}


def named(names: Sequence[str], columns: Floats) -> Scores:
    return {name: columns[:, place] for place, name in enumerate(names)}


def mean_over_files(sums: Floats, counts: Floats) -> Floats:
    """The mean of `sums / counts` along axis 1, over the reference files that have any count."""
    with np.errstate(invalid="ignore"):
        return ratio(sums, counts).sum(axis=1) / (counts > 0).sum(axis=1)


def harmonic_mean(precision: Floats, recall: Floats) -> Floats:
    return ratio(2 * precision * recall, precision + recall)
