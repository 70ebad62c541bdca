"""Times and texts as our files spell them, so that no text is taken for a formula or markup."""

import html
import re

from densecap.system.console import printable

_FORMULA = r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]"  # also in their full-width forms
_CODE = "u(?:00[0189][0-9a-f]|007f|005c|d[89a-f][0-9a-f]{2})"
_CONTROLS = r"\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff"
_NOT_TEXT = re.compile(rf"[{_CONTROLS}]|\\(?={_CODE})")  # and what would pass for its code
_JOINER = "\u2060"  # has no width
_SRT_MARKUP = re.compile(r"[<{\\]|&(?=#?\w+;)|--(?=>)")
_SRT_STYLE = re.compile(r"</?(?:[bisu]|font(?: [^<>]*)?)>|\{\\[^{}]*\}", re.IGNORECASE)
_VTT_ESCAPE = re.compile(r"&#?\w{1,32};")
_VTT_TAG = re.compile(r"<(?:/?(?:[bciuv]|lang|ruby|rt)(?:[. \t][^<>]*)?|\d[\d:.]*)>")


def clock(seconds: float, decimals: int = 1, *, padded: bool = False) -> str:
    """1:23.5, or 1:01:23.5 past the hour. Padded, it is always 00:01:23.5."""
    whole, fraction = divmod(round(max(float(seconds), 0.0) * 10**decimals), 10**decimals)
    hours, minutes = divmod(whole // 60, 60)
    rest = f"{whole % 60:02}" + (f".{fraction:0{decimals}}" if decimals else "")
    if padded:
        return f"{hours:02}:{minutes:02}:{rest}"
    return f"{hours}:{minutes:02}:{rest}" if hours else f"{minutes}:{rest}"


def to_cell(text: str) -> str:
    """A spreadsheet does not compute a cell that begins with an apostrophe.

    A control character, or a byte of a file's name that is not UTF-8, is spelt as its code.
    """
    text = _NOT_TEXT.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return f"'{text}" if re.match(_FORMULA, text) else text


def from_cell(cell: str) -> str:
    text = cell[1:] if cell.startswith("'") and re.match(_FORMULA, cell) else cell
    return re.sub(rf"\\{_CODE}", lambda found: chr(int(found[0][2:], 16)), text)


def to_srt(text: str) -> str:
    """SRT has no escapes, so an unseen character breaks up what a player would act on."""
    return _SRT_MARKUP.sub(rf"\g<0>{_JOINER}", printable(text).strip())


def from_srt(text: str) -> str:
    return _SRT_STYLE.sub("", text).replace(_JOINER, "")


def to_vtt(text: str) -> str:
    return html.escape(printable(text).strip(), quote=False)


def from_vtt(text: str) -> str:
    return _VTT_ESCAPE.sub(lambda found: html.unescape(found[0]), _VTT_TAG.sub("", text))
