"""ROUGE-L (Lin, 2004), with precision and recall each taken from its best reference."""

import numpy as np

from densecap.scoring.items import Items
from densecap.scoring.metrics.compiled import kernel
from densecap.scoring.metrics.keys import MAX_WORDS, Keys, Numbers, read_sentences
from densecap.scoring.ragged import Floats, Ints, ratio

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
