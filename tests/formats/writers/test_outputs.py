"""What holds for every format in the registry."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap.errors import UsageError
from densecap.events import Event, Timeline
from densecap.formats import needs_pictures, output_paths, read_annotations, write_results
from densecap.formats.writers import WRITERS as EVERY_WRITER
from tests.support.hostile import HOSTILE

STORED = Path(__file__).parents[2] / "stored"
TRIP = Timeline(
    "trip",
    3700.5,
    (Event(0, 4.25, "Ann packs a café.", 0.5), Event(4.25, 3661, "Boats leave.", 0.25)),
)
# Chapter lists keep less, and have tests of their own.
WRITERS = {key: writer for key, writer in EVERY_WRITER.items() if key not in (".txt", ".ffmeta")}
SUBTITLES = [extension for extension, writer in WRITERS.items() if writer.one_video]
OTHERS = [extension for extension in WRITERS if extension not in SUBTITLES]


def as_held(events, extension):
    """Subtitles have no place for a score."""
    return (
        tuple(replace(event, score=1.0) for event in events) if extension in SUBTITLES else events
    )


def written_and_read(results, path):
    write_results(results, path)
    return read_annotations(path).videos


@pytest.mark.parametrize("extension", WRITERS)
def test_captions_are_read_back(tmp_path, extension):
    video = written_and_read([TRIP], tmp_path / "new" / f"trip{extension.upper()}")["trip"]
    assert video.events == as_held(TRIP.events, extension)
    assert video.duration == (None if extension in SUBTITLES else 3700.5)


@pytest.mark.parametrize("extension", WRITERS)
def test_a_video_without_events_is_read_back(tmp_path, extension):
    videos = written_and_read([Timeline("a", 5, ())], tmp_path / f"a{extension}")
    assert list(videos) == ["a"] and videos["a"].events == videos["a"].descriptions == ()


@pytest.mark.parametrize("extension", OTHERS)
def test_proposals_of_several_videos_are_read_back(tmp_path, extension):
    ids = ["-fjUWhSM6Hc", "results", "day 1/00001", "=1+1", "<script>"]
    segment = Event(*np.float32([1, 2.5]), "", np.float32(0.125))
    results = [Timeline(id, np.float32(9), (segment,)) for id in ids]
    videos = written_and_read(results, tmp_path / f"a{extension}")
    assert list(videos) == ids
    assert {video.events for video in videos.values()} == {(Event(1, 2.5, "", 0.125),)}


@pytest.mark.parametrize("extension", WRITERS)
def test_hostile_sentences_are_read_back(tmp_path, extension):
    events = tuple(Event(n, n + 1, sentence) for n, sentence in enumerate(HOSTILE))
    read = written_and_read([Timeline("a", 99, events)], tmp_path / f"a{extension}")["a"].events
    assert [event.sentence.split() for event in read] == [text.split() for text in HOSTILE]


@pytest.mark.parametrize("extension", [".json", ".csv", ".srt", ".vtt"])
@given(st.lists(st.text("a1:.,;\t\n\"'=-<>&{}\\/bi é", max_size=12), max_size=4))
def test_any_sentences_are_read_back(tmp_path_factory, extension, sentences):
    events = tuple(Event(n, n + 1.125, sentence) for n, sentence in enumerate(sentences))
    path = tmp_path_factory.getbasetemp() / f"any{extension}"
    read = written_and_read([Timeline("any", 9, events)], path)["any"].events
    assert [(e.end, e.sentence.split()) for e in read] == [
        (e.end, e.sentence.split()) for e in events
    ]


@pytest.mark.parametrize("extension", OTHERS)
def test_a_file_name_that_is_not_unicode_is_written(tmp_path, extension):
    (video,) = written_and_read(
        [replace(TRIP, id="caf\udce9")], tmp_path / f"a{extension}"
    ).values()
    assert video.events == TRIP.events


@pytest.mark.parametrize("extension", SUBTITLES)
def test_several_videos_get_a_subtitle_file_each(tmp_path, extension):
    ids, path = ["v1.2", "day 1/00001"], tmp_path / f"out{extension}"
    folder = tmp_path / f"out-{extension[1:]}"
    planned = output_paths(path, ids, sentences=True)
    assert planned == [folder / f"{id}{extension}" for id in ids]
    results = [replace(TRIP, id=id) for id in ids]
    assert write_results(results[:1], path, is_alone=False) == planned[:1]  # the other one failed
    assert write_results(results, path) == planned
    read = read_annotations(folder)
    assert set(read.videos) == set(ids) and not read.anonymous


@pytest.mark.parametrize(
    ("name", "ids", "sentences", "words"),
    [
        ("a.doc", ["a"], True, "format is unknown. End the name with one of: .json, .csv, .srt"),
        ("a", ["a"], True, "format is unknown"),
        ("a.srt", ["a"], False, "no sentences. End the name with one of: .json, .csv, .html"),
        ("a.vtt", ["a", "../b"], True, "'../b' cannot name a file"),
        ("a.vtt", ["a", "/b"], True, "'/b' cannot name a file"),
        ("a.srt", ["a", "b" * 252], True, "too long to name a .srt file: 256 .* limit is 255"),
        ("a.srt", ["a", "b" * 256 + "/c"], True, "too long to name"),
    ],
)
def test_an_output_that_cannot_hold_the_results_is_refused(name, ids, sentences, words):
    with pytest.raises(UsageError, match=words):
        output_paths(name, ids, sentences=sentences)


def test_the_longest_id_that_is_let_through_is_written(tmp_path):
    results = [TRIP, replace(TRIP, id="b" * 251)]
    assert len(write_results(results, tmp_path / "a.srt")) == 2


@pytest.mark.parametrize("extension", WRITERS)
def test_provenance_is_recorded_where_there_is_room_and_disturbs_no_reader(tmp_path, extension):
    path = tmp_path / f"trip{extension}"
    made = {"captioners": ["vlm:big"], "prompt": "".join(HOSTILE)}
    write_results([replace(TRIP, provenance=made)], path)
    assert ("vlm:big" in path.read_text("utf-8")) == (extension not in (".csv", ".srt"))
    assert read_annotations(path).videos["trip"].events == as_held(TRIP.events, extension)


def test_only_the_page_needs_pictures():
    assert [extension for extension in WRITERS if needs_pictures(f"a{extension}")] == [".html"]


@pytest.mark.parametrize("extension", WRITERS)
def test_a_failure_while_writing_leaves_the_old_file(tmp_path, extension):
    path = tmp_path / f"a{extension}"
    path.write_text("old")
    with pytest.raises(TypeError):
        write_results([replace(TRIP, events=(Event(0, None, "x"),))], path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize("extension", WRITERS)
def test_stored_captions_of_version_1_still_open(extension):
    (video,) = read_annotations(STORED / f"captions-1{extension}").videos.values()
    assert video.events == as_held(TRIP.events, extension)


def test_stored_proposals_of_version_1_still_open():
    video = read_annotations(STORED / "proposals-1.json").videos["trip"]
    assert (video.events, video.duration) == ((Event(0, 4.25, "", 0.5),), 3700.5)
