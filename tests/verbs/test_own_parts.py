"""Users' own captioners, proposers and backbones: as objects, and from installed packages."""

import re
import subprocess
import sys

import pytest

import densecap
from densecap import Event, Segment
from densecap.registry import BACKBONES, CAPTIONERS, PROPOSERS
from tests.support.commands import ROOT, refusal, run
from tests.support.world import COLOURS


class Colour(densecap.Captioner):
    calls = 0

    def describe(self, video, segments):
        self.calls += 1
        frames = video.frames([(s.start + s.end) / 2 for s in segments])
        return [list(COLOURS)[frame.mean(axis=(0, 1)).argmax()] for frame in frames]


class Fixed(densecap.Proposer):
    identity = "1"

    def __init__(self, *segments):
        self.segments = segments

    def propose(self, video):
        return self.segments


class Saying(densecap.Captioner):
    def __init__(self, say):
        self.say = say

    def describe(self, video, segments):
        return self.say(video)


HALVES = Fixed(Segment(0, 3), Segment(3, 6))


def test_segments_are_kept_as_given_and_frames_come_in_the_order_asked(world):
    nested = Fixed(Segment(1, 2, 0.01), Segment(0.5, 6.5))
    pipeline = densecap.Pipeline(captioners=Colour(), proposer=nested)
    video = world.videos / "red-blue.mp4"
    assert pipeline.caption(video) == [Event(0.5, 6, "blue"), Event(1, 2, "red")]
    assert pipeline.propose(video, top=1) == [Segment(0.5, 6)]
    assert densecap.propose(video, proposer=HALVES, max_events=1) == [Segment(0, 6)]
    assert densecap.caption(video, captioners=Colour(), proposer=Fixed()) == []


@pytest.mark.parametrize(
    ("say", "message"),
    [
        (lambda: 1 / 0, r"ZeroDivisionError: .*test_own_parts.py, line"),
        (sys.exit, "SystemExit"),
        (lambda: None, "a list of 2"),
        (lambda: "ab", "a list of 2"),
        (lambda: ["one"], "a list of 2"),
        (lambda: ["a", None], "None is not a sentence"),
        (lambda: ["a", ("b", float("nan"))], "a score from 0 to 1"),
    ],
)
def test_a_fault_fails_one_video_and_names_the_class(world, say, message):
    faulty = Saying(lambda video: say() if video.id == "red-blue" else ["a", ("b", 0.25)])
    results = densecap.caption(world.videos, captioners=faulty, proposer=HALVES)
    assert len(results) == 5 and results["blue-red"] == [Event(0, 3, "a"), Event(3, 6, "b", 0.25)]
    assert re.search(
        f"red-blue, Saying.describe failed with .*{message}", *results.failures.values()
    )


@pytest.mark.parametrize("segment", [Segment(2, 1), Segment(7, 9), Segment(0, 1, 2), "0-1"])
def test_a_senseless_segment_names_the_proposer(world, segment):
    with pytest.raises(densecap.InputError, match=r"Fixed\.propose"):
        densecap.propose(world.videos / "red-blue.mp4", proposer=Fixed(segment))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"captioners": [Colour(), "lstm-t"]}, "Colour cannot be fused.*next-token"),
        ({"captioners": Colour}, "an instance of `Captioner`"),
        ({"proposer": Colour()}, "an instance of `Proposer`"),
        ({"beam_size": 0}, "^`beam_size` must"),
    ],
)
def test_a_wrong_call_says_why(world, options, message):
    with pytest.raises(densecap.UsageError, match=message):
        densecap.caption(world.videos, **options)


def test_only_an_object_with_an_identity_is_resumed(world, tmp_path):
    def calls(identity):
        captioner = Colour()
        captioner.identity = identity
        densecap.caption(
            world.videos, captioners=captioner, proposer=HALVES, output=tmp_path / "o.json"
        )
        return captioner.calls

    assert [calls(identity) for identity in (None, None, "1", "1", "2")] == [6, 6, 6, 0, 6]


def test_the_manuals_plug_in_installs_and_runs(world, tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "python.md").read_text("utf-8")
    files = dict(re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", manual, re.DOTALL))
    assert len(files) == 2 and sum(text.count("\n") for text in files.values()) < 30
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", tmp_path / "site", tmp_path], check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert re.search(r"daylight +Tells day from night", run("list").out)
    flags = ["--captioner=daylight", "--proposer=uniform"]
    assert "It is day." in run("caption", world.videos / "red-blue.mp4", *flags).out


PARTS = """
import torch, densecap

class Whole(densecap.Proposer):
    def propose(self, video):
        return [densecap.Segment(1, 2)]

def mean_colour():
    return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
"""
POINTS = """
[densecap.captioners]
broken = no_such_module:Thing
default = more_parts:Whole
[densecap.proposers]
whole = more_parts:Whole
[densecap.backbones]
colour = more_parts:mean_colour
"""


def test_plug_ins_of_every_kind_work_beside_a_broken_one(world, tmp_path, monkeypatch):
    (tmp_path / "more_parts.py").write_text(PARTS)
    (package := tmp_path / "more_parts-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: more_parts\nVersion: 1")
    (package / "entry_points.txt").write_text(POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    listing, video = run("list"), world.videos / "red-blue.mp4"
    assert "whole" in listing.out and "colour" in listing.out and "broken" not in listing.out
    assert "Warning: The plug-in broken" in listing.err and "'default' is taken" in listing.err
    assert densecap.propose(video, proposer="whole") == [Segment(1, 2)]
    assert densecap.extract(video, backbones="colour").features["red-blue"]["frame"].rows.shape == (
        12,
        3,
    )
    assert "no_such_module" in refusal("caption", video, "--captioner=broken", status=1)


@pytest.mark.parametrize("registry", [CAPTIONERS, PROPOSERS, BACKBONES], ids=lambda r: r.kind)
def test_every_built_in_name_leads_to_code(registry):
    assert all(callable(entry.point.load()) for entry in registry.built_in.values())
