"""The same two events, as other tools and data sets write them."""

import datetime
import json

import openpyxl
import pytest

from densecap.events import Event
from densecap.formats import read_annotations
from tests.support.captions import labels_of

A, B = "Ann packs, then leaves.", "A ferry sails."
EVENTS = (Event(0, 5, A), Event(5, 9, B))
SPANS, SAID = [[0, 5], [5, 9]], [A, B]


def rows(make):
    return [make(event.start, event.end, event.sentence) for event in EVENTS]


def lines(make, header=""):
    return header + "\n".join(rows(make)) + "\n"


PLAIN = rows(lambda s, e, t: {"start": s, "end": e, "text": t})
NAMED = [{"video": "trip"} | row for row in PLAIN]
RECORD = {"timestamps": SPANS, "sentences": SAID}


def region(s, e, t):
    value = {"start": s, "end": e}
    return [
        {"id": s, "value": value | {"text": [t]}},
        {"id": s, "value": value | {"labels": ["X"]}},
    ]


JSON = {
    "rows": rows(lambda s, e, t: {"vid": "trip", "Start Time": s, "endTime": e, "narration": t}),
    "units": rows(lambda s, e, t: {"clip": "trip", "begin_ms": s * 1000, "end_sec": e, "label": t}),
    "frames": rows(
        lambda s, e, t: {"frame_start": s * 25, "frame_end": e * 25, "fps": 25, "title": t}
    ),
    "lengths": rows(lambda s, e, t: {"text": t, "start": s, "duration": e - s}),
    "numbered events": rows(lambda s, e, t: {"id": f"e{s}", "from": s, "to": e, "text": t}),
    "names": rows(lambda s, e, t: {"start": s, "end": e, "name": t}),
    "triples": {"trip": rows(lambda s, e, t: [s, e, t])},
    "columns": {"trip": {"start": [0, 5], "end": [5, 9], "text": SAID}},
    "wrapped rows": {"version": 2, "anything": NAMED},
    "wrapped videos": {"info": {"year": 1}, "anything": {"trip": RECORD}},
    "wrapped lists": {"predictions": {"trip": PLAIN}},
    "an unknown list": {"trip": {"length": 9, "happenings": PLAIN}},
    "one record": {"video_id": "trip"} | RECORD,
    "TACoS": {
        "trip": RECORD | {"timestamps": [[0, 150], [150, 270]], "fps": 30, "num_frames": 270}
    },
    "COCO": {
        "images": [{"id": "trip"}],
        "annotations": rows(
            lambda s, e, t: {"image_id": "trip", "caption": t, "timestamp": [s, e]}
        ),
    },
    "DiDeMo": [
        {"video": "trip", "description": t, "num_segments": 2, "times": [[0, 1], [n, n], [n, n]]}
        for n, t in enumerate(SAID)
    ],
    "Whisper": {
        "text": "All of it.",
        "segments": [{"id": 0, "words": [{"start": 1, "end": 2}]} | row for row in PLAIN],
        "language": "en",
    },
    "WhisperX": {"segments": PLAIN, "word_segments": [{"word": "Ann", "start": 0, "end": 1}]},
    "whisper.cpp": {
        "model": {"type": "tiny"},
        "systeminfo": "",
        "transcription": rows(
            lambda s, e, t: {"timestamps": {"from": f"0:0{s},0", "to": f"0:0{e},0"}, "text": t}
        ),
    },
    "yt-dlp": {
        "id": "trip",
        "_type": "video",
        "description": "Do subscribe.",
        "heatmap": [{"start_time": 1, "end_time": 2}],
        "chapters": rows(lambda s, e, t: {"start_time": s, "end_time": e, "title": t}),
    },
    "ffprobe": {
        "chapters": rows(
            lambda s, e, t: (
                {"time_base": "1/10", "start": s * 10, "end": e * 10}
                | {"start_time": f"{s}.0", "end_time": f"{e}.0", "tags": {"title": t}}
            )
        )
    },
    "HiREST": {
        "Go away": {
            "other": {"bounds": [0, 0], "steps": []},
            "trip": {
                "bounds": [0, 9],
                "steps": rows(lambda s, e, t: {"heading": t, "absolute_bounds": [s, e]}),
            },
        }
    },
    "TRACE": [{"video": "x/trip.mp4", "id": 3, "timestamps": SPANS, "captions": SAID}],
    "QVHighlights": rows(lambda s, e, t: {"vid": "trip", "query": t, "relevant_windows": [[s, e]]}),
    "ViTT": {"id": "trip", "annotations": rows(lambda s, e, t: {"timestamp": s * 1000, "tag": t})},
    "SoccerNet": {
        "UrlLocal": "trip",
        "annotations": rows(lambda s, e, t: {"gameTime": f"1 - 00:0{s}", "description": t}),
    },
    "Ego4D": {
        "trip": {
            "status": "complete",
            "narration_pass_1": {
                "narrations": rows(
                    lambda s, e, t: {"timestamp_sec": s, "narration_text": f"#C {t}"}
                )
            },
        }
    },
    "Label Studio": [
        {
            "data": {"video": "/data/upload/2/0a1b2c3d-trip.mp4"},
            "annotations": [
                {"result": region(1, 2, "Skipped."), "was_cancelled": True},
                {"result": [result for pair in rows(region) for result in pair]},
            ],
        }
    ],
    "VIA": {
        "project": {},
        "file": {"7": {"fname": "trip.mp4"}},
        "view": {"1": {"fid_list": ["7"]}},
        "attribute": {"1": {"options": {"0": B}}},
        "metadata": {
            "a": {"vid": "1", "z": [0, 5], "av": {"1": A}},
            "b": {"vid": "1", "z": [5, 9], "av": {"1": "0"}},
        },
    },
}
EAF = f"""<?xml version="1.0" encoding="UTF-8"?><ANNOTATION_DOCUMENT>
<HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/my%20videos/trip.mp4"/></HEADER><TIME_ORDER>
{"".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{n * 1000}"/>' for n in (0, 5, 9))}
</TIME_ORDER><TIER TIER_ID="steps">"""
EAF += lines(
    lambda s, e, t: (
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{s}" TIME_SLOT_REF1="t{s}" '
        f'TIME_SLOT_REF2="t{e}"><ANNOTATION_VALUE>{t}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>'
        "</ANNOTATION>"
    )
)
EAF += "</TIER></ANNOTATION_DOCUMENT>"
OURS = {"score": 1, "video_duration": 9, "task": "a b", "densecap": {"format": 1}}
TEXT = {
    "ours.jsonl": "".join(json.dumps(row | OURS) + "\n" for row in NAMED),
    "printed.txt": f"Loading the model\n{PLAIN!r}\n",
    "elan.eaf": EAF,
    "elan.txt": lines(lambda s, e, t: f"steps\tAnn\t{s * 1000}\t{e * 1000}\t{(e - s) * 1000}\t{t}"),
    "elan-two.txt": lines(lambda s, e, t: f"x\t00:00:0{s}.000\t{s}.0\t00:00:0{e}.000\t{e}.0\t{t}"),
    "via.csv": lines(
        lambda s, e, t: f'"1","[""trip.mp4""]",0,"[{s},{e}]","[]","{{""1"":""{t}""}}"',
        "# VIA\n# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,"
        "spatial_coordinates,metadata\n",
    ),
    "cut.csv": lines(lambda s, e, t: f'{s},{e},"{t}"', "Start,End,Name\n"),
    "range.csv": lines(lambda s, e, t: f'trip,0:0{s} - 0:0{e},"{t}"', "video,time,text\n"),
    "lists.csv": f'video,timestamps,sentences\ntrip,"{SPANS}","{SAID}"',
    "markers.csv": lines(
        lambda s, e, t: f"{t}\t\t00:00:0{s}:00\t00:00:0{e}:00\tComment",
        "Marker Name\tDescription\tIn\tOut\tMarker Type\n",
    ),
    "frames too.csv": lines(
        lambda s, e, t: f'1,2,00:00:0{s}.00,00:00:0{e}.00,"{t}"',
        "start_frame,stop_frame,start_timestamp,stop_timestamp,narration\n",
    ),
    "dashes.txt": lines(lambda s, e, t: f"0:0{s} \u2013 {t}", "My day!\n\nChapters:\n"),
    "brackets.txt": lines(lambda s, e, t: f"[00:0{s}] {t}"),
    "numbered.txt": lines(lambda s, e, t: f"{s + 1}. {t} (0:0{s})"),
    "ranges.txt": lines(lambda s, e, t: f"[00:0{s}.000 --> 00:0{e}.000]  {t}"),
    "ogm.txt": lines(lambda s, e, t: f"CHAPTER0{s}=00:00:0{s}.000\nCHAPTER0{s}NAME={t}"),
    "a.ffmeta": lines(
        lambda s, e, t: f"[CHAPTER]\nTIMEBASE=1/10\nSTART={s}0\nEND={e}0\ntitle=\\{t}",
        ";FFMETADATA1\ntitle=Trip\n",
    ),
    "rolling.vtt": f"WEBVTT\n\n0:00.000 --> 0:05.000\n \nAnn<00:00:01.000><c>{A[3:]}</c>\n\n"
    f"0:05.000 --> 0:05.010\n{A}\n \n\n0:05.000 --> 0:09.000\n{A}\n{B}\n",
}


