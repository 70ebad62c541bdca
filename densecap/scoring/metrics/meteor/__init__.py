"""METEOR 1.5 for English (Denkowski and Lavie, 2014), with normalisation and all four matchers."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from densecap.errors import InputError
from densecap.scoring.metrics.compiled import KeyTable, Numbers, in_blocks, read_sentences
from densecap.scoring.metrics.meteor.alignment import (
    CHUNKS,
    FUNCTION_WORDS,
    MATCHED,
    MATCHES,
    WORDS,
    align,
)
from densecap.scoring.metrics.meteor.alignment import COLUMNS as COUNTS
from densecap.scoring.metrics.meteor.lexicon import load_lexicon, normalise, paraphrase_index
from densecap.scoring.metrics.meteor.matching import (
    CANDIDATE,
    Candidates,
    Text,
    find_candidates,
    find_spans,
)
from densecap.scoring.tally import Floats, Ints, Items, owners, ratio

ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCHER_WEIGHTS = (1.0, 0.6, 0.8, 0.6)  # exact, stem, synonym, paraphrase
COLUMNS = 6

MAX_CANDIDATES = 1 << 25  # for one pair: 5,000 words that all match 5,000 others fit
_USUAL_CANDIDATES = 1 << 17
_BLOCK_PAIRS = 1024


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


def pair_statistics(sentences: Sequence[str], hypotheses: Ints, references: Ints) -> Numbers:
    text = _prepare(sentences)
    rows = np.zeros((len(hypotheses), COUNTS), np.int32)

    def work(block: slice) -> None:
        done = _align_block(text, hypotheses[block], references[block], rows[block])
        if done < len(rows[block]):
            raise InputError(
                f"The caption that begins '{sentences[hypotheses[block][done]][:40]}' and its "
                "counterpart are too long and repetitive for METEOR. Shorten or split them."
            )

    in_blocks(work, len(rows), _BLOCK_PAIRS)
    return rows


def _prepare(sentences: Sequence[str]) -> Text:
    words = read_sentences(list(map(_normalised, sentences)))
    table = KeyTable()
    numbers = table.add(words.keys)
    places = np.empty(len(table), np.int64)
    places[numbers] = np.arange(len(numbers))
    vocabulary = load_lexicon().describe(words.spell(places))
    return Text(numbers, words.bounds, vocabulary, find_spans(words, paraphrase_index()))


@lru_cache(1 << 16)
def _normalised(sentence: str) -> str:
    return normalise(sentence, load_lexicon().prefixes)


def _align_block(text: Text, hypotheses: Ints, references: Ints, rows: Numbers) -> int:
    """Give the number of pairs done, which falls short at the first that is too large."""
    columns = (text.bounds[references + 1] - text.bounds[references]).sum()
    first, last = np.empty((2, columns), np.int32)
    done, room = 0, _USUAL_CANDIDATES
    while done < len(rows) and room <= MAX_CANDIDATES:
        found = Candidates(np.empty(room, CANDIDATE), first, last)
        end = done + find_candidates(text, hypotheses[done:], references[done:], found)
        if end == done:
            room *= 16
        done += align(text, hypotheses[done:end], references[done:end], found, rows[done:end])
        if done < end:
            break
    return done
