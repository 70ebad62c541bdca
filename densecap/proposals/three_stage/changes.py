"""How a video differs from itself over time. This says nothing of what it shows, so a model
learns it from few videos and carries it over to other subjects."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from densecap.proposals.signal import Floats, Integers
from densecap.proposals.ward import hierarchy

OFFSETS = (-16, -8, -4, -2, 2, 4, 8, 16)  # in steps, as are the next two
REACHES = (1, 2, 4, 8, 16, 32)
MATCH_REACHES = (4, 12, 32)
NOISE = 0.1  # a distance that an unchanging scene can show
CHANGE_CHANNELS = len(OFFSETS) + 2 * (len(REACHES) + len(MATCH_REACHES)) + 5

Stretches = tuple[Integers, Integers]  # first steps, and steps after the last


class Likeness:
    """Distances between the mean rows of any stretches, each in constant time."""

    def __init__(self, products: Floats) -> None:
        self.sums = np.pad(products.cumsum(0, np.float64).cumsum(1), ((1, 0), (1, 0)))

    def distance(self, a: Stretches, b: Stretches) -> Floats:
        """Zero where either stretch is empty."""
        squared = self._product(a, a) + self._product(b, b) - 2 * self._product(a, b)
        return np.sqrt(squared.clip(0)) * ((a[1] > a[0]) & (b[1] > b[0]))

    def spread(self, a: Stretches) -> Floats:
        """How far a stretch's rows, which have length 1, lie from their mean."""
        return np.sqrt((1 - self._product(a, a)).clip(0))

    def _product(self, a: Stretches, b: Stretches) -> Floats:
        sums = self.sums
        total = sums[a[1], b[1]] - sums[a[0], b[1]] - sums[a[1], b[0]] + sums[a[0], b[0]]
        return total / np.maximum((a[1] - a[0]) * (b[1] - b[0]), 1)


def changes(rows: Floats) -> tuple[Floats, Likeness]:
    """Steps x `CHANGE_CHANNELS`, from rows of length 1. Most describe the edge before the step."""
    count, products = len(rows), rows @ rows.T
    likeness, here = Likeness(products), np.arange(count)[:, None]
    whole = np.array([0]), np.array([count])
    spread = float(likeness.spread(whole)[0])
    neighbours = _distance(products[here, (here + OFFSETS).clip(0, count - 1)])
    before, after = (here - REACHES).clip(0), (here + REACHES).clip(max=count)
    across = np.hstack([likeness.distance((before, here), (here, after)), _best_matches(products)])
    unusual = (across - across.mean(axis=0)) / (across.std(axis=0) + NOISE)
    distances = [neighbours, across, likeness.distance((here, here + 1), whole)]
    distances.append(np.full((count, 1), spread))
    channels = [centred(np.hstack(distances)), unusual, _ward_heights(rows, spread)]
    return np.hstack(channels, dtype=np.float32), likeness


def centred(distances: Floats) -> Floats:
    """Distances between rows of length 1, on the scale at which networks learn fastest."""
    return 3 * (distances - 0.5)


def _distance(products: Floats) -> Floats:
    return np.sqrt((2 - 2 * products).clip(0))


def _best_matches(products: Floats) -> Floats:
    """The least distance from a row before each edge to one after: small if a shot returns."""
    count, most = len(products), max(MATCH_REACHES)
    padded = np.pad(products, ((most, 0), (0, most)), "edge")
    blocks = sliding_window_view(padded, (most, most))[np.arange(count), np.arange(count)]
    best = [blocks[:, -reach:, :reach].max(axis=(1, 2)) for reach in MATCH_REACHES]
    return _distance(np.column_stack(best))


def _ward_heights(rows: Floats, spread: float) -> Floats:
    """How late each edge vanishes in Ward's linkage: as it is, and against two yardsticks."""
    heights = np.append(0, hierarchy(rows, np.ones(len(rows))).cuts[1:-1])
    variation = len(rows) * (spread**2 + NOISE)
    highest = heights.max() + NOISE * len(rows) / 10
    return np.column_stack(
        [
            np.log1p(heights),
            4 * heights / (heights + variation / 25),
            4 * np.sqrt(heights / highest),
        ]
    )
