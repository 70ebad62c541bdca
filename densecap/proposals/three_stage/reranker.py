"""Stage 3: one score for the candidates of both earlier stages, from each span and its context."""

import numpy as np
from torch import nn

from densecap.proposals.signal import Floats, Integers
from densecap.proposals.three_stage.changes import Likeness, Stretches, centred
from densecap.proposals.three_stage.view import View

REGIONS = ("span", "first half", "second half", "before", "after")
COMPARED = ((1, 2), (0, 3), (0, 4), (1, 3), (2, 4), (3, 4))  # pairs of regions
SURE = 1e-3  # curves are read as logits, of probabilities no nearer than this to 0 or 1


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
