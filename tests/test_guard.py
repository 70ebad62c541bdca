"""Nothing of the user's is overwritten, lost or leaked."""

import base64
import io
import re
import shutil
import threading
from pathlib import Path

import av
import pytest

import densecap
from densecap.formats import read_annotations
from densecap.guard import Guard
from densecap.system.files import replacing
from tests.support.commands import refusal, run
from tests.support.server import reply, serving
from tests.support.speech import write_talk
from tests.support.videos import moving_square, write_video

CUE = "1\n00:00:00,000 --> 00:00:01,000\nMine.\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_video(f"videos/{name}.mp4", moving_square(20, seed=ord(name)))


class Saying(densecap.Captioner):
    def __init__(self, sentence="It moves.", meanwhile=lambda video: None):
        self.sentence, self.meanwhile, self.identity, self.calls = sentence, meanwhile, sentence, 0

    def describe(self, video, segments):
        self.calls += 1
        self.meanwhile(video)
        return [(self.sentence, 0.5)] * len(segments)


def caption(output, captioner=None, videos="videos", **more):
    captioner = captioner or Saying()
    return densecap.caption(videos, output=output, captioners=captioner, proposer="uniform", **more)


def sentences(path):
    videos = read_annotations(path).videos
    return {id: [event.sentence for event in video.events] for id, video in videos.items()}


@pytest.mark.parametrize(
    "command",
    [
        "chapters subs -o subs/a.srt",
        "caption videos/a.mp4 --speech subs -o subs/a.srt",
        "search mine --speech subs/a.srt -o subs/a.srt",
        "search mine --events subs -o subs/a.srt",
        "caption videos --segments labels-srt -o labels.srt",
        "caption videos --references labels-srt -o labels.srt",
        "caption @list.txt -o list.txt",
        "train captioner subs/a.srt --videos videos -o subs/a.srt",
    ],
)
def test_no_flag_lets_an_input_be_replaced(command, world):
    mine = {"subs/a.srt": CUE, "labels-srt/a.srt": CUE, "labels-srt/b.srt": CUE}
    mine["list.txt"] = "videos/a.mp4"
    for name, text in mine.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    models = world.flags[:4] if command.startswith(("caption", "train")) else []
    models = models[2:] if command.startswith("train") else models
    assert "also an input" in refusal(*command.split(), *models, "--overwrite")
    assert {name: Path(name).read_text() for name in mine} == mine


@pytest.mark.parametrize(
    ("output", "file"),
    [
        ("o.csv", "o.csv"),
        ("o.html", "o.html"),
        ("o.srt", "o-srt/b.srt"),
        ("o.mp4", "o-mp4/metadata.csv"),
        ("o.mp4", "o-mp4/001-a.mp4"),
    ],
)
def test_only_an_empty_file_or_our_own_is_replaced_unasked(output, file):
    (path := Path(file)).parent.mkdir(exist_ok=True)
    for content in b"Made by a person", None:
        path.write_bytes(content or path.read_bytes() + b" corrected")
        before, captioner = path.read_bytes(), Saying(str(content))
        with pytest.raises(densecap.UsageError, match="`overwrite`"):
            caption(output, captioner)
        assert path.read_bytes() == before and not captioner.calls
        caption(output, overwrite=True)
        assert path.read_bytes() != before
    caption(output, Saying("Again."))
    path.write_bytes(b"")
    caption(output)
    assert path.read_bytes()


def test_a_model_file_is_guarded_too(world):
    Path("model").write_text("Mine")
    command = ["train", "captioner", world.labels, "--features", world.store, "-o", "model"]
    assert "--overwrite" in refusal(*command) and Path("model").read_text() == "Mine"


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_edited_during_the_run_stays_and_so_do_the_results(overwrite):
    caption("o.csv")
    editing = Saying("New.", lambda _: Path("o.csv").write_text("Mine"))
    with pytest.raises(densecap.UsageError, match=r"o\.new\.csv"):
        caption(["o.csv", "o.json"], editing, overwrite=overwrite)
    assert Path("o.csv").read_text() == "Mine"
    assert sentences("o.new.csv") == sentences("o.json") == {"a": ["New."], "b": ["New."]}


@pytest.mark.parametrize(
    ("output", "read"),
    [("o.srt", "o-srt"), ("o.json", "o.json"), ("o.csv", "o.csv"), ("o.html", "o.html")],
)
@pytest.mark.parametrize("failing", ["a", "ab"])
def test_a_failure_never_removes_an_earlier_result(output, read, failing):
    caption(output, Saying("Old."))
    results = caption(output, Saying("New.", lambda video: 1 / (video.id not in failing)))
    assert "".join(results.failures) == failing
    assert sentences(read) == {id: ["Old." if id in failing else "New."] for id in "ab"}


def test_nor_the_clips_of_a_video_that_fails():
    caption("o.mp4", Saying("Old."))
    caption("o.mp4", Saying("New.", lambda video: 1 / (video.id != "b")))
    table = Path("o-mp4/metadata.csv").read_text()
    assert '"001-a.mp4","New."' in table and '"002-b.mp4","Old."' in table
    assert Path("o-mp4/002-b.mp4").exists()


def test_a_store_keeps_its_video_when_a_namesake_comes(world):
    first = densecap.extract("videos/a.mp4", "st", backbones=world.backbone, streams="frame")
    stored = {path: path.read_bytes() for path in Path("st").rglob("*.h5")}
    write_video("card2/a.mp4", moving_square(20, colour=(0, 0, 255)))
    other = densecap.extract("card2", "st", backbones=world.backbone)
    assert "another video called a" in other.failures["a"]
    assert "another video" in run("propose", "card2", "--features=st", *world.flags[2:]).err
    assert {path: path.read_bytes() for path in Path("st").rglob("*.h5")} == stored
    moved = shutil.copytree("videos", "moved", copy_function=shutil.copy)
    assert first.done and not densecap.extract(moved, "st", backbones=world.backbone).failures