@pytest.mark.parametrize("name", [*JSON, *TEXT])
def test_the_two_events_are_read(read, name):
    file, content = (name, TEXT[name]) if name in TEXT else ("a.json", JSON[name])
    videos = read(file, content, durations={"trip": 9})
    (id,) = (id for id in videos if videos[id].events)
    assert id in ("trip", "trip.mp4", "x/trip.mp4", file.rpartition(".")[0])
    assert ("trip" in id) == ("trip" in str(content))
    assert videos[id].events == EVENTS and not videos[id].descriptions


CLIP = {"video_id": "trip", "start time": 60, "end time": 69, "url": ""}


@pytest.mark.parametrize(
    "content",
    [
        {"video_id": "trip", "golden_caption": SAID},
        [{"video": "trip.avi", "video_id": "trip", "caption": SAID}],
        [CLIP | {"caption": SAID}],
        {"x": {"videos": [CLIP], "sentences": [{"video_id": "trip", "caption": t} for t in SAID]}},
        {"trip": [{"image_id": "trip", "caption": t} for t in SAID]},
    ],
)
def test_captions_of_a_whole_clip(read, content):
    ((id, video),) = read("a.json", content).items()
    assert (id, video.events, video.descriptions) == ("trip", (), (A, B))


def test_a_key_above_the_videos_may_be_their_split(read):
    videos = read("a.json", {"train": NAMED, "val": {"sea": RECORD}})
    assert videos == {
        "trip": labels_of(EVENTS, split="train"),
        "sea": labels_of(EVENTS, split="val"),
    }


