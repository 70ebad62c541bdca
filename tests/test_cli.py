import inspect
import json

import pytest

import densecap
from tests.support.commands import refusal, run, start

WITHOUT_TORCH = """
import sys
from densecap.cli import app

for command in (["--help"], ["caption", "--help"], ["list"], ["score", *sys.argv[1:]]):
    app(command, standalone_mode=False)
assert "torch" not in sys.modules
import densecap.api
assert "transformers" not in sys.modules, "propose would wait seconds for it"
"""


def test_help_list_and_score_do_not_import_torch(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"v": "a dog runs", "w": "a cat sits"}))
    process = start("-c", WITHOUT_TORCH, tmp_path / "a.json", tmp_path / "a.json")
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert "CIDEr" in out and "  default " in out


@pytest.mark.parametrize(
    "command", ["caption", "propose", "chapters", "search Q", "score P R", "extract -o S"]
)
def test_a_command_without_flags_is_its_verb_without_keywords(command, monkeypatch):
    name, calls = command.split()[0], []
    defaults = inspect.signature(getattr(densecap, name)).parameters

    def verb(**keywords):
        calls.append({k: v for k, v in keywords.items() if v != defaults[k].default and v != []})
        raise densecap.InputError("Enough.")

    monkeypatch.setattr(densecap, name, verb)
    refusal(*command.split(), status=1)
    typed = {"query": "Q", "predictions": "P", "references": ["R"], "output": "S"}
    assert calls[0].items() <= typed.items() and len(calls[0]) == len(command.split()[1:]) - (
        "-o" in command
    )


def test_a_second_file_is_not_dropped_in_silence():
    assert "--baseline takes one" in refusal("score", "P", "R", "--baseline=A", "--baseline=B")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--captioner lstm", "Unknown captioner 'lstm'. Choose from: default, lstm-t"),
        ("--proposer best", "Unknown proposer 'best'"),
        ("--fusion early", "Choose from: late, none"),
        ("--fusion none --captioner vlm --captioner lstm-t", "--fusion none takes one captioner"),
        ("--captioner vlm --fusion-weights 1,2", "1, not 2"),
        ("--fusion-weights 1;2", "commas"),
        ("--fusion-weights 1,2,3", "Name each with --captioner"),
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
