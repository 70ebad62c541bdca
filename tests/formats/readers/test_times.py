"""Units, open ends, `fields`, and what is said of times that are in doubt."""

import logging

import pytest

from densecap.errors import UsageError
from densecap.events import Event
from densecap.formats import StatedDurations, read_annotations, warn_of_misfits
from tests.support.captions import labels_of

ONE = {"a": labels_of((Event(1, 2.5, "One."),))}
MILLISECONDS = "start\tend\ttext\n0\t4000\tOne.\n4000\t9000\tTwo.\n"
SECONDS = {"a": {"duration": 9, "timestamps": [[0, 4], [4, 9]], "sentences": ["One.", "Two."]}}


def spans(videos):
    return [(event.start, event.end) for video in videos.values() for event in video.events]


@pytest.mark.parametrize(
    ("name", "content", "fields"),
    [
        ("a.csv", "Film,Von,Bis,Satz\na,1,2.5,One.", "video=film,start=Von,end=Bis,sentence=Satz"),
        ("a.csv", "video,p,q,text\na,1000,2500,One.", {"start": "p", "end": "q", "unit": "ms"}),
        ("a.csv", "video,p_ms,q_ms,text\na,1000,2500,One.", "start=p_ms, end=q_ms"),
        ("a.csv", "video,start,end,text\na,10,25,One.", "unit=frames,fps=10"),
        ("a.csv", "video,in,out,text\na,00:00:01:00,00:00:02:12,One.", "fps=24"),
        ("a.csv", "video,start,end,text,fr\na,1,2.5,Un.,One.", "sentence=fr"),
        ("a.json", [{"f": "a", "p": [1, 2.5], "w": "One."}], "video=f,times=p,sentence=w"),
        ("a.json", [{"file": "a", "p": [1, 2.5], "text": "One."}], "start=p,end=p"),
        ("a.json", {"a": [{"p": {"x": 1, "y": [2.5]}, "text": "One."}]}, "start=p.x,end=p.y.0"),
        ("a.json", {"a": [{"p": 1, "n": 1.5, "text": "One."}]}, "start=p,duration=n"),
        ("a.json", {"a": {"x": [{"k": 1}], "y": [{"span": [1, 2.5], "text": "One."}]}}, "events=y"),
        ("a.json", {"a": {"p": [[1, 2.5]], "w": ["One."]}}, "times=p,sentence=w"),
    ],
)
def test_fields_name_the_keys_and_the_unit(read, caplog, name, content, fields):
    assert read(name, content, fields=fields) == ONE
    assert not caplog.text


@pytest.mark.parametrize("fields", ["start=p,end=q,unit=ms", "unit=ms", "unit=frames,fps=25"])
def test_fields_meant_for_another_file_change_nothing(read, fields):
    assert read("a.json", SECONDS, fields=fields) == read("a.json", SECONDS)


def test_a_misspelt_key_is_pointed_out(read, caplog):
    read("a.csv", "f,start,end,text\na,1,2,One.", fields="video=f,sentence=txet")
    assert "it has no 'txet'" in caplog.text


@pytest.mark.parametrize("fields", ["begin=a", "start", "start=a,start=b", "unit=h", "fps=0", 7])
def test_wrong_fields_are_a_wrong_call(fields):
    with pytest.raises(UsageError, match="`fields"):
        read_annotations(SECONDS, fields=fields)


@pytest.mark.parametrize(
    "content",
    [
        [{"film": "a", "p": 1, "q": 2, "words": "One two."}],
        [{"video": "a", "p": [1, 2], "caption": "One."}],
        [{"video": "a", "start_tick": 1, "caption": "One."}],
        [{"video": "a", "p": "0:01", "caption": "One."}],
        [{"video": "a", "p": "One two."}],
        {"a": [{"p": 1, "sentence": "One."}]},
        {"a": {"p": [[1, 2]], "sentences": ["One."]}},
        {"a": {"p": "x"}},
    ],
)
def test_an_unknown_layout_lists_its_keys_and_points_to_fields(refusal, content):
    message = refusal("a.json", content)
    assert "`fields='start=KEY" in message and ("'p'" in message or "'start_tick'" in message)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([{"video": "a", "caption": "One.", "run_time": 3}], "'run_time'"),
        ([{"video": "a", "caption": "One.", "p": 1, "q": 2}], "'p', 'q'"),
        ([{"start": 1, "end": 2, "words": "One two."}], "'words' is not read"),
        ([{"start": 1, "until": 2, "text": "One."}], "If 'until' holds the end"),
        ([{"start": 1, "end": 2, "start_frame": 9}], "not of 'start_frame'"),
        ([{"film": id, "start": 1, "end": 2} for id in "ab"], "If 'film' names videos"),
        ({"a": {"duration": 9, "timestamps": [[0, 90]]}}, "well after the stated duration"),
        ({"a": {"fps": 25, "timestamps": [[0, 90]]}}, "unit=frames"),
    ],
)
def test_what_is_not_used_or_does_not_fit_is_named(read, caplog, content, words):
    caplog.set_level(logging.INFO, "densecap")
    read("a.json", content)
    assert words in caplog.text


