"""One HTML page that needs no network."""

import base64
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from urllib.parse import quote

from densecap import __version__
from densecap.events import Timeline
from densecap.formats.results import PAGE_DATA_TAG, Writer, has_sentences
from densecap.formats.spelling import clock
from densecap.formats.writers.page import layout
from densecap.formats.writers.records import JSON
from densecap.system.console import printable


def _render(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    import jinja2  # late, so that reading and scoring do not wait for it

    templates = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {
        "clock": clock,
        "printable": printable,
        "sentence": lambda span: getattr(span, "sentence", ""),
        "base64": _base64,
        "plain": _plain,
    }
    script = _asset("player.js") + _asset("search.js")
    data = "".join(JSON.render(results, path)).replace("<", r"\u003c")
    return templates.from_string(_asset("page.html")).generate(
        results=results,
        sentences=has_sentences(results),
        queries=list(dict.fromkeys(e.sentence for r in results if r.ranks for e in r.events)),
        provenance=results[0].provenance if results else {},
        link=lambda video: _link(video, path),
        timeline=layout,
        style=_asset("page.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        data=f"{PAGE_DATA_TAG}{data}</script>",
        version=__version__,
    )


def _link(video: Path, page: Path) -> str:
    """Relative, so that a folder with both can be moved."""
    try:
        return quote(os.fsencode(Path(os.path.relpath(video, page.parent)).as_posix()))
    except ValueError:  # on another drive
        return video.absolute().as_uri()


def _plain(value: object) -> str:
    """A value of the provenance, as people read it."""
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _asset(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


HTML = Writer(_render, by_video=True, needs_pictures=True)
