"""Training tiny captioners on a few sentences, and comparing what training wrote."""

import torch

from densecap.models.files import read_model
from densecap.system.devices import Compute
from densecap.training.captioner import CaptionerTraining, TrainOptions
from tests.support.captioners import CPU, SPEC, tiny_settings

SENTENCES = (
    "A dog runs home.",
    "A cat sleeps all day.",
    "Two men cook rice.",
    "A dog sleeps here.",
)
QUICK = {"learning_rate": 0.02, "decay": 1, "warmup_steps": 0, "batch_size": 4, "patience": 99}


def set_up(architecture="lstm-t", reward=None, parent=None, resume=False, **changes):
    changes = tiny_settings(architecture) | QUICK | {"word_dropout": 0} | changes
    return CaptionerTraining(
        TrainOptions(
            "captioner", {}, "", model=architecture, reward=reward, settings=changes, resume=resume
        ),
        parent,
    )


def train(output, clips, **options):
    return set_up(**options).run(clips, clips, [SPEC], output, Compute(CPU))


def assert_same_weights(first, second, tolerance=0.0):
    ours, theirs = read_model(first).tensors, read_model(second).tensors
    torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance)
