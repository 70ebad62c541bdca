"""From a chat model's reply, in any language, to its answer: no thinking, greeting or markup."""

import re
from dataclasses import dataclass

_TAGS = "think|thinking|thought|thoughts|reasoning"
# Some templates open the thinking in the prompt, so that a reply holds only its closing mark.
_THINKING = re.compile(
    rf"\A.*(?:</(?:{_TAGS})>|◁/think▷|\[/THINK\])|(?:<(?:{_TAGS})>|◁think▷|\[THINK\]).*",
    re.DOTALL | re.IGNORECASE,
)
_TOKENS = re.compile(r"</?answer>|<\|(?:begin|end)_of_box\|>")
_LINE_MARKS = re.compile(r"\A(?:(?:[-*+•>]|\d\d?[.)]) )+|\A(?:```\w*|[-*_=]{3,})\Z")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,3}|`)(?=[^\s*_])([^*`]{1,500}?)(?<=\S)\1(?![\w*])")
_LINK = re.compile(r"!?\[([^\[\]]{0,500})\]\([^()]{0,500}\)")
_HEADING = re.compile(r"#{1,6} ")
_GREETING = r"(?:ok(?:ay)?|sure(?: thing)?|certainly|of course|absolutely|alright|got it|hello|hi)"
_PONDERING = re.compile(
    rf"(?:{_GREETING}[,.!] (?:so,? )?)?(?:let(?:.s| us| me)|i need to|i(?:.ll| will)|the user)\b",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(
    rf"(?:{_GREETING}[,.!]+(?: |\Z)"
    rf"|(?:here(?:.s| is| are)|{_PONDERING.pattern})[^.!:]{{0,200}}:(?: |\Z)"
    r"|let(?:.s| me) [^.!:]{0,200}[.!](?: |\Z)|(?:caption|answer|description|summary): ?)+",
    re.IGNORECASE,
)
_OFFER = re.compile(r"(?:let me know|would you like|do you want|i hope th(?:is|at))\b", re.I)


@dataclass(frozen=True)
class Reply:
    text: str
    finished: bool  # or else it ran out of tokens
    score: float = 1.0

    @property
    def is_still_thinking(self) -> bool:
        """Some models think without any marks."""
        return not self.finished and bool(_PONDERING.match(_THINKING.sub("", self.text).strip()))


def answer_in(text: str) -> str:
    """On one line."""
    text = _TOKENS.sub("", _THINKING.sub("", text))
    lines = [*filter(None, (_plain(" ".join(line.split())) for line in text.splitlines()))]
    lines = [line for line in lines if not _HEADING.match(line)] or [h.lstrip("# ") for h in lines]
    while len(lines) > 1 and _OFFER.match(lines[-1]):
        lines.pop()
    if len(lines) > 1 and lines[0].endswith((":", "\uff1a")):  # it announces the answer
        del lines[0]
    answer = " ".join(lines)
    if lead_in := _LEAD_IN.match(answer):
        answer = answer[lead_in.end() :]
        answer = answer[:1].upper() + answer[1:]
    is_quoted = answer.count('"') == 2 and answer[0] == answer[-1] == '"'
    return answer[1:-1] if is_quoted else answer


def _plain(line: str) -> str:
    return _EMPHASIS.sub(r"\2", _LINK.sub(r"\1", _LINE_MARKS.sub("", line)))