def test_transcripts_of_one_name_are_refused():
    talks = [write_talk(Path(day, "talk.vtt")) for day in ("day1", "day2")]
    assert "both have the id 'talk'" in refusal("chapters", *talks)


def test_listed_namesakes_have_ids_of_their_own_even_in_separate_lists():
    def ids(*paths):
        Path("list.txt").write_text("\n".join(paths))
        return list(densecap.propose("@list.txt", proposer="uniform"))

    for camera in "xy":
        write_video(f"cams/{camera}/dcim/0001.mp4", moving_square())
    assert ids("cams/x/dcim/0001.mp4", "videos/a.mp4") == ["x/dcim/0001", "a"]
    assert ids(str(Path("cams/y/dcim/0001.mp4").absolute())) == ["y/dcim/0001"]


def test_a_second_run_on_one_output_says_so_and_waits(monkeypatch):
    waiting = threading.Event()
    monkeypatch.setattr("densecap.guard.log.warning", lambda *_: waiting.set())
    second = threading.Thread(target=caption, args=["o.json"])
    with Guard(Path("o.json")).holding([], []):
        second.start()
        assert waiting.wait(30) and not Path("o.json").exists()
    second.join()
    assert sentences("o.json")["a"] == ["It moves."]


def test_a_killed_runs_temporary_files_go_but_not_a_living_ones(world, monkeypatch):
    with replacing(Path("st/x/living")) as living:
        living.touch()
        (dead := living.with_name(f"{living.name[:9]}7ffffff0{living.name[17:]}")).touch()
        densecap.extract("videos/a.mp4", "st", backbones=world.backbone)
        assert living.exists() and not dead.exists()


def test_outputs_tell_nothing_of_the_users_folders_or_addresses(world, tmp_path):
    Path("a.srt").write_text(CUE)
    outputs = ["o.json", "o.jsonl", "o.vtt", "o.html", "o.mp4"]
    with serving(reply("It moves.")) as server:
        densecap.caption(
            tmp_path / "videos" / "a.mp4",
            output=outputs,
            speech=tmp_path / "a.srt",
            backbones=world.backbone,
            captioners="server:m",
            server=f"{server.url}/s3cret",
        )
    densecap.caption(
        world.videos, output="m.json", captioners=world.model, backbones=world.backbone
    )
    densecap.search("moves", events=tmp_path / "o.json", output="hits.json")
    for name in *outputs[:-1], "o-mp4/001-a.mp4", "m.json", "hits.json":
        content = Path(name).read_bytes()
        assert b"s3cret" not in content and bytes(tmp_path.parents[1]) not in content, name


def embedded(page):
    found = re.findall(r"data:video/\w+;base64,([\w+/=]+)", Path(page).read_text("utf-8"))
    return [base64.b64decode(text) for text in found]


@pytest.mark.parametrize("name", ["tagged.mp4", "tagged.mov", "tagged.mkv"])
def test_a_page_embeds_the_pictures_without_the_tags(name):
    def tag(stream):
        stream.container.metadata.update(location="+48.8577+002.2950/", artist="A. Person")
        stream.metadata["title"] = "A. Person"

    write_video(name, moving_square(20), setup=tag)
    assert b"A. Person" in Path(name).read_bytes()
    caption("o.html", videos=name)
    (content,) = embedded("o.html")
    with av.open(io.BytesIO(content)) as copy:
        assert b"A. Person" not in content and not {"location", "LOCATION"} & copy.metadata.keys()
        assert len(list(copy.decode(video=0))) == 20


def test_a_new_min_score_recomputes_nothing():
    captioner = Saying()
    assert len(caption("o.json", captioner, "videos/a.mp4")) == 1
    assert caption("o.json", captioner, "videos/a.mp4", min_score=0.9) == []
    assert captioner.calls == 1


@pytest.mark.parametrize("verb", ["caption", "propose"])
def test_a_missing_store_is_made_and_is_then_enough(world, verb):
    flags = world.flags if verb == "caption" else world.flags[2:]
    first = run(verb, world.videos, "--features=new", *flags).out
    assert run(verb, "--features=new", *flags).out == first


def test_previews_bins_and_snapshots_are_not_videos():
    for folder in "@eaDir/a.mp4", "#recycle", "$RECYCLE.BIN", "#snapshot/1", "@home", "#1 best":
        write_video(f"videos/{folder}/c.mp4", moving_square(2))
    assert set(densecap.propose("videos", proposer="uniform")) == {"a", "b", "@home/c", "#1 best/c"}


def test_csv_holds_no_control_character_and_gives_them_back():
    caption("o.csv", Saying("It \x1b[2J\x9b\x07 moves."))
    assert not re.search("[\x07\x1b\x9b]", Path("o.csv").read_text("utf-8"))
    assert sentences("o.csv")["a"] == ["It \x1b[2J\x9b\x07 moves."]


def test_an_id_with_decomposed_accents_is_the_same_video():
    line = '{{"video": "{}", "start": 0, "end": 1, "sentence": "x"}}\n'
    Path("o.jsonl").write_text(line.format("caf\u00e9") + line.format("cafe\u0301"), "utf-8")
    assert sentences("o.jsonl") == {"caf\u00e9": ["x", "x"]}
