"""Subtitles, and the data sets that have one label on each line."""

import pytest

from densecap.events import Event
from densecap.formats import read_annotations
from tests.support.captions import labels_of

CUES = labels_of((Event(1, 4.5, "Tom & Ann pack a bag."), Event(3661, 3662, "42")))
SRT = """\
1
00:00:01,000 --> 00:00:04,500
Tom & Ann
pack a bag.

2
01:01:01,000 --> 01:01:02,000
42
"""
VTT = """\
WEBVTT - a trip
Kind: captions

STYLE
::cue { color: red }

NOTE checked at 1:00

first
00:01.000 --> 00:04.500 line:0 align:start
<v Ann>Tom &amp; <c.loud>Ann</c>
<00:02.000>pack a bag.</v>

01:01:01.000 --> 01:01:02.000
42
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("trip.srt", SRT),
        ("trip.SRT", "\ufeff\n" + SRT.replace("\n", " \r\n")),
        ("trip.srt", SRT.replace("\n", "\r")),
        ("trip.srt", SRT.replace(",", ".").replace(" --> ", "-->")),
        ("trip.srt", SRT.replace("\n\n", "\n")),
        ("trip.srt", SRT.replace("Ann\n", "Ann\n\n")),
        ("trip.srt", SRT.replace("1\n00", "00").replace("\n2\n", "\n")),
        ("trip.srt", SRT.replace("Tom", '{\\an8}<font color="red"><i>Tom</i></font>')),
        ("trip.txt", SRT),
        ("trip.vtt", VTT),
        ("trip.txt", VTT),
    ],
    ids=range(11),
)
def test_subtitles(read, tmp_path, name, text):
    assert read(name, text) == {"trip": CUES}
    assert read_annotations(tmp_path / name).anonymous


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (
            "a.srt",
            SRT.replace("01,000 --> 01", "01,000 -> 01"),
            "line 6, event 2: '01:01:01,000 ->",
        ),
        ("a.srt", SRT.replace("01:01:02", "01:61:02"), "line 7, event 2: the end is '01:61:02"),
        ("a.srt", SRT[: SRT.index("01:01:01")], "line 6, event 2"),
        ("a.srt", "Some notes.", "line 1, event 1"),
        ("a.vtt", VTT.replace("01.000 --> 01", "01.000 01"), "line 14, event 2"),
        ("a.txt", "AO8RW 0 6.9##one\nAO8RW 7##two", "line 2: it reads 'AO8RW 7##two'"),
        ("a.txt", "AO8RW 0 x##one", "line 1, video 'AO8RW': the end is 'x'"),
        ("a.txt", "Dear reader, this is a letter.", "no format that densecap knows"),
    ],
    ids=range(8),
)
def test_a_fault_is_named_with_its_line(refusal, name, text, words):
    assert words in refusal(name, text)


def test_what_only_looks_like_an_escape_stays(read):
    text = f"R&copy &#{'9' * 5000};"
    assert read("a.vtt", f"WEBVTT\n\n0:01 --> 0:02\n{text}")["a"].events == (Event(1, 2, text),)


def test_charades_takes_its_durations_from_the_table_beside_it(read):
    text = "AO8RW 0.0 6.9##a person sits.\n\nAO8RW 7 40##a person stands.\n"
    events = (Event(0, 6.9, "a person sits."), Event(7, 40, "a person stands."))
    assert read("charades_sta_test.txt", text) == {"AO8RW": labels_of(events)}
    table = "id,subject,script,descriptions,actions,length\nAO8RW,X,Sit.,A;B,c092 11.9 21.2,33.67\n"
    assert read("Charades_v1_test.csv", table) == {"AO8RW": labels_of(duration=33.67)}
    assert read("charades_sta_test.txt", text) == {"AO8RW": labels_of(events, duration=33.67)}


@pytest.mark.parametrize(("id", "duration"), [("-4wsuPCj_Bc_5_15", 10), ("vid1", None)])
def test_msvd_descriptions(read, id, duration):
    text = f"# A note\n\n{id} a squirrel eats\n{id} it chews, slowly\n"
    labels = labels_of((), ("a squirrel eats", "it chews, slowly"), duration)
    assert read("AllVideoDescriptions.txt", text) == {id: labels}


def test_a_list_of_ids(read):
    assert read("ids.txt", "v_a\n-b\n") == {"v_a": labels_of(), "-b": labels_of()}
