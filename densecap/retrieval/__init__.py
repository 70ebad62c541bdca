"""Finding the moments of videos that a text describes, by their rows and by their captions."""

from densecap.retrieval.ranking import Hit, Ranking
from densecap.retrieval.words import CaptionIndex

__all__ = ["CaptionIndex", "Hit", "Ranking"]
