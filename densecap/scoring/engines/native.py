"""The project's own metrics: statistics for each item, then one aggregation."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from densecap.scoring.metrics import meteor, rouge
from densecap.scoring.metrics.ngrams import (
    BLEU_COLUMNS,
    bleu_scores,
    bleu_statistics,
    cider_scores,
    count_ngrams,
)
from densecap.scoring.tally import CAPTION_METRICS, Floats, Ints, Items, Tally, named, ratio, sums
from densecap.scoring.tokenizer import Tokenizer

_SECTIONS = np.cumsum([BLEU_COLUMNS, meteor.COLUMNS, 2])


class NativeEngine:
    def __init__(self) -> None:
        self._tokenizer = Tokenizer()
        self._tokens: dict[str, str] = {}  # controls bring the same references again and again

    def tokenize(self, captions: Sequence[str]) -> list[str]:
        new = [caption for caption in captions if caption not in self._tokens]
        self._tokens.update(zip(new, self._tokenizer(new), strict=True))
        return [self._tokens[caption] for caption in captions]

    def score_corpora(self, items: Items, corpora: Ints) -> Floats:
        return _scores(np.hstack([sums(part, corpora) for part in _statistics(items, corpora)]))

    def tally_corpus(self, items: Items) -> Tally:
        rows = np.hstack(_statistics(items, np.array([0, len(items)])))
        return Tally(rows, lambda totals: named(CAPTION_METRICS, _scores(totals)))

    def meteor(self, items: Items) -> Floats:
        return meteor.sentence_scores(items)


def _statistics(items: Items, corpora: Ints) -> list[Floats]:
    # METEOR begins with work in Python, during which the other metrics' kernels can run.
    with ThreadPoolExecutor(1) as pool:
        by_ngrams = pool.submit(_bleu_and_cider, items, corpora)
        of_meteor, of_rouge = meteor.statistics(items), rouge.scores(items)
        of_bleu, of_cider = by_ngrams.result()
    return [of_bleu, of_meteor, np.column_stack([of_rouge, of_cider, np.ones(len(items))])]


def _bleu_and_cider(items: Items, corpora: Ints) -> tuple[Floats, Floats]:
    bags = count_ngrams(items.sentences)
    return bleu_statistics(items, bags), cider_scores(items, bags, corpora)


def _scores(totals: Floats) -> Floats:
    of_bleu, of_meteor, averaged, count = np.split(totals, _SECTIONS, axis=1)
    return np.column_stack([bleu_scores(of_bleu), meteor.scores(of_meteor), ratio(averaged, count)])
