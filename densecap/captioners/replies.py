"""From a chat model's reply, in any language, to a caption."""

import re
from dataclasses import dataclass

from densecap.captioners.sentences import TITLES

# Some templates open the thinking in the prompt, so that a reply holds only its closing mark.
_THINKING = re.compile(
    r"\A.*(?:</(?:think|thinking|reasoning)>|◁/think▷|\[/THINK\])"
    r"|(?:<(?:think|thinking|reasoning)>|◁think▷|\[THINK\]).*",
    re.DOTALL,
)
_MARKUP = re.compile(r"</?answer>|<\|(?:begin|end)_of_box\|>|\*\*")
_STOP = re.compile(r"(\w*)(?:([.!?])[\"'\u201d\u00bb)]*(?= (.)|\Z)|[。\uff01\uff1f।؟][\u201d」]*)")


@dataclass(frozen=True)
class Reply:
    text: str
    finished: bool  # or else it ran out of tokens
    score: float = 1.0


def answer_in(text: str) -> str:
    """On one line, and without the model's thinking."""
    return " ".join(_MARKUP.sub("", _THINKING.sub("", text)).split())


def sentence_ends(text: str) -> list[int]:
    """A full stop after a title, an initial or an ordinal, or before a small letter, is none."""
    return [
        stop.end()
        for stop in _STOP.finditer(text)
        if stop[2] != "." or not stop[3] or not (stop[3].islower() or _is_short_form(stop[1]))
    ]


def _is_short_form(word: str) -> bool:
    return word in TITLES or bool(re.fullmatch(r"[A-Z]|\d\d?", word))
