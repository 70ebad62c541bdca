"""Checking single values, and saying where in a file a bad one stands."""

import math
import numbers
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from densecap.errors import InputError
from densecap.system.console import printable

T = TypeVar("T")

_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")
_BRIEF = reprlib.Repr()
_BRIEF.maxstring, _BRIEF.maxlevel = 120, 2


class Malformed(Exception):
    """A fault in a file. Each reader that it passes through adds to `places`."""

    def __init__(self, fault: str) -> None:
        super().__init__(fault)
        self.places: list[str] = []  # outermost first


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Turn a fault in `source` into the message that the user sees."""
    try:
        yield
    except Malformed as fault:
        raise InputError(printable(f"{', '.join([str(source), *fault.places])}: {fault}")) from None
    except OSError as error:
        raise InputError(printable(f"{source}: {error.strerror}. Check the path.")) from error


@contextmanager
def at(kind: str, name: object) -> Iterator[None]:
    """Add a place, such as a video or a line, to any fault found inside."""
    try:
        yield
    except Malformed as fault:
        if name != "":
            fault.places.insert(0, f"{kind} {shown(name)}")
        raise


def each(kind: str, items: Iterable[Any], read: Callable[[Any], T]) -> tuple[T, ...]:
    """Read every item; a fault gets the item's number, counted from 1."""
    done: list[T] = []
    try:
        for item in items:
            done.append(read(item))
    except Malformed as fault:
        fault.places.insert(0, f"{kind} {len(done) + 1}")
        raise
    return tuple(done)


def shown(value: object) -> str:
    """A value as a message quotes it: short, and on one line."""
    return "null" if value is None else _BRIEF.repr(value)


def as_mapping(value: Any, what: str) -> Mapping[Any, Any]:
    if isinstance(value, (dict, Mapping)):
        return value
    raise Malformed(f"{what} is {shown(value)}. Give an object with named fields.")


def as_list(value: Any, what: str) -> Sequence[Any]:
    if isinstance(value, (list, tuple)):
        return value
    if getattr(value, "ndim", 0):  # an array or a tensor
        return value.tolist()
    raise Malformed(f"{what} is {shown(value)}. Give a list.")


def as_text(value: Any, what: str = "the sentence") -> str:
    if isinstance(value, str):
        return value
    raise Malformed(f"{what} is {shown(value)}. Give text.")


def as_id(value: Any) -> str:
    if isinstance(value, str | numbers.Integral) and not isinstance(value, bool) and value != "":
        return str(value)
    raise Malformed(f"the video's id is {shown(value)}. Give a name or a whole number.")


def as_number(value: Any, what: str, remedy: str = "Give a finite number.") -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number) or isinstance(value, bool):
        raise Malformed(f"{what} is {shown(value)}. {remedy}")
    return number


def as_seconds(value: Any, what: str) -> float:
    """A number of seconds, also as text, or a clock time: m:ss or h:mm:ss."""
    if type(value) is float and math.isfinite(value):  # nearly every time, so it goes first
        return value
    if isinstance(value, str) and (clock := _CLOCK.fullmatch(value.strip())):
        hours, minutes, seconds = clock.groups("0")
        return round(3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", ".")), 9)
    return as_number(value, what, "Give seconds, such as 83.5, or a time such as 1:23.5.")


def as_duration(value: Any) -> float | None:
    """None where the file gives none. Some write 0 or -1 for that."""
    seconds = 0.0 if value is None or value == "" else as_seconds(value, "the duration")
    return seconds if seconds > 0 else None


def as_span(value: Any) -> tuple[float, float]:
    times = as_list(value, "the pair of times")
    if len(times) != 2:
        raise Malformed(f"the times are {shown(value)}. Give [start, end].")
    return as_seconds(times[0], "the start"), as_seconds(times[1], "the end")


def required(record: Mapping[Any, Any], *names: str) -> Any:
    """The first of the fields `names` that the record has."""
    for name in names:
        if name in record:
            return record[name]
    raise Malformed(f"there is no '{names[0]}' among {shown(list(record))}. Add it.")
