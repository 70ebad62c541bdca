"""One HTML page that needs no network."""

import base64
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from densecap import __version__
from densecap.events import Timeline
from densecap.formats.ids import SOUND_EXTENSIONS
from densecap.formats.readers import read_annotations, read_text
from densecap.formats.results import PAGE_DATA_TAG, Writer, details_of, has_sentences, in_rank_order
from densecap.formats.spelling import clock
from densecap.formats.writers.page import layout
from densecap.formats.writers.records import JSON
from densecap.system.console import printable
from densecap.system.files import digest

_SHOWN_TAG = '<script type="application/json" id="shown">'


def fill_template(name: str, **values: Any) -> Iterator[str]:
    import jinja2  # late, so that reading and scoring do not wait for it

    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "clock": clock,
        "printable": printable,
        "sentence": lambda span: getattr(span, "sentence", ""),
        "base64": _base64,
        "plain": _plain,
    }
    shared = {"timeline": layout, "style": _asset("page.css"), "version": __version__, "zip": zip}
    return templates.get_template(name).generate(**values, **shared)


def _render(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    script = "".join(map(_asset, ("player.js", "events.js", "search.js", "editor.js")))
    data, sections = "".join(JSON.render(results, path)), in_rank_order(results)
    shown = json.dumps([_shown(section, path) for section in sections])
    return fill_template(
        "page.html",
        results=sections,
        videos=results,
        has_words=any(e.speech or e.screen for result in results for e in result.events),
        sentences=has_sentences(results),
        queries=list(dict.fromkeys(e.sentence for r in results if r.ranks for e in r.events)),
        provenance=results[-1].provenance if results else {},
        link=lambda video: _link(video, path),
        sounds=SOUND_EXTENSIONS,
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        data=_script(_SHOWN_TAG, shown) + _script(PAGE_DATA_TAG, data),
        key=digest(data),
    )


def _extend(results: Sequence[Timeline], path: Path) -> Iterator[str]:
    pictures: dict[str, Any] = {}
    with suppress(ValueError, LookupError, TypeError):  # a page of version 1 has none to give
        shown = json.loads(read_text(path).partition(_SHOWN_TAG)[2].partition("</script>")[0])
        pictures = {
            one["id"]: {
                "path": one["link"] and path.parent / os.fsdecode(unquote_to_bytes(one["link"])),
                "thumbnails": tuple(base64.b64decode(e.get("picture", "")) for e in one["events"]),
            }
            for one in shown
        }
    earlier = read_annotations(path).videos.values()
    return _render([*(replace(one, **pictures.get(one.id, {})) for one in earlier), *results], path)


def _shown(timeline: Timeline, page: Path) -> dict[str, Any]:
    """What the script draws and edits."""
    events = [
        {"start": float(e.start), "end": float(e.end), "score": float(e.score)}
        | {"sentence": e.sentence, **details_of(e)}
        for e in timeline.events
    ]
    for event, jpeg in zip(events, timeline.thumbnails, strict=False):
        event["picture"] = _base64(jpeg)
    link = timeline.path and _link(timeline.path, page)
    return {"id": timeline.id, "link": link, "ranks": timeline.ranks, "events": events}


def _script(tag: str, content: str) -> str:
    return tag + content.replace("<", r"\u003c") + "</script>"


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


HTML = Writer(_render, _extend, by_video=True, needs_pictures=True)
