"""Feature rows as a signal in time: each row holds until halfway to the next."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from densecap.features import Features
from densecap.proposals.base import Floats

SKETCH_WIDTH = 64
CALM_VARIANCE = 0.15  # of rows of length 1 within one shot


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

    def means(self, edges: Floats) -> Floats:
        """The mean row between each two of the rising `edges`. No row in between is skipped."""
        first, last = np.searchsorted(self.edges, edges[[0, -1]], side="right")
        cuts = np.union1d(edges, self.edges[first:last])
        row = np.searchsorted(self.edges, cuts[:-1], side="right") - 1
        step = np.searchsorted(edges, cuts[:-1], side="right") - 1
        shares = (np.diff(cuts) / np.diff(edges)[step]).astype(self.rows.dtype)
        places = step, row.clip(0, len(self.rows) - 1)
        return csr_array((shares, places), (len(edges) - 1, len(self.rows))) @ self.rows

    def variance(self, start: float, end: float) -> float:
        """Of the rows that show between the two times, summed over their columns."""
        first, last = np.searchsorted(self.edges[1:-1], (start, end), side="right")
        return float(self.rows[first : last + 1].var(axis=0).sum())

    def sketch(self) -> Floats:
        """Evenly spaced rows of a few numbers, about as far apart as the full ones."""
        narrow = Signal(self.rows @ _projection(self.rows.shape[1]), self.edges)
        return narrow.means(np.linspace(0, self.edges[-1], len(self.edges)))


def unit_rows(rows: Floats) -> Floats:
    """Scale rows to length 1, in place. Rows of zeros all become one and the same unit row."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows[lengths == 0], lengths[lengths == 0] = 1, rows.shape[1] ** 0.5
    rows /= lengths[:, None]
    return rows


@cache
def _projection(width: int) -> Floats:
    random = np.random.default_rng(0).standard_normal((width, SKETCH_WIDTH), np.float32)
    return random / SKETCH_WIDTH**0.5
