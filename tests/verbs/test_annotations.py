"""What the commands make of other people's annotations."""

import json

import numpy as np
import pytest

import densecap
from tests.support.commands import run
from tests.support.videos import moving_square, write_video

SAID = ["A red square moves.", "It goes on to the right."]
EVENTS = {"trip": {"duration": 3, "timestamps": [[0, 1], [1, 3]], "sentences": SAID}}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "trip", "sea":
        write_video(f"videos/{name}.mp4", moving_square(30))
    (tmp_path / "events.json").write_text(json.dumps(EVENTS))


class Count(densecap.Captioner):
    def describe(self, video, segments):
        return [f"Event {number}." for number in range(len(segments))]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("0:00 {}\n0:01 {}", None),
        ("f,p,q,w\ntrip,0,1000,{}\ntrip,1000,3000,{}", "video=f,start=p,end=q,sentence=w,unit=ms"),
    ],
)
def test_labels_serve_as_segments_and_as_references(tmp_path, text, fields):
    (tmp_path / "a.txt").write_text(text.format(*SAID))
    events = densecap.caption(
        "videos/trip.mp4", segments="a.txt", fields=fields, captioners=Count()
    )
    assert [(event.start, event.end) for event in events] == [(0, 1), (1, 3)]
    flags = ["--fields", fields] if fields else []
    outcome = run("score", "events.json", "a.txt", "--protocol=proposals", "--json", *flags)
    right = densecap.score(EVENTS, EVENTS, protocol="proposals")
    assert json.loads(outcome.out)["scores"] == right.scores


def test_only_takes_a_list_of_paths(tmp_path):
    (tmp_path / "list.txt").write_text(f"{tmp_path / 'videos' / 'sea.mp4'}\n")
    assert list(densecap.propose("videos", only="list.txt", proposer="uniform")) == ["sea"]


def test_times_past_the_video_or_the_other_file_are_named(caplog):
    late = {"trip": [[0, 75, "In frames."]]}
    densecap.caption("videos/trip.mp4", segments=late, captioners=Count())
    assert "well before its segments do" in caplog.text
    densecap.score(late, EVENTS, protocol="proposals")
    assert "do not fit" in caplog.text


def test_a_stated_duration_is_held_to_the_limit(tmp_path):
    (tmp_path / "store").mkdir()
    np.save("store/trip.npy", np.ones((8, 4), np.float32))
    only = {"trip": {"duration": 1e9}}
    results = densecap.propose(features="store", only=only, proposer="uniform")
    assert "over the limit of 25 hours" in results.failures["trip"]
