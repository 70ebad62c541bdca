"""What the user says of a layout that densecap does not know."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from densecap.errors import UsageError, unknown

GivenFields = str | Mapping[str, str | float] | None

EXAMPLE = "`fields='start=KEY,end=KEY,sentence=KEY,video=KEY'`"
_ROLES = ("video", "start", "end", "times", "sentence", "score", "duration", "split", "events")
_UNITS = {"s": "s", "seconds": "s", "ms": "ms", "milliseconds": "ms", "frames": "frames"}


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
