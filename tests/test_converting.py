"""Converting and joining results, and runs that add to an output or do a part of the videos."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import densecap
from densecap import Event
from densecap.formats.writers import WRITERS
from tests.support.commands import refusal, run, start
from tests.support.videos import moving_square, write_video

MODEL = [Event(0, 2, "One.", 0.5), Event(2, 4, "Two.", 0.25), Event(4, 6, "Three.", 0.75)]
words = st.text('ab1 ,;"=<&é\n', min_size=1, max_size=9).filter(str.strip)
events = st.builds(
    lambda at, length, text, **rest: Event(at / 8, (at + length) / 8, text, **rest),
    *(st.integers(0, 80_000), st.integers(1, 800), words),
    score=st.integers(0, 16).map(lambda n: n / 16),
    speech=st.none() | words,
    screen=st.none() | words,
    checked=st.booleans(),
    original=st.none() | words,
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Counting(densecap.Captioner):
    def __init__(self):
        self.seen = []

    def describe(self, video, segments):
        self.seen.append(video.id)
        return [f"This is {video.id}."] * len(segments)


def caption(output, **more):
    captioner = Counting()
    densecap.caption("videos", output=output, captioners=captioner, proposer="uniform", **more)
    return captioner.seen


def add_videos(names):
    for name in names:
        write_video(f"videos/{name}.mp4", moving_square(5))


@given(
    st.dictionaries(
        st.text("ab/é 1", min_size=1, max_size=4).filter(str.strip),
        st.lists(events, max_size=3),
        min_size=1,
    ),
    st.permutations([".json", ".jsonl", ".csv", ".html"]),
)
def test_every_field_survives_every_format_that_has_room(tmp_path_factory, results, route):
    source, folder = results, tmp_path_factory.mktemp("route")
    for extension in route:
        densecap.convert([source], source := folder / f"a{extension}")
    assert dict(densecap.read(source)) == results


@pytest.mark.parametrize("extension", WRITERS)
def test_a_format_says_what_it_cannot_hold(extension):
    densecap.write([Event(0, 30, "Mine.", 0.5, checked=True)], "a.json")
    told = run("convert", "a.json", "-o", f"b{extension}").err
    assert ("no room for scores, which events are checked" in told) == WRITERS[extension].one_video
    assert [event.sentence for event in next(iter(densecap.read(f"b{extension}").values()))] == [
        "Mine."
    ]


def test_converting_does_not_import_torch():
    densecap.write(MODEL, "a.json")
    code = "import sys, densecap.cli; densecap.convert('a.json', ['a.html', 'a.srt']); "
    process = start("-c", code + "assert not {'torch', 'av'} & {*sys.modules}")
    assert process.communicate()[1] is not None and process.returncode == 0


def test_with_the_videos_there_are_pictures_clips_and_lengths():
    add_videos("a")
    Path("labels.csv").write_text("video,sentence\na.mp4,All of it.")
    assert "--videos" in refusal("convert", "labels.csv", "-o", "o.json")
    run("convert", "labels.csv", "--videos=videos", "-o", "o.html", "-o", "o.mp4")
    assert [*densecap.read("o.html").values()] == [[Event(0, 0.5, "All of it.")]]
    assert "data:video/mp4" in Path("o.html").read_text("utf-8") and any(
        Path("o-mp4").glob("*.mp4")
    )


def checked(event, **changes):
    return replace(event, checked=True, **changes)


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        (MODEL, MODEL, MODEL),
        (MODEL, [checked(MODEL[0], end=3), MODEL[2]], [checked(MODEL[0], end=3), MODEL[2]]),
        (MODEL, [checked(MODEL[0]), MODEL[2]], [checked(MODEL[0]), MODEL[2]]),
        (
            [checked(MODEL[0], sentence="A."), *MODEL[1:]],
            [*MODEL[:2], checked(MODEL[2], sentence="C.")],
            [checked(MODEL[0], sentence="A."), MODEL[1], checked(MODEL[2], sentence="C.")],
        ),
        (MODEL, MODEL[:2], None),
        (MODEL, [checked(MODEL[0]), replace(MODEL[1], sentence="Other."), MODEL[2]], None),
        ([checked(MODEL[0])], [checked(MODEL[0], sentence="Other.")], None),
    ],
)
def test_checked_events_win_and_other_conflicts_are_refused(first, second, joined):
    for inputs in ({"v": first}, {"v": second, "w": []}), ({"v": second}, {"v": first, "w": []}):
        if joined:
            assert dict(densecap.convert(inputs)) == {"v": joined, "w": []}
        else:
            with pytest.raises(densecap.UsageError, match="differ on v at 0:0"):
                densecap.convert(inputs)


def test_a_converted_correction_is_not_replaced_by_a_model():
    add_videos("a")
    for _ in range(2):
        densecap.write({"a": [checked(MODEL[0])]}, "labels.csv")
    with pytest.raises(densecap.UsageError, match="overwrite"):
        caption("labels.csv")


@pytest.mark.parametrize("extension", [".json", ".jsonl", ".csv", ".html", ".srt", ".mp4"])
def test_append_keeps_what_is_there_as_it_is_and_adds_the_rest(extension):
    add_videos("a")
    output = f"log{extension}"
    assert caption(output, append=True) == ["a"]
    file = Path({".srt": "log-srt/a.srt", ".mp4": "log-mp4/metadata.csv"}.get(extension, output))
    file.write_bytes(file.read_bytes().replace(b"This is a.", b"Corrected."))
    Path("videos/a.mp4").unlink()
    add_videos("bc")
    assert (caption(output, append=True), caption(output, append=True)) == (["b", "c"], [])
    if extension == ".mp4":
        assert b"Corrected." in file.read_bytes() and len([*file.parent.glob("*.mp4")]) == 3
    else:
        said = densecap.read(file.parent if extension == ".srt" else file).values()
        assert [event.sentence for (event,) in said] == ["Corrected.", "This is b.", "This is c."]


def test_append_follows_a_table_as_a_spreadsheet_saved_it():
    add_videos("ab")
    Path("log.csv").write_text(mine := "note;video;sentence;start;end\nseen;a;Mine.;0,25;0,5")
    assert caption("log.csv", append=True) == ["b"]
    assert Path("log.csv").read_text("utf-8-sig").startswith(mine)
    assert densecap.read("log.csv")["b"] == [Event(0, 0.5, "This is b.")]
    with pytest.raises(densecap.UsageError, match="overwrite"):
        caption("log.csv")


def test_shards_are_stable_and_join_into_the_whole():
    add_videos("abcdef")
    parts = [caption(f"{n}.json", shard=f"{n}/3") for n in range(3)]
    assert sorted(id for part in parts for id in part) == [*"abcdef"] and max(map(len, parts)) < 6
    caption("whole.json")
    assert densecap.convert([f"{n}.json" for n in range(3)]) == densecap.read("whole.json")
    add_videos("0")
    assert set(caption("again.json", shard="1/3")) - {"0"} == set(parts[1])
    assert "0/4 to 3/4" in refusal("propose", "videos", "--shard=4/4")


def test_json_lines_have_one_schema_whatever_the_flags():
    def schema(value):
        is_record = isinstance(value, dict)
        return {k: schema(v) for k, v in value.items()} if is_record else type(value)

    add_videos("a")
    Path("a.srt").write_text("1\n00:00:00,000 --> 00:00:00,400\nHello.")
    caption("plain.jsonl"), caption("flags.jsonl", speech="a.srt", max_events=3)
    densecap.write([checked(MODEL[0], original="Old.")], "checked.jsonl")
    first, *rest = (schema(json.loads(path.read_text())) for path in Path().glob("*.jsonl"))
    assert rest == [first] * 2
