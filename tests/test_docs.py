"""The manual's examples run, its commands parse, and its links lead somewhere."""

import json
import re
import shlex
from dataclasses import replace

import pytest
import typer

from densecap.cli import app
from densecap.features import backbones
from densecap.features.backbones import papers
from tests.support.captioners import tiny_settings
from tests.support.commands import ROOT, run
from tests.support.videos import moving_square, write_video
from tests.support.world import write_scenes

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(text):
    lines = "".join(blocks(text, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("densecap ")]


def section(page, heading):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return text.split(f"\n## {heading}")[1].split("\n## ")[0]


@pages
def test_commands_parse(page):
    for words in commands(page.read_text("utf-8")):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("densecap", words).params


@pages
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p.read_text("utf-8"), "python")], ids=lambda p: p.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("video.mp4", moving_square(25))
    spans, sentences = [[0, 1], [1, 2.5]], ["A red square moves.", "It goes on to the right."]
    events = [{"timestamp": t, "sentence": s} for t, s in zip(spans, sentences, strict=True)]
    labels = {"duration": 2.5, "timestamps": spans, "sentences": sentences}
    (tmp_path / "events.json").write_text(json.dumps({"results": {"video": events}}))
    (tmp_path / "references.json").write_text(json.dumps({"video": labels}))
    names = {}
    for block in blocks(page.read_text("utf-8"), "python"):
        exec(block, names)


@pytest.fixture
def data_set(world, tmp_path, monkeypatch):
    """The recipes' files, tiny. The papers' backbones, tested elsewhere, get a stand-in."""
    import h5py

    import densecap

    monkeypatch.chdir(tmp_path)
    tiny = backbones.load_backbone(world.backbone)
    stand_ins = {
        "p3d-rgb": "frame",
        "p3d-flow": "flow",
        "resnet152": "frame",
        "resnext101-3d": "motion",
    }
    for name, stream in stand_ins.items():
        streams = {stream: tiny.streams["flow" if stream != "frame" else "frame"]}
        stand_ins[name] = replace(tiny, streams=streams)
    monkeypatch.setattr(papers, "load_paper_backbone", lambda name, _: stand_ins[name])

    splits = {"v_a": "train", "v_b": "train", "v_c": "validate", "v_d": "test"}
    for id in splits:
        write_scenes(tmp_path / "videos" / f"{id}.mp4", ["red", "blue"])
    labels = {
        "duration": 6,
        "timestamps": [[0, 3], [3, 6]],
        "sentences": ["It is red.", "Blue now."],
    }
    files = {
        "train.json": dict.fromkeys(["v_a", "v_b", "v_gone"], labels),
        "val_1.json": dict.fromkeys(["v_c", "v_d"], labels),
        "val_2.json": dict.fromkeys(["v_c"], labels),
        "videodatainfo.json": {
            "videos": [{"video_id": id, "split": split} for id, split in splits.items()],
            "sentences": [{"video_id": id, "caption": "red and then blue"} for id in splits],
        },
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    with h5py.File("sub_activitynet_v1-3.c3d.hdf5", "w") as c3d:
        for id, of_video in densecap.extract("videos", backbones=world.backbone).features.items():
            c3d[f"{id}/c3d_features"] = of_video["frame"].rows.repeat(16, axis=1)[:, :500]
    yield
    backbones._load.cache_clear()


def shrunk(words):
    """A recipe's command, with a model small enough for a test."""
    if words[0] != "train":
        return words
    sizes = {"width": 16, "steps": 32} if words[1] == "proposer" else {}
    if words[1] == "captioner" and "--init" not in words:
        sizes = tiny_settings("vit-lstm" if "vit-lstm" in words else "lstm-t")
    return [*words, "--epochs=1", *(f"--set={key}={value}" for key, value in sizes.items())]


@pytest.mark.parametrize("recipe", ["LSTM-T on", "ViT-LSTM on", "From C3D"])
def test_recipes_run_on_tiny_data(recipe, data_set):
    for words in commands(section("papers.md", recipe)):
        outcome = run(*shrunk(words))
    assert words[0] == "score" and "METEOR" in outcome.out


def test_the_walk_through_of_adapting_runs(tmp_path, monkeypatch, tiny_vlm):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("densecap.captioners.loading.DEFAULT_VLM", tiny_vlm)
    monkeypatch.setattr("densecap.captioners.vlm.Vlm.max_tokens", 4)
    for name, colour in {"monday": "red", "tuesday": "blue", "friday": "red"}.items():
        write_scenes(tmp_path / "videos" / f"{name}.mp4", [colour] * 2)
    write_scenes(tmp_path / "video.mp4", ["red"])
    (tmp_path / "labels.csv").write_text(blocks(section("adapting.md", "1."), "text")[0])
    (tmp_path / "validation.csv").write_text("video,sentence\nfriday,A forklift lifts a pallet.")
    train, fuse, caption = commands(section("adapting.md", "2."))
    run(*train, "--epochs=1")
    assert "the default (" in run(*fuse).out
    assert "video" in run(*caption).out
