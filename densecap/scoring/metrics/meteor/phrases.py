"""The phrases in some sentences that are paraphrases of one another."""

from typing import NamedTuple

import numpy as np

from densecap.scoring.metrics.compiled import kernel
from densecap.scoring.metrics.keys import ABSENT, Numbers, Words, extend
from densecap.scoring.metrics.meteor.paraphrase_index import ParaphraseIndex
from densecap.scoring.ragged import Ints, owners


class Spans(NamedTuple):
    """Where phrases occur, by sentence, then start, then length; and what each can stand for."""

    bounds: Ints  # of each sentence's spans
    starts: Ints  # counted in words from the beginning of the sentence
    lengths: Ints
    phrases: Numbers
    targets: Numbers  # phrase p paraphrases as `targets[target_bounds[p]:target_bounds[p + 1]]`
    target_bounds: Ints


def find_spans(words: Words, index: ParaphraseIndex) -> Spans:
    sentence = owners(words.bounds)
    places, lengths, entries = _occurrences(words, words.bounds[1:][sentence], index)
    # Number the phrases that occur, and keep only the paraphrases that lead to one of them.
    occurs = np.zeros(len(index.phrases), np.bool_)
    occurs[entries] = True
    present = np.flatnonzero(occurs)
    number = np.empty(len(occurs), np.int32)
    number[present] = np.arange(len(present))
    targets = np.empty((index.bounds[present + 1] - index.bounds[present]).sum(), np.int32)
    target_bounds = np.zeros(len(present) + 1, np.int64)
    _keep_present(index.targets, index.bounds, present, occurs, targets, target_bounds)
    return Spans(
        np.searchsorted(places, words.bounds),
        places - words.bounds[sentence[places]],
        lengths,
        number[entries],
        number[targets[: target_bounds[-1]]],
        target_bounds,
    )


def _occurrences(words: Words, ends: Ints, index: ParaphraseIndex) -> tuple[Ints, Ints, Numbers]:
    """The place, length and number in the index of every phrase that it knows."""
    found: list[tuple[Ints, Numbers]] = []
    places, keys = np.arange(len(words.keys)), words.keys
    while len(places) or not found:
        entries = index.phrases.find(keys)
        known = entries != ABSENT
        found.append((places[known], entries[known]))
        longer = known & (places + len(found) < ends[places])
        places = places[longer]
        keys = extend(keys[longer], words.keys[places + len(found)])
    lengths = np.repeat(np.arange(len(found)) + 1, [len(places) for places, _ in found])
    places, entries = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(places, kind="stable")
    return places[order], lengths[order], entries[order]


@kernel
def _keep_present(
    targets: Numbers,
    bounds: Numbers,
    present: Ints,
    occurs: np.ndarray,
    kept: Numbers,
    kept_bounds: Ints,
) -> None:
    size = 0
    for phrase in range(len(present)):
        for entry in range(bounds[present[phrase]], bounds[present[phrase] + 1]):
            kept[size] = targets[entry]
            size += occurs[targets[entry]]
        kept_bounds[phrase + 1] = size
