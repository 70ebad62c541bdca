"""Captioners and unfinished work, as released versions wrote them. Never make these files anew."""

import os
import shutil
from pathlib import Path

import pytest

import densecap
from densecap import Segment
from densecap.captioners.vlm import VlmSettings
from densecap.formats import read_annotations
from densecap.loading import Loader
from densecap.system.devices import Compute
from densecap.training.data import observe_clips
from tests.support.captioners import CPU, clips_saying
from tests.support.training import SENTENCES, train

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("name", ["lstm-t", "vit-lstm", "lstm-lstm", "late-fusion"])
def test_a_captioner_of_version_1_says_what_it_learnt(name):
    model = Loader(Compute(CPU)).load(STORED / f"{name}-1.safetensors")
    described = model.write(observe_clips(model, clips_saying(*SENTENCES)))
    assert tuple(caption.sentence for caption in described) == SENTENCES


def test_a_fusion_of_version_1_finds_its_vlm():
    fused = Loader(Compute(CPU)).load(STORED / "late-fusion-with-vlm-1.safetensors")
    vlm, _ = fused.members
    assert (vlm.settings, fused.weights, fused.gate) == (VlmSettings("Say.", 2), [0.75, 0.25], 0.1)


def test_training_state_of_version_1_resumes(tmp_path):
    shutil.copy(STORED / "training-1.state", tmp_path / "m.state")
    report = train(tmp_path / "m", clips_saying(*SENTENCES), resume=True, epochs=3)
    first, second, third = (epoch["loss"] for epoch in report.history)
    assert first == pytest.approx(2.532071) and third < second < first


@pytest.fixture
def clip(tmp_path, monkeypatch):
    """Among copies of all that is stored, with the date that it had when it was worked on."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    os.utime("clip-1.mp4", ns=(10**18, 10**18))
    return "clip-1.mp4"


def test_paid_captions_of_version_1_are_not_asked_for_again(clip, monkeypatch):
    monkeypatch.setattr("densecap.captioners.server.Server.ask", None)
    videos = [clip, shutil.copy2(clip, "other.mp4")]
    results = densecap.caption(
        videos,
        output="paid-1.srt",  # whose files are known as densecap's own
        captioners="server:m",
        server="http://127.0.0.1:9/v1",
        prompt="{start}",
        segments={id: [Segment(0, 1), Segment(1, 2)] for id in ("clip-1", "other")},
    )
    assert [e.sentence for e in results["other"]] == ["Paid for at 0:00.0.", "Paid for at 0:01.0."]


def test_another_releases_finished_videos_are_done_again(clip):
    Path("day").mkdir()
    shutil.move(clip, "day/clip.mp4")
    results = densecap.propose(".", output="run-1.json", proposer="uniform")
    assert results["day/clip"] == [Segment(0, 2, 0.5)]


def test_a_transcript_of_version_1_is_not_recognised_again(clip, monkeypatch):
    monkeypatch.setattr("densecap.text.sources.Whisper", None)
    for videos in [clip], []:
        results = densecap.propose(
            videos, speech="whisper:base", features="heard-1", proposer="uniform"
        )
        assert results["clip-1"][0].speech == "The ferry leaves at noon."


def test_rows_of_version_1_are_not_computed_again(clip):
    assert densecap.extract(clip, "changes-1", streams="change").kept == ("clip-1",)


@pytest.mark.parametrize(("name", "starts"), [("txt", [0, 61]), ("ffmeta", [0, 4.25, 61])])
def test_chapters_of_version_1_open(name, starts):
    (video,) = read_annotations(STORED / f"chapters-1.{name}").videos.values()
    assert [event.start for event in video.events] == starts
    assert video.events[0].sentence == "Ann packs a café."
