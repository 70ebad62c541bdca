import pytest
import torch

import densecap
from densecap import Segment
from densecap.captioners.vlm import View, Vlm
from densecap.captioners.vlm_network import Network
from densecap.captioners.vocabulary import END, PADDING
from densecap.features import VideoLibrary
from densecap.formats import read_annotations
from densecap.loading import Loader
from densecap.models.files import read_model
from densecap.options import Captioning
from densecap.system.devices import CPU
from densecap.training.adapter import AdapterSettings, TrainableVlm
from densecap.training.data import clips_of, most_typical, reviewed
from tests.support.captioners import clips_saying
from tests.support.commands import refusal, run
from tests.support.training import assert_same_weights


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(View, "max_tokens", 6)


def command(world, tiny_vlm, output, *flags):
    sources = [world.labels, "--videos", world.videos, "--model=vlm", f"--init=vlm:{tiny_vlm}"]
    settings = ["--frames=1", "--set=size=64", "--set=rank=2", "--set=learning_rate=0.05"]
    return ["train", "captioner", *sources, *settings, "-o", output, *flags]


def test_sentences_that_share_a_prompt_score_as_the_merged_model_says_each_alone(
    world, tiny_vlm, tmp_path
):
    model = TrainableVlm(View(Vlm(tiny_vlm, CPU)), AdapterSettings(size=64, rank=2), tmp_path)
    torch.manual_seed(0)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    video, segments = VideoLibrary(world.videos).video("red-blue"), [Segment(0, 3), Segment(2, 6)]
    pad = PADDING
    targets = [[[5, 6, 7, END], [8, END, pad, pad]], [[9, 5, END, pad], [pad] * 4]]
    logits, wanted = model(torch.tensor(targets), *model.start(model.observe(video, segments)))
    together = logits.log_softmax(1).gather(1, wanted[:, None])[:, 0]

    model.to_file().write(tmp_path / "adapter")
    merged, alone = Loader(CPU).load(tmp_path / "adapter"), []
    for seen, sentences in zip(merged.observe(video, segments), targets, strict=True):
        for sentence in sentences:
            (memory, state), last = merged.start([seen]), END
            for token in (token for token in sentence if token != PADDING):
                chances, state = merged.step(torch.tensor([[last]]), memory, state)
                alone.append(chances[0, 0, last := token].item())
    assert together.tolist() == pytest.approx(alone, abs=0.05)  # patches are kept in bfloat16


def test_an_adapter_learns_resumes_and_looks_at_each_clip_once(
    world, tiny_vlm, tmp_path, monkeypatch
):
    looks, look = [], Network.look
    monkeypatch.setattr(Network, "look", lambda *given: looks.append(1) or look(*given))
    run(*command(world, tiny_vlm, tmp_path / "m", "--epochs=1"))
    run(*command(world, tiny_vlm, tmp_path / "m", "--epochs=2", "--resume"))
    assert len(looks) == 12
    run(*command(world, tiny_vlm, tmp_path / "unbroken", "--epochs=2"))
    assert_same_weights(tmp_path / "m.state", tmp_path / "unbroken.state")
    state = read_model(tmp_path / "m.state")
    _, first, second = state.details["position"]["history"]
    assert second["loss"] < first["loss"]
    assert sum(map(torch.numel, state.tensors.values())) < 10_000  # no frozen weights

    file = read_model(tmp_path / "m")
    assert [file.details[key] for key in ("name", "frames", "size")] == [tiny_vlm, 1, 64]
    assert {name.split(".")[0] for name in file.tensors} == {"connector", "text"}
    assert Loader(CPU, Captioning(frames=3)).load(tmp_path / "m").settings.frames == 3

    options = {"videos": world.videos, "epochs": 1, "reward": "cider"}
    densecap.train("captioner", world.labels, tmp_path / "r", init=tmp_path / "m", **options)
    assert read_model(tmp_path / "r").details == file.details
    members = [tmp_path / "m", f"vlm:{tiny_vlm}"]
    Loader(CPU).fused(members).to_file().write(tmp_path / "fused")
    video, options = world.videos / "red-blue.mp4", {"proposer": "uniform"}
    fused = densecap.caption(video, captioners=tmp_path / "fused", **options)
    assert fused == densecap.caption(video, captioners=members, **options)


def test_a_vlm_cannot_learn_from_features(world, tiny_vlm, tmp_path):
    flags = ["--features", world.store, f"--init=vlm:{tiny_vlm}", "-o", tmp_path / "m"]
    assert "give --videos" in refusal("train", "captioner", world.labels, *flags)


def test_the_typical_sentences_are_those_that_agree():
    clips = clips_saying(("a dog runs", "buy now", "a dog runs home"), ("two men cook",))
    first, second = most_typical(clips, 2)
    assert set(first.sentences) == {"a dog runs", "a dog runs home"} and second == clips[1]


def test_only_checked_events_teach_and_a_replaced_sentence_is_rejected(world):
    events = [
        densecap.Event(0, 3, "It is red.", checked=True, original="A dog runs."),
        densecap.Event(3, 6, "Only a guess."),
    ]
    labels = reviewed(read_annotations({"red-blue": events, "red-green": events[1:]})).videos
    (clip,) = clips_of([(None, timeline) for timeline in labels.values()], "")
    assert (clip.sentences, clip.rejected) == (("It is red.",), ("A dog runs.",))


def test_every_one_of_a_few_corrections_is_learnt(world, tiny_vlm, tmp_path, caplog):
    corrected = [densecap.Event(0, 3, "It is red.", checked=True, original="A dog runs.")]
    labels = dict.fromkeys(["red-blue", "red-green"], corrected)
    with caplog.at_level("INFO", "densecap"):
        options = {"videos": world.videos, "init": f"vlm:{tiny_vlm}", "epochs": 1}
        densecap.train("captioner", labels, tmp_path / "m", **options)
    assert "2 sentences of 2 clips" in caplog.text
