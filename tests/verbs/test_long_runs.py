import errno
import json
import os
import shutil
import signal

import numpy as np
import pytest

import densecap
from densecap.features import Video, VideoLibrary
from densecap.features.computing import _Table
from densecap.proposals.changepoint import Changepoint
from tests.support.commands import refusal, run, start, torchrun
from tests.support.videos import numbered_frames, write_backbone, write_video
from tests.support.world import sentence, write_scenes

# Dies as suddenly as a kill, while the fourth video's captions are being written down.
KILLED = """
import os, signal
import densecap.run
from densecap.cli import main

densecap.run.BATCH_SECONDS, synced = -1, []

def fsync(descriptor):
    synced.append(descriptor)
    if len(synced) == 8:
        os.ftruncate(descriptor, 10)
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

os.fsync = fsync
main()
"""


@pytest.fixture
def videos(world, tmp_path):
    return shutil.copytree(world.videos, tmp_path / "videos")


@pytest.fixture
def read(monkeypatch):
    """The ids of the videos that were worked on."""
    ids, original = [], Video.prepare

    def spy(video, *arguments):
        if video not in seen:
            seen.append(video), ids.append(video.id)
        return original(video, *arguments)

    seen = []
    monkeypatch.setattr(Video, "prepare", spy)
    return ids


def results_in(path):
    return json.loads(path.read_text())["results"]


def test_a_killed_run_goes_on_to_the_result_of_an_unbroken_one(world, videos, tmp_path, read):
    command = ["caption", videos, *world.flags, "-o"]
    killed = start("-c", KILLED, *command, tmp_path / "resumed.json")
    killed.communicate()
    assert killed.returncode in (-getattr(signal, "SIGKILL", 0), signal.SIGTERM)
    assert not (tmp_path / "resumed.json").exists() and list(tmp_path.rglob("*.part"))

    run(*command, tmp_path / "resumed.json")
    assert len(read) == 3 and not list(tmp_path.rglob("*.part"))
    run(*command, tmp_path / "unbroken.json")
    assert (tmp_path / "resumed.json").read_text() == (tmp_path / "unbroken.json").read_text()


def test_a_long_video_keeps_its_features_while_they_are_computed(world, tmp_path, monkeypatch):
    path = write_video(tmp_path / "long.mp4", numbered_frames(200), fps=2)
    options = {"backbones": world.backbone, "precision": "float32"}
    fed, rows, stop, add, propose = [], [], [450], _Table.add, Changepoint.propose

    def counting(table, pixels):
        if len(fed) in stop:
            raise KeyboardInterrupt
        fed.append(pixels)
        add(table, pixels)

    def spy(proposer, video):
        rows.append(np.hstack([video.features(spec).rows for spec in proposer.specs(video)]))
        return propose(proposer, video)

    monkeypatch.setattr("densecap.features.backbones.running.CPU_BATCH_PIXELS", 1)
    monkeypatch.setattr(_Table, "add", counting)
    monkeypatch.setattr(Changepoint, "propose", spy)
    with pytest.raises(KeyboardInterrupt):
        densecap.propose(path, output=tmp_path / "out.json", **options)
    stop.clear(), fed.clear()
    resumed, redone = densecap.propose(path, output=tmp_path / "out.json", **options), len(fed)
    assert 150 <= redone < 500 and not list(tmp_path.rglob("*.float32"))
    assert densecap.propose(path, **options) == resumed and len(fed) == redone + 600
    np.testing.assert_allclose(*rows, atol=1e-5)


def test_a_full_disk_keeps_what_was_finished(world, videos, tmp_path, read, monkeypatch):
    command, synced = ["caption", videos, *world.flags, "-o", tmp_path / "out.json"], []

    def fsync(descriptor):
        synced.append(descriptor)
        if len(synced) > 4:
            raise OSError(errno.ENOSPC, "")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        patch.setattr("densecap.run.BATCH_SECONDS", -1)
        assert "No space left" in refusal(*command, status=1)
    read.clear()
    run(*command)
    assert len(read) == 4 and len(results_in(tmp_path / "out.json")) == 6


def test_bad_files_are_listed_at_the_end_and_only_they_are_tried_again(
    world, videos, tmp_path, read
):
    (videos / "a-empty.mp4").touch()
    (videos / "m-text.MOV").write_text("not a video")
    command = ["caption", videos, *world.flags, "-o", tmp_path / "out.json"]
    last = run(*command, status=1).err.splitlines()[-2:]
    assert "a-empty.mp4" in last[0] and "m-text.MOV" in last[1]
    assert len(results_in(tmp_path / "out.json")) == 6
    read.clear()
    run(*command, status=1)
    assert set(read) <= {"a-empty", "m-text"}


def test_changes_are_never_answered_from_old_results(world, videos, tmp_path, read):
    model, output = shutil.copy(world.model, tmp_path / "model"), tmp_path / "out.json"
    command = ["caption", videos, "--captioner", model, "--backbone", world.backbone, "-o", output]

    def redone(*flags):
        read.clear()
        run(*command, *flags)
        return len(read)

    assert (redone(), redone()) == (6, 0)
    write_scenes(videos / "red-blue.mp4", ["green"])
    assert redone() == 1
    assert [event["sentence"] for event in results_in(output)["red-blue"]] == [sentence("green")]
    os.utime(model, (1, 1))
    assert redone() == 6
    assert redone("--beam-size=1") == 6


