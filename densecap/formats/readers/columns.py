"""Finding what each column of a table holds, from its heading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from densecap.formats.readers.values import Malformed, shown

# Headings in lower case, less all but letters and digits. Of two, the earlier one is taken.
_HEADINGS = {
    "video": "video videoid videoname videofile videopath filename file clip clipid vid imageid "
    "path name id",
    "start": "start starttime begin begintime timestart from in onset",
    "end": "end endtime stop stoptime timeend to out offset",
    "sentence": "sentence caption description text sentences captions narration annotation label "
    "event",
    "score": "score confidence",
    "duration": "videoduration videolength duration length",
    "split": "split subset",
    "language": "language",
}
_UNIT = re.compile(r"(?:in)?(s|secs?|seconds|ms|msec|milliseconds|(?:h{1,2})?m{1,2}ss(?:ms|f+)?)?")
_TIMELIKE = re.compile("^(?:start|begin|end|stop|segment)|time")


@dataclass(frozen=True)
class Column:
    index: int
    per_second: int = 1  # 1000 for milliseconds


Columns = dict[str, Column]


def named_columns(headings: Sequence[str]) -> Columns:
    """The columns that the headings name: none, for a row that is not the header."""
    names = [_plain(heading) for heading in headings]
    columns = {}
    for role, known in _HEADINGS.items():
        found = (_column(role, heading, name, names) for heading in known.split() for name in names)
        if column := next(filter(None, found), None):
            columns[role] = column
    return columns


def check_header(headings: Sequence[str], columns: Columns) -> None:
    """Refuse a header under which times or sentences would be lost unnoticed."""
    names = [_plain(heading) for heading in headings]
    for column in columns.values():
        if names.count(names[column.index]) > 1:
            raise Malformed(f"two columns are headed {shown(headings[column.index])}. Keep one.")
    times = columns.keys() & {"start", "end"}
    if len(times) == 1 or (not times and any(map(_TIMELIKE.search, names))):
        raise Malformed(
            f"the headings are {shown(list(headings))}. "
            "Give times in two columns, 'start' and 'end', as seconds or as 1:23.5."
        )
    unknown = sum(map(bool, names)) - len(columns)
    if unknown and not columns.keys() & {"sentence", "score", "duration"}:
        raise Malformed(
            f"none of the headings {shown(list(headings))} is 'sentence'. "
            "Rename the sentences' column, or keep only video, start and end."
        )
    if unknown and "video" not in columns:
        raise Malformed(
            f"none of the headings {shown(list(headings))} is 'video'. "
            "Rename the videos' column, or, for one video, keep only start, end and sentence."
        )


def _column(role: str, heading: str, name: str, names: list[str]) -> Column | None:
    if name == heading:
        return Column(names.index(name))
    is_time = role in ("start", "end", "duration") and name.startswith(heading)
    # "ins" and "tos" are no times, so the shortest headings take no unit.
    if is_time and len(heading) > 2 and (unit := _UNIT.fullmatch(name[len(heading) :])):
        return Column(names.index(name), 1000 if unit[1] in ("ms", "msec", "milliseconds") else 1)
    return None


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())
