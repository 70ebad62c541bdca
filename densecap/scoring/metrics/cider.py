"""CIDEr-D (Vedantam et al., 2015)."""

import math
from collections.abc import Sequence

import numpy as np

from densecap.scoring.items import Items
from densecap.scoring.metrics.compiled import kernel
from densecap.scoring.metrics.keys import KeyTable
from densecap.scoring.metrics.ngrams import ORDERS, Bags, count_ngrams
from densecap.scoring.ragged import Floats, Ints

SIGMA = 6.0


def scores(items: Items, bags: Bags, corpora: Ints) -> Floats:
    """Each item's score, with document frequencies from its own corpus: a run of items."""
    found, size = np.empty(len(items)), len(bags.keys)
    logs = np.log(np.maximum(np.arange(np.diff(corpora).max() + 1), 1))
    scratch = np.zeros(size, np.int64), np.full(size, -1), np.zeros(size), np.zeros(size)
    arrays = items.hypotheses, items.references, items.bounds
    _score_corpora(bags, *arrays, corpora, logs, scratch, found)
    return found


class FixedCider:
    """CIDEr-D whose document frequencies come from a corpus given once."""

    def __init__(self, sentences: Sequence[str], references: Ints, bounds: Ints) -> None:
        """Item k of the corpus has the sentences `references[bounds[k]:bounds[k + 1]]`."""
        bags, count = count_ngrams(sentences), len(bounds) - 1
        frequency = np.zeros(len(bags.keys) + 1, np.int64)  # the last stands for unseen grams
        last_item = np.full(len(bags.keys), -1)
        _count_documents(bags, references, bounds, 0, count, frequency, last_item)
        self._weights = np.log(count / np.maximum(frequency, 1))
        self._grams = KeyTable()
        self._grams.add(bags.keys)

    def __call__(self, items: Items) -> Floats:
        bags = count_ngrams(items.sentences)
        weights = self._weights[self._grams.find(bags.keys)]
        found, held = np.empty(len(items)), np.zeros(len(weights))
        arrays = items.hypotheses, items.references, items.bounds
        _score_items(bags, *arrays, 0, len(items), weights, 0.0, held, found)
        return found


@kernel
def _count_documents(
    bags: Bags,
    references: Ints,
    item_bounds: Ints,
    first: int,
    last: int,
    frequency: Ints,
    last_item: Ints,
) -> None:
    grams, bounds = bags.grams, bags.bounds
    for item in range(first, last):
        for place in range(item_bounds[item], item_bounds[item + 1]):
            bag = ORDERS * references[place]
            for entry in range(bounds[bag], bounds[bag + ORDERS]):
                frequency[grams[entry]] += last_item[grams[entry]] != item
                last_item[grams[entry]] = item


@kernel
def _score_items(
    bags: Bags,
    hypotheses: Ints,
    references: Ints,
    item_bounds: Ints,
    first: int,
    last: int,
    weights: Floats,
    offset: float,
    held: Floats,
    found: Floats,
) -> None:
    """A gram weighs `offset + weights[gram]`. `held` is all zeros before and after."""
    grams, counts, bounds, lengths, _ = bags
    for item in range(first, last):
        hypothesis, total = hypotheses[item], 0.0
        for order in range(ORDERS):
            bag, own_norm = ORDERS * hypothesis + order, 0.0
            for entry in range(bounds[bag], bounds[bag + 1]):
                weight = counts[entry] * (offset + weights[grams[entry]])
                held[grams[entry]] = weight
                own_norm += weight * weight
            for place in range(item_bounds[item], item_bounds[item + 1]):
                reference = references[place]
                other, norm, shared = ORDERS * reference + order, 0.0, 0.0
                for entry in range(bounds[other], bounds[other + 1]):
                    weight = counts[entry] * (offset + weights[grams[entry]])
                    shared += min(held[grams[entry]], weight) * weight
                    norm += weight * weight
                if shared > 0:
                    gap = lengths[hypothesis] - lengths[reference]
                    penalty = math.exp(-gap * gap / (2 * SIGMA**2))
                    total += penalty * shared / math.sqrt(own_norm * norm)
            for entry in range(bounds[bag], bounds[bag + 1]):
                held[grams[entry]] = 0
        found[item] = 10 * total / (ORDERS * (item_bounds[item + 1] - item_bounds[item]))


@kernel
def _score_corpora(
    bags: Bags,
    hypotheses: Ints,
    references: Ints,
    item_bounds: Ints,
    corpora: Ints,
    logs: Floats,
    scratch: tuple[Ints, Ints, Floats, Floats],
    found: Floats,
) -> None:
    frequency, last_item, weights, held = scratch
    grams, bounds = bags.grams, bags.bounds
    for corpus in range(len(corpora) - 1):
        first, last = corpora[corpus], corpora[corpus + 1]
        _count_documents(bags, references, item_bounds, first, last, frequency, last_item)
        for place in range(item_bounds[first], item_bounds[last]):
            bag = ORDERS * references[place]
            for entry in range(bounds[bag], bounds[bag + ORDERS]):
                weights[grams[entry]] = -logs[frequency[grams[entry]]]
        _score_items(
            bags, hypotheses, references, item_bounds, first, last,
            weights, logs[last - first], held, found,
        )  # fmt: skip
        for place in range(item_bounds[first], item_bounds[last]):
            bag = ORDERS * references[place]
            for entry in range(bounds[bag], bounds[bag + ORDERS]):
                frequency[grams[entry]] = weights[grams[entry]] = 0
