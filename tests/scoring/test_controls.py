"""Shuffled and blind controls, and the leads over them."""

import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densecap.events import Event
from densecap.formats import Annotations
from densecap.scoring import compare, score
from tests.support.captions import labels_of, timed_videos
from tests.support.commands import run

PROTOCOLS = [None, "2021", "paragraph", "clips", "proposals"]


@pytest.fixture(autouse=True)
def small_family(monkeypatch):
    for name, value in {"COUNTS": (1, 2), "GRID": 10, "SENTENCES_PER_WEIGHT": 1}.items():
        monkeypatch.setattr(f"densecap.scoring.controls.{name}", value)
    monkeypatch.setattr("densecap.scoring.controls.ROUNDS", 200)


def lasting(videos, durations):
    pairs = zip(videos.items(), durations, strict=True)
    return Annotations("labels", {id: labels_of(tuple(e), (), d) for (id, e), d in pairs})


def distinct_videos(count):
    """Each has times and words of its own."""
    generator, videos = random.Random(0), {}
    for number in range(count):
        cuts = sorted(generator.sample(range(100), 4))
        videos[f"v{number}"] = [
            Event(
                *cuts[k : k + 2],
                "a " + " ".join("".join(generator.choices("xyzqk", k=6)) for _ in range(4)),
            )
            for k in (0, 2)
        ]
    return videos


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_truth_is_above_both_controls_and_no_score_changes(protocol):
    videos = distinct_videos(24)
    files = [lasting(videos, [100] * 24), dict(list(videos.items())[:9])]
    options = {"protocol": protocol, "per_video": True, "intervals": True}
    predictions = (
        {id: events[:1] for id, events in videos.items()} if protocol == "clips" else videos
    )
    report = score(predictions, files, controls=True, **options)
    assert score(predictions, files, **options).to_dict().items() <= report.to_dict().items()
    for kind in ("shuffled", "blind"):
        assert list(report.controls[kind]) == list(report.scores)
        for name, lead in report.leads[kind].items():
            assert lead.value == pytest.approx(report.scores[name] - report.controls[kind][name])
            assert lead.above or (kind, name) == ("blind", "AR@100"), (kind, name)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_what_never_looked_equals_its_shuffle_whatever_the_durations(protocol):
    durations = np.random.default_rng(0).uniform(60, 120, 12).tolist()
    references = lasting(timed_videos(2, 12), durations)
    halves = {
        id: [Event(0, d / 1.9, "a man runs"), Event(d / 1.9, d, "the woman talks")]
        for id, d in zip(references.videos, durations, strict=True)
    }
    report = score(halves, references, protocol=protocol, controls=True)
    assert report.controls["shuffled"] == pytest.approx(report.scores)
    assert not any(lead.above for lead in report.leads["shuffled"].values())


def test_shuffling_three_videos_averages_both_ways_to_swap_them():
    ours, references = timed_videos(1, 3), lasting(timed_videos(2, 3), [110] * 3)
    events = list(ours.values())
    swaps = [dict(zip(ours, events[k:] + events[:k], strict=True)) for k in (1, 2)]
    first, second = (score(swap, references).scores for swap in swaps)
    expected = {name: (first[name] + second[name]) / 2 for name in first}
    assert score(ours, references, controls=True).controls["shuffled"] == pytest.approx(expected)


@settings(max_examples=5)
@given(st.integers(2, 9), st.randoms())
def test_no_video_keeps_its_own_predictions_in_any_order_of_the_file(count, generator):
    spans = [(f"v{n}", [Event(10 * n, 10 * n + 9, "")]) for n in range(count)]
    reports = [
        score(
            dict(spans),
            lasting(dict(generator.sample(spans, count)), [100] * count),
            protocol="2018",
            controls=True,
        )
        for _ in range(2)
    ]
    assert reports[0].controls["shuffled"]["Recall"] == 0
    assert reports[0].controls["blind"] == pytest.approx(reports[1].controls["blind"])


def test_the_blind_control_finds_what_all_videos_share():
    durations = [50, 100, 200, 400]
    videos = {
        f"v{d}": [
            Event(0.1 * d, 0.3 * d, "A chef chops onions."),
            Event(0.6 * d, d, "A chef chops onions."),
        ]
        for d in durations
    }
    report = score(videos, lasting(videos, durations), controls=True)
    for name in ("F1", "METEOR", "SODA_c"):
        assert report.controls["blind"][name] == pytest.approx(1)
        assert not report.leads["blind"][name].above
    chosen = {"layout": "2 fitted spans", "sentence": "A chef chops onions."}
    assert report.to_dict()["blind_systems"]["SODA_c"] == [chosen, chosen]


def test_a_blind_system_is_never_scored_on_the_videos_that_chose_it():
    videos = {"a": [Event(0, 10, "Foxes dig.")], "b": [Event(90, 100, "Owls hunt.")]}
    found = score(videos, lasting(videos, [100, 100]), controls=True).controls["blind"]
    assert (found["F1"], found["ROUGE_L"], found["SODA_c"]) == (0, 0, 0)
    clips = {"a": "foxes dig", "b": "owls hunt"}
    assert score(clips, clips, controls=True).controls["blind"]["ROUGE_L"] == 0


def test_controls_miss_the_videos_that_the_predictions_miss():
    videos = {id: [Event(0, 10, "Rain falls.")] for id in "abcd"}
    some = {id: videos[id] for id in "ab"}
    found = compare(some, videos, lasting(videos, [10] * 4), controls=True)
    for report, recall in (found.predictions, 0.5), (found.baseline, 1):
        assert [scores["Recall"] for scores in report.controls.values()] == [recall, recall]


def test_a_guessed_duration_is_said_and_controls_add_no_other_warning(caplog):
    videos = {"a": [Event(0, 5, "Rain falls.")], "b": [Event(0, 50, "Rain falls.")], "c": []}
    score(videos, videos)
    before = list(caplog.messages)
    caplog.clear()
    assert score(videos, videos, controls=True).controls["shuffled"]["Recall"] > 0
    few, guessed = (message for message in caplog.messages if message not in before)
    assert len(caplog.messages) == len(before) + 2
    assert "too narrow" in few and "duration of 'a', 'b', 'c'" in guessed


def test_the_command_says_in_words_what_is_not_above_a_control(tmp_path):
    ids = [f"v{number}" for number in range(22)]
    words = {id: events[0].sentence for id, events in distinct_videos(22).items()}
    files = {
        "good": words,
        "fixed": dict.fromkeys(ids, "a"),
        "truth": {
            "videos": [{"video_id": id, "split": "test"} for id in ids]
            + [{"video_id": "other", "split": "train"}],
            "sentences": [{"video_id": id, "caption": text} for id, text in words.items()],
        },
    }
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    good, fixed, truth = (tmp_path / f"{name}.json" for name in files)
    command = "score", good, truth, "--split", "test", "--controls", "--baseline", fixed
    _, ours, theirs = (line for line in run(*command).out.splitlines() if "ROUGE_L" in line)
    assert ours.endswith("above both") and theirs.endswith("not above shuffled")
    data = json.loads(run(*command, "--json").out)
    assert data["controls"]["shuffled"]["ROUGE_L"] == pytest.approx(0.2)
    assert data["leads"]["blind"]["ROUGE_L"]["low"] == pytest.approx(0.8)
    assert data["baseline"]["controls"]["blind"] == data["controls"]["blind"]
