import re
from itertools import pairwise

import av
import pytest

import densecap
from densecap import Event
from densecap.captioners.titles import key_phrases
from densecap.captioners.topics import Topics, held_to
from densecap.events import Timeline
from densecap.formats import read_annotations, write_results
from tests.support.commands import refusal, run
from tests.support.server import prompt_of, reply, serving
from tests.support.speech import EDGES, SUBJECTS, remux, write_talk
from tests.support.world import write_scenes


@pytest.fixture
def talk(tmp_path):
    return write_talk(tmp_path / "talk.vtt")


def test_chapters_follow_the_subjects_and_name_them(talk):
    chapters = densecap.chapters(talk)
    assert [(chapter.start, chapter.end) for chapter in chapters] == [*pairwise(EDGES)]
    for chapter, subject in zip(chapters, ("bread", "jupiter|planet", "football"), strict=True):
        assert re.search(subject, chapter.sentence.lower()) and len(chapter.sentence.split()) < 9


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        (' "Baking bread." It is', "Baking bread"),
        (" the process of making bread dough, which", "making bread dough"),
        (" kneading dough in a bakery in Paris.", "kneading dough"),
        (
            " letting the dough rise in a warm bowl in the oven",
            "letting the dough rise in a warm bowl",
        ),
        (" Understanding Machine Learning.", ""),
        (" Bread Bread Bread.", ""),
        (" flour and the", ""),
        ("", ""),
    ],
)
def test_a_topic_is_a_whole_phrase_in_the_chapters_words(said, kept):
    assert held_to(SUBJECTS["bread"], said) == kept


def test_a_key_phrase_stands_in_for_a_topic_that_is_refused_or_repeated(talk, monkeypatch):
    topics = iter(["baking bread", "", "Baking bread"])
    monkeypatch.setattr(Topics, "__call__", lambda *_: next(topics))
    first, *others = (chapter.sentence for chapter in densecap.chapters(talk))
    assert first == "Baking bread"
    assert others[0].lower() in SUBJECTS["planet"].lower()
    assert others[1].lower() in SUBJECTS["football"].lower()


@pytest.fixture
def no_topics(monkeypatch):
    monkeypatch.setattr(Topics, "__call__", lambda *_: "")


@pytest.mark.parametrize("step", ["bake rye bread", "clean the lens", "paint the wall"])
def test_a_verb_that_is_mostly_another_kind_of_word_still_makes_a_title(step):
    assert key_phrases([f"We {step}."]) == [step]


@pytest.mark.parametrize("most", [1, 2])
def test_fewer_chapters_still_cover_it(talk, most, no_topics):
    chapters = densecap.chapters(talk, max_events=most)
    edges = [chapters[0].start, *(chapter.end for chapter in chapters)]
    assert len(chapters) == most and {0, 260} <= set(edges) <= set(EDGES)


def test_the_list_for_youtube_is_written_and_read_back(talk, tmp_path, no_topics):
    listing = tmp_path / "chapters.txt"
    assert "three" not in run("chapters", talk, "-o", listing).err
    assert re.findall(r"^\S+", listing.read_text(), re.MULTILINE) == ["0:00", "1:00", "3:00"]
    (labels,) = read_annotations(listing).videos.values()
    assert [event.start for event in labels.events] == EDGES[:-1]
    assert "three chapters" in run("chapters", talk, "--max-events=2", "-o", listing).err


def test_youtubes_rules_hold_for_any_events(tmp_path):
    events = tuple(Event(start, start + 4, "A <b>.") for start in (2, 6, 14, 30, 55))
    write_results([Timeline("a", 60, events)], tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text("utf-8").split()[::3] == ["0:00", "0:14", "0:30"]


def test_ffmpeg_muxes_the_metadata_whatever_the_titles_hold(world, tmp_path):
    titles = ["a=b; #1", "[CHAPTER] é \\ x"]
    events = Event(0, 2.5, titles[0]), Event(2.5, 6, titles[1])
    write_results([Timeline("a", 6, events)], metadata := tmp_path / "a.ffmeta")
    with av.open(str(remux(tmp_path / "a.mkv", world.videos / "red-blue.mp4", metadata))) as file:
        found = [(c["end"] * c["time_base"], c["metadata"]["title"]) for c in file.chapters()]
    assert found == [(2.5, titles[0]), (6, titles[1])]


def test_a_chat_model_is_asked_for_titles_and_they_are_made_distinct(talk):
    with serving(reply('"A title."')) as server:
        chapters = densecap.chapters(talk, captioners="server:m", server=server.url, concurrency=1)
    assert [chapter.sentence for chapter in chapters] == ["A title", "A title (2)", "A title (3)"]
    assert "Jupiter" in prompt_of(server.requests[1])


def test_a_video_without_words_is_divided_by_its_pictures(world, tmp_path):
    video = write_scenes(tmp_path / "mute.mp4", ["red"] * 10 + ["blue"] * 20)
    chapters = densecap.chapters(video, captioners=world.model, backbones=world.backbone)
    assert [(c.start, c.end, c.sentence) for c in chapters] == [
        (0, 30, "A red wall stands here"),
        (30, 90, "A blue wall stands here"),
    ]


def test_a_transcript_beside_a_video_is_refused_with_the_flag(world, talk):
    assert "--speech" in refusal("chapters", world.videos / "red-blue.mp4", talk)
