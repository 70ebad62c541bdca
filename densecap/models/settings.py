"""Changing frozen settings by name, as `--set KEY=VALUE` does."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from densecap.errors import UsageError, require_range, unknown

_TRUTH = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


def override(changes: Mapping[str, object], *groups: Any) -> tuple[Any, ...]:
    """Copies of the dataclasses `groups`, each with the `changes` that name one of its fields."""
    current = {key: value for group in groups for key, value in asdict(group).items()}
    for key in changes.keys() - current.keys():
        raise unknown("setting", key, sorted(current))
    parsed = {key: _parse(key, str(value), type(current[key])) for key, value in changes.items()}
    return tuple(
        replace(group, **{key: parsed[key] for key in asdict(group).keys() & parsed.keys()})
        for group in groups
    )


def require(settings: object, *names: str, least: float, most: float = math.inf) -> None:
    """Refuse any of the named fields that lies outside least..most."""
    for name in names:
        require_range(f"The setting {name}", getattr(settings, name), least, most)


def _parse(key: str, text: str, kind: type) -> object:
    try:
        return _TRUTH[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise UsageError(f"The setting {key} takes {wanted}, not '{text}'.") from None
