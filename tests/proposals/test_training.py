import json
import os
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch

from densecap.errors import InputError, UsageError
from densecap.events import Event
from densecap.features import FeatureSpec
from densecap.models.files import ModelFile, read_model
from densecap.proposals import load_proposer_file, select_events
from densecap.proposals.three_stage.inputs import View
from densecap.system.devices import Compute
from densecap.training import proposer_tasks
from densecap.training.proposer import train_proposer
from densecap.training.proposer_tasks import StageTask, match_anchors
from tests.support.captions import labels_of
from tests.support.rows import SPEC, RowVideo, planted, recall, scenes, spans_of
from tests.support.training import assert_same_weights

CPU = Compute(torch.device("cpu"))
TINY = {"width": 32, "steps": 64, "window_seconds": 32, "batch_size": 8, "learning_rate": 0.01}
TRAINING = [planted(seed) for seed in range(64)]
VALIDATION = [planted(seed) for seed in range(100, 104)]
UNSEEN = [planted(seed) for seed in range(200, 210)]


def train(path, training=TRAINING[:12], changes=(), specs=(SPEC,), compute=CPU, **options):
    changes = TINY | {"epochs": 1} | dict(changes)
    train_proposer(training, VALIDATION, specs, path, changes=changes, compute=compute, **options)
    return load_proposer_file(path, CPU)


def recall_of(proposer, top):
    found = [proposer.propose(video).candidates[:top] for video, _ in UNSEEN]
    return np.mean([recall(f, spans_of(t.events)) for f, (_, t) in zip(found, UNSEEN, strict=True)])


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    path = tmp_path_factory.mktemp("learnt") / "model.safetensors"
    return path, train(path, TRAINING, {"epochs": 4, "raw": True})


@pytest.mark.parametrize(
    ("stages", "top"), [(["curves"], 10), (["anchors"], 20), (["curves", "anchors", "reranker"], 2)]
)
def test_each_stage_learns_planted_events(learnt, stages, top):
    assert recall_of(learnt[1].only(stages), top) >= 0.8


def test_nothing_is_learnt_from_shuffled_labels(tmp_path):
    videos, labels = zip(*TRAINING, strict=True)
    shuffled = list(zip(videos, labels[1:] + labels[:1], strict=True))
    assert recall_of(train(tmp_path / "model", shuffled, {"epochs": 4, "raw": True}), 2) <= 0.4


def test_actionness_is_high_inside_events_only(learnt):
    video, labels = UNSEEN[0]
    times = np.arange(64) / 2
    inside = np.any([(e.start <= times) & (times < e.end) for e in labels.events], axis=0)
    assert ((learnt[1].propose(video).curves["actionness"] > 0.5) == inside).mean() > 0.95


def test_a_video_without_events_gets_lower_scores_than_any_event(learnt):
    quiet = RowVideo(np.random.default_rng(0).standard_normal((64, SPEC.width)), 32.0)
    best = learnt[1].propose(quiet).candidates[0].score
    assert best < min(learnt[1].propose(video).candidates[1].score for video, _ in UNSEEN)


def test_a_long_video_loses_no_short_events(learnt):
    parts = [planted(seed) for seed in range(300, 320)]
    video = RowVideo(np.concatenate([part.rows for part, _ in parts]), 32.0 * len(parts))
    true = np.concatenate([spans_of(part[1].events) + 32 * n for n, part in enumerate(parts)])
    assert recall(learnt[1].propose(video).candidates[: 2 * len(true)], true) >= 0.9


def test_a_run_killed_in_every_stage_resumes_to_the_same_weights(tmp_path, monkeypatch):
    changes = {"epochs": 2, "save_seconds": 0}
    train(tmp_path / "whole", changes=changes)
    train(tmp_path / "killed", TRAINING[20:32])  # leaves an older run's states behind
    forward, steps = StageTask.forward, count(1)

    def dying(task, batch):
        if next(steps) in (4, 9, 14):  # a stage has four steps, and a killed one is repeated
            raise KeyboardInterrupt
        return forward(task, batch)

    monkeypatch.setattr(StageTask, "forward", dying)
    for stages in (1, 2, 3):
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path / "killed", changes=changes, resume=stages > 1)
        assert len(load_proposer_file(tmp_path / "killed", CPU).networks) == stages
    train(tmp_path / "killed", changes=changes, resume=True)
    assert_same_weights(tmp_path / "whole", tmp_path / "killed")


def test_features_that_do_not_fit_in_memory_are_read_again(tmp_path, monkeypatch):
    reads, features = [], RowVideo.features
    monkeypatch.setattr(RowVideo, "features", lambda v, spec: reads.append(v) or features(v, spec))
    train(tmp_path / "kept")
    assert reads.count(TRAINING[0][0]) == 1
    monkeypatch.setattr(proposer_tasks, "KEPT_BYTES", 0)
    train(tmp_path / "read")
    assert reads.count(TRAINING[0][0]) > 3
    assert_same_weights(tmp_path / "kept", tmp_path / "read")


