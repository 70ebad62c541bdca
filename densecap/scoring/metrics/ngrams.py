"""Each sentence as a bag of its n-grams, which BLEU and CIDEr share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from densecap.scoring.metrics.compiled import kernel
from densecap.scoring.metrics.keys import Keys, KeyTable, Numbers, extend, read_sentences
from densecap.scoring.ragged import Ints

ORDERS = 4


class Bags(NamedTuple):
    """The n-grams of sentence s are entries `bounds[4s + n - 1]` to `bounds[4s + n]`."""

    grams: Numbers
    counts: Numbers
    bounds: Ints
    lengths: Ints  # of each sentence, in words
    keys: Keys  # of each gram


def count_ngrams(sentences: Sequence[str]) -> Bags:
    words = read_sentences([sentence.replace("\xa0", " ") for sentence in sentences])
    table, keys = KeyTable(), words.keys
    # Row n - 1 holds the n-gram that starts at each word. Those that cross a line go unread.
    starting = np.empty((ORDERS, len(keys)), np.int32)
    room = np.repeat(words.bounds[1:], np.diff(words.bounds)) - np.arange(len(keys))
    for order in range(ORDERS):
        if order:
            keys = extend(keys[:-1], words.keys[order:])
        whole = room[: len(keys)] > order
        starting[order, : len(keys)][whole] = table.add(keys[whole])
    grams, counts = np.empty((2, starting.size), np.int32)
    bounds = np.zeros(ORDERS * len(sentences) + 1, np.int64)
    _fill_bags(starting, words.bounds, np.full(len(table), -1), grams, counts, bounds)
    return Bags(grams, counts, bounds, np.diff(words.bounds), table.keys)


@kernel
def _fill_bags(
    starting: Numbers, lines: Ints, entry_of: Ints, grams: Numbers, counts: Numbers, bounds: Ints
) -> None:
    size = 0
    for sentence in range(len(lines) - 1):
        for order in range(ORDERS):
            first = size
            for place in range(lines[sentence], lines[sentence + 1] - order):
                gram = starting[order, place]
                if entry_of[gram] >= first:
                    counts[entry_of[gram]] += 1
                else:
                    entry_of[gram], grams[size], counts[size] = size, gram, 1
                    size += 1
            bounds[ORDERS * sentence + order + 1] = size
