"""Cutting sentences into tokens: plain words, as in the papers, or a VLM's subwords."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import tokenizers

from densecap.errors import DensecapError, InputError, unknown
from densecap.models import hub

DEFAULT_VLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
WORDS = "words"

_WORD = re.compile(r"[^\s!-/:-@\[-`{-~\u2000-\u206f]+(?:['-]\w+)*")


def identity_of(choice: str) -> str:
    """What `--vocabulary` stands for. Captioners can be fused where this is the same."""
    if choice not in (WORDS, "vlm"):
        raise unknown("vocabulary", choice, (WORDS, "vlm"))
    return WORDS if choice == WORDS else _default_subwords()[0]


def split(identity: str, sentence: str) -> list[str]:
    sentence = unicodedata.normalize("NFC", sentence).replace("\u2019", "'")
    if identity == WORDS:
        return _WORD.findall(sentence.lower())
    known, tokenizer = _default_subwords()
    if identity != known:
        raise DensecapError(f"This model's subwords are not those of {DEFAULT_VLM}. Train anew.")
    # As the VLM writes an answer: after a space, with a capital and a full stop.
    return tokenizer.encode(" " + as_sentence(sentence), add_special_tokens=False).tokens


def join(identity: str, tokens: Sequence[str]) -> str:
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
