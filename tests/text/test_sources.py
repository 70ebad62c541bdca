import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import densecap
from densecap import Event, Segment
from densecap.formats import read_annotations
from densecap.text import Track, sources
from tests.support.commands import refusal, run
from tests.support.speech import EDGES, remux, write_sound, write_talk
from tests.support.videos import write_video
from tests.support.world import SETTINGS

SRT = "1\n00:00:00,500 --> 00:00:02,000\n<i>=Hello</i> [Music]\n\n"
SRT += "2\n00:00:03,500 --> 00:00:05,000\na < b goodbye\n"


@pytest.fixture
def caption(world):
    def caption(video=world.videos / "red-blue.mp4", **options):
        return densecap.caption(video, captioners=world.model, backbones=world.backbone, **options)

    return caption


@pytest.fixture
def subtitles(tmp_path):
    (tmp_path / "words").mkdir()
    (tmp_path / "words" / "red-blue.de.srt").write_text(SRT.replace("Hello", "Hallo"))
    (path := tmp_path / "words" / "red-blue.en.srt").write_text(SRT)
    return path


def test_events_carry_the_words_of_a_file_or_a_folder(caption, subtitles):
    for source in subtitles, subtitles.parent:
        assert [event.speech for event in caption(speech=source)] == ["=Hello", "a < b goodbye"]
    assert [event.speech for event in caption()] == [None, None]


@pytest.mark.parametrize("kind", ["json", "jsonl", "csv", "html"])
def test_the_words_are_written_and_read_back(caption, subtitles, tmp_path, kind):
    caption(speech=subtitles, output=tmp_path / f"out.{kind}")
    events = read_annotations(tmp_path / f"out.{kind}").videos["red-blue"].events
    assert [event.speech for event in events] == ["=Hello", "a < b goodbye"]


def test_search_finds_what_was_said(caption, subtitles, tmp_path):
    caption(speech=subtitles, output=tmp_path / "out.json")
    assert densecap.search("goodbye", events=tmp_path / "out.json")[0].start == 3


def test_an_edited_transcript_is_not_resumed(world, caption, subtitles, tmp_path):
    options = {"speech": subtitles.parent, "output": tmp_path / "out.json"}
    caption(world.videos, **options)
    subtitles.write_text(SRT.replace("Hello", "Good day"))
    assert caption(world.videos, **options)["red-blue"][0].speech == "=Good day"


def test_embedded_takes_the_subtitle_track(world, caption, subtitles, tmp_path, caplog):
    video = remux(tmp_path / "both.mkv", world.videos / "red-blue.mp4", subtitles)
    assert caption(video, speech="embedded")[0].speech == "=Hello"
    assert caption(speech="embedded")[0].speech == "" and "no track" in caplog.text


def test_without_a_sound_track_the_pictures_are_used(caption, caplog):
    assert [event.speech for event in caption(speech="whisper")] == ["", ""]
    assert "no sound track" in caplog.text


def test_a_recognised_transcript_is_kept_until_the_file_changes(tmp_path, monkeypatch):
    heard = []

    class Listener:
        def __init__(self, name, compute, language):
            self.address = name

        def transcribe(self, recording, start, track):
            heard.append(recording.duration)
            return [([(0, 1, "Some words.")], 50)]

    monkeypatch.setattr(sources, "Whisper", Listener)
    sound, store = write_sound(tmp_path / "talk.flac", np.zeros(32_000)), tmp_path / "store"
    densecap.extract(sound, store, speech="whisper")
    assert densecap.propose(sound, features=store, speech="whisper")[0].speech == "Some words."
    write_sound(sound, np.zeros(48_000))
    densecap.propose(sound, features=store, speech="whisper")
    assert heard == [2, 3]


def test_transcripts_alone_are_proposed_on_trained_on_and_captioned(tmp_path):
    talk = write_talk(tmp_path / "talks" / "a.vtt")
    shutil.copy(talk, talk.with_stem("b"))
    run("propose", "--speech", talk.parent, "-o", tmp_path / "found.json")
    found = read_annotations(tmp_path / "found.json").videos["a"].events
    assert [found[0].start, *(event.end for event in found)] == EDGES
    said = ["Bread is baked.", "Planets are shown.", "Football is played."]
    labels = {"duration": 260, "timestamps": [[e.start, e.end] for e in found], "sentences": said}
    (file := tmp_path / "labels.json").write_text(json.dumps({"a": labels, "b": labels}))
    options = {"speech": talk.parent, "streams": "speech", "validation": file}
    settings = SETTINGS | {"patience": 30}
    densecap.train("captioner", file, tmp_path / "c", settings=settings, epochs=30, **options)
    densecap.train("proposer", file, tmp_path / "p", settings={"width": 16}, epochs=1, **options)
    assert densecap.propose(speech=talk.parent, proposer=tmp_path / "p")["b"]
    events = densecap.caption(speech=talk.parent, captioners=tmp_path / "c")["b"]
    assert [event.sentence[:5] for event in events] == [text[:5] for text in said]


def test_the_words_divide_what_the_pictures_do_not(world, tmp_path):
    colours = [(255, 40, 40)] * 64 + [(40, 40, 255)] * 196  # changes 4 s after the talk does
    frames = [np.full((48, 64, 3), colour, np.uint8) for colour in colours]
    video, talk = write_video(tmp_path / "a.mp4", frames, 1), write_talk(tmp_path / "a.vtt")

    def starts(**options):
        return [
            event.start for event in densecap.propose(video, backbones=world.backbone, **options)
        ]

    assert starts() == starts(speech=talk, granularity="shots") == pytest.approx([0, 64], abs=0.5)
    assert starts(speech=talk) == pytest.approx([0, 64, 180], abs=0.5)


def test_a_wrong_source_says_what_to_give(world):
    assert "whisper, embedded" in refusal("caption", world.videos, *world.flags, "--speech=wisper")


@given(st.lists(st.tuples(st.floats(0, 90), st.floats(0, 9))), st.floats(0, 100))
def test_each_word_goes_to_one_of_two_neighbours(cues, edge):
    transcript = Track.of(Event(at, at + n, f"w{i}") for i, (at, n) in enumerate(cues))
    halves = (transcript.within(Segment(*span)).split() for span in ((0, edge), (edge, 100)))
    assert sorted(word for half in halves for word in half) == sorted(
        f"w{number}" for number in range(len(cues))
    )
    assert sum(len(one.sentence.split()) for one in transcript.sentences) == len(cues)
