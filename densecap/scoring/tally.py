"""What metrics are given and what protocols count, as flat arrays that sum over any videos.

List k of a ragged array is `values[bounds[k]:bounds[k + 1]]`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

CAPTION_METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")

Scores = dict[str, Floats]


def bounds_of(lengths: ArrayLike) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def owners(bounds: Ints) -> Ints:
    """For each value, the number of the list that holds it."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each start and length, end to end."""
    bounds = bounds_of(lengths)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths)


def sums(values: np.ndarray, bounds: Ints) -> Floats:
    """The sum of each list's rows; zero for an empty list."""
    totals = np.zeros((len(bounds) - 1, *values.shape[1:]))
    filled = np.diff(bounds) > 0
    totals[filled] = np.add.reduceat(values, bounds[:-1][filled], dtype=np.float64)
    return totals


def ratio(above: ArrayLike, below: ArrayLike) -> Floats:
    """A quotient that is zero where the divisor is."""
    above, below = np.broadcast_arrays(above, below)
    return np.divide(above, below, out=np.zeros(above.shape), where=below != 0)


def numbered(texts: Iterable[str]) -> tuple[list[str], Ints]:
    """The distinct texts, and where each of the given ones is among them."""
    numbers: dict[str, int] = {}
    found = [numbers.setdefault(text, len(numbers)) for text in texts]
    return list(numbers), np.array(found, dtype=np.int64)


@dataclass(frozen=True)
class Items:
    """Item k is `hypotheses[k]` with `references[bounds[k]:bounds[k + 1]]`, at least one."""

    sentences: Sequence[str]  # hypotheses and references are places in this list
    hypotheses: Ints
    references: Ints
    bounds: Ints

    @classmethod
    def of_texts(cls, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> Self:
        sentences, numbers = numbered(chain(hypotheses, chain.from_iterable(references)))
        count = len(hypotheses)
        bounds = bounds_of([len(texts) for texts in references])
        return cls(sentences, numbers[:count], numbers[count:], bounds)

    @classmethod
    def of_pairs(cls, sentences: Sequence[str], hypotheses: Ints, references: Ints) -> Self:
        return cls(sentences, hypotheses, references, np.arange(len(hypotheses) + 1))

    def __len__(self) -> int:
        return len(self.hypotheses)

    @cached_property
    def distinct_pairs(self) -> tuple[Ints, Ints, Ints]:
        """The hypothesis and reference of each distinct pair, and each reference's pair."""
        keys = self.hypotheses[owners(self.bounds)] * len(self.sentences) + self.references
        distinct, pair = np.unique(keys, return_inverse=True)
        return distinct // len(self.sentences), distinct % len(self.sentences), pair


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
