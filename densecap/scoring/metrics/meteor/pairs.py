"""From pairs of tokenised sentences to METEOR's statistics of each."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from densecap.errors import InputError
from densecap.scoring.metrics.compiled import in_blocks
from densecap.scoring.metrics.keys import KeyTable, Numbers, read_sentences
from densecap.scoring.metrics.meteor.alignment import COLUMNS, align
from densecap.scoring.metrics.meteor.lexicon import lexicon
from densecap.scoring.metrics.meteor.matching import CANDIDATE, Candidates, Text, find_candidates
from densecap.scoring.metrics.meteor.normalise import normalise
from densecap.scoring.metrics.meteor.paraphrase_index import paraphrase_index
from densecap.scoring.metrics.meteor.phrases import find_spans
from densecap.scoring.ragged import Ints

MAX_CANDIDATES = 1 << 25  # for one pair: 5,000 words that all match 5,000 others fit
_USUAL_CANDIDATES = 1 << 17
_BLOCK_PAIRS = 1024


def pair_statistics(sentences: Sequence[str], hypotheses: Ints, references: Ints) -> Numbers:
    text = _prepare(sentences)
    rows = np.zeros((len(hypotheses), COLUMNS), np.int32)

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
    vocabulary = lexicon().describe(words.spell(places))
    return Text(numbers, words.bounds, vocabulary, find_spans(words, paraphrase_index()))


@lru_cache(1 << 16)
def _normalised(sentence: str) -> str:
    return normalise(sentence, lexicon().prefixes)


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