def test_milliseconds_are_never_taken_for_seconds_in_silence(read, refusal, caplog):
    assert "look like milliseconds" in refusal("a.tsv", MILLISECONDS, durations={"x": 9})
    assert spans(read("a.tsv", MILLISECONDS, fields="unit=ms")) == [(0, 4), (4, 9)]
    for options in {"durations": {"x": 9000}}, {"durations": {"x": 9}, "fields": "unit=s"}:
        assert spans(read("a.tsv", MILLISECONDS, **options)) == [(0, 4000), (4000, 9000)]
    assert not caplog.text
    read("a.tsv", MILLISECONDS)
    assert "unit=ms" in caplog.text


def test_seconds_stay_seconds_beside_a_frame_rate(read):
    content = {"a": {"timestamps": [[0, 4], [4, 9]], "fps": 30, "num_frames": 270}}
    assert spans(read("a.json", content)) == [(0, 4), (4, 9)]


def test_a_timecode_at_29_97_runs_slow_unless_it_drops_frames(read):
    videos = read("a.csv", "in,out\n00:10:00;00,00:10:00:00", fields="fps=30000/1001")
    assert spans(videos) == [(600, 600.6)]


def test_the_last_chapter_ends_with_the_video_or_else_is_a_guess(read, caplog):
    text = "0:10 Two\n0:00 One\n0:10 Also two"
    assert spans(read("a.txt", text, durations=StatedDurations([{"x": {"duration": 33}}]))) == [
        *((10, 33), (0, 10), (10, 33))
    ]
    assert not caplog.text
    assert spans(read("a.txt", text))[0] == (10, 20)
    assert "its end is a guess" in caplog.text


def test_an_ordinary_file_opens_no_video():
    class Unopened(dict):
        def __getitem__(self, id):
            raise AssertionError(id)

    assert read_annotations({"a": [{"segment": [0, 4]}]}, Unopened(a=9)).videos["a"].events


@pytest.mark.parametrize(
    ("times", "duration", "fits"),
    [
        ([[0, 4], [4, 9.5]], 9, True),
        ([[0, 1]], None, True),
        ([[0, 20]], 9, False),
        ([[0, 100], [100, 225]], None, False),
        ([[0, 0.4], [0.4, 1]], None, False),
    ],
)
def test_two_files_are_held_against_each_other(caplog, times, duration, fits):
    references = {"v_a": SECONDS["a"] | {"duration": duration}}
    warn_of_misfits(read_annotations({"a": times}), read_annotations(references))
    assert ("do not fit" not in caplog.text) == fits


@pytest.mark.parametrize(
    ("videos", "expected"),
    [
        ({id: [[0, 0.5, "withheld"]] for id in "abc"}, True),
        ({"a": [[0, 9, "x x"]]}, True),
        (
            {
                n: {"duration": n, "timestamps": [[0, n]], "sentences": ["Not given."]}
                for n in (7, 8, 9)
            },
            True,
        ),
        ({"a": "None", "b": ""}, True),
        ({"a": [[0, 0.5, "A door slams."]]}, False),
        ({id: [[0, 9, "A door slams."]] for id in "ab"}, False),
        ({str(n): [[0, n + 1]] for n in range(10)}, False),
    ],
)
def test_placeholders_are_known_whatever_the_filler(videos, expected):
    assert read_annotations(videos).has_only_placeholders == expected
