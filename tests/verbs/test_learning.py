import json
import re

import h5py
import numpy as np
import pytest

import densecap
from densecap.fusion.tuning import weight_grid
from densecap.loading import load_trainable
from tests.support.commands import refusal, run, start, torchrun
from tests.support.training import assert_same_weights
from tests.support.world import SET, sentence

# Saves after every step, and dies as suddenly as a kill in the second epoch.
KILLED = """
import os, signal
from densecap.cli import main
from densecap.training.loop import Trainer

step = Trainer.step

def dying(self, *arguments, **options):
    if self.state.position.step == 6:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return step(self, *arguments, **options)

Trainer.step = dying
main()
"""


def training(world, *flags, labels=None):
    return ["train", "captioner", labels or world.labels, "--features", world.store, *SET, *flags]


def test_own_labels_and_a_folder_of_videos_are_enough(world, tmp_path):
    labels, model = tmp_path / "labels.csv", tmp_path / "model"
    rare = [f"{video.name},,,Rare{n}." for n, video in enumerate(world.videos.iterdir())]
    labels.write_text("\n".join([world.labels.read_text(), *rare]))
    command = ["train", "captioner", labels, "--videos", world.videos, "-o", model, *SET]
    outcome = run(*command, "--backbone", world.backbone, "--epochs=1")
    assert "Holding out 2 of 6 videos" in outcome.err and "epoch 1" in outcome.out
    assert re.search(r"CIDEr \d+\.\d", outcome.out)[0] + "," in outcome.err  # both in percent
    assert sum(token.startswith("rare") for token in load_trainable(model).vocabulary.tokens) == 4
    assert len(list((tmp_path / "model.features").rglob("*.h5"))) == 6


def test_the_test_split_is_never_touched_unasked(world, tmp_path):
    splits = {"red-blue": "train", "blue-red": "validate", "absent": "test"}
    msrvtt = {
        "videos": [{"video_id": id, "split": split} for id, split in splits.items()],
        "sentences": [{"video_id": id, "caption": f"of {split}"} for id, split in splits.items()],
    }
    (tmp_path / "clips.json").write_text(json.dumps(msrvtt))
    run(*training(world, "--epochs=1", "-o", tmp_path / "m", labels=tmp_path / "clips.json"))
    assert load_trainable(tmp_path / "m").vocabulary.tokens[2:] == ("of", "train")


def test_empty_captions_and_backward_segments_are_reported_by_name(world, tmp_path):
    labels = {
        "red-blue": {"timestamps": [[0, 2], [5, 4]], "sentences": ["A wall.", "A wall."]},
        "blue-red": {"timestamps": [[0, 2], [3, 5]], "sentences": [" ", "A wall."]},
    }
    (tmp_path / "a.json").write_text(json.dumps(labels))
    err = run(*training(world, "--epochs=1", "-o", tmp_path / "m", labels=tmp_path / "a.json")).err
    assert "backward segments: red-blue event 2" in err
    assert "empty captions: blue-red caption 1" in err


def test_faulty_foreign_features_are_named_and_can_be_skipped(tmp_path):
    with h5py.File(tmp_path / "c3d.hdf5", "w") as store:
        for id in ("v_a", "v_b", "v_c", "v_nan", "v_wide"):
            rows = np.full((8, 501 if id == "v_wide" else 500), np.nan if id == "v_nan" else 1.0)
            store[f"{id}/c3d_features"] = rows
    event = {"duration": 4, "timestamps": [[0, 2]], "sentences": ["A wall."]}
    labels = dict.fromkeys(["v_a", "v_b", "v_c", "v_nan", "v_wide", "v_lost"], event)
    (tmp_path / "a.json").write_text(json.dumps(labels))
    command = ["train", "captioner", tmp_path / "a.json", "--features", tmp_path / "c3d.hdf5", *SET]
    command += ["--epochs=1", "-o", tmp_path / "m"]
    line = refusal(*command, status=1)
    assert "v_lost" in line and "--skip-missing" in line
    assert "Skipping 3 videos: v_lost, v_nan, v_wide" in run(*command, "--skip-missing").err


def test_no_input_is_overwritten(world):
    assert "also an input" in refusal(*training(world, "-o", world.labels))
    assert "also an input" in refusal(*training(world, "--init", world.model, "-o", world.model))


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(world, tmp_path):
    command = training(world, "--set=dropout=0.3", "--set=save_seconds=0", "--epochs=3", "-o")
    killed = start("-c", KILLED, *command, tmp_path / "resumed")
    killed.communicate()
    assert killed.returncode != 0
    assert "Resuming after step 6" in run(*command, tmp_path / "resumed", "--resume").err
    run(*command, tmp_path / "unbroken")
    assert_same_weights(tmp_path / "resumed.state", tmp_path / "unbroken.state")
    assert_same_weights(tmp_path / "resumed", tmp_path / "unbroken")


# One launch, as starting two processes takes longer than the training.
EVERY_TASK = """
import json, sys
from densecap.cli import app

for command in json.loads(sys.argv[1]):
    app(command, standalone_mode=False)
"""


@pytest.mark.slow
def test_two_processes_make_the_update_of_one(world, tmp_path):
    # Eight examples in batches of seven: shares of unequal size, and then an idle process.
    command = training(world, "--set=batch_size=7", "--epochs=2", "--precision=float32")
    rewarded = [*command, "--reward=cider", "--init", tmp_path / "two", "-o", tmp_path / "rewarded"]
    proposer = ["train", "proposer", world.labels, "--features", world.store, "--epochs=1"]
    commands = [[*command, "-o", tmp_path / "two"], rewarded, [*proposer, "-o", tmp_path / "p"]]
    (tmp_path / "tasks.py").write_text(EVERY_TASK)
    outcome = torchrun(tmp_path / "tasks.py", json.dumps(commands, default=str))
    assert outcome.status == 0, outcome.err
    run(*command, "-o", tmp_path / "one")
    assert_same_weights(tmp_path / "one", tmp_path / "two", tolerance=1e-3)
    assert outcome.out.count("holds epoch") == 3


def test_fuse_finds_the_member_that_knows_and_saves_a_captioner(world, tmp_path):
    ignorant, fused = tmp_path / "ignorant", tmp_path / "fused"
    lies = dict.fromkeys((video.stem for video in world.videos.iterdir()), "Some other thing.")
    densecap.train("captioner", lies, ignorant, features=world.store, epochs=3)
    members = ["--captioner", ignorant, "--captioner", world.model]
    out = run("fuse", world.labels, "--features", world.store, *members, "-o", fused).out
    assert f"It beats {ignorant} alone" in out and f"does not beat {world.model} alone" in out
    assert "default cannot read these features" in out
    ignorant.unlink()
    results = densecap.caption(features=world.store, segments=world.labels, captioners=fused)
    assert results["red-blue.mp4"][1].sentence == sentence("blue")


def test_what_cannot_be_fused_is_refused_by_name(world, tmp_path):
    members = ["--captioner", world.model, "--captioner", "lstm-t-frame"]
    line = refusal("fuse", world.labels, "--features", world.store, *members, "-o", tmp_path / "f")
    assert f"{world.model} (plain words) and lstm-t-frame" in line


@pytest.mark.parametrize("count", [2, 3, 4, 7, 30])
def test_the_grid_of_weights_stays_small_and_tries_each_member_alone(count):
    grid = weight_grid(count)
    assert len(grid) <= max(22, count + 1)
    assert np.sum(grid, axis=1) == pytest.approx(1)
    assert sum(max(weights) == 1 for weights in grid) == count
