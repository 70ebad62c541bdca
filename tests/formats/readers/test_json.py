import json

import pytest

from densecap.events import Event
from densecap.formats import read_annotations
from tests.support.captions import labels_of

ONE, TWO = Event(0.5, 4, "One."), Event(4, 9, "Two.")
WRAPPER = {"version": "VERSION 1.0", "external_data": {"used:": True}}


def described(*sentences, **fields):
    return labels_of(descriptions=sentences, **fields)


LAYOUTS = {
    "ActivityNet Captions": (
        {"v_a": {"duration": 9, "timestamps": [[0.5, 4], [4, 9]], "sentences": ["One.", "Two."]}},
        {"v_a": labels_of((ONE, TWO), duration=9)},
    ),
    "numbers as strings": (
        {"a": {"duration": "9", "timestamps": [["0.5", "0:04"]], "sentences": ["One."]}},
        {"a": labels_of((ONE,), duration=9)},
    ),
    "ActivityNet's test ids": (["v_a", "v_b"], {"v_a": labels_of(), "v_b": labels_of()}),
    "paragraphs": ({"v_a": "One. Two."}, {"v_a": described("One. Two.")}),
    "YouCook2": (
        {
            "database": {
                "a": {
                    "duration": 9,
                    "subset": "training",
                    "recipe_type": "101",
                    "annotations": [{"id": 0, "segment": [0.5, 4], "sentence": "One."}],
                }
            }
        },
        {"a": labels_of((ONE,), (), 9, "training")},
    ),
    "ActivityNet 1.3": (
        {
            "version": "VERSION 1.3",
            "taxonomy": [],
            "database": {"a": {"annotations": [{"segment": [1, 2], "label": "Surfing"}]}},
        },
        {"a": labels_of((Event(1, 2, ""),))},
    ),
    "YouCook2's placeholders": (
        {"v_a": {"duration": 9, "timestamps": [[0, 1]], "sentences": ["None"]}},
        {"v_a": labels_of(duration=9)},
    ),
    "MSR-VTT": (
        {
            "info": {},
            "videos": [
                {"video_id": "video1", "start time": 137.72, "end time": 149.44, "split": "test"}
            ],
            "sentences": 2 * [{"sen_id": 0, "video_id": "video1", "caption": "one"}],
        },
        {"video1": described("one", "one", duration=11.72, split="test")},
    ),
    "VATEX": (
        [
            {"videoID": "-a_b_000004_000014", "enCap": ["One."], "chCap": ["一"]},
            {"videoID": "c_000000_000010"},
        ],
        {
            "-a_b_000004_000014": described("One.", duration=10),
            "c_000000_000010": described(duration=10),
        },
    ),
    "COCO references": (
        {"images": [{"id": 7}], "annotations": [{"image_id": 7, "id": 0, "caption": "One."}]},
        {"7": described("One.")},
    ),
    "COCO results": ([{"image_id": 7, "caption": "One."}], {"7": described("One.")}),
    "submission": (
        WRAPPER | {"results": {"v_a": [{"sentence": "One.", "timestamp": [0.5, 4]}], "v_b": []}},
        {"v_a": labels_of((ONE,)), "v_b": labels_of()},
    ),
    "proposals": (
        WRAPPER | {"results": {"a": [{"segment": [1, 2], "score": 0.9}]}},
        {"a": labels_of((Event(1, 2, "", 0.9),))},
    ),
    "PDVC": (
        WRAPPER
        | {
            "METEOR": 0.08,
            "results": {
                "v_a": [
                    {
                        "timestamp": [1, 2],
                        "raw_box": [0, 0],
                        "sentence": "One.",
                        "proposal_score": 0.7,
                        "sentence_score": -9.1,
                        "vid_duration": 9,
                    }
                ]
            },
        },
        {"v_a": labels_of((Event(1, 2, "One.", 0.7),), duration=9)},
    ),
    "BMT's proposals": (
        WRAPPER
        | {"results": {"v_a": [{"sentence": "", "proposal_score": [0.7], "timestamp": [1, 2]}]}},
        {"v_a": labels_of((Event(1, 2, "", 0.7),))},
    ),
    "BMT's single video": (
        [{"start": 0.5, "end": 4, "sentence": "One."}],
        {"file": labels_of((ONE,))},
    ),
    "TimeChat, raw": (
        [{"vname": "a.mp4", "generated_cap": "0.5 - 4.0 seconds, One. 4 - 9 seconds, Two."}],
        {"a.mp4": labels_of((ONE, TWO))},
    ),
    "TimeChat, formatted": (
        {"a.mp4": [{"timestamp": [9, 4], "caption": "Back."}], "b.mp4": []},
        {"a.mp4": labels_of((Event(9, 4, "Back."),)), "b.mp4": labels_of()},
    ),
    "TimeChat's references": (
        {
            "annotations": [
                {
                    "image_id": "a.mp4",
                    "duration": 9,
                    "segments": [[0.5, 4], [4, 9]],
                    "caption": "One. Two.",
                }
            ]
        },
        {"a.mp4": labels_of((ONE, TWO), duration=9)},
    ),
    "a video called results": (
        {"results": {"timestamps": [[0.5, 4]], "sentences": ["One."]}},
        {"results": labels_of((ONE,))},
    ),
}


