"""Reading single values as people and programs spell them, and saying where a bad one stands."""

import ast
import json
import math
import numbers
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

from densecap.errors import InputError
from densecap.system.console import printable

T = TypeVar("T")

_CUT_FROM = re.compile(r"_(\d{1,6})_(\d{1,6})\Z")
_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")
_TIMECODE = re.compile(r"(\d\d?)[:;](\d\d)[:;](\d\d)([:;])(\d{2,3})")
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+")
_PAIR = re.compile(r"[\[(]?([\d:.]+) *(?:-->|[-\u2013,]|to) *([\d:.]+)[\])]?")
_BRIEF = reprlib.Repr()
_BRIEF.maxstring, _BRIEF.maxlevel = 120, 2

_MARKED = re.compile(r"[+-]?\d*([.,])\d+(?:[eE][+-]?\d+)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([., '\u2019\xa0\u202f])\d{3}(?:\2\d{3})*)([.,]\d+)?")

MAX_PRINTED_CHARACTERS = 2_000_000  # Python's parser needs hundreds of bytes for each

_SPACE = re.compile(r"[ \t\r\n]*")
_JSON = re.compile(r"\s*(?:\{|\[(?!\d+:\d))")  # but not a chapter's [0:00]
_PRINTED = re.compile(r"^[\[{]{1,2}'", re.MULTILINE)  # a script's log may come before it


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


class at:
    """Add a place, such as a video or a line, to any fault found inside. Entered for each row."""

    def __init__(self, kind: str, name: object) -> None:
        self._kind, self._name = kind, name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, fault: BaseException | None, traceback: object) -> None:
        if isinstance(fault, Malformed) and self._name != "":
            fault.places.insert(0, f"{self._kind} {shown(self._name)}")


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


def listing(names: Iterable[object]) -> str:
    """Keys or headings, as a message lists them."""
    quoted = [shown(name[:40] if isinstance(name, str) else name) for name in islice(names, 26)]
    return ", ".join(quoted[:25]) + (" and more" if len(quoted) > 25 else "") or "no keys"


def is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or bool(getattr(value, "ndim", 0))  # or an array


def lists_pairs(value: Any) -> bool:
    """Whether it is a list of pairs of times, perhaps empty, and not one pair."""
    return is_list(value) and (
        not len(value) or (type(value[0]) is not float and is_list(value[0]))
    )


def lists_objects(value: Any) -> bool:
    first = value[0] if isinstance(value, (list, tuple)) and value else ""
    return type(first) is not str and isinstance(first, (dict, Mapping))


def is_clock(value: Any) -> bool:
    text = value.strip() if isinstance(value, str) and ":" in value else ""
    return bool(text and (_CLOCK.fullmatch(text) or _TIMECODE.fullmatch(text)))


def is_time(value: Any) -> bool:
    """A number, also as text, or a clock time."""
    if isinstance(value, str):
        return bool(_NUMBER.fullmatch(value.strip())) or is_clock(value)
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def is_time_pair(value: Any) -> bool:
    try:
        return all(map(is_time, as_pair(value)))
    except Malformed:
        return False


def objects(record: Mapping[Any, Any], key: str) -> tuple[Mapping[Any, Any], ...]:
    """The objects that the record lists under `key`, if any."""
    items = as_list(record.get(key, ()), f"'{key}'")
    return each("entry", items, lambda item: as_mapping(item, "the entry"))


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
    if isinstance(value, (str, numbers.Integral)) and not isinstance(value, bool) and value != "":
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


