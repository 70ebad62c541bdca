"""How far a score depends on which videos happened to be in the test set."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from densecap.scoring.ragged import Floats
from densecap.scoring.report import Difference, Lead
from densecap.scoring.tally import Scores, Tally

ROUNDS = 2000
SEED = 0
_ROUNDS_AT_ONCE = 50
_PERCENTILES = (2.5, 97.5)
_ROUNDING = 1e-12
_LEAST_LEAD = 5e-5  # anything less is printed as 0.00

Draw = Callable[[np.random.Generator, int], np.ndarray]


class Estimate(NamedTuple):
    """A score, and its bootstrap samples. Those of any two draw the same videos, so they pair."""

    value: float
    samples: Floats

    @classmethod
    def mean(cls, parts: Sequence["Estimate"]) -> "Estimate":
        values, samples = zip(*parts, strict=True)
        return cls(float(np.mean(values)), np.mean(samples, axis=0))

    def lead_over(self, control: "Estimate") -> Lead:
        low, high = _interval(self.samples - control.samples)
        return Lead(self.value - control.value, low, high, above=low >= _LEAST_LEAD)


def estimates(tally: Tally) -> dict[str, Estimate]:
    samples = _bootstrap(tally)
    return {name: Estimate(value, samples[name]) for name, value in tally.result().items()}


def bootstrap_intervals(tally: Tally) -> dict[str, tuple[float, float]]:
    return {name: _interval(values) for name, values in _bootstrap(tally).items()}


def paired_differences(first: Tally, second: Tally) -> dict[str, Difference]:
    """Intervals come from a paired bootstrap, and p-values from swapping sides video by video."""
    samples = _bootstrap(first), _bootstrap(second)  # one seed, so both draw the same videos
    moved = _random_sums(second.rows - first.rows, lambda random, n: random.random(n) < 0.5)
    # Rounding must not take a sum of statistics below zero.
    swapped = (
        first.scores((first.total + moved).clip(0)),
        second.scores((second.total - moved).clip(0)),
    )
    results, differences = (first.result(), second.result()), {}
    for name in results[0]:
        value = results[0][name] - results[1][name]
        as_large = np.abs(swapped[0][name] - swapped[1][name]) >= abs(value) - _ROUNDING
        low, high = _interval(samples[0][name] - samples[1][name])
        differences[name] = Difference(value, low, high, (int(as_large.sum()) + 1) / (ROUNDS + 1))
    return differences


def _bootstrap(tally: Tally) -> Scores:
    def times_drawn(random: np.random.Generator, count: int) -> np.ndarray:
        return np.bincount(random.integers(count, size=count), minlength=count)

    return tally.scores(_random_sums(tally.rows, times_drawn))


def _random_sums(rows: Floats, draw: Draw) -> Floats:
    random, sums = np.random.default_rng(SEED), []
    for _ in range(ROUNDS // _ROUNDS_AT_ONCE):
        weights = [draw(random, len(rows)) for _ in range(_ROUNDS_AT_ONCE)]
        sums.append(np.array(weights, np.float64) @ rows)
    return np.concatenate(sums)


def _interval(values: Floats) -> tuple[float, float]:
    low, high = np.nanpercentile(values, _PERCENTILES)
    return float(low), float(high)
