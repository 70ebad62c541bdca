"""Feature rows as a signal in time, and Ward's linkage of its neighbouring stretches."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from densecap.features import Features

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

CALM_VARIANCE = 0.15  # of rows of length 1 within one shot

TIE_BREAK = 1e-9  # added to every distance, so that among equal rows the shortest stretches join


@dataclass(frozen=True, eq=False)
class Signal:
    """Row i holds from `edges[i]` to `edges[i + 1]`, in seconds."""

    rows: Floats
    edges: Floats

    @classmethod
    def of(cls, features: Features, duration: float) -> "Signal":
        """The rows that lie in the video, scaled to length 1 so that any backbone's compare."""
        times = np.asarray(features.times, np.float64)
        halfway = ((times[1:] + times[:-1]) / 2).clip(0, duration)
        edges = np.concatenate([[0.0], halfway, [duration]])
        lasting = np.diff(edges) > 0
        rows = features.rows[lasting].astype(np.float32, copy=False)
        return cls(unit_rows(rows), np.append(edges[:-1][lasting], duration))

    @classmethod
    def even(cls, rows: Floats, duration: float) -> "Signal":
        return cls(rows, np.linspace(0, duration, len(rows) + 1))

    @property
    def duration(self) -> float:
        return float(self.edges[-1])

    def means(self, edges: Floats) -> Floats:
        """The mean row between each two of the rising `edges`. No row in between is skipped."""
        first, last = np.searchsorted(self.edges, edges[[0, -1]], side="right")
        cuts = np.union1d(edges, self.edges[first:last])
        row = np.searchsorted(self.edges, cuts[:-1], side="right") - 1
        step = np.searchsorted(edges, cuts[:-1], side="right") - 1
        shares = (np.diff(cuts) / np.diff(edges)[step]).astype(self.rows.dtype)
        places = step, row.clip(0, len(self.rows) - 1)
        return csr_array((shares, places), (len(edges) - 1, len(self.rows))) @ self.rows

    def between(self, start: float, end: float) -> Floats:
        """The rows whose middles lie between the two times, or else the nearest one."""
        first, last = np.searchsorted(self._middles, (start, end))
        return self.rows[min(first, len(self.rows) - 1) : max(last, first + 1)]

    def variances(self, spans: Floats) -> Floats:
        """Within each of n x 2 spans in seconds, of rows of length 1, summed over the columns."""
        edges, places = np.unique(spans, return_inverse=True)
        sums = np.zeros((len(edges), self.rows.shape[1]))
        np.cumsum(self.means(edges) * np.diff(edges)[:, None], axis=0, out=sums[1:])
        first, last = places.reshape(-1, 2).T
        totals = sums[last] - sums[first]
        squares = np.einsum("ij,ij->i", totals, totals) / (edges[last] - edges[first]) ** 2
        return (1 - squares).clip(0)

    @cached_property
    def _middles(self) -> Floats:
        return (self.edges[:-1] + self.edges[1:]) / 2


def unit_rows(rows: Floats) -> Floats:
    """Scale rows to length 1, in place. Rows of zeros all become one and the same unit row."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows[lengths == 0], lengths[lengths == 0] = 1, rows.shape[1] ** 0.5
    rows /= lengths[:, None]
    return rows


class Merge(NamedTuple):
    """Rows `start:cut` join rows `cut:end`, and the squared error grows by `cost`."""

    start: int
    cut: int
    end: int
    cost: float
    forced: bool


def merges(
    rows: Floats, lengths: Floats, shortest: float = 0.0, evenness: float = 0.0
) -> Iterator[Merge]:
    """Join the cheapest two neighbours until one stretch is left.

    Merges that involve a stretch under `shortest` come first, and are called forced.
    `evenness` is added to every squared distance, which favours stretches of like lengths.
    """
    means, sizes, count = list(rows), lengths.tolist(), len(rows)
    end_of = {start: start + 1 for start in range(count)}
    start_of = {start + 1: start for start in range(count)}

    def offer(start: int, cut: int) -> tuple[bool, float, int, int, int]:
        gap, a, b = means[start] - means[cut], sizes[start], sizes[cut]
        cost = a * b / (a + b) * (float(gap.dot(gap)) + TIE_BREAK + evenness)
        return min(a, b) >= shortest, cost, start, cut, end_of[cut]

    offers = [offer(start, start + 1) for start in range(count - 1)]
    heapq.heapify(offers)
    while offers:
        free, cost, start, cut, end = heapq.heappop(offers)
        if end_of.get(start) != cut or end_of.get(cut) != end:
            continue  # one of the two has since joined another
        yield Merge(start, cut, end, cost, not free)
        sizes[start] += sizes[cut]
        means[start] = means[start] + (means[cut] - means[start]) * (sizes[cut] / sizes[start])
        means[cut] = None
        del end_of[cut], start_of[cut]
        end_of[start], start_of[end] = end, start
        if start > 0:
            heapq.heappush(offers, offer(start_of[start], start))
        if end < count:
            heapq.heappush(offers, offer(start, end))


class Hierarchy(NamedTuple):
    """Every stretch that the linkage makes, single rows first and the whole last."""

    spans: np.ndarray  # nodes x 2: the first row, and the row after the last
    heights: Floats  # by node: the dearest merge inside it
    cuts: Floats  # by edge between rows: the height at which it vanishes; infinite at both ends


def hierarchy(rows: Floats, lengths: Floats) -> Hierarchy:
    count = len(rows)
    spans = [(row, row + 1) for row in range(count)]
    heights, height_from, cuts = [0.0] * count, [0.0] * count, np.full(count + 1, np.inf)
    for start, cut, end, cost, _ in merges(rows, lengths):
        # Between neighbours only, a merge can be cheaper than one that led to it.
        cuts[cut] = height_from[start] = max(cost, height_from[start], height_from[cut])
        spans.append((start, end))
        heights.append(height_from[start])
    return Hierarchy(np.array(spans), np.array(heights), cuts)
