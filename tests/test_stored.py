"""Captioners and unfinished work, as released versions wrote them. Never make these files anew."""

import shutil
from pathlib import Path

import pytest

from densecap import Event, Segment
from densecap.captioners.loading import Loader
from densecap.captioners.vlm import VlmSettings
from densecap.pipeline.journal import Journal
from densecap.system.devices import Compute
from densecap.training.evaluation import observe_clips
from tests.support.captioners import CPU, clips_saying
from tests.support.training import SENTENCES, train

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("name", ["lstm-t", "vit-lstm", "lstm-lstm", "late-fusion"])
def test_a_captioner_of_version_1_says_what_it_learnt(name):
    model = Loader(Compute(CPU)).load(STORED / f"{name}-1.safetensors")
    described = model.write(observe_clips(model, clips_saying(*SENTENCES)))
    assert tuple(sentence for sentence, _ in described) == SENTENCES


def test_a_fusion_of_version_1_finds_its_vlm():
    fused = Loader(Compute(CPU)).load(STORED / "late-fusion-with-vlm-1.safetensors")
    vlm, _ = fused.members
    assert (vlm.settings, fused.weights, fused.gate) == (VlmSettings("Say.", 2), [0.75, 0.25], 0.1)


def test_training_state_of_version_1_resumes(tmp_path):
    shutil.copy(STORED / "training-1.state", tmp_path / "m.state")
    report = train(tmp_path / "m", clips_saying(*SENTENCES), resume=True, epochs=3)
    first, second, third = (epoch["loss"] for epoch in report.history)
    assert first == pytest.approx(2.532071) and third < second < first


def test_progress_of_version_1_is_recalled():
    result = Journal(STORED / "run-1.json").recall("day/clip", "key")
    assert (result.duration, result.events) == (4.0, (Event(0.0, 4.0, "A caf\u00e9.", 0.5),))
    assert (result.thumbnails, result.candidates) == ((b"jpeg",), (Segment(1.0, 2.0, 0.25),))
    assert list(result.curves["change"]) == [0.0, 1.0]