@pytest.mark.parametrize("id", ["video", "start", "text", "info", "time", "name", "train"])
@pytest.mark.parametrize("labels", [RECORD, PLAIN])
def test_a_video_may_be_called_as_a_field_is(read, id, labels):
    assert read("a.json", {id: labels, "b": labels}) == dict.fromkeys([id, "b"], labels_of(EVENTS))


def test_our_json_lines_may_be_one_line_without_an_event(read, refusal):
    line = {"video": "a"} | OURS | dict.fromkeys(["start", "end", "sentence", "score"])
    assert read("a.jsonl", line) == {"a": labels_of(duration=9)}
    assert "Upgrade" in refusal("a.jsonl", line | {"densecap": {"format": 3}})


def test_elans_tiers_are_read_together_unless_one_is_chosen(read, caplog):
    text = EAF.replace(
        "</TIER>",
        '</TIER><TIER TIER_ID="French"><ANNOTATION><REF_ANNOTATION ANNOTATION_REF="a5">'
        "<ANNOTATION_VALUE>Un bac.</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>",
    )
    assert read("a.eaf", text, fields="events=French")["trip.mp4"].events == (
        Event(5, 9, "Un bac."),
    )
    assert not caplog.text
    assert len(read("a.eaf", text)["trip.mp4"].events) == 3
    assert "'steps', 'French' are read together" in caplog.text


def test_a_line_that_is_merely_said_twice_is_kept(read):
    text = "".join(f"0:0{n} --> 0:0{n + 1}\nNo.\n\n" for n in range(4))
    assert len(read("a.srt", text)["a"].events) == 4


def test_a_workbook_has_typed_cells_and_a_sheet_for_each_video(tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for name in "trip", "sea":
        sheet = book.create_sheet(name)
        for row in ["My labels"], [], ["Start", "End", "Text"], [0, datetime.time(0, 0, 5), A]:
            sheet.append(row)
        sheet.append([5.0, datetime.timedelta(seconds=9), B])
    book.save(tmp_path / "a.xlsx")
    read = read_annotations(tmp_path / "a.xlsx")
    assert read.videos == dict.fromkeys(["trip", "sea"], labels_of(EVENTS))
    assert "'Sheet' have no known headings" in caplog.text
    assert read_annotations(tmp_path / "a.xlsx", fields="events=sea").anonymous


def test_subtitles_may_name_their_language(tmp_path):
    for name in "a.en", "a.de", "b.pt-BR", "c", "d.old", "site.de":
        (tmp_path / f"{name}.srt").write_text(f"0:00 --> 0:01\n{name}")
    videos = read_annotations(tmp_path, {"site.de": 9}).videos
    said = {id: video.events[0].sentence for id, video in videos.items()}
    assert said == {"a": "a.en", "b": "b.pt-BR", "c": "c", "d.old": "d.old", "site.de": "site.de"}


def test_names_may_hold_spaces(read):
    names = ["[2020] a, b.mp4", "C:\\My videos\\trip (2).MOV"]
    assert list(read("a.txt", f'{names[0]}\r\n"{names[1]}"\r\n')) == names
    assert list(read("a.txt", "my trip\nday 2")) == ["my trip", "day 2"]
    assert read("a.txt", f"day 2 0 5##{A}") == {"day 2": labels_of(EVENTS[:1])}
