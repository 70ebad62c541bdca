"""Messages name options as Python does. Here they are respelt as flags."""

import re
from collections.abc import Iterator
from typing import Any

# `keyword`, `keyword='value'` or `keyword={'key': value}`
_OPTION = re.compile(r"`([a-z_]+)(?:='([^`]*)'|=\{'(\w+)': '?(\w+)'?\})?`")


def with_flags(message: str, command: Any) -> str:
    flags = dict(_flags(command))

    def respelt(option: re.Match[str]) -> str:
        keyword, value, key, setting = option.groups()
        if keyword not in flags:
            return option[0]
        value = f"{key}={setting.lower()}" if key else value
        return f"{flags[keyword]} {value}" if value else flags[keyword]

    return _OPTION.sub(respelt, message)


def _flags(command: Any) -> Iterator[tuple[str, str]]:
    yield from ((flag.name, flag.opts[0]) for flag in command.params if flag.opts[0][0] == "-")
    for subcommand in getattr(command, "commands", {}).values():
        yield from _flags(subcommand)
