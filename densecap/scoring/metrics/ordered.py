"""The most valuable matching of two sequences that keeps the order of both."""

import numpy as np

from densecap.scoring.metrics.compiled import kernel
from densecap.scoring.ragged import Floats, Ints, owners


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
