"""The text of each output, and what other programs make of it."""

import csv
import json
import re
from dataclasses import replace

import av
import pytest

from densecap import __version__
from densecap.events import Event, Timeline
from densecap.formats import print_results, write_results
from densecap.formats.spelling import clock
from tests.support.hostile import HOSTILE

TRIP = Timeline("trip", 70, (Event(4.5, 61, "Boats leave.", 0.25), Event(0, 4.5, "A café.", 0.5)))
PROPOSED = Timeline("trip", 70, (Event(0, 4.5, "", 0.5),))
NASTY = Timeline("=[red]x", 99, tuple(Event(n, n + 1, text) for n, text in enumerate(HOSTILE)))


def written(result, path):
    write_results([result], path)
    return path.read_bytes().decode()


def test_json_is_a_submission(tmp_path):
    submission = json.loads(written(TRIP, tmp_path / "a.json"))
    assert list(submission) == ["version", "results", "external_data", "densecap"]
    first = {"timestamp": [4.5, 61], "sentence": "Boats leave.", "score": 0.25}
    assert submission["results"]["trip"][0] == first
    assert submission["densecap"] == {
        "format": 1,
        "version": __version__,
        "durations": {"trip": 70},
    }
    proposals = json.loads(written(PROPOSED, tmp_path / "a.json"))["results"]
    assert proposals == {"trip": [{"segment": [0, 4.5], "score": 0.5}]}


def test_json_lines(tmp_path):
    both = [replace(one, provenance={"x": 1}) for one in (TRIP, Timeline("still", 3, ()))]
    write_results(both, tmp_path / "a.jsonl")
    first, _, empty = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    assert first == {
        "video": "trip",
        "start": 4.5,
        "end": 61,
        "sentence": "Boats leave.",
        "score": 0.25,
        "video_duration": 70,
        **{"speech": "", "screen": "", "matched": "", "checked": False, "original": ""},
        "densecap": {"format": 2, "version": __version__, "provenance": '{"x": 1}'},
    }
    assert (empty["video"], empty["start"], empty["sentence"]) == ("still", None, None)
    assert "sentence" not in json.loads(written(PROPOSED, tmp_path / "a.jsonl"))


def test_hits_are_listed_by_rank_across_videos(tmp_path):
    hits = [
        Timeline("a", 9, (Event(5, 6, "q", 0.9), Event(1, 2, "q", 0.3)), ranks=(1, 3)),
        Timeline("b", 9, (Event(3, 4, "q", 0.5),), ranks=(2,)),
    ]
    for name in "a.csv", "a.json":
        write_results(hits, tmp_path / name)
    rows = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert [row["video"] for row in rows] == ["a", "b", "a"]
    by_video = json.loads((tmp_path / "a.json").read_text())["results"]
    assert list(map(len, by_video.values())) == [2, 1]


def test_csv(tmp_path):
    assert written(TRIP, tmp_path / "a.csv") == (
        "\ufeffvideo,start,end,sentence,score,video_duration\r\n"
        '"trip",4.5,61.0,"Boats leave.",0.25,70.0\r\n"trip",0.0,4.5,"A café.",0.5,70.0\r\n'
    )


def test_no_cell_is_a_formula(tmp_path):
    rows = list(csv.reader(written(NASTY, tmp_path / "a.csv").splitlines(keepends=True)))
    assert len(rows) == 1 + len(HOSTILE)
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]


def test_subtitles_are_in_order_of_time(tmp_path):
    assert written(TRIP, tmp_path / "a.srt") == (
        "1\n00:00:00,000 --> 00:00:04,500\nA café.\n\n"
        "2\n00:00:04,500 --> 00:01:01,000\nBoats leave.\n\n"
    )
    assert written(TRIP, tmp_path / "a.vtt") == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:04.500\nA café.\n\n"
        "00:00:04.500 --> 00:01:01.000\nBoats leave.\n\n"
    )


@pytest.mark.parametrize("name", ["a.srt", "a.vtt"])
def test_ffmpeg_shows_hostile_sentences_as_text(tmp_path, name):
    write_results([NASTY], tmp_path / name)
    with av.open(str(tmp_path / name)) as file:
        cues = [
            cue.ass.decode() for packet in file.demux() if packet.size for cue in packet.decode()
        ]
    # FFmpeg turns cues into ASS, where {\...} is a style, \{{} a plain brace and \N a new line.
    texts = [cue.split(",", 8)[8].replace(r"\{{}", "{").replace(r"\N", " ") for cue in cues]
    assert not [text for text in texts if re.search(r"\{\\[a-z]", text)]
    assert [text.replace("\u2060", "").split() for text in texts] == [s.split() for s in HOSTILE]


def test_the_table(capsys):
    print_results([TRIP, Timeline("still", 3, ())])
    assert capsys.readouterr().out.splitlines() == [
        "trip (1:10.0)",
        " Start     End  Score  Sentence",
        "0:04.5  1:01.0   0.25  Boats leave.",
        "0:00.0  0:04.5   0.50  A café.",
        "",
        "still (0:03.0)",
        "No events.",
    ]
    print_results([PROPOSED])
    assert capsys.readouterr().out.endswith(" Start     End  Score\n0:00.0  0:04.5   0.50\n")


def test_the_table_keeps_hostile_text_on_its_line(capsys):
    print_results([NASTY, Timeline("\x1b[2J", 1, (Event(0, 1, "\x1b]0;title\x07"),))])
    title, _, *rows = capsys.readouterr().out.splitlines()
    assert title == "=[red]x (1:39.0)"
    assert [row.split()[3:] for row in rows[: len(HOSTILE)]] == [text.split() for text in HOSTILE]
    assert all(map(str.isprintable, rows))


def test_a_terminal_wraps_sentences_within_their_column(capsys, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "44"}.items():
        monkeypatch.setenv(name, value)
    print_results([Timeline("a", 9, (Event(0, 1, "A woman packs a bag and then leaves."),))])
    assert capsys.readouterr().out.splitlines()[2:] == [
        "0:00.0  0:01.0   1.00  A woman packs a bag",
        "                       and then leaves.",
    ]


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0:00.0"), (59.96, "1:00.0"), (3599.99, "1:00:00.0"), (-1, "0:00.0")]
)
def test_rounding_carries_into_minutes_and_hours(seconds, text):
    assert clock(seconds) == text
