"""The tokens that a captioner knows, and the identity of the tokenizer that made them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from densecap.captioners import tokenizers

END = 0  # also what a sentence starts from
UNKNOWN = 1
SPECIAL_TOKENS = ("<end>", "<unk>")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    tokenizer: str
    tokens: tuple[str, ...] = SPECIAL_TOKENS

    def __len__(self) -> int:
        return len(self.tokens)

    def including(self, tokens: Iterable[str]) -> "Vocabulary":
        """With the new ones among `tokens` added at the end, so that no index changes."""
        return Vocabulary(self.tokenizer, tuple(dict.fromkeys((*self.tokens, *tokens))))

    def learning(self, sentences: Iterable[str], min_count: int = 1) -> "Vocabulary":
        """With the tokens that `sentences` hold at least `min_count` times."""
        counts = Counter(t for s in sentences for t in tokenizers.split(self.tokenizer, s))
        return self.including(sorted(t for t, count in counts.items() if count >= min_count))

    def indices(self, tokens: Iterable[str]) -> list[int]:
        return [self._index.get(token, UNKNOWN) for token in tokens]

    def encode(self, sentence: str) -> list[int]:
        return self.indices(tokenizers.split(self.tokenizer, sentence))

    def decode(self, indices: Sequence[int]) -> str:
        return tokenizers.join(self.tokenizer, [self.tokens[i] for i in indices]).strip()

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """Each token as it is written, with a space before it if it begins a word."""
        return tuple(tokenizers.join(self.tokenizer, [token]) for token in self.tokens)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}
