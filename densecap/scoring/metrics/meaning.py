"""Meaning: the cosine between the sentence embeddings of a hypothesis and a reference."""

import numpy as np

from densecap.models.embedding import SentenceEmbedder
from densecap.scoring.tally import Floats, Items
from densecap.system.console import progress

MEANING = "Meaning"
_AT_ONCE = 2048


class Meaning:
    """Scores sentences as they were written, untokenised. Each is embedded only once."""

    def __init__(self, model: str) -> None:
        self._embed = SentenceEmbedder(model)
        self.model = self._embed.address
        self._vectors: dict[str, np.ndarray] = {}

    def __call__(self, items: Items) -> Floats:
        """Each item's cosine with its best reference, as METEOR takes the best."""
        hypotheses, references, pair = items.distinct_pairs
        self._learn([items.sentences[n] for n in np.union1d(hypotheses, references).tolist()])
        cosines = np.empty(len(hypotheses))
        for start in range(0, len(cosines), _AT_ONCE):
            block = slice(start, start + _AT_ONCE)
            ours, theirs = (
                np.array([self._vectors[items.sentences[n]] for n in side[block].tolist()])
                for side in (hypotheses, references)
            )
            cosines[block] = np.einsum("ij,ij->i", ours, theirs).clip(-1, 1)
        return np.maximum.reduceat(cosines[pair], items.bounds[:-1])

    def _learn(self, sentences: list[str]) -> None:
        new = sorted(set(sentences).difference(self._vectors), key=lambda text: (len(text), text))
        with progress("Embedding sentences", len(new), hidden=len(new) < _AT_ONCE) as advance:
            for start in range(0, len(new), _AT_ONCE):
                block = new[start : start + _AT_ONCE]
                self._vectors.update(zip(block, self._embed(block), strict=True))
                advance(len(block))
