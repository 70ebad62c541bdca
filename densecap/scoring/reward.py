"""Sentence scores for training by reinforcement learning."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from densecap.errors import UsageError, unknown
from densecap.scoring.tally import Floats, Ints, Items, bounds_of, numbered, ranges
from densecap.scoring.tokenizer import Tokenizer

METRICS = ("cider", "meteor")
_END = " qzxendqzx"  # a word that no caption has


class Reward:
    """Scores batches of sentences against the items of a corpus, as the `clips` protocol would.

    `corpus` holds each item's reference sentences, and fixes CIDEr's document frequencies.
    `mark_ends` adds one word to the end of every sentence, so that how a sentence ends counts:
    without it, CIDEr pays for stopping at "a man is talking about a".
    """

    def __init__(
        self, metric: str, corpus: Sequence[Sequence[str]], *, mark_ends: bool = False
    ) -> None:
        from densecap.scoring.metrics import meteor
        from densecap.scoring.metrics.ngrams import FixedCider

        if metric not in METRICS:
            raise unknown("reward", metric, METRICS)
        if not len(corpus) or any(isinstance(item, str) or not len(item) for item in corpus):
            raise UsageError("A reward's corpus needs a list of one or more sentences per item.")
        self._tokenizer, self._end = Tokenizer(), _END if mark_ends else ""
        self._texts, self._references = numbered(self._tokenize(list(chain.from_iterable(corpus))))
        self._bounds = bounds_of([len(item) for item in corpus])
        self._score = (
            FixedCider(self._texts, self._references, self._bounds)
            if metric == "cider"
            else meteor.sentence_scores
        )

    def __call__(self, sentences: Sequence[str], items: ArrayLike) -> Floats:
        """The score of each sentence against the corpus item whose number stands beside it."""
        numbers, size = np.asarray(items, np.int64), len(self._bounds) - 1
        if numbers.shape != (len(sentences),) or ((numbers < 0) | (numbers >= size)).any():
            raise UsageError(f"Give each sentence the number of one item, from 0 to {size - 1}.")
        return self._score(self._batch(sentences, numbers)) if len(sentences) else np.zeros(0)

    def _batch(self, sentences: Sequence[str], numbers: Ints) -> Items:
        counts = self._bounds[numbers + 1] - self._bounds[numbers]
        wanted = self._references[ranges(self._bounds[numbers], counts)]
        distinct, references = np.unique(wanted, return_inverse=True)
        texts, hypotheses = numbered(self._tokenize(sentences))
        first_reference = len(texts)
        texts += [self._texts[number] for number in distinct.tolist()]
        return Items(texts, hypotheses, first_reference + references, bounds_of(counts))

    def _tokenize(self, sentences: Sequence[str]) -> list[str]:
        return [tokens and tokens + self._end for tokens in self._tokenizer(sentences)]


class PooledMeteor(Reward):
    """Pays each sentence what it adds to the joint METEOR of all those given for its item.

    A set's METEOR comes from summed counts. Scored alone, a short copy of one reference earns far
    more than it adds to those, and a model learns to recite. An item's only sentence gets its own
    METEOR.
    """

    def __init__(self, corpus: Sequence[Sequence[str]]) -> None:
        super().__init__("meteor", corpus)

    def __call__(self, sentences: Sequence[str], items: ArrayLike) -> Floats:
        from densecap.scoring.metrics import meteor

        numbers = np.asarray(items, np.int64)
        rows = meteor.statistics(self._batch(sentences, numbers))
        together = numbers[:, None] == numbers
        pools = together @ rows
        joint = meteor.scores(pools)
        return joint + (together.sum(axis=1) + 1) * (meteor.scores(pools + rows) - joint)
