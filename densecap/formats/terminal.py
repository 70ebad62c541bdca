"""Results as a table on stdout."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.console import Console

from densecap.formats.clock import clock
from densecap.formats.results import VideoResult, has_sentences, sentence_of
from densecap.system.console import printable

_LEAST_SENTENCE_COLUMNS = 20


def print_results(results: Sequence[VideoResult]) -> None:
    """Print a table for each video. Off a terminal, each event keeps to one line."""
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = console.width if console.is_terminal else None
    sentences = has_sentences(results)
    for number, result in enumerate(results):
        if number:
            console.print()
        header, *rows = _lines(result, sentences, columns)
        title = f"{printable(result.id)} ({clock(result.duration)})"
        for text, style in (title, "bold"), (header, "dim"), ("\n".join(rows), None):
            if text:  # a pipe on Windows may lack a sentence's letters
                encoded = text.encode(console.encoding, "backslashreplace")
                console.out(encoded.decode(console.encoding), style=style)


def _lines(result: VideoResult, sentences: bool, columns: int | None) -> Iterator[str]:
    if not result.events:
        yield "No events."
        return
    width = max(len(clock(max(event.start, event.end))) for event in result.events)
    yield f"{'Start':>{width}}  {'End':>{width}}  Score" + ("  Sentence" if sentences else "")
    for event in result.events:
        cells = f"{clock(event.start):>{width}}  {clock(event.end):>{width}}  {event.score:5.2f}  "
        sentence = printable(sentence_of(event)).strip()
        if columns:
            room = max(columns - len(cells), _LEAST_SENTENCE_COLUMNS)
            sentence = f"\n{' ' * len(cells)}".join(textwrap.wrap(sentence, room))
        yield (cells + sentence).rstrip()
