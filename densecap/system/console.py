"""What the terminal shows while work goes on. Everything here goes to stderr."""

import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

log = logging.getLogger("densecap")
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

LOGGED_PROGRESS_SECONDS = 30.0
NAMED_IN_MESSAGES = 5
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that cannot steer a terminal: control characters are spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], re.sub(r"[\t\r\n]+", " ", text))


def some_of(names: Sequence[str], between: str = ", ") -> str:
    """The first few names, and how many more there are."""
    more = len(names) - NAMED_IN_MESSAGES
    return between.join(names[:NAMED_IN_MESSAGES]) + (f" and {more} more" if more > 0 else "")


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Give a list that fills with the warnings logged meanwhile, but for those marked `once`."""
    messages: list[str] = []

    def record(entry: logging.LogRecord) -> bool:
        if entry.levelno == logging.WARNING and not hasattr(entry, "once"):
            messages.append(entry.getMessage())
        return True

    log.addFilter(record)
    try:
        yield messages
    finally:
        log.removeFilter(record)


@contextmanager
def progress(
    description: str, total: float, hidden: bool = False
) -> Iterator[Callable[[float], None]]:
    """Give a function that advances a bar. Off a terminal, log the time left now and then."""
    if hidden or not stderr.is_terminal:
        yield _logged_progress(description, total)
        return
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=3600,  # one video can take many minutes
    ) as bar:
        task = bar.add_task(printable(description), total=total)
        bar.advance(task, 0)
        yield lambda amount: bar.advance(task, amount)


def _logged_progress(description: str, total: float) -> Callable[[float], None]:
    began = logged = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, logged
        done += amount
        now = time.monotonic()
        if now - logged >= LOGGED_PROGRESS_SECONDS and 0 < done < total:
            logged = now
            left = timedelta(seconds=round((now - began) * (total - done) / done))
            log.info("%s: %.0f%%, %s remaining", description, 100 * done / total, left)

    return advance
