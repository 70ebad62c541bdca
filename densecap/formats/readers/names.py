"""What a column or a JSON key holds, and in which unit: by its name, or as the user says."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from densecap.errors import UsageError, unknown

GivenFields = str | Mapping[str, str | float] | None

EXAMPLE = "`fields='start=KEY,end=KEY,sentence=KEY,video=KEY'`"
_ROLES = ("video", "start", "end", "times", "sentence", "score", "duration", "split", "events")
_UNITS = {"s": "s", "seconds": "s", "ms": "ms", "milliseconds": "ms", "frames": "frames"}

# In lower case, less all but letters and digits. Of two in one file, the earlier is taken.
NAMES = {
    "video": "video videoid videoname videofile videopath filename file clip clipid vid imageid "
    "path name id vname videourl videouid youtubeid clipname mediafilename",
    "start": "start starttime begin begintime timestart from in onset starttimestamp "
    "starttimecode timestampstart segmentstart startoffset inpoint",
    "end": "end endtime stop stoptime timeend to out offset endtimestamp stoptimestamp "
    "endtimecode timestampend segmentend endoffset outpoint finish",
    # A start and an end together, or a list of such pairs.
    "times": "timestamp segment timestamps segments time times timecode span spans window windows "
    "relevantwindows interval timerange absolutebounds",
    "sentence": "sentence caption description text sentences captions narration annotation label "
    "event goldencaption encap narrationtext query heading headline title "
    "chaptertitle tag labels transcript markername",
    "speech": "speech",
    "score": "score proposalscore confidence",
    "duration": "videoduration videolength vidduration vduration duration length",
    "split": "split subset",
    "fps": "fps framerate videofps",
    "frames": "numframes nframes framecount totalframes",
    # A list of events, or of videos.
    "events": "annotations events segments chapters steps transcription narrations chunks cues "
    "subtitles captions sentences markers moments cutsegments predictions results videos data "
    "items rows wordsegments",
}
# What may follow the name of a time, as in `start_ms` and `End Time (seconds)`.
UNITS = {
    "s": "s|secs?|seconds|(?:h{1,2})?m{1,2}ss(?:ms|f+)?|ssmsec|timecode",
    "ms": "ms|msec|millis|milliseconds",
    "frames": "frames?|frame(?:number|index|idx)",
}
MOMENTS = ("timestamp", "time", "timecode")  # these may hold one time in place of a pair
ONLY_IN_PAIRS = ("from", "in", "onset", "to", "out", "offset")  # alone, they mean other things
NOT_ONLY_VIDEOS = ("clip", "clipid", "name", "id")  # events have these too
MOST_KEYS = 1000  # of a row

_WORDS = {role: names.split() for role, names in NAMES.items()}
_TIMES = ("start", "end", "times", "duration")
_UNIT_FIRST = re.compile("^(frame|ms)(start|begin|end|stop)$")
_TIMELIKE = re.compile("^(?:start|begin|end|stop|segment)|time|(?:start|begin)$")


@dataclass(frozen=True)
class Fields:
    keys: Mapping[str, str] = field(default_factory=dict)  # by role
    unit: str | None = None
    fps: float | None = None

    @classmethod
    def parse(cls, given: GivenFields) -> "Fields":
        """From "start=t0,unit=ms", or a mapping that says the same."""
        if isinstance(given, str):
            pairs = [part.partition("=")[::2] for part in given.split(",") if part.strip()]
        elif given is None or isinstance(given, Mapping):
            pairs = [(str(name), str(key)) for name, key in (given or {}).items()]
        else:
            raise UsageError(f"`fields` is text or a mapping, as in {EXAMPLE}.")
        keys: dict[str, str] = {}
        for name, key in ((name.strip(), key.strip()) for name, key in pairs):
            if not key or name in keys:
                raise UsageError(f"Give '{name}' one value, as in {EXAMPLE}.")
            if name not in (*_ROLES, "unit", "fps"):
                raise unknown("name in `fields`", name, (*_ROLES, "unit", "fps"))
            keys[name] = key
        unit, fps = keys.pop("unit", None), keys.pop("fps", None)
        if unit and unit not in _UNITS:
            raise unknown("unit in `fields`", unit, dict.fromkeys(_UNITS.values()))
        if "start" in keys and keys["start"] == keys.get("end"):  # one key holds both
            keys["times"] = keys.pop("start")
            del keys["end"]
        return cls(keys, unit and _UNITS[unit], _rate(fps) if fps else None)


def _rate(text: str) -> float:
    above, _, below = text.partition("/")
    try:
        rate = float(above) / float(below or 1)
    except (ValueError, ZeroDivisionError):
        rate = 0
    if not 0 < rate < math.inf:
        raise UsageError(f"The fps in `fields` is '{text}'. Give a rate, such as 25 or 30000/1001.")
    return rate


@dataclass(frozen=True)
class Key:
    """A key or a heading that is known."""

    spelling: str  # in the file
    name: str  # in `NAMES`; empty if the user named the key
    unit: str | None = None  # None where the name does not say


Keys = dict[str, list[Key]]  # by role, the likeliest first


def known_keys(spellings: Iterable[object], fields: Fields) -> Keys:
    """The keys that may hold each role. Where `fields` names one that is there, it alone."""
    keys: Keys = {}
    given: Keys = {}
    for spelling in spellings:
        if not isinstance(spelling, str):
            continue
        roles = [role for role, key in fields.keys.items() if plain(key) == plain(spelling)]
        for role in roles:
            unit = None if fields.unit else _unit_of(spelling)
            given.setdefault(role, []).append(Key(spelling, "", unit))
        for role, key in () if roles else _meanings(spelling):
            keys.setdefault(role, []).append(key)
    for role, rivals in keys.items():
        rivals.sort(key=lambda key: (key.unit == "frames", _WORDS[role].index(key.name)))
    if given.keys() & {"start", "times"}:
        keys.pop("start" if "times" in given else "times", None)
    return keys | given


def looks_like_time(spelling: object) -> bool:
    return isinstance(spelling, str) and bool(_TIMELIKE.search(plain(spelling)))


def plain(spelling: str) -> str:
    return re.sub(r"[\W_]", "", spelling.lower()) or spelling


@lru_cache(maxsize=4096)
def _meanings(spelling: str) -> list[tuple[str, Key]]:
    name = _UNIT_FIRST.sub(r"\2\1", plain(spelling))
    if found := [(role, Key(spelling, name)) for role, known in _WORDS.items() if name in known]:
        return found
    # "ins" and "tos" are no times, so the shortest names take no unit.
    return [
        (role, Key(spelling, known, unit))
        for role in _TIMES
        for known in _WORDS[role]
        if len(known) > 2 and name.startswith(known)
        for unit, pattern in UNITS.items()
        if re.fullmatch(f"(?:in)?(?:{pattern})", name[len(known) :])
    ][:1]


def _unit_of(spelling: str) -> str | None:
    """The unit that the last word names, as in `t0_ms`."""
    last = "".join(re.findall("[A-Z]?[a-z]+", spelling)[-1:]).lower()
    return next((unit for unit, pattern in UNITS.items() if re.fullmatch(pattern, last)), None)