@pytest.mark.parametrize(("content", "videos"), LAYOUTS.values(), ids=LAYOUTS)
def test_layout(read, content, videos):
    assert read("file.json", content) == videos


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_crlf_change_nothing(read, encoding):
    text = '{\r\n"a": "Café"\r\n}\r\n'
    assert read("file.json", text.encode(encoding)) == {"a": described("Café")}


def test_values_stay_as_the_file_has_them(read):
    content = {"a": {"duration": 5, "timestamps": [[4, 2], [0, 9]], "sentences": [" a\rb", ""]}}
    assert read("file.json", content)["a"].events == (Event(4, 2, " a\rb"), Event(0, 9, ""))


def vtimellm(*answers, task="captioning"):
    records = (
        {"video_id": id, "task": task, "query_id": 0, "answer": text} for id, text in answers
    )
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.mark.parametrize(
    "answer",
    [
        'Events: [{"event": "It\'s hot", "timestamps": "from 05 to 37"}]',
        "[{'event': 'It's hot', 'timestamps': 'from 05 to 37'}, {'event': 'cut o",
        '[{"timestamps": "from 05 to 37", "event": "It\'s hot"}',
    ],
)
def test_vtimellm_counts_in_hundredths_of_the_video(read, answer):
    text = vtimellm(("a", answer)) + vtimellm(("a", "From 01 to 02."), task="grounding")
    videos = read("log.txt", text, durations={"v_a": 200})
    assert videos == {"a": labels_of((Event(10, 76, "It's hot"),), duration=200)}


def test_vtimellm_says_what_it_could_not_use(read, refusal, caplog):
    text = vtimellm(("a", "I cannot tell."), ("b", "[]"))
    assert read("log.jsonl", text, durations={"a": 9}) == {"a": labels_of(duration=9)}
    assert "'b', have no known duration" in caplog.text and "'a', have no event" in caplog.text
    assert "durations are not known" in refusal("log.jsonl", text)


def second_event(event):
    return WRAPPER | {"results": {"v_a": [{"timestamp": [0, 1], "sentence": "One."}, event]}}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (second_event({"timestamp": [float("nan"), 1]}), "video 'v_a', event 2: the start is nan"),
        (second_event({"timestamp": [0, float("inf")]}), "video 'v_a', event 2: the end is inf"),
        (second_event({"timestamp": [0, True]}), "event 2: the end is True"),
        (second_event({"timestamp": [0, 1, 2]}), "event 2: the times are [0, 1, 2]"),
        (second_event({"timestamp": [0, 1], "sentence": None}), "event 2: the sentence is null"),
        (second_event({"sentence": "x"}), "event 2: there is no 'timestamp'"),
        ({"a": {"timestamps": [[0, 1]], "sentences": []}}, "'a': there are 1 timestamps but 0"),
        ({"results": {}, "densecap": {"format": 2}}, "format version 2. Upgrade"),
        ({"other": 1, "densecap": {"format": 2}}, "format version 2. Upgrade"),
        ('{"a": "One.", "a": "Two."}', "'a' stands twice"),
        ('{"a": ["One.",\n', "not valid JSON at line 2"),
        ("[" * 200_000, "nested"),
        ("[" + "9" * 5000 + "]", "thousands of digits"),
        ("7", "it holds 7"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_fault_is_named_with_its_place(refusal, content, words):
    assert words in refusal("file.json", content)


@pytest.mark.parametrize(
    ("name", "videos", "sentences"),
    [("activitynet/val_1.json", 4917, 17505), ("msrvtt/videodatainfo.json", 869, 17380)],
)
def test_published_files_are_read_whole(shared, name, videos, sentences):
    read = read_annotations(shared / "data" / name).videos.values()
    assert len(read) == videos
    assert sum(len(video.events) + len(video.descriptions) for video in read) == sentences
