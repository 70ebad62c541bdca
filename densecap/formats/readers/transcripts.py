"""What recognisers, meeting tools and subtitle editors save. Each layout has a name and a mark."""

import html
import re
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree import ElementTree

from densecap.formats.readers.collector import OPEN
from densecap.formats.readers.records import Record
from densecap.formats.readers.values import Malformed, as_seconds, as_text, each, objects

_CLOCK = r"\d{1,3}(?::\d\d){1,2}(?:\.\d{1,3})?"
_HEADING = re.compile(rf"(?m)^(?:[^\n]{{1,60}}?(?: {{2,4}}|\t))?({_CLOCK})[ \t]*\n")
_SBV_TIMES = re.compile(rf"(?m)^({_CLOCK}),({_CLOCK})[ \t]*$")
_ASS_DRAWING = re.compile(r"\{[^{}]*\\p[1-9][^{}]*\}.*?(?:\{[^{}]*\\p0[^{}]*\}|\Z)")
_ASS_FORMAT = "layer,start,end,style,name,marginl,marginr,marginv,effect,text"
_TTML_UNITS = {"h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}


def _cue(start: Any, end: Any, text: Any) -> dict[str, Any]:
    return {"start_s": start, "end_s": end, "text": " ".join(as_text(text).split())}


def ass_text(text: str) -> str:
    """What a player shows as text, with its line breaks."""
    plain = re.sub(r"\{[^{}]*\}", "", _ASS_DRAWING.sub("", text))
    return re.sub(r"\\[Nn]", "\n", plain).replace("\\h", " ")


def _under_headings(text: str) -> Iterator[Record]:
    """Each paragraph stands under its time, perhaps after the speaker's name."""
    text = text.rstrip().removesuffix("Transcribed by https://otter.ai")
    _, *parts = _HEADING.split(f"{text}\n")
    return (_cue(time, OPEN, said) for time, said in zip(parts[::2], parts[1::2], strict=True))


def _sbv(text: str) -> Iterator[Record]:
    _, *parts = _SBV_TIMES.split(text.replace("[br]", " "))
    return map(_cue, parts[::3], parts[1::3], parts[2::3])


def _ass(text: str) -> Iterator[Record]:
    formats = re.findall(r"(?mi)^Format:(.*\btext\b.*)", text) or [_ASS_FORMAT]
    names = [name.strip().lower() for name in formats[-1].split(",")]
    for line in re.findall(r"(?m)^Dialogue: ?(.*)", text):
        fields = dict(zip(names, line.split(",", len(names) - 1), strict=False))
        if said := ass_text(fields.get(names[-1], "")).strip():
            yield _cue(fields.get("start"), fields.get("end"), said)


def _timed_xml(text: str) -> Iterator[Record]:
    """TTML, and the XML that YouTube serves."""
    try:
        root = ElementTree.fromstring(re.sub(r"<(?:\w+:)?br\b[^<>]*>", " ", text.lstrip()))
    except ElementTree.ParseError as error:
        raise Malformed(f"it is not whole XML ({error}). Save it again.") from None
    rates = {name.rpartition("}")[2]: value for name, value in root.attrib.items()}

    def seconds(time: str) -> float:
        if not (offset := re.fullmatch(r"([\d.]+)(h|ms|m|s|f|t)", time)):
            return as_seconds(time, "the time", as_seconds(rates.get("frameRate", 30), "the rate"))
        rate = rates.get("frameRate", 30) if offset[2] == "f" else rates.get("tickRate", 1)
        unit = _TTML_UNITS.get(offset[2]) or 1 / (as_seconds(rate, "the rate") or 1)
        return as_seconds(offset[1], "the time") * unit

    for node in root.iter():
        facts = node.attrib
        if "t" in facts and node.tag == "p":
            facts = {"begin": f"{facts['t']}ms", "dur": f"{facts.get('d', 0)}ms"}
        begin = facts.get("begin") or facts.get("start")
        if node.tag.rpartition("}")[2] in ("p", "text") and begin:
            start, said = seconds(begin), html.unescape("".join(node.itertext()))
            end = seconds(facts["end"]) if "end" in facts else OPEN
            yield _cue(start, start + seconds(facts["dur"]) if "dur" in facts else end, said)


# By name: how a file begins, and its reader.
TEXT_LAYOUTS: dict[str, tuple[str, Callable[[str], Iterator[Record]]]] = {
    "YouTube Studio's SBV": (rf"{_CLOCK},{_CLOCK}[ \t]*\n", _sbv),
    "Otter, or a pasted transcript": (
        rf"(?:[^\n]{{1,60}}?(?: {{2,4}}|\t))?{_CLOCK}[ \t]*\n"
        rf"(?![^\n]*{_CLOCK}[ \t]*(?:\n|\Z))[^\n]",
        _under_headings,
    ),
    "ASS and SSA": (r"\[Script Info\]", _ass),
    "TTML": (
        r"(?:<\?xml[^<>]*>\s*)?(?:<!--.*?-->\s*)?<(?:(?:\w+:)?tt|timedtext|transcript)\b",
        _timed_xml,
    ),
}


def read_transcript(text: str) -> list[Record] | None:
    for opening, read in TEXT_LAYOUTS.values():
        if re.match(opening, text.lstrip()[:2000], re.DOTALL):
            return list(read(text.lstrip()))
    return None


def _assemblyai(job: Record) -> Any:
    words = objects(job, "words") if job["words"] else ()
    return [
        {"start_ms": w.get("start"), "end_ms": w.get("end"), "text": w.get("text")} for w in words
    ]


def _deepgram(job: Record) -> Any:
    if not isinstance(job["results"], dict) or not isinstance(job["results"].get("channels"), list):
        return job
    channels = objects(job["results"], "channels")
    best = [one for channel in channels for one in objects(channel, "alternatives")[:1]]
    return [
        _cue(word.get("start"), word.get("end"), word.get("punctuated_word", word.get("word")))
        for one in best
        for word in objects(one, "words")
    ]


def _amazon(job: Record) -> Any:
    words: list[dict[str, Any]] = []
    for item in objects(job["results"] if isinstance(job["results"], dict) else {}, "items"):
        text = "".join(str(one.get("content", "")) for one in objects(item, "alternatives")[:1])
        if "start_time" in item:
            words.append(_cue(item["start_time"], item.get("end_time"), text))
        elif words:  # a mark of punctuation
            words[-1]["text"] += text
    return words


def _json3(file: Record) -> Any:
    def cue(event: Record) -> Record:
        start, length = (
            as_seconds(event.get(k, 0), "the time") for k in ("tStartMs", "dDurationMs")
        )
        text = "".join(str(part.get("utf8", "")) for part in objects(event, "segs"))
        return _cue(start / 1000, (start + length) / 1000, text)

    cues = each("event", [event for event in objects(file, "events") if "segs" in event], cue)
    return [one for one in cues if one["text"]]


def _chunk(chunk: Record) -> Record:
    """The last end that transformers' Whisper gives is often null."""
    times = chunk["timestamp"]
    is_open = isinstance(times, list) and len(times) == 2 and times[1] is None
    return {"start_s": times[0], "end_s": OPEN, "text": chunk["text"]} if is_open else chunk


def _stored(kept: Record) -> Record:
    return {"video_duration": kept["duration"], "events": kept["cues"]}


# The keys by which each is known.
JSON_LAYOUTS: list[tuple[set[str], Callable[[Record], Any]]] = [
    ({"audio_url", "words"}, _assemblyai),
    ({"metadata", "results"}, _deepgram),
    ({"jobName", "results"}, _amazon),
    ({"wireMagic", "events"}, _json3),
    ({"timestamp", "text"}, _chunk),
    ({"fingerprint", "duration", "cues"}, _stored),
]
