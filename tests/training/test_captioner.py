import logging
from dataclasses import replace

import numpy as np
import pytest
import torch

from densecap.captioners.vocabulary import END
from densecap.errors import DensecapError, UsageError
from densecap.features import FeatureSpec
from densecap.loading import ARCHITECTURES, load_trainable
from densecap.models.files import read_model
from densecap.system.devices import Compute, choose_compute
from densecap.training.captioner import CaptionerTraining, TrainOptions
from densecap.training.data import observe_clips
from densecap.training.loop import Trainer
from tests.support.captioners import CPU, SPEC, clips_saying
from tests.support.training import SENTENCES, set_up, train


def sentences_of(path, clips):
    model = load_trainable(path).freeze()
    return tuple(said for said, *_ in model.write(observe_clips(model, clips)))


def same_weights(first, second):
    ours, theirs = read_model(first).tensors, read_model(second).tensors
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_architecture_learns_a_small_set_by_heart(architecture, tmp_path):
    clips = clips_saying(*SENTENCES)
    train(tmp_path / "m", clips * 5, architecture=architecture, epochs=20)
    assert sentences_of(tmp_path / "m", clips) == SENTENCES


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.slow
def test_each_paper_preset_takes_steps_at_full_size(architecture, tmp_path):
    specs = [FeatureSpec(name, 2048) for name in ("frame", "motion")]
    clips = clips_saying(*SENTENCES[:2], width=2048)
    options = {"model": architecture, "preset": "paper", "settings": {"warmup_steps": 0}}
    training = CaptionerTraining(TrainOptions("captioner", [], tmp_path / "m", **options))
    task, loop = training.task(clips, clips, specs[: 1 if architecture == "lstm-t" else 2])
    trainer = Trainer(
        task.eval(), replace(loop, learning_rate=1e-5), Compute(CPU), tmp_path, print, {}
    )
    batch = task.batch([0, 1], epoch=0)
    assert batch.observations[0].shape == ((25, 2048) if architecture == "lstm-t" else (50, 4096))
    assert trainer.step(batch) > trainer.step(batch)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("reward", ["cider", "meteor"])
def test_a_reward_alone_raises_its_metric(architecture, reward, tmp_path):
    # Cross-entropy teaches it to say either of two sentences anywhere; the reward prefers one.
    vague = clips_saying(*[(*SENTENCES[:1] * 3, *SENTENCES[1:2] * 2)] * 20)
    train(tmp_path / "first", vague, architecture=architecture, epochs=6)
    clips = clips_saying(SENTENCES[1], SENTENCES[1], "Owls hoot.") * 5
    options = {"architecture": architecture, "reward": reward, "gamma": 1, "learning_rate": 0.005}
    options["greedy_baseline"] = reward == "cider"
    parent = load_trainable(tmp_path / "first")
    report = train(tmp_path / "second", clips, parent=parent, epochs=4, **options)
    assert report.metric == {"cider": "CIDEr", "meteor": "METEOR"}[reward]
    assert report.best_score > 2 * report.history[0][report.metric] + 0.1


def test_gamma_mixes_the_two_losses_in_mixed_precision_too():
    clips = clips_saying(*SENTENCES)

    def losses(gamma):
        task, _ = set_up(reward="cider", gamma=gamma, greedy_baseline=True).task(
            clips, clips, [SPEC]
        )
        with choose_compute("cpu", "bfloat16").autocast():
            terms = task(task.batch(range(4), 0))
        sum(total for total, _ in terms.values()).backward()
        assert all(weight.grad is not None for weight in task.parameters())
        return np.array([total.item() for total, _ in terms.values()])

    assert losses(0.8) == pytest.approx(losses(0.2) * [4, 0.25], 1e-3)


