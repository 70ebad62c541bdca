"""Tokens: plain words, as in the papers, or a VLM's subwords, and those that a captioner knows."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import tokenizers

from densecap.errors import DensecapError, InputError, unknown
from densecap.models import hub

DEFAULT_VLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
WORDS = "words"

_WORD = re.compile(r"[^\s!-/:-@\[-`{-~\u2000-\u206f]+(?:['-]\w+)*")

END = 0  # also what a sentence starts from
UNKNOWN = 1
PADDING = -1  # after the end of a target
SPECIAL_TOKENS = ("<end>", "<unk>")


def identity_of(choice: str) -> str:
    """What `--vocabulary` stands for. Captioners can be fused where this is the same."""
    if choice not in (WORDS, "vlm"):
        raise unknown("vocabulary", choice, (WORDS, "vlm"))
    return WORDS if choice == WORDS else _default_subwords()[0]


def split_tokens(identity: str, sentence: str) -> list[str]:
    sentence = unicodedata.normalize("NFC", sentence).replace("\u2019", "'")
    if identity == WORDS:
        return _WORD.findall(sentence.lower())
    known, tokenizer = _default_subwords()
    if identity != known:
        raise DensecapError(f"This model's subwords are not those of {DEFAULT_VLM}. Train anew.")
    # As the VLM writes an answer: after a space, with a capital and a full stop.
    return tokenizer.encode(" " + as_sentence(sentence), add_special_tokens=False).tokens


def join_tokens(identity: str, tokens: Sequence[str]) -> str:
    """The text of tokens, with a space before each word. Needs no download."""
    if identity == WORDS:
        return "".join(f" {token}" for token in tokens)
    return tokenizers.decoders.ByteLevel().decode(list(tokens))


def as_sentence(text: str) -> str:
    """On one line, with a capital at the start and a stop at the end."""
    text = " ".join(text.split())
    stop = "" if text.rstrip("\"')").endswith((".", "!", "?")) else "."
    return text[:1].upper() + text[1:] + stop


def read_subwords(folder: Path) -> tuple[str, tokenizers.Tokenizer, dict[str, int]]:
    """A VLM's tokenizer identity, its tokenizer, and the ids of all but its control tokens."""
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(
            f"{folder} has no readable tokenizer.json. Name a VLM's folder."
        ) from error
    control = tokenizer.get_added_tokens_decoder()
    ids = {t: i for t, i in sorted(tokenizer.get_vocab().items()) if i not in control}
    tokenizer.encode_special_tokens = True  # users' text that spells a control token stays text
    return "subwords-" + hashlib.sha256(" ".join(ids).encode()).hexdigest()[:12], tokenizer, ids


@cache
def _default_subwords() -> tuple[str, tokenizers.Tokenizer]:
    return read_subwords(hub.fetch(DEFAULT_VLM, ("tokenizer.json",)))[:2]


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
        counts = Counter(t for s in sentences for t in split_tokens(self.tokenizer, s))
        return self.including(sorted(t for t, count in counts.items() if count >= min_count))

    def indices(self, tokens: Iterable[str]) -> list[int]:
        return [self._index.get(token, UNKNOWN) for token in tokens]

    def encode(self, sentence: str) -> list[int]:
        return self.indices(split_tokens(self.tokenizer, sentence))

    def decode(self, indices: Sequence[int]) -> str:
        return join_tokens(self.tokenizer, [self.tokens[i] for i in indices]).strip()

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """Each token as it is written, with a space before it if it begins a word."""
        return tuple(join_tokens(self.tokenizer, [token]) for token in self.tokens)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}
