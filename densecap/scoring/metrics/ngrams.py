"""BLEU 1 to 4 (Papineni et al., 2002, smoothed as in pycocoevalcap) and CIDEr-D (Vedantam et al.,
2015), from the bags of n-grams that they share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from densecap.scoring.metrics.compiled import (
    Keys,
    KeyTable,
    Numbers,
    extend,
    kernel,
    read_sentences,
)
from densecap.scoring.tally import Floats, Ints, Items

ORDERS = 4

TINY, SMALL = 1e-15, 1e-9
BLEU_COLUMNS = 2 * ORDERS + 1

SIGMA = 6.0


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


def bleu_statistics(items: Items, bags: Bags) -> Floats:
    """Per item: matched n-grams (4), all n-grams (4), and the closest reference's length."""
    rows = np.zeros((len(items), BLEU_COLUMNS))
    allowed = np.zeros(len(bags.keys), np.int32)
    _count(bags, items.hypotheses, items.references, items.bounds, allowed, rows)
    return rows


def bleu_scores(totals: Floats) -> Floats:
    """Bleu_1 to Bleu_4 from each row of summed statistics."""
    matched, guessed, reference_length = np.split(totals, [ORDERS, 2 * ORDERS], axis=1)
    precisions = (matched + TINY) / (guessed + SMALL)
    means = np.cumprod(precisions, axis=1) ** (1 / np.arange(1, ORDERS + 1))
    brevity = (guessed[:, :1] + TINY) / (reference_length + SMALL)
    return means * np.exp(1 - 1 / np.minimum(brevity, 1))


@kernel
def _count(
    bags: Bags,
    hypotheses: Ints,
    references: Ints,
    item_bounds: Ints,
    allowed: Numbers,
    rows: Floats,
) -> None:
    grams, counts, bounds, lengths, _ = bags
    for item in range(len(hypotheses)):
        hypothesis = hypotheses[item]
        length, closest = lengths[hypothesis], lengths[references[item_bounds[item]]]
        for entry in range(bounds[ORDERS * hypothesis], bounds[ORDERS * (hypothesis + 1)]):
            allowed[grams[entry]] = 0
        for place in range(item_bounds[item], item_bounds[item + 1]):
            reference = references[place]
            nearer = abs(closest - length) - abs(lengths[reference] - length)
            if nearer > 0 or (nearer == 0 and lengths[reference] < closest):
                closest = lengths[reference]
            for entry in range(bounds[ORDERS * reference], bounds[ORDERS * (reference + 1)]):
                allowed[grams[entry]] = max(allowed[grams[entry]], counts[entry])
        for order in range(ORDERS):
            bag, matched = ORDERS * hypothesis + order, 0
            for entry in range(bounds[bag], bounds[bag + 1]):
                matched += min(counts[entry], allowed[grams[entry]])
            rows[item, order], rows[item, ORDERS + order] = matched, max(0, length - order)
        rows[item, 2 * ORDERS] = closest


def cider_scores(items: Items, bags: Bags, corpora: Ints) -> Floats:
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