def test_a_broken_sentence_earns_nothing():
    clips = clips_saying("A man talks about a dog.", "Two cats sleep.")
    task, _ = set_up(reward="cider").task(clips, clips, [SPEC])
    encode = task.model.vocabulary.encode
    said = [[*encode("a man talks"), END], [*encode("a man talks about a"), END], encode("a man")]
    assert (task.rewards([said], [0])[0] > 0).tolist() == [True, False, False]


def test_the_seed_decides_the_model(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train(tmp_path / name, clips_saying(*SENTENCES), epochs=2, dropout=0.3, seed=seed)
    assert same_weights(tmp_path / "a", tmp_path / "b")
    assert not same_weights(tmp_path / "a", tmp_path / "c")


def test_fine_tuning_adds_new_words_and_keeps_the_old(tmp_path):
    train(tmp_path / "first", clips_saying(*SENTENCES) * 5, epochs=8)
    parent, clips = load_trainable(tmp_path / "first"), clips_saying("A zebra runs.", "Owls sleep.")
    train(tmp_path / "second", clips * 5, parent=parent, epochs=15)
    tokens = load_trainable(tmp_path / "second").vocabulary.tokens
    assert tokens[: len(parent.vocabulary)] == parent.vocabulary.tokens
    assert sentences_of(tmp_path / "second", clips) == ("A zebra runs.", "Owls sleep.")
    with pytest.raises(UsageError, match="sizes are fixed"):
        train(tmp_path / "third", clips, parent=parent, hidden=8)


def test_training_stops_early_and_keeps_the_best_epoch(tmp_path, monkeypatch, caplog):
    scores = iter([0.1, 0.5, 0.4, 0.3, 0.9])
    monkeypatch.setattr(
        "densecap.training.captioner_task.caption_scores", lambda *_: {"CIDEr": next(scores)}
    )
    clips = clips_saying(*SENTENCES)
    with caplog.at_level(logging.INFO, "densecap"):
        report = train(tmp_path / "stopped", clips, epochs=9, patience=2)
    assert (len(report.history), report.best_epoch) == (4, 2) and "Stopping" in caplog.text
    scores = iter([0.1, 0.5])
    train(tmp_path / "short", clips, epochs=2)
    assert same_weights(tmp_path / "stopped", tmp_path / "short")


def test_curves_open_in_tensorboard_and_show_the_schedule(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train(tmp_path / "m", clips_saying(*SENTENCES), epochs=3, decay=0.5)
    curves = EventAccumulator(str(tmp_path / "m.logs")).Reload()
    rates = [point.value for point in curves.Scalars("learning_rate")]
    assert rates == pytest.approx([0.02, 0.01, 0.005])
    assert len(curves.Scalars("CIDEr")) == len(curves.Scalars("loss")) == 3


@pytest.mark.parametrize("reward", [None, "cider"])
def test_a_loss_that_turns_nan_is_named_and_the_last_good_model_stays(reward, tmp_path):
    clips = clips_saying(*SENTENCES)
    train(tmp_path / "m", clips, epochs=1, reward=reward)
    good = (tmp_path / "m").read_bytes()
    clips[0].video.row[:] = np.nan
    with pytest.raises(DensecapError, match="NaN"):
        train(tmp_path / "m", clips, resume=True, epochs=3, reward=reward)
    assert (tmp_path / "m").read_bytes() == good


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lr": 1}, r"Unknown setting 'lr'.*learning_rate"),
        ({"hidden": "big"}, "whole number"),
        ({"dropout": 2}, "from 0 to 1"),
        ({"learning_rate": "nan"}, "at least 0"),
    ],
)
def test_a_wrong_setting_is_answered_with_the_right_ones(changes, message):
    with pytest.raises(UsageError, match=message):
        set_up(**changes)


def test_a_run_is_resumed_only_with_its_own_settings(tmp_path):
    train(tmp_path / "m", clips_saying(*SENTENCES), epochs=1)
    with pytest.raises(UsageError, match="batch_size was 4, not 2"):
        train(tmp_path / "m", clips_saying(*SENTENCES), resume=True, batch_size=2)
