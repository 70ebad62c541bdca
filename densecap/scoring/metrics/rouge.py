"""Matchings that keep the order of two sequences: ROUGE-L's (Lin, 2004) and SODA's."""

import numpy as np

from densecap.scoring.metrics.compiled import MAX_WORDS, Keys, Numbers, kernel, read_sentences
from densecap.scoring.tally import Floats, Ints, Items, owners, ratio

BETA = 1.2
_EMPTY = "\t"  # pycocoevalcap reads an empty sentence as one word, which no other can equal


def scores(items: Items) -> Floats:
    words = read_sentences([sentence or _EMPTY for sentence in items.sentences])
    hypotheses, references, pair = items.distinct_pairs
    common = np.empty(len(hypotheses), np.int64)
    row = np.empty(MAX_WORDS, np.int32)
    _common_lengths(words.keys, words.bounds, hypotheses, references, row, common)
    lengths = np.diff(words.bounds)
    precision, recall = (
        np.maximum.reduceat((common / lengths[side])[pair], items.bounds[:-1])
        for side in (hypotheses, references)
    )
    return ratio((1 + BETA**2) * precision * recall, recall + BETA**2 * precision)


@kernel
def _common_lengths(
    words: Keys, bounds: Ints, firsts: Ints, seconds: Ints, row: Numbers, common: Ints
) -> None:
    """The length of each pair's longest common subsequence, one row of the table at a time."""
    for pair in range(len(firsts)):
        second = words[bounds[seconds[pair]] : bounds[seconds[pair] + 1]]
        for column in range(len(second)):
            row[column] = 0
        for place in range(bounds[firsts[pair]], bounds[firsts[pair] + 1]):
            word, left, diagonal = words[place], 0, 0
            for column in range(len(second)):
                above = row[column]
                left = max(left, max(above, diagonal + (word == second[column])))
                row[column], diagonal = left, above
        common[pair] = row[len(second) - 1]


def best_ordered_sums(rows: Ints, columns: Ints, gains: Floats, bounds: Ints) -> Floats:
    """The best sum of each table, where table k has the columns `bounds[k]` to `bounds[k + 1]`.

    Only cells with a gain are given, sorted by row and then by column.
    """
    table, totals = owners(bounds)[columns], np.zeros(len(bounds) - 1)
    _fill(rows, columns, gains, table, bounds, np.zeros(bounds[-1]), totals)
    return totals


@kernel
def _fill(
    rows: Ints,
    columns: Ints,
    gains: Floats,
    table: Ints,
    bounds: Ints,
    best: Floats,
    totals: Floats,
) -> None:
    """`best[j]` is the best sum of the rows so far, with columns up to j."""
    cell = 0
    while cell < len(rows):
        row, own = rows[cell], table[cell]
        left = diagonal = best[columns[cell] - 1] if columns[cell] > bounds[own] else 0.0
        for column in range(columns[cell], bounds[own + 1]):
            above = best[column]
            left = max(left, above)
            if cell < len(rows) and rows[cell] == row and columns[cell] == column:
                left = max(left, diagonal + gains[cell])
                cell += 1
            best[column], diagonal = left, above
        totals[own] = left