def test_a_resumed_page_has_its_pictures(world, videos, tmp_path, read):
    command = ["caption", videos, *world.flags, "-o", tmp_path / "page.html"]
    run(*command)
    first = (tmp_path / "page.html").read_bytes()
    run(*command)
    assert len(read) == 6 and (tmp_path / "page.html").read_bytes() == first


def test_outputs_are_checked_before_the_work(world, videos, tmp_path, read):
    (labels := tmp_path / "labels.csv").write_text("video,start,end,sentence\nred-blue,0,1,x")
    command = ["caption", videos, "--captioner", world.model, "--segments", labels, "-o"]
    assert "also an input" in refusal(*command, tmp_path / "videos" / ".." / "labels.csv")
    assert "Cannot write" in refusal(*command, labels / "out.json")
    assert ".srt" in refusal(*command, tmp_path / "out.docx")
    assert not read and labels.read_text().endswith("x")


def test_two_cameras_files_both_get_their_subtitles(world, tmp_path):
    for camera, colour in (("left", "red"), ("right", "blue")):
        write_scenes(tmp_path / "card" / camera / "00001.MTS", [colour])
    run("caption", tmp_path / "card", *world.flags, "-o", tmp_path / "trip.srt")
    assert sentence("blue") in (tmp_path / "trip-srt" / "right" / "00001.srt").read_text("utf-8")
    assert sentence("red") in (tmp_path / "trip-srt" / "left" / "00001.srt").read_text("utf-8")


def test_two_processes_give_the_result_of_one(world, videos, tmp_path):
    (videos / "bad.mp4").write_text("not a video")
    command = ["caption", videos, *world.flags, "-o"]
    run(*command, tmp_path / "one.json", status=1)
    outcome = torchrun("-m", "densecap", *command, tmp_path / "two.json")
    assert (
        outcome.status == 1 and outcome.err.count(f"Error: Cannot read {videos / 'bad.mp4'}") == 1
    )
    assert results_in(tmp_path / "two.json") == results_in(tmp_path / "one.json")


def test_other_weights_behind_a_backbone_are_never_answered_from_old_results(
    videos, tmp_path, read
):
    for seed, count in ((1, 6), (None, 6), (2, 12)):
        if seed:
            backbone = write_backbone(tmp_path / "backbone", seed=seed)
        run("propose", videos, "--backbone", backbone, "-o", tmp_path / "out.json")
        assert len(read) == count


def write_rows(folder, cut, step_ms=1000):
    """Two videos of ten rows that change at `cut`. The files' sizes and dates never differ."""
    folder.mkdir(exist_ok=True)
    for id in "ab":
        if not (folder / f"{id}.npy").exists():
            np.save(folder / f"{id}.npy", np.eye(2, 64, dtype="f4").repeat([cut, 10 - cut], 0))
            os.utime(folder / f"{id}.npy", (1, 1))
        np.save(folder / f"{id}_timestamps_ms.npy", (np.arange(10) + 0.5) * step_ms)
    return folder


def test_other_features_are_never_answered_from_old_results(tmp_path):
    def first_end(folder):
        return densecap.propose(features=folder, output=tmp_path / "out.json")["a"][0].end

    assert first_end(write_rows(tmp_path / "one", cut=4)) == 4
    assert first_end(write_rows(tmp_path / "two", cut=6)) == 6
    assert first_end(write_rows(tmp_path / "two", cut=6, step_ms=2000)) == 12


@pytest.mark.parametrize("colours", [["green"] * 3, ["green"] * 2])
def test_a_store_never_mixes_a_video_with_the_one_that_it_replaced(world, tmp_path, colours):
    video, store = write_scenes(tmp_path / "a.mp4", ["red", "blue"]), tmp_path / "store"
    flow = densecap.extract(video, store, backbones=world.backbone).specs[1]
    os.utime(video, (1, 1))  # as a copy would be: the same video
    densecap.extract(video, store, backbones=world.backbone, streams="frame")
    assert VideoLibrary(stores=store).video("a").has(flow)

    write_scenes(video, colours)
    densecap.extract(video, store, backbones=world.backbone, streams="frame")
    results = densecap.caption(features=store, captioners=world.model)
    assert results["a"][-1].end == results.durations["a"] == 3 * len(colours)
    with pytest.raises(densecap.InputError, match="since been replaced"):
        VideoLibrary(stores=store).video("a").features(flow)


def test_subtitles_of_videos_that_are_gone_go_too_unless_edited_but_not_of_those_that_fail(
    world, videos, tmp_path
):
    command, folder = (
        ["caption", videos, *world.flags, "-o", tmp_path / "o.srt"],
        tmp_path / "o-srt",
    )
    run(*command)
    for name in ("red-blue", "red-green"):
        (videos / f"{name}.mp4").unlink()
    (videos / "blue-red.mp4").write_text("not a video")
    for name in ("red-green", "mine"):
        (folder / f"{name}.srt").write_text("Corrected by hand")
    assert "not from this run: mine.srt, red-green.srt" in run(*command, status=1).err
    kept = {path.stem for path in folder.iterdir()}
    assert kept == {"blue-red", "blue-green", "green-blue", "green-red", "red-green", "mine"}


def test_a_resumed_run_repeats_its_warnings(world, videos, tmp_path, read):
    path = write_video(videos / "a.mkv", numbered_frames(100), codec="mjpeg", pix_fmt="yuvj420p")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    for _ in range(2):
        assert (
            run("caption", videos, *world.flags, "-o", tmp_path / "o.json").err.count("cut off")
            == 1
        )
    assert len(read) == 7
