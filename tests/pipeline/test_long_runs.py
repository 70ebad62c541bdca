import errno
import json
import os
import shutil
import signal

import pytest

from densecap.pipeline.stages import Captioning
from tests.support.commands import refusal, run, start, torchrun
from tests.support.world import sentence, write_scenes

# Dies as suddenly as a kill, while the fourth video is being written down.
KILLED = """
import os, signal
import densecap.pipeline.run
from densecap.cli import main

densecap.pipeline.run.BATCH_SECONDS, synced = -1, []

def fsync(descriptor):
    synced.append(descriptor)
    if len(synced) == 4:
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
    ids, original = [], Captioning.read

    def spy(self, job, video):
        ids.append(job.id)
        return original(self, job, video)

    monkeypatch.setattr(Captioning, "read", spy)
    return ids


def results_in(path):
    return json.loads(path.read_text())["results"]


def test_a_killed_run_goes_on_to_the_result_of_an_unbroken_one(world, videos, tmp_path, read):
    command = ["caption", videos, *world.flags, "-o"]
    killed = start("-c", KILLED, *command, tmp_path / "resumed.json")
    killed.communicate()
    assert killed.returncode in (-getattr(signal, "SIGKILL", 0), signal.SIGTERM)
    assert not (tmp_path / "resumed.json").exists()

    run(*command, tmp_path / "resumed.json")
    assert len(read) == 3
    run(*command, tmp_path / "unbroken.json")
    assert (tmp_path / "resumed.json").read_text() == (tmp_path / "unbroken.json").read_text()


def test_a_full_disk_keeps_what_was_finished(world, videos, tmp_path, read, monkeypatch):
    command, synced = ["caption", videos, *world.flags, "-o", tmp_path / "out.json"], []

    def fsync(descriptor):
        synced.append(descriptor)
        if len(synced) > 2:
            raise OSError(errno.ENOSPC, "")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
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