def test_training_sees_the_windows_of_a_long_video_as_proposing_does(learnt):
    video, model = scenes([20, 7, 31, 22])[0], learnt[1]
    examples = proposer_tasks.Windows(model, [(video, labels_of())])
    assert len(examples) == 5
    for index, (_, _, window) in enumerate(examples.windows):
        expected = View.of(model.streams(video), window, model.settings)
        np.testing.assert_allclose(examples.view(index).raw, expected.raw, atol=1e-5)


@pytest.mark.slow
def test_two_processes_learn_together(tmp_path):
    """The anchor network has no dropout, so two processes must take the steps of one."""
    changes = {"epochs": 1, "learning_rate": 0.001}
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command += ["-m", "tests.proposals.test_training", tmp_path / "two", json.dumps(changes)]
    root = Path(__file__).parents[2]
    subprocess.run(command, cwd=root, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    alone = train(tmp_path / "one", TRAINING[:17], changes).networks["anchors"]
    together = load_proposer_file(tmp_path / "two", CPU).networks
    assert list(together) == ["curves", "anchors", "reranker"]
    torch.testing.assert_close(
        together["anchors"].state_dict(), alone.state_dict(), rtol=0, atol=1e-4
    )


@pytest.mark.parametrize("preset", ["paper", "small"])
def test_untidy_annotations_and_odd_videos_train(tmp_path, preset):
    untidy = tuple(Event(*span, "") for span in [(9, 3), (4, 4), (-2, 5), (20, 500), (90, 95)])
    training = [
        (TRAINING[0][0], labels_of(untidy)),
        (TRAINING[1][0], labels_of()),
        (RowVideo(np.ones((1, 3)), 0.04), labels_of((Event(0, 0.04, ""),))),
        (RowVideo(np.zeros((300, 3)), 150.0), labels_of((Event(0, 150, ""),))),
    ]
    specs = SPEC, FeatureSpec("other", 5)
    model = train(tmp_path / "model", training, {"batch_size": 3}, specs, preset=preset)
    assert select_events(model.propose(UNSEEN[0][0]))


def test_a_cpu_trains_in_float32_whatever_the_precision(tmp_path):
    train(tmp_path / "full")
    train(tmp_path / "reduced", compute=replace(CPU, dtype=torch.bfloat16))
    assert_same_weights(tmp_path / "full", tmp_path / "reduced")


def test_a_stage_that_is_off_is_not_in_the_file(tmp_path):
    assert list(train(tmp_path / "m", changes={"curves": "off"}).networks) == [
        "anchors",
        "reranker",
    ]


def test_init_starts_from_a_model(tmp_path, learnt):
    train(tmp_path / "model", changes={"learning_rate": 0}, init=learnt[0])
    assert_same_weights(tmp_path / "model", learnt[0])
    with pytest.raises(UsageError, match="shape"):
        train(tmp_path / "model", changes={"width": 8}, init=learnt[0])
    with pytest.raises(UsageError, match=r"made-up .* not other"):
        train(tmp_path / "model", specs=[FeatureSpec("other", SPEC.width)], init=learnt[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"changes": {"depth": 3}}, "Unknown setting"),
        ({"changes": {"steps": 0}}, "steps must be"),
        ({"changes": {"curves": False, "anchors": False}}, "No stage"),
        ({"changes": {"changes": False}}, "see nothing"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        train(tmp_path / "model", **options)


def test_captions_without_times_are_refused(tmp_path):
    with pytest.raises(InputError, match="timestamps"):
        train(tmp_path / "model", [(TRAINING[0][0], labels_of(descriptions=("A dog.",)))])


def test_other_files_are_refused(tmp_path, learnt):
    stored = read_model(learnt[0])
    ModelFile("lstm-t", {}, {}).write(tmp_path / "captioner")
    replace(stored, tensors=dict(list(stored.tensors.items())[1:])).write(tmp_path / "lacking")
    (tmp_path / "cut").write_bytes(learnt[0].read_bytes()[:-9])
    for name, message in [
        ("captioner", "not a proposer"),
        ("lacking", "damaged"),
        ("cut", "damaged"),
    ]:
        with pytest.raises(InputError, match=message):
            load_proposer_file(tmp_path / name, CPU)


def test_every_event_gets_an_anchor_and_each_positive_a_negative():
    anchors = np.array(
        [[0, 10], [0, 11], [0, 20], [20, 40], [50, 60], [60, 70], [70, 80], [80, 90]]
    )
    targets = match_anchors(anchors, np.array([[0, 10], [20, 25]]), np.random.default_rng(0))
    assert np.flatnonzero(targets[:, 1]).tolist() == [0, 1, 3]
    assert targets[2, 0] == 0 and targets[4:, 0].sum() == 3
    assert targets[3, 2:] == pytest.approx([0.25, -0.375, np.log(0.25)])


if __name__ == "__main__":
    train(Path(sys.argv[1]), TRAINING[:17], json.loads(sys.argv[2]))
