"""From text to the value that it spells: JSON, JSON lines, or what Python prints."""

import ast
import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from densecap.formats.readers.values import Malformed, shown

MAX_PRINTED_CHARACTERS = 2_000_000  # Python's parser needs hundreds of bytes for each

_SPACE = re.compile(r"[ \t\r\n]*")
_JSON = re.compile(r"\s*(?:\{|\[(?!\d+:\d))")  # but not a chapter's [0:00]
_PRINTED = re.compile(r"^[\[{]{1,2}'", re.MULTILINE)  # a script's log may come before it


def fits(text: str) -> bool:
    return bool(_JSON.match(text) or _PRINTED.search(text))


def parse(text: str) -> Any:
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
