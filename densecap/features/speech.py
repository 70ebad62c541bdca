"""The stream `speech`: for each second, the embedding of the sentence that is being said."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from densecap.features.sampling import row_times
from densecap.features.spec import Features, FeatureSpec
from densecap.scoring.options import MEANING_MODEL
from densecap.speech import Transcript

if TYPE_CHECKING:
    from densecap.models.sentence_embedding import SentenceEmbedder

SPEECH = FeatureSpec("speech", 384, "all-MiniLM-L6-v2", source=MEANING_MODEL)
ROWS_PER_SECOND = 1.0
HELD_SECONDS = 2.0  # a sentence lasts through a pause this long


def embed(texts: Sequence[str]) -> np.ndarray:
    """A row of length 1 for each text."""
    return _embedder()(texts)


def speech_features(transcript: Transcript, duration: float) -> Features:
    """Rows of silence are zeros."""
    times = row_times(duration, ROWS_PER_SECOND)
    rows, sentences = np.zeros((len(times), SPEECH.width), np.float32), transcript.sentences
    if sentences:
        for sentence, row in zip(sentences, embed([s.sentence for s in sentences]), strict=True):
            first, last = np.searchsorted(times, (sentence.start, sentence.end + HELD_SECONDS))
            rows[first:last] = row
    return Features(rows, times, SPEECH)


@cache
def _embedder() -> "SentenceEmbedder":
    from densecap.models.sentence_embedding import SentenceEmbedder  # imports transformers

    return SentenceEmbedder(MEANING_MODEL)
