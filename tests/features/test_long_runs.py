import errno
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from densecap import extract
from densecap.errors import DensecapError, UsageError
from densecap.features import VideoLibrary
from densecap.system import console
from tests.support.videos import moving_square, write_video

IDS = ("b", "v_a", "day/c")
# Dies without cleaning up, as under SIGKILL, half-way through the second video's second file.
KILLED = """
import os, pathlib, sys
from densecap import extract
whole, written = pathlib.Path.write_bytes, []
def write(path, content):
    written.append(path)
    if len(written) == 4:
        whole(path, content[: len(content) // 2])
        os.kill(os.getpid(), 9)
    whole(path, content)
pathlib.Path.write_bytes = write
extract(sys.argv[1], sys.argv[2], backbones=sys.argv[3])
"""


def contents(store):
    library = VideoLibrary(stores=store)
    return {
        (id, stream): library.video(id).features(library.spec(stream)).rows.tobytes()
        for id in library.ids
        for stream in ("frame", "flow")
    }


@pytest.fixture
def unbroken(clips, tiny, tmp_path):
    extract(clips, tmp_path / "unbroken", backbones=tiny)
    return contents(tmp_path / "unbroken")


def test_a_bad_file_does_not_stop_the_others(clips, tiny, tmp_path):
    (clips / "broken.mp4").write_text("no video")
    threads = torch.get_num_threads()
    for output in (None, tmp_path / "store"):
        result = extract([clips, tmp_path / "gone.mp4"], output, backbones=tiny)
        assert (result.done, list(result.failures)) == (IDS, ["broken", "gone"])
        assert "broken.mp4" in result.failures["broken"]
    assert torch.get_num_threads() == threads


def test_a_second_run_does_only_what_changed(clips, tiny, tmp_path):
    def run(precision="float32"):
        return extract(clips, tmp_path / "store", backbones=tiny, precision=precision)

    assert run().done == run().kept == IDS
    write_video(clips / "b.mp4", moving_square(colour=(0, 0, 255)))
    next((tmp_path / "store").glob("flow-*/v_a.h5")).write_text("damaged")
    assert run().done == ("b", "v_a")
    assert run("bfloat16").done == IDS


def test_killed_and_resumed_equals_unbroken(clips, tiny, tmp_path, unbroken):
    store = tmp_path / "store"
    assert subprocess.run([sys.executable, "-c", KILLED, clips, store, tiny]).returncode
    (leftover,) = store.glob("*/.*.part")
    result = extract(clips, store, backbones=tiny)
    assert (result.kept, result.done) == (IDS[:1], IDS[1:])
    assert contents(store) == unbroken
    assert not leftover.exists()


def test_a_full_disk_keeps_what_is_finished(clips, tiny, tmp_path, unbroken, monkeypatch):
    store, whole = tmp_path / "store", Path.write_bytes

    def write(path, content):
        if len(list(store.rglob("*.h5"))) == 2:
            whole(path, content[:100])
            raise OSError(errno.ENOSPC, "full")
        whole(path, content)

    with monkeypatch.context() as patch, pytest.raises(DensecapError, match="No space left"):
        patch.setattr(Path, "write_bytes", write)
        extract(clips, store, backbones=tiny)
    assert not list(store.rglob("*.part"))
    assert extract(clips, store, backbones=tiny).kept == IDS[:1]
    assert contents(store) == unbroken


def test_two_writers_share_a_store(clips, tiny, tmp_path, unbroken):
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: extract(clips, tmp_path / "s", backbones=tiny), range(2)))
    assert not any(run.failures for run in runs)
    assert contents(tmp_path / "s") == unbroken


@pytest.mark.slow
def test_two_processes_give_the_results_of_one(clips, tiny, tmp_path, unbroken):
    (clips / "broken.mp4").write_text("no video")
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "-m", "densecap"]
    command = [sys.executable, *launch, "extract", clips, "-o", tmp_path / "s", "--backbone", tiny]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (run.returncode, run.stderr.count("broken.mp4")) == (1, 1), run.stderr
    assert contents(tmp_path / "s") == unbroken


def test_the_output_is_checked_before_any_weights_are_loaded(clips):
    before = (clips / "b.mp4").read_bytes()
    for output in (clips / "b.mp4", clips / "b.mp4" / "store"):
        with pytest.raises(UsageError, match="Cannot write a store"):
            extract(clips, output, backbones="no-such-backbone")
    assert (clips / "b.mp4").read_bytes() == before


def test_the_time_remaining_is_told_even_within_one_video(clips, tiny, monkeypatch, caplog):
    monkeypatch.setattr(console, "LOGGED_PROGRESS_SECONDS", 0)
    with caplog.at_level(logging.INFO, "densecap"):
        extract(clips / "b.mp4", backbones=tiny)
    assert "Reading b.mp4: 50%" in caplog.text and "remaining" in caplog.text


def test_numbered_pictures_give_features(tmp_path, tiny):
    from PIL import Image

    for number, pixels in enumerate(moving_square(8)):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    features = extract(tmp_path, backbones=tiny, fps=4).features[tmp_path.name]["frame"]
    assert len(np.unique(features.rows, axis=0)) == 4
