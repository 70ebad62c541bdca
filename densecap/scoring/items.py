"""What a caption metric is given: hypotheses, each with its references."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from densecap.scoring.ragged import Ints, bounds_of, owners

CAPTION_METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")


def numbered(texts: Iterable[str]) -> tuple[list[str], Ints]:
    """The distinct texts, and where each of the given ones is among them."""
    numbers: dict[str, int] = {}
    found = [numbers.setdefault(text, len(numbers)) for text in texts]
    return list(numbers), np.array(found, dtype=np.int64)


@dataclass(frozen=True)
class Items:
    """Item k is `hypotheses[k]` with `references[bounds[k]:bounds[k + 1]]`, at least one."""

    sentences: Sequence[str]  # hypotheses and references are places in this list
    hypotheses: Ints
    references: Ints
    bounds: Ints

    @classmethod
    def of_texts(cls, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> Self:
        sentences, numbers = numbered(chain(hypotheses, chain.from_iterable(references)))
        count = len(hypotheses)
        bounds = bounds_of([len(texts) for texts in references])
        return cls(sentences, numbers[:count], numbers[count:], bounds)

    @classmethod
    def of_pairs(cls, sentences: Sequence[str], hypotheses: Ints, references: Ints) -> Self:
        return cls(sentences, hypotheses, references, np.arange(len(hypotheses) + 1))

    def __len__(self) -> int:
        return len(self.hypotheses)

    @cached_property
    def distinct_pairs(self) -> tuple[Ints, Ints, Ints]:
        """The hypothesis and reference of each distinct pair, and each reference's pair."""
        keys = self.hypotheses[owners(self.bounds)] * len(self.sentences) + self.references
        distinct, pair = np.unique(keys, return_inverse=True)
        return distinct // len(self.sentences), distinct % len(self.sentences), pair
