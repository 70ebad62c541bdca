"""Ward's linkage of neighbours in time, in O(n log n)."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from densecap.proposals.signal import Floats

TIE_BREAK = 1e-9  # added to every distance, so that among equal rows the shortest stretches join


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
