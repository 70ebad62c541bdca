"""Lists of lists as flat arrays: list k is `values[bounds[k]:bounds[k + 1]]`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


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
