"""Every way in which words of a hypothesis could be matched with words of a reference."""

from typing import NamedTuple

import numpy as np

from densecap.scoring.metrics.compiled import ABSENT, Numbers, Words, extend, int64, kernel
from densecap.scoring.metrics.meteor.lexicon import ParaphraseIndex, Vocabulary
from densecap.scoring.tally import Ints, owners

EXACT, STEM, SYNONYM, PARAPHRASE = range(4)
END = -1

# The candidates that start at one reference word form a list, linked by `next`.
CANDIDATE = np.dtype(
    [
        ("next", np.int32),
        ("start", np.uint16),  # in the hypothesis
        ("length", np.uint8),
        ("reference_length", np.uint8),
        ("matcher", np.uint8),
    ]
)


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


class Text(NamedTuple):
    """Sentence s is `words[bounds[s]:bounds[s + 1]]`."""

    words: Numbers
    bounds: Ints
    vocabulary: Vocabulary
    spans: Spans


class Candidates(NamedTuple):
    pool: np.ndarray  # of CANDIDATE
    first: Numbers  # for each reference word of each pair in turn, the head of its list
    last: Numbers


@kernel
def find_candidates(text: Text, hypotheses: Ints, references: Ints, found: Candidates) -> int:
    """Fill `found` for as many pairs as fit in it, and give their number."""
    words, bounds, vocabulary, spans = text
    marks = np.zeros(len(vocabulary.synsets), np.int64)
    first_span = np.full(len(spans.target_bounds), END, np.int32)
    next_span = np.empty(len(spans.phrases), np.int32)
    size = column = int64(0)
    for pair in range(len(hypotheses)):
        h, r = hypotheses[pair], references[pair]
        hypothesis, reference = words[bounds[h] : bounds[h + 1]], words[bounds[r] : bounds[r + 1]]
        same = len(hypothesis) == len(reference)
        for j in range(len(reference)):
            same = same and hypothesis[j] == reference[j]
        size = _match_words(hypothesis, reference, same, vocabulary, marks, found, column, size)
        for side in range(0 if same else 2):
            size = _match_phrases(
                h, r, side == 1, spans, first_span, next_span, found, column, size
            )
        if size > len(found.pool):
            return pair
        column += len(reference)
    return len(hypotheses)


@kernel
def _append(
    pool: np.ndarray,
    first: Numbers,
    last: Numbers,
    column: int,
    size: int,
    fields: tuple[int, int, int, int],
) -> None:
    if size < len(pool):
        new = pool[size]
        new.next = END
        new.start, new.length, new.reference_length, new.matcher = fields
        if first[column] == END:
            first[column] = size
        else:
            pool[last[column]].next = size
        last[column] = size


@kernel
def _match_words(
    hypothesis: Numbers,
    reference: Numbers,
    exact_only: bool,
    vocabulary: Vocabulary,
    marks: Ints,
    found: Candidates,
    column: int,
    size: int,
) -> int:
    """`marks` is all zeros before and after."""
    _, stems, synsets, bounds = vocabulary
    pool, first, last = found
    # A synset's mark has a bit for each hypothesis word in it. Words 64 apart share a bit.
    for i in range(len(hypothesis)):
        for entry in range(bounds[hypothesis[i]], bounds[hypothesis[i] + 1]):
            marks[synsets[entry]] |= 1 << (i & 63)
    for j in range(len(reference)):
        word, suspects = reference[j], 0
        for entry in range(bounds[word], bounds[word + 1]):
            suspects |= marks[synsets[entry]]
        first[column + j] = END
        for matcher in range(STEM if exact_only else PARAPHRASE):
            for i in range(len(hypothesis)):
                other = hypothesis[i]
                if matcher == EXACT or other == word:
                    matches = matcher == EXACT and other == word
                elif matcher == STEM:
                    matches = stems[other] == stems[word]
                else:
                    matches = suspects >> (i & 63) & 1 == 1 and (
                        len(hypothesis) <= 64 or _share_synset(synsets, bounds, word, other)
                    )
                if matches:
                    _append(pool, first, last, column + j, size, (i, 1, 1, matcher))
                    size += 1
    for word in hypothesis:
        for entry in range(bounds[word], bounds[word + 1]):
            marks[synsets[entry]] = 0
    return size


@kernel
def _share_synset(synsets: Ints, bounds: Ints, word: int, other: int) -> bool:
    for entry in range(bounds[word], bounds[word + 1]):
        for other_entry in range(bounds[other], bounds[other + 1]):
            if synsets[entry] == synsets[other_entry]:
                return True
    return False


@kernel
def _match_phrases(
    hypothesis: int,
    reference: int,
    from_hypothesis: bool,
    spans: Spans,
    first_span: Numbers,
    next_span: Numbers,
    found: Candidates,
    column: int,
    size: int,
) -> int:
    """Add the paraphrases whose source is in one sentence and whose target is in the other."""
    bounds, starts, lengths, phrases, targets, target_bounds = spans
    pool, first, last = found
    source, target = (hypothesis, reference) if from_hypothesis else (reference, hypothesis)
    for span in range(bounds[target + 1] - 1, bounds[target] - 1, -1):
        next_span[span], first_span[phrases[span]] = first_span[phrases[span]], span
    for span in range(bounds[source], bounds[source + 1]):
        for entry in range(target_bounds[phrases[span]], target_bounds[phrases[span] + 1]):
            other = first_span[targets[entry]]
            while other != END:
                h, r = (span, int64(other)) if from_hypothesis else (int64(other), span)
                fields = starts[h], lengths[h], lengths[r], PARAPHRASE
                _append(pool, first, last, column + starts[r], size, fields)
                size += 1
                other = next_span[other]
    for span in range(bounds[target], bounds[target + 1]):
        first_span[phrases[span]] = END
    return size
