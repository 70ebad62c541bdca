"""`search` and clips from end to end, with a tiny SigLIP whose weights are random."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import densecap
from densecap.features import Features, VideoLibrary
from densecap.features.backbones import load_backbone
from densecap.features.backbones.siglip import TextTower
from densecap.features.rows import write_rows
from densecap.system.devices import has_onednn
from densecap.video import VideoFile
from tests.support.commands import refusal, run
from tests.support.videos import moving_square, write_video

WORDS = ["<unk>", "</s>", "a", "red", "blue", "square"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    sizes["num_attention_heads"] = 2
    config = transformers.SiglipConfig(
        text_config=sizes | {"vocab_size": len(WORDS)}, vision_config=sizes | {"image_size": 32}
    )
    torch.manual_seed(0)
    transformers.SiglipModel(config).save_pretrained(folder)
    numbers = {word: number for number, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbers, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"pad_token": "</s>"}')
    recipe = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(recipe))
    return folder


@pytest.fixture
def videos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("videos/red.mp4", moving_square(30))
    write_video("videos/blue.mp4", moving_square(20, (40, 40, 255)))
    return tmp_path / "videos"


@pytest.fixture
def store(model, videos):
    """Rows that say 'red' from 4 to 9 s of `one`, and 'blue' in the first 5 s of `two`."""
    spec = load_backbone(f"siglip={model}").spec("meaning")
    red, blue = TextTower(spec).embed(["red", "blue"])
    *_, (other,) = np.split(np.linalg.svd([red, blue])[2], [31])
    store = videos.parent / "store"
    for id, rows in {"one": [other] * 4 + [red] * 5 + [other] * 4, "two": [blue] * 5}.items():
        features = Features(np.array(rows), np.arange(len(rows)) + 0.5, spec)
        write_rows(store, id, features, len(rows), VideoFile(videos / "red.mp4"), "float32")
    return store


def test_rows_and_padded_texts_score_as_in_the_whole_model(model, videos):
    found = densecap.extract("videos/red.mp4", backbones=f"siglip={model}", precision="float32")
    features = found.features["red"]["meaning"]
    tower = TextTower(features.spec)
    picture = next(VideoFile(videos / "red.mp4").pictures([0.5], (32, 32)))
    whole = transformers.SiglipModel.from_pretrained(model)(
        input_ids=torch.tensor([[2, 3, 5] + [1] * 61]),
        pixel_values=torch.tensor(picture / 127.5 - 1).float().permute(2, 0, 1)[None],
    )
    ours = tower.probability(features.rows[0] @ tower.embed(["A red SQUARE"])[0])
    assert ours == pytest.approx(whole.logits_per_image.sigmoid().item(), abs=2e-3)


def test_a_store_alone_is_searched(store):
    red, blue = densecap.search(["red", "blue"], features=store, top=2)
    assert [(hits[0].video, hits[0].start, hits[0].end) for hits in (red, blue)] == [
        ("one", 4, 9),
        ("two", 0, 5),
    ]
    assert len(red) == 2 and 1 >= red[0].score > red[1].score >= 0
    assert densecap.search("red", features=store, top=1)[0].score == pytest.approx(red[0].score)
    header, row = run("search", "red", "--features", store, "--top=1").out.splitlines()
    assert header.split()[-2:] == ["Video", "Matched"] and row.split()[::3] == ["0:04.0", "one"]


def test_rows_are_computed_once_and_a_bad_file_stops_nothing(model, videos, monkeypatch):
    (videos / "bad.mp4").write_text("no video")
    call = "search", "red", "videos", "--features=kept", f"--backbone=siglip={model}"
    assert "bad.mp4" in refusal(*call, "-ohits.json", "-ohits.html", "-ohits.mp4", status=1)
    written = json.loads((videos.parent / "hits.json").read_text())
    assert {event["sentence"] for one in written["results"].values() for event in one} == {"red"}
    assert written["densecap"]["provenance"]["backbone"] == f"siglip={Path(model).name}"
    clips = len(list(videos.parent.glob("hits-mp4/*.mp4")))
    assert clips == (videos.parent / "hits.html").read_text("utf-8").count("/9j/4AAQ") >= 2

    passing = densecap.search("red", videos, backbones=f"siglip={model}")
    monkeypatch.delattr(VideoLibrary, "encoder")
    hits = densecap.search("red", videos.glob("[r]*"), features="kept")
    shutil.rmtree(videos)
    assert densecap.search("red", features="kept") == passing and list(passing.failures) == ["bad"]
    assert hits == [hit for hit in passing if hit.video == "red"]


def test_captions_count_with_rows_and_alone(store, tmp_path):
    (tmp_path / "said.csv").write_text("video,start,end,sentence\none.mp4,9,13,A zebra grazes.")
    (plain,), (helped,) = (
        [hit for hit in densecap.search("zebra", features=store, events=events) if hit.end == 13]
        for events in (None, "said.csv")
    )
    assert helped.score > plain.score
    expected = densecap.Hit("one.mp4", 9, 13, 1, kind="sentence", text="A zebra grazes.")
    assert densecap.search("zebras", events="said.csv") == [expected]


def test_wrong_calls_say_what_to_do(store, world, tmp_path):
    densecap.extract("videos/red.mp4", "plain", backbones=world.backbone, streams="frame")
    (tmp_path / "theirs").mkdir()
    np.save("theirs/red.npy", np.ones((3, 4)))
    (tmp_path / "else.csv").write_text("video,start,end,sentence\nelsewhere,0,1,A zebra.")
    for words, message in [
        ([" ?", "videos"], "The query is empty. Say what to find"),
        (["red"], "name videos, or give --features or --events"),
        (["red", "videos", "--top=0"], "--top must be at least 1"),
        (["red", "--features=plain"], "plain holds no SigLIP features"),
        (["red", "videos", "--features=theirs"], "other programs' features"),
        (["red", "videos", f"--backbone={world.backbone}"], "Only SigLIP's"),
        (["red", "--features=store", "--events=else.csv"], "no timed sentences for one, two"),
        (["red", "--features=store", "-oclips.mp4"], "cut from the video files"),
    ]:
        assert message in refusal("search", *words)


def test_proposals_become_clips_and_stale_ones_go(videos):
    def clips(*words):
        run("propose", *words, "--proposer=uniform", "-o", "clips.mp4")
        folder = videos.parent / "clips-mp4"
        rows = list(csv.DictReader((folder / "metadata.csv").read_text().splitlines()))
        assert [row["file_name"] for row in rows] == sorted(p.name for p in folder.glob("*.mp4"))
        for row in rows:
            length = float(row["source_end"]) - float(row["source_start"])
            assert VideoFile(folder / row["file_name"]).duration == pytest.approx(length, abs=0.1)
        return {row["source"] for row in rows}

    assert clips("videos") == {"blue", "red"}
    assert clips("videos/red.mp4") == {"red"}
    assert "where the clips would go" in refusal(
        "propose", ".", "--proposer=uniform", "-oclips.mp4"
    )


@pytest.mark.skipif(not has_onednn(torch.device("cpu")), reason="needs an x86 processor")
def test_rows_of_another_precision_are_not_reused(model, videos, tmp_path):
    def computed(precision):
        options = {"backbones": f"siglip={model}", "precision": precision}
        return bool(densecap.extract(videos, tmp_path / "store", **options).done)

    precisions = "int8", "int8", "float32", "float32"
    assert [*map(computed, precisions)] == [True, False, True, False]
