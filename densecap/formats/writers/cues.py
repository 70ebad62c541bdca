"""From an event to subtitle cues that can be read: short lines, few of them, and time enough."""

import math
import re
import textwrap
from dataclasses import dataclass
from itertools import accumulate, pairwise

from rich.cells import cell_len

from densecap.system.console import printable

LINE_COLUMNS = 42
CUE_LINES = 2
WHOLE_SENTENCE_COLUMNS = 210  # a lone sentence up to this long stays one cue, and so one event
LEAST_MILLISECONDS = 1000

# Not after an initial or a title, nor before a small letter.
_SENTENCE_END = re.compile(
    r"(?<=[.!?\u061f\u0964])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St)\.)(?<!\bMrs\.)(?= +[^a-z ])"
    r"|(?<=[\u3002\uff01\uff1f])(?=\w)"
)


@dataclass(frozen=True)
class Cue:
    start: int  # in milliseconds, as subtitles count
    end: int
    lines: list[str]


def cues(start: float, end: float, text: str, duration: float) -> list[Cue]:
    """They share the event's time by the length of their texts. `duration` is the video's."""
    first, last, limit = (max(0, round(1000 * float(time))) for time in (start, end, duration))
    if last <= first:  # players skip a cue of no length
        last = first + min(LEAST_MILLISECONDS, max(0, limit - first) or LEAST_MILLISECONDS)
    screens = _screens(printable(text).strip())
    # Where time is too short for them all, more lines at once are better than a flicker.
    joined = math.ceil(len(screens) / max(1, (last - first) // LEAST_MILLISECONDS))
    screens = [
        [line for screen in screens[index : index + joined] for line in screen]
        for index in range(0, len(screens), joined)
    ]
    spare = last - first - LEAST_MILLISECONDS * len(screens)
    read = [0, *accumulate(1 + sum(map(len, screen)) for screen in screens)]
    edges = [first + n * LEAST_MILLISECONDS + spare * far // read[-1] for n, far in enumerate(read)]
    return [Cue(*span, screen) for span, screen in zip(pairwise(edges), screens, strict=True)]


def _screens(text: str) -> list[list[str]]:
    """The lines of each cue. A cue ends where a sentence does, if it can."""
    sentences = _SENTENCE_END.split(text)
    if len(sentences) == 1 and cell_len(text) <= WHOLE_SENTENCE_COLUMNS:
        return [_wrap(text, within_words=False)]  # reading puts a space at each line's end
    passages = sentences[:1]
    for sentence in sentences[1:]:
        if len(_wrap(passages[-1] + sentence)) <= CUE_LINES:
            passages[-1] += sentence
        else:
            passages.append(sentence)
    return [
        lines[index : index + CUE_LINES]
        for lines in map(_wrap, passages)
        for index in range(0, len(lines), CUE_LINES)
    ]


def _wrap(text: str, within_words: bool = True) -> list[str]:
    """As few lines as fit, of even length, so that no word is left alone on the last."""

    def lines(width: int) -> list[str]:
        cut = within_words and width == widest  # only what fits on no line is cut
        return textwrap.wrap(text, width, break_long_words=cut, break_on_hyphens=False)

    text = text.strip()
    # A Chinese or Japanese character takes two columns.
    widest = min(LINE_COLUMNS, LINE_COLUMNS * len(text) // max(1, cell_len(text))) or LINE_COLUMNS
    fewest = lines(widest)
    if len(fewest) < 2:
        return fewest
    narrower = map(lines, range(len(text) // len(fewest), widest))
    fitting = (one for one in narrower if len(one) == len(fewest) and max(map(len, one)) <= widest)
    return next(fitting, fewest)
