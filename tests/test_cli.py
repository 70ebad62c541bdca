import inspect
import json
from operator import attrgetter

import pytest
import typer

import densecap
from densecap.cli import app
from tests.support.commands import refusal, run, start

WITHOUT_TORCH = """
import sys
from densecap.cli import app

for command in (["--help"], ["caption", "--help"], ["list"], ["score", *sys.argv[1:]]):
    app(command, standalone_mode=False)
assert "torch" not in sys.modules
"""


def test_help_list_and_score_do_not_import_torch(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"v": "a dog runs", "w": "a cat sits"}))
    process = start("-c", WITHOUT_TORCH, tmp_path / "a.json", tmp_path / "a.json")
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert "CIDEr" in out and "  default " in out


@pytest.mark.parametrize(
    ("command", "calls"),
    [
        ("caption", ["Pipeline", "Pipeline.caption"]),
        ("caption", ["caption"]),
        ("propose", ["propose"]),
        ("propose", ["Pipeline", "Pipeline.propose"]),
        ("search", ["search"]),
        ("score", ["score", "compare"]),
        ("extract", ["extract"]),
        ("fuse", ["fuse"]),
        ("train captioner", ["train"]),
        ("train proposer", ["train"]),
    ],
)
def test_python_has_each_flag_with_the_same_default(command, calls):
    found = typer.main.get_command(app)
    for word in command.split():
        found = found.commands[word]
    keywords = {}
    for call in calls:
        keywords |= inspect.signature(attrgetter(call)(densecap)).parameters
    for flag in found.params:
        if flag.name != "as_json":
            assert flag.default is None or flag.default == keywords[flag.name].default
            assert flag.name in keywords


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--captioner lstm", "Unknown captioner 'lstm'. Choose from: default, lstm-t"),
        ("--proposer best", "Unknown proposer 'best'"),
        ("--fusion early", "Choose from: late, none"),
        ("--fusion none --captioner vlm --captioner lstm-t", "--fusion none takes one captioner"),
        ("--captioner vlm --fusion-weights 1,2", "1, not 2"),
        ("--fusion-weights 1;2", "commas"),
        ("--captioner lstm-t --prompt x", "Only a VLM"),
        ("--beam-size 0", "--beam-size must be from 1 to 100"),
        ("--beam-size many", "--beam-size"),
        ("--min-score nan", "from 0 to 1"),
        ("--split test", "--only or --segments"),
        ("--segments a.json --max-events 2", "--segments takes"),
        ("--device cuda:0,cuda:1", "torchrun --nproc-per-node 2 -m densecap"),
        ("--device tpu", "no device 'tpu'"),
        ("--precision half", "float32"),
        ("--colour", "No such option"),
    ],
)
def test_a_wrong_call_gets_one_line_and_exit_2(world, flags, message):
    assert message in refusal("caption", world.videos, *flags.split())


@pytest.mark.parametrize(
    ("content", "message"), [(None, "no such"), (b"", "empty"), (b"words", "not a video")]
)
def test_a_bad_video_gets_one_line_and_exit_1(world, tmp_path, content, message):
    if content is not None:
        (tmp_path / "clip.mp4").write_bytes(content)
    outcome = run(
        "caption", tmp_path / "clip.mp4", *world.flags, "-o", tmp_path / "o.json", status=1
    )
    (line,) = outcome.err.splitlines()
    assert "clip.mp4" in line and message in line.lower()
    assert not (tmp_path / "o.json").exists()
