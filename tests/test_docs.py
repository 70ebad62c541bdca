"""The manual's examples run, its commands parse, and all that it names or links to exists."""

import json
import re
import shlex
from dataclasses import replace
from functools import cache

import pytest
import typer

import densecap
from densecap.captioners.checking import Checked
from densecap.cli import app
from densecap.features import backbones
from densecap.features.backbones import papers
from densecap.loading import Loader
from densecap.system.devices import CPU
from tests.support.captioners import tiny_settings
from tests.support.commands import ROOT, run
from tests.support.videos import moving_square, write_video
from tests.support.world import write_scenes

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHERS_NAMES = {"HF_HOME", "v_abc", "DENSECAP_TEST_GGUF"}  # of other people's files and programs
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(text):
    lines = "".join(blocks(text, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("densecap ")]


def section(page, heading):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return text.split(f"\n## {heading}")[1].split("\n## ")[0]


def pages_with(find):
    chosen = [page for page in PAGES if find(page.read_text("utf-8"))]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pages_with(commands)
def test_commands_parse(page):
    for words in commands(page.read_text("utf-8")):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("densecap", words)  # raises on a wrong flag, value or argument


def flags_of(command):
    own = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)}
    return own.union(["--help"], *map(flags_of, getattr(command, "commands", {}).values()))


@cache
def source(*folders):
    files = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    return "\n".join(f"{path.stem} {path.read_text('utf-8')}" for path in files)


@cache
def known_words():
    """Names and the texts of values, but not comments or docstrings."""
    words = set(re.findall(r"\w+", (ROOT / "pyproject.toml").read_text("utf-8")))
    for path in (
        p for top in ("densecap", "benchmarks", "scripts") for p in (ROOT / top).rglob("*.py")
    ):
        code = re.sub(r'(?ms)^ *""".*?"""$|(?:^| ) ?# [^\n]*', "", path.read_text("utf-8"))
        words |= {path.stem, *re.findall(r"\w+", code)}
    return words


def is_command(words):
    """Whether `densecap WORDS` begins a call, and its flags are that command's."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands") and words and words[0].islower() and words[0].isalpha():
        if (command := command.commands.get(words.pop(0))) is None:
            return False
    return {word for word in words if word.startswith("--")} <= flags_of(command)


def is_link(page, path, anchor):
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def mentions(page):
    """Each link, script, file, command, flag and name of a page, and whether it exists."""
    text = page.read_text("utf-8")
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", text):
        yield f"{path}#{anchor}", is_link(page, path, anchor)
    for folder, name in re.findall(r"\b(benchmarks|scripts)\.(?!md\b)([a-z_]+)", text):
        yield f"{folder}.{name}", (ROOT / folder / f"{name}.py").exists()
    flags = flags_of(typer.main.get_command(app))
    flags |= set(re.findall(r'"(--[\w-]+)"', source("benchmarks", "scripts")))
    prose = re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)
    for code in re.findall(r"`([^`]+)`", prose):
        if re.fullmatch(r"(densecap|tests|benchmarks|scripts|docs)/[a-z_\d/.-]*", code):
            yield code, (ROOT / code).exists()
        elif code.startswith("densecap "):
            yield code, is_command(code.split()[1:])
        elif code.startswith("--"):
            yield code, set(re.findall(r"--[a-z][\w-]*", code)) <= flags
        elif re.fullmatch(r"[a-z]+(_[a-z]+)+|([A-Z][a-z]+)+|[A-Z]+(_[A-Z]+)+", code):
            yield code, code in known_words() or code in OTHERS_NAMES


@pages
def test_all_that_a_page_mentions_exists(page):
    found = dict(mentions(page))
    assert found
    assert [mention for mention, exists in found.items() if not exists] == []


def test_what_does_not_exist_is_noticed(tmp_path):
    (tmp_path / "page.md").write_text(
        "# Top\n[a](gone.md) [b](#bottom) `python -m benchmarks.gone` `densecap/gone.py` "
        "`densecap gone` `densecap score --beam-size 1` `--gone 1` `long_gone` `LongGone`"
    )
    assert [exists for _, exists in mentions(tmp_path / "page.md")] == [False] * 9


@pages_with(lambda text: blocks(text, "python"))
def test_python_examples_run(page, tmp_path, monkeypatch, tiny_default):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("densecap.captioners.vlm.View.max_tokens", 4)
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


def test_the_walk_through_of_adapting_runs(tmp_path, monkeypatch, tiny_default):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("densecap.captioners.vlm.View.max_tokens", 4)
    for name, colour in {"monday": "red", "tuesday": "blue", "friday": "red"}.items():
        write_scenes(tmp_path / "videos" / f"{name}.mp4", [colour] * 2)
    write_scenes(tmp_path / "video.mp4", ["red"])
    run(*commands(section("adapting.md", "1."))[0])
    corrected = {
        id: [replace(e, sentence="A wall.", original=e.sentence, checked=True) for e in events]
        for id, events in densecap.read("labels.json").items()
    }
    densecap.write(corrected, "corrected.json")
    (tmp_path / "validation.csv").write_text("video,sentence\nfriday,A forklift lifts a pallet.")
    steps = commands(section("adapting.md", "2.")) + commands(section("adapting.md", "3."))
    printed = [run(*words, *["--epochs=1"] * (words[0] == "train")).out for words in steps]
    assert "video" in printed[1] and "the default (" in printed[3] and "video" in printed[4]
    assert isinstance(Loader(CPU).load("mine.safetensors"), Checked)
