"""Timed text, such as what is said."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from densecap.events import Event, Segment
from densecap.sentences import sentence_ends

_SOUNDS = re.compile(r"\[[^\[\]]*\]:?|[♪♫]+")  # as in [Music], or a speaker's label
WORDS_PER_STOP = 60  # a transcript with fewer stops has no punctuation to go by
FEWEST_WORDS, PAUSE_SECONDS = 4, 1.0  # without it, a sentence has this many words, or such a pause
LONGEST_SECONDS = 60.0


@dataclass(frozen=True, eq=False)
class Track:
    cues: tuple[Event, ...] = ()  # in order of their middles
    duration: float | None = None

    @classmethod
    def of(cls, cues: Iterable[Event], duration: float | None = None) -> "Track":
        """It lasts until its last cue ends, unless the duration is known."""
        cues = sorted(cues, key=_middle)
        texts = (" ".join(_SOUNDS.sub(" ", cue.sentence).split()) for cue in cues)
        said = (Event(c.start, c.end, text) for c, text in zip(cues, texts, strict=True) if text)
        return cls(tuple(said), duration or max((cue.end for cue in cues), default=None))

    def within(self, span: Segment | Event) -> str:
        """The cues whose middles lie in the span, so that neighbours share none."""
        first, last = (bisect_left(self.cues, t, key=_middle) for t in (span.start, span.end))
        return " ".join(cue.sentence for cue in self.cues[first:last])

    def during(self, span: Segment | Event) -> str:
        """Each line that is shown for much of the span, or mostly in it, once."""

        def is_shown(cue: Event) -> bool:
            shared = min(cue.end, span.end) - max(cue.start, span.start)
            return shared > min(cue.end - cue.start, span.end - span.start) / 2

        return "\n".join(dict.fromkeys(cue.sentence for cue in self.cues if is_shown(cue)))

    @cached_property
    def sentences(self) -> list[Event]:
        """Cues joined until one ends a sentence. A start is always a cue's own."""
        text = " ".join(cue.sentence for cue in self.cues)
        stops = sum(len(sentence_ends(cue.sentence)) for cue in self.cues)
        punctuated = stops * WORDS_PER_STOP >= len(text.split())
        joined: list[Event] = []
        for cue in sorted(self.cues, key=lambda cue: cue.start):
            last = joined[-1] if joined else None
            if last and (cue.start == last.start or _goes_on(last, cue, punctuated)):
                said = f"{last.sentence} {cue.sentence}"
                joined[-1] = Event(last.start, max(last.end, cue.end), said)
            else:
                joined.append(cue)
        return joined


def _goes_on(sentence: Event, cue: Event, punctuated: bool) -> bool:
    if cue.end - sentence.start > LONGEST_SECONDS:
        return False
    if punctuated:
        return len(sentence.sentence) not in sentence_ends(sentence.sentence)
    is_short = len(sentence.sentence.split()) < FEWEST_WORDS
    return is_short and cue.start - sentence.end < PAUSE_SECONDS


def _middle(cue: Event) -> float:
    return (cue.start + cue.end) / 2
