"""Videos that are nothing but generated features."""

from dataclasses import dataclass

import numpy as np

from densecap.events import Event, temporal_iou
from densecap.features import Features, FeatureSpec
from densecap.features.spec import nearest
from densecap.text import Track
from tests.support.captions import labels_of

WIDTH = 24
SPEC = FeatureSpec("made-up", WIDTH)


@dataclass(frozen=True, eq=False)
class RowVideo:
    """Stands in for a `Video`. It answers for any spec by repeating its columns to that width."""

    rows: np.ndarray
    duration: float
    id: str = "generated"
    speech = Track()

    def default_spec(self):
        return SPEC

    def has(self, spec):
        return True

    def features(self, spec):
        times = (np.arange(len(self.rows)) + 0.5) * self.duration / len(self.rows)
        rows = self.rows[:, np.arange(spec.width) % self.rows.shape[1]]
        return Features(rows.astype(np.float32), times, spec)

    def rows_at(self, spec, times):
        features = self.features(spec)
        return features.rows[nearest(features.times, times)]


def scenes(seconds, seed=0, noise=0.1, width=WIDTH):
    """Unrelated scenes of these lengths at two rows a second, and their spans."""
    chance = np.random.default_rng(seed)
    looks = chance.standard_normal((len(seconds), width), np.float32) + 0.7
    rows = looks.repeat([round(2 * length) for length in seconds], axis=0)
    rows += noise * chance.standard_normal(rows.shape, np.float32)
    edges = np.cumsum([0.0, *seconds])
    return RowVideo(rows, float(edges[-1])), np.column_stack([edges[:-1], edges[1:]])


def planted(seed):
    """Half a minute of noise, with two stretches in which a signal is added: the events."""
    chance = np.random.default_rng(seed)
    rows, events = chance.standard_normal((64, WIDTH)), []
    for half in (0, 32):
        length = chance.integers(5, 20)
        first = half + chance.integers(1, 31 - length)
        rows[first : first + length, : WIDTH // 2] += 4
        events.append(Event(first / 2, (first + length) / 2, ""))
    return RowVideo(rows, 32.0), labels_of(tuple(events))


def spans_of(segments):
    return np.array([(segment.start, segment.end) for segment in segments]).reshape(-1, 2)


def recall(found, true_spans, tiou=0.7):
    """The share of `true_spans` that one of the segments `found` matches."""
    return (temporal_iou(true_spans, spans_of(found)).max(axis=1) >= tiou).mean()