def as_seconds(value: Any, what: str, fps: float | None = None) -> float:
    """A number of seconds, also as text, or a clock time: m:ss, h:mm:ss or hh:mm:ss:frames."""
    if type(value) is float and math.isfinite(value):  # nearly every time, so it goes first
        return value
    if type(value) is int and abs(value) < 2**53:
        return float(value)
    if isinstance(value, str) and (clock := _CLOCK.fullmatch(value.strip())):
        hours, minutes, seconds = clock.groups("0")
        return round(3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", ".")), 9)
    if isinstance(value, str) and (timecode := _TIMECODE.fullmatch(value.strip())):
        whole = 3600 * int(timecode[1]) + 60 * int(timecode[2]) + int(timecode[3])
        if int(timecode[5]) and not fps:
            raise Malformed(
                f"{what} is {shown(value)}, which counts frames. "
                "Give their rate: `fields='fps=25'`."
            )
        # At 29.97 a timecode's second is 30 frames long, unless ";" says that it drops numbers.
        slowness = round(fps) / fps if fps and timecode[4] == ":" else 1
        return round(whole * slowness + int(timecode[5]) / (fps or 1), 9)
    return as_number(value, what, "Give seconds, such as 83.5, or a time such as 1:23.5.")


def as_duration(value: Any, what: str = "the duration") -> float | None:
    """None where the file gives none. Some write 0 or -1 for that."""
    seconds = 0.0 if value is None or value == "" else as_seconds(value, what)
    return seconds if seconds > 0 else None


def as_pair(value: Any) -> Sequence[Any]:
    """A start and an end: in a list, in an object, or in text such as "0:05-0:10"."""
    if isinstance(value, str) and (pair := _PAIR.fullmatch(value.strip())):
        return pair.groups()
    for names in (("start", "end"), ("from", "to")) if isinstance(value, Mapping) else ():
        if value.keys() >= set(names):
            return [value[name] for name in names]
    times = as_list(value, "the pair of times")
    if len(times) != 2:
        raise Malformed(f"the times are {shown(value)}. Give [start, end].")
    return times


def as_span(value: Any) -> tuple[float, float]:
    start, end = as_pair(value)
    return as_seconds(start, "the start"), as_seconds(end, "the end")


def required(record: Mapping[Any, Any], *names: str) -> Any:
    """The first of the fields `names` that the record has."""
    for name in names:
        if name in record:
            return record[name]
    raise Malformed(f"there is no '{names[0]}' among {shown(list(record))}. Add it.")


def decimal_marks(cells: Iterable[str], delimiter: str) -> set[str]:
    """The marks that the table's clear numbers use, or else the one usual with its delimiter."""
    marks = set()
    for cell in cells:
        if found := _MARKED.fullmatch(cell):
            if not _EITHER_WAY.fullmatch(cell):
                marks.add(found[1])
        elif (found := _GROUPED.fullmatch(cell)) and found[3]:
            marks.add(found[3][0])
    return marks or {"," if delimiter == ";" else "."}


def plain_number(cell: str, marks: set[str]) -> str:
    """The cell as Python spells a number. Anything else, a clock time too, is left as it is."""
    if (found := _EITHER_WAY.fullmatch(cell)) and found[1] not in marks:
        whole, fraction = cell.split(found[1])
        raise Malformed(
            f"{shown(cell)} may have a decimal mark or a thousands mark. "
            f"Write {whole}{found[1]}{fraction}0 or {whole}{fraction}."
        )
    if _MARKED.fullmatch(cell):
        return cell.replace(",", ".")
    if found := _GROUPED.fullmatch(cell):
        return found[1].replace(found[2], "") + (found[3] or "").replace(",", ".")
    return cell


def fits_json(text: str) -> bool:
    return bool(_JSON.match(text) or _PRINTED.search(text))


def parse_json(text: str) -> Any:
    """The one value in `text`, or a list of them if there is one on each line."""
    if len(text) < MAX_PRINTED_CHARACTERS and (printed := _PRINTED.search(text)):
        with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(text[printed.start() :].strip())
    decoder, values, position = json.JSONDecoder(object_pairs_hook=_without_repeats), [], 0
    try:
        while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = decoder.raw_decode(text, position)
            values.append(value)
    except json.JSONDecodeError as error:
        raise Malformed(
            f"it is not valid JSON at line {error.lineno}, column {error.colno} "
            f"({error.msg.removesuffix(' at')}). Mend it there, or see if the file was cut short."
        ) from None
    except RecursionError:
        raise Malformed("it is nested about 1,000 levels deep or more. Check the path.") from None
    except ValueError:
        raise Malformed("it holds a number of thousands of digits. Check the path.") from None
    return values[0] if len(values) == 1 else values


def _without_repeats(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would keep only the last of two videos with the same id."""
    record = dict(fields)
    if len(record) < len(fields):
        ((name, _),) = Counter(name for name, _ in fields).most_common(1)
        raise Malformed(f"{shown(name)} stands twice in one object. Join the two, or delete one.")
    return record


def duration_in_name(id: str) -> float | None:
    """MSVD and VATEX name a clip SOURCE_START_END."""
    times = _CUT_FROM.search(id)
    return as_duration(int(times[2]) - int(times[1])) if times else None
