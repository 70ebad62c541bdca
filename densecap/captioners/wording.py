"""What makes a caption readable, whoever writes it: one whole sentence about the scene itself."""

import math
import re
from collections.abc import Callable

import torch

from densecap.captioners.beam import Hypothesis
from densecap.captioners.vocabulary import END, UNKNOWN, Vocabulary, as_sentence
from densecap.sentences import TITLES

NEVER_LAST = frozenset({"an", "and", "or", "but", "the", "of", "its", "their", "whose", "than"})
# Fine after some words ("jumps in"), but a sign of a cut when a sentence ran out of tokens.
SELDOM_LAST = NEVER_LAST | {
    *("a", "about", "are", "as", "at", "by", "for", "from", "has", "have", "her", "his", "in"),
    *("into", "is", "near", "next", "on", "that", "to", "which", "while", "who", "with"),
}
PICTURES = frozenset({"image", "picture", "photo", "photograph"})
CUT_REPLY = "A reply was cut after its first sentence. To keep more, give `max_tokens`."

_PREAMBLE = re.compile(
    r"^(?:(?:an?|the|this) (?:\w+ )?(?:image|picture|photo|photograph) "
    r"(?:shows|showing|depicts|depicting|features|captures|displays|is of|of)"
    r"|in (?:the|this) (?:image|picture|photo),?(?: (?:we|i|you) can see| there (?:is|are))?)"
    r" (?=\w)",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"[,;:]| (?:and|with|while|that|which|who|as) ")


class SentenceRules:
    """Steers a search, so that a flawed sentence loses to the best sound one."""

    def __init__(self, vocabulary: Vocabulary, device: torch.device) -> None:
        def tokens(test: Callable[[str], object]) -> torch.Tensor:
            return torch.tensor([bool(test(text)) for text in vocabulary.texts], device=device)

        def numbers(test: Callable[[str], object]) -> torch.Tensor:
            return tokens(test).nonzero()[:, 0]

        self.is_dangling = tokens(_dangles)
        self.is_stop = tokens(lambda text: text.endswith((".", "!", "?", '."', '!"')))
        self.is_initial = tokens(lambda t: t.strip() in TITLES or re.fullmatch(" ?[A-Z]", t))
        self.is_pointer = tokens(lambda text: text.lower() in (" the", " this"))
        self.endings = numbers(lambda text: text.strip() in (".", "!", "?", ",", "<end>"))
        self.pictures = numbers(lambda text: text.strip() in PICTURES)
        self.forbidden = numbers(lambda text: not text.isprintable() or "<unk>" in text)
        self.has_cut = torch.tensor(False, device=device)  # a best beam would have gone on
        self.new_sentence = numbers(lambda text: re.match(r" [A-Z]|\s*\n", text))

    def __call__(self, history: torch.Tensor, log_probabilities: torch.Tensor) -> None:
        last, length = history[..., -1], history.shape[2] - 1
        if length > 1:
            self._end_at_stop(
                self.is_stop[last] & ~self.is_initial[history[..., -2]], log_probabilities
            )
        log_probabilities.index_fill_(2, self.forbidden, -math.inf)
        _forbid(log_probabilities, self.endings, self.is_dangling[last] | (length == 0))
        if length <= 2:  # "The image shows", "In this picture"
            _forbid(log_probabilities, self.pictures, self.is_pointer[last])

    def _end_at_stop(self, stopped: torch.Tensor, log_probabilities: torch.Tensor) -> None:
        """The chance that a second sentence follows is a chance that the first has ended."""
        another = log_probabilities[..., self.new_sentence].logsumexp(dim=2)
        ending = log_probabilities[..., END]
        self.has_cut = self.has_cut | (stopped & (another > ending))[:, 0].any()
        ending.copy_(torch.where(stopped, torch.logaddexp(ending, another), ending))
        _forbid(log_probabilities, self.new_sentence, stopped)


def is_broken(text: str) -> bool:
    """Whether `text` is empty, or ends as "a man is talking about a" does."""
    words = text.rstrip(" .!?,").split()
    return not words or _dangles(f" {words[-1]}")


def sentence_of(hypothesis: Hypothesis, vocabulary: Vocabulary) -> str:
    text = vocabulary.decode([token for token in hypothesis.tokens if token != UNKNOWN])
    if not hypothesis.finished:
        text = _whole_clauses(text)
    return as_sentence(_PREAMBLE.sub("", text).rstrip(" ,;:"))


def _dangles(text: str) -> bool:
    return text == " a" or (text.startswith(" ") and text[1:] in NEVER_LAST)


def _whole_clauses(text: str) -> str:
    """A text that ran out of tokens, up to where its last clause began."""
    breaks = [found.start() for found in _CLAUSE.finditer(text) if found.start()]
    words = text[: breaks[-1]].split() if breaks else text.split()[:-1] or [text]
    while len(words) > 1 and words[-1].strip(",;:") in SELDOM_LAST:
        words.pop()
    return " ".join(words)


def _forbid(log_probabilities: torch.Tensor, tokens: torch.Tensor, beams: torch.Tensor) -> None:
    chances = log_probabilities[..., tokens]
    log_probabilities[..., tokens] = chances.masked_fill_(beams[..., None], -math.inf)
