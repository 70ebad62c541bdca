"""METEOR 1.5 for English (Denkowski and Lavie, 2014), with normalisation and all four matchers."""

import numpy as np

from densecap.scoring.items import Items
from densecap.scoring.metrics.keys import Numbers
from densecap.scoring.metrics.meteor.alignment import (
    CHUNKS,
    FUNCTION_WORDS,
    MATCHED,
    MATCHES,
    WORDS,
)
from densecap.scoring.metrics.meteor.pairs import pair_statistics
from densecap.scoring.ragged import Floats, owners, ratio

ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCHER_WEIGHTS = (1.0, 0.6, 0.8, 0.6)  # exact, stem, synonym, paraphrase
COLUMNS = 6


def sentence_scores(items: Items) -> Floats:
    return scores(statistics(items))


def statistics(items: Items) -> Floats:
    """A row per item, from its best reference (the first on a tie). Rows can be summed."""
    hypotheses, references, pair = items.distinct_pairs
    rows = weigh(pair_statistics(items.sentences, hypotheses, references))
    if len(pair) > len(items):
        pair = pair[np.lexsort((-scores(rows)[pair], owners(items.bounds)))[items.bounds[:-1]]]
    return rows[pair]


def weigh(counts: Numbers) -> Floats:
    """Weighted matches (2), weighted lengths (2), chunks, and the mean of the matched words."""
    columns = np.ascontiguousarray(counts.T)
    words, function_words, matched = (columns[k : k + 2] for k in (WORDS, FUNCTION_WORDS, MATCHED))
    matches = np.zeros(words.shape)
    for kind, share in enumerate((DELTA, 1 - DELTA)):  # in Java's order, so that ties break alike
        for matcher, weight in enumerate(MATCHER_WEIGHTS):
            column = MATCHES + 4 * matcher + 2 * kind
            matches += columns[column : column + 2] * weight * share
    lengths = DELTA * (words - function_words) + (1 - DELTA) * function_words
    perfect = (matched == words).all(axis=0) & (columns[CHUNKS] == 1)
    return np.column_stack([*matches, *lengths, columns[CHUNKS] * ~perfect, matched.mean(axis=0)])


def scores(totals: Floats) -> Floats:
    """The score of each row of statistics, summed or not."""
    precision, recall = ratio(totals[:, :2], totals[:, 2:4]).T
    f_mean = ratio(1.0, ratio(1 - ALPHA, precision) + ratio(ALPHA, recall))
    return f_mean * (1 - GAMMA * ratio(totals[:, 4], totals[:, 5]) ** BETA)
