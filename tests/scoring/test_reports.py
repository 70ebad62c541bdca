"""Scores by video, intervals, the paired test, and how they are shown."""

import json
import math

import pytest

from densecap.events import Event, Segment
from densecap.scoring import compare, score
from densecap.scoring.report import render
from tests.support.captions import timed_videos

HIT, MISS = [Segment(0, 10)], [Segment(20, 30)]


def system(hits, count):
    return {f"v{number}": HIT if number in hits else MISS for number in range(count)}


def truth(count):
    return {f"v{number}": [Event(0, 10, "Rain falls.")] for number in range(count)}


def test_scores_by_video_average_to_the_whole():
    report = score(timed_videos(1, 9), timed_videos(2, 10), per_video=True)
    for name, count in ("METEOR", 10), ("Recall", 10), ("SODA_c", 9):
        values = [found[name] for found in report.per_video.values() if name in found]
        assert len(values) == count
        assert sum(values) / count == pytest.approx(report.scores[name])


def test_the_interval_of_a_share_is_the_binomial_one():
    report = score(system(range(200), 400), truth(400), intervals=True)
    half = 1.96 * math.sqrt(0.25 / 400)
    assert report.intervals["Recall"] == pytest.approx((0.5 - half, 0.5 + half), abs=0.005)


@pytest.mark.parametrize("protocol", [None, "clips", "paragraph", "proposals"])
def test_intervals_hold_their_scores_and_repeat(protocol):
    files = timed_videos(1, 40), timed_videos(2, 40)
    first, second = (score(*files, protocol=protocol, intervals=True) for _ in range(2))
    assert first == second
    for name, (low, high) in first.intervals.items():
        assert low <= first.scores[name] <= high


def test_the_p_value_is_the_sign_tests_where_that_applies():
    # The systems differ on 8 videos, 7 to 1; pairing makes the other 92 irrelevant.
    ours, theirs = system(range(57), 100), system([*range(50), 99], 100)
    found = compare(ours, theirs, truth(100)).differences["Recall"]
    assert found.value == pytest.approx(0.06)
    assert found.p_value == pytest.approx(2 * 9 / 256, abs=0.015)
    assert (found.low, found.high) == pytest.approx((0.01, 0.12), abs=0.011)


@pytest.mark.parametrize("protocol", [None, "clips"])
def test_a_system_equals_itself_and_loses_to_the_references(protocol):
    ours, references = timed_videos(1, 30), timed_videos(2, 30)
    for found in compare(ours, ours, references, protocol=protocol).differences.values():
        assert (found.value, found.low, found.high, found.p_value) == (0, 0, 0, 1)
    worse = compare(ours, references, references, protocol=protocol).differences["METEOR"]
    assert worse.low < worse.value < worse.high < 0
    assert worse.p_value < 0.001


def test_leaving_out_hard_videos_wins_no_comparison():
    references = timed_videos(2, 4)
    everything = references | {"v3": timed_videos(1, 1)["v0"]}
    easy = {id: events for id, events in references.items() if id != "v3"}
    assert compare(easy, everything, references).differences["SODA_c"].value <= 0
    present = compare(easy, everything, references, only_present=True)
    assert present.predictions.scores == present.baseline.scores


def test_plain_data():
    data = score(system([0], 2), truth(3), protocol="2018", tious=[0.5, 0.7]).to_dict()
    assert json.loads(json.dumps(data)) == data
    assert list(data) == ["signature", "scores", "per_tiou", "videos"]
    assert data["per_tiou"]["Recall"] == [1 / 3, 1 / 3]
    assert data["videos"] == {"scored": 2, "missing": 1, "unknown": 0}
    paired = compare(system([0], 2), system([], 2), truth(2), per_video=True, intervals=True)
    data = json.loads(json.dumps(paired.to_dict(), allow_nan=False))
    assert data["differences"]["F1"]["value"] == data["scores"]["F1"] == 0.5
    assert data["baseline"]["per_video"]["v0"]["F1"] == data["baseline"]["intervals"]["F1"][1] == 0


def test_the_table_shows_percentages():
    report = score(system([0], 4), truth(4), protocol="2018", tious=[0.5, 0.7])
    assert render(report).splitlines() == [
        "Metric     Score  tIoU 0.5  tIoU 0.7",
        "Recall     25.00     25.00     25.00",
        "Precision  25.00     25.00     25.00",
        "F1         25.00     25.00     25.00",
        "",
        "Videos: 4 scored, 0 missing, 0 unknown",
        f"Signature: {report.signature}",
    ]


def test_an_id_cannot_steer_the_terminal():
    id = "\x1b[2J[red]"
    shown = render(compare({id: HIT}, {id: MISS}, {id: HIT}, per_video=True, intervals=True))
    assert "\x1b" not in shown
    assert r"\x1b[2J[red]" in shown
    assert "+100.00" in shown
