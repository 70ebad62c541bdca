import itertools
import json

import numpy as np
import pytest
import torch

import densecap
from densecap.captioners.vocabulary import END, UNKNOWN
from densecap.errors import UsageError
from densecap.fusion.late import LateFusion
from densecap.loading import Loader
from densecap.system.devices import Compute
from tests.support.captioners import (
    CPU,
    Scripted,
    random_captioner,
    random_observations,
    tiny_settings,
)
from tests.support.videos import write_backbone, write_video


def fused(members, weights, gate=0.0):
    return LateFusion([f"m{n}" for n in range(len(members))], members, weights, gate)


def chances(model, observation, *words):
    """The probability of each token after `words`."""
    memory, state = model.start([observation])
    for token in (END, *model.vocabulary.indices(words)):
        log_probabilities, state = model.step(torch.tensor([[token]]), memory, state)
    return dict(zip(model.vocabulary.tokens, log_probabilities.exp()[0, 0].tolist(), strict=True))


def test_probabilities_are_averaged_over_the_union_of_the_vocabularies():
    first, second = random_captioner(words="ab"), random_captioner("vit-lstm", "cb", seed=1)
    (seen,) = random_observations(1)
    assert second.vocabulary.indices("a") == [UNKNOWN]
    ours, theirs = chances(first, seen, "a", "c"), chances(second, seen, "a", "c")
    expected = {t: 0.75 * ours.get(t, 0) + 0.25 * theirs.get(t, 0) for t in ours | theirs}
    assert chances(fused([first, second], [3, 1]), (seen, seen), "a", "c") == pytest.approx(
        expected
    )


def test_a_gate_keeps_the_others_to_what_the_first_finds_plausible():
    members = [
        Scripted({"street": 0.55, "road": 0.44, "man": 0.01}),
        Scripted({"man": 0.8, "road": 0.2}),
    ]
    said = [fused(members, [1, 1], gate).write([(None, None)])[0][0] for gate in (0, 0.1)]
    assert said == ["Man.", "Road."]


def test_a_fusion_of_fusions_comes_back_from_its_file(tmp_path):
    a, b, c = (random_captioner(words=words, seed=n) for n, words in enumerate(["ab", "bc", "d"]))
    model, (seen,) = fused([fused([a, b], [1, 2]), c], [1, 1], gate=0.2), random_observations(1)
    model.to_file().write(tmp_path / "fused")
    loaded, observation = Loader(Compute(CPU)).load(tmp_path / "fused"), ((seen, seen), seen)
    assert chances(loaded, observation, "b") == pytest.approx(
        chances(model, observation, "b"), 1e-4
    )


def test_different_tokenizers_are_refused_by_name():
    with pytest.raises(UsageError, match=r"m0 \(plain words\) and m1 .* `vocabulary"):
        fused([Scripted({"a": 1}), Scripted({"a": 1}, tokenizer="subwords")], [1, 1])


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, float("nan")], [1, float("inf")]])
def test_senseless_weights_are_refused(weights):
    with pytest.raises(UsageError, match="weight"):
        fused([Scripted({"a": 1})] * 2, weights)


def drifting(colour, direction, seed):
    """A texture that fills the picture and wraps around, so no one frame tells how it moves.

    The colours are equally bright, so neither does flow tell them apart.
    """
    texture = np.random.default_rng(seed).uniform(0.2, 1, (8, 8, 1)).repeat(8, 0).repeat(8, 1)
    picture = (texture * {"red": (255, 0, 0), "green": (0, 130, 0)}[colour]).astype(np.uint8)
    step = {"left": -2, "right": 2}[direction]
    return [np.roll(picture, step * index, axis=1) for index in range(6)]


def test_frames_tell_the_object_flow_tells_its_motion_and_fusion_tells_both(tmp_path):
    truth = {"train": {}, "test": {}}
    kinds = list(itertools.product(["red", "green"], ["left", "right"]))
    for split, seeds in (("train", range(6)), ("test", range(6, 9))):
        for seed, (colour, direction) in itertools.product(seeds, kinds):
            id = f"{colour}-{direction}-{seed}"
            write_video(tmp_path / split / f"{id}.mp4", drifting(colour, direction, seed))
            truth[split][id] = f"A {colour} cloth moves {direction}."
    (tmp_path / "test.json").write_text(json.dumps(truth["test"]))
    backbone, store = write_backbone(tmp_path / "backbone"), tmp_path / "store"
    densecap.extract([tmp_path / "train", tmp_path / "test"], store, backbones=[backbone])
    settings = tiny_settings("lstm-t") | {"learning_rate": 0.01, "decay": 1, "patience": 99}
    settings |= {"batch_size": 8, "feature_dropout": 0.1, "word_dropout": 0}
    for stream in ("frame", "flow"):
        options = {"features": store, "streams": stream, "settings": settings, "epochs": 30}
        densecap.train("captioner", truth["train"], tmp_path / stream, **options)

    def share_right(*streams):
        models = [tmp_path / stream for stream in streams]
        results = densecap.caption(features=store, segments=truth["test"], captioners=models)
        return np.mean([results[id][0].sentence == said for id, said in truth["test"].items()])

    assert share_right("frame", "flow") == 1
    assert share_right("frame") <= 0.75
    assert share_right("flow") <= 0.75
