"""Results as a table on stdout."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.console import Console

from densecap.events import Event, Hit, Timeline
from densecap.formats.results import has_sentences
from densecap.formats.spelling import clock
from densecap.system.console import printable

_LEAST_SENTENCE_COLUMNS = 20


def print_results(results: Sequence[Timeline]) -> None:
    """Print a table for each video. Off a terminal, each event keeps to one line."""
    console = _stdout()
    columns = console.width if console.is_terminal else None
    heading = "Sentence" if has_sentences(results) else ""
    for number, result in enumerate(results):
        if number:
            console.print()
        header, *rows = _lines(
            [(one, _with_screen(one)) for one in result.events], heading, columns
        )
        _print(console, f"{printable(result.id)} ({clock(result.length)})", header, rows)


def print_hits(hits: Sequence[Hit]) -> None:
    """Print one table of a search's hits, each with its video's id."""
    if hits:
        width = max(len(hit.video) for hit in hits)
        header, *rows = _lines(
            [(hit, f"{hit.video:<{width}}  {matched(hit)}") for hit in hits],
            f"{'Video':<{width}}  Matched",
            None,
        )
        _print(_stdout(), "", header, rows)


def _with_screen(event: Event) -> str:
    return event.sentence + (f" [{' | '.join(event.screen.splitlines())}]" if event.screen else "")


def matched(hit: Hit) -> str:
    return f"{hit.kind}: {hit.text}" if hit.text else hit.kind


def _stdout() -> Console:
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def _print(console: Console, title: str, header: str, rows: Sequence[str]) -> None:
    for text, style in (title, "bold"), (header, "dim"), ("\n".join(rows), None):
        if text:  # a pipe on Windows may lack a sentence's letters
            encoded = text.encode(console.encoding, "backslashreplace")
            console.out(encoded.decode(console.encoding), style=style)


def _lines(
    rows: Sequence[tuple[Event | Hit, str]], heading: str, columns: int | None
) -> Iterator[str]:
    """Each event's times and score, and then its text, which stands under `heading`."""
    if not rows:
        yield "No events."
        return
    width = max(len(clock(max(event.start, event.end))) for event, _ in rows)
    yield f"{'Start':>{width}}  {'End':>{width}}  Score  {heading}".rstrip()
    for event, text in rows:
        cells = f"{clock(event.start):>{width}}  {clock(event.end):>{width}}  {event.score:5.2f}  "
        text = printable(text).strip()
        if columns:
            room = max(columns - len(cells), _LEAST_SENTENCE_COLUMNS)
            text = f"\n{' ' * len(cells)}".join(textwrap.wrap(text, room))
        yield (cells + text).rstrip()
