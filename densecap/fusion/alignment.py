"""Lining up the vocabularies of captioners that share a tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from densecap.captioners.tokenizers import WORDS
from densecap.captioners.vocabulary import Vocabulary
from densecap.errors import UsageError


@dataclass(frozen=True)
class Alignment:
    """Translates between one member's tokens and those of the union."""

    to_union: torch.Tensor
    from_union: torch.Tensor  # a token that the member lacks is read as UNKNOWN


def union_of(names: Sequence[str], vocabularies: Sequence[Vocabulary]) -> Vocabulary:
    union = vocabularies[0]
    for name, vocabulary in zip(names[1:], vocabularies[1:], strict=True):
        if vocabulary.tokenizer != union.tokenizer:
            raise UsageError(
                f"{names[0]} ({_kind(union)}) and {name} ({_kind(vocabulary)}) cut sentences into "
                "different tokens, so they cannot be fused. Train both with the same `vocabulary`; "
                "the built-in captioners have `vocabulary='vlm'`."
            )
        union = union.including(vocabulary.tokens)
    return union


def align(member: Vocabulary, union: Vocabulary, device: torch.device) -> Alignment:
    return Alignment(
        torch.tensor(union.indices(member.tokens), device=device),
        torch.tensor(member.indices(union.tokens), device=device),
    )


def _kind(vocabulary: Vocabulary) -> str:
    return "plain words" if vocabulary.tokenizer == WORDS else vocabulary.tokenizer
