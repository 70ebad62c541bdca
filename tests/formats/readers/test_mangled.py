"""Whatever a file holds, the answer is sound labels or one of our errors."""

import copy
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densecap.errors import InputError
from densecap.formats import read_annotations
from tests.formats.readers.test_json import LAYOUTS, vtimellm
from tests.formats.readers.test_other_tools import JSON, TEXT
from tests.formats.readers.test_table import HEADER, ROWS, SEMICOLONS, TABS
from tests.formats.readers.test_text import SRT, VTT

ANSWERS = vtimellm(*2 * [("a", '[{"event": "One", "timestamps": "from 05 to 37"}]')])
DOCUMENTS = [content for content, _ in LAYOUTS.values()]
DOCUMENTS += [[json.loads(line) for line in ANSWERS.splitlines()]]
DOCUMENTS += [{"results": {"a": []}, "densecap": {"format": 1, "durations": {"a": 9}}}]
DOCUMENTS += JSON.values()
FILES = {
    **{name: TEXT[name] for name in ("elan.eaf", "elan.txt", "via.csv", "a.ffmeta", "dashes.txt")},
    "a.json": json.dumps(LAYOUTS["PDVC"][0]),
    "a.jsonl": ANSWERS,
    "a.csv": HEADER + ROWS,
    "semicolons.csv": SEMICOLONS,
    "a.tsv": TABS,
    "a.srt": SRT,
    "a.vtt": VTT,
    "charades.txt": "AO8RW 0.0 6.9##a person sits.\nAO8RW 7 9##a person stands.\n",
    "msvd.txt": "# A note\n-4wsuPCjDBc_5_15 a squirrel eats\n-4wsuPCjDBc_5_15 it chews\n",
}

PIECES = [*'\n\r\t ,;:."[]{}#-0', "\n\n", "-->", "nan", "1e999", "9" * 400, "\ufeff", "²", "٣"]
insertions = st.binary(max_size=3) | st.sampled_from(PIECES).map(str.encode)
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), insertions), min_size=1, max_size=4)
values = st.recursive(
    st.sampled_from(
        [None, True, 0, -1, 10**400, math.nan, math.inf, 1e308, "", "a", "1:2", "\x1b"]
    ),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["", "start", "timestamps", "results"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)


def check(source):
    try:
        videos = read_annotations(source, {"a": 100}).videos
    except InputError as error:
        assert "\n" not in str(error) and "\x1b" not in str(error) and len(str(error)) < 2000
        return
    for id, video in videos.items():
        assert isinstance(id, str) and id
        assert video.duration is None or 0 < video.duration < math.inf
        assert all(isinstance(text, str) for text in video.descriptions)
        for event in video.events:
            assert all(map(math.isfinite, (event.start, event.end, event.score)))
            assert isinstance(event.sentence, str)


@pytest.mark.parametrize("name", FILES)
@given(edits=edits)
def test_mangled_bytes(tmp_path_factory, name, edits):
    data = bytearray(FILES[name].encode())
    for place, removed, inserted in edits:
        start = int(place * len(data))
        data[start : start + removed] = inserted
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(data)
    check(path)


def slots(value):
    """Every (container, key) inside a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@settings(max_examples=500)
@given(st.sampled_from(DOCUMENTS), st.integers(0, 99), st.just("delete") | values)
def test_mangled_structure(document, place, value):
    document = copy.deepcopy(document)
    places = list(slots(document))
    container, key = places[place % len(places)]
    if value == "delete":
        del container[key]
    else:
        container[key] = value
    check(document)
