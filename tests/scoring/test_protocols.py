from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap.events import Event, Segment
from densecap.scoring import score
from densecap.scoring.metrics.rouge import best_ordered_sums
from densecap.scoring.protocols import activitynet, soda, timed_events
from tests.support.captions import timed_videos

FOX, OWL = "Red foxes dig burrows.", "Snowy owls hunt lemmings."
STORY = [Event(0, 10, FOX), Event(10, 20, OWL)]


def scores(predictions, references, protocol=None, **options):
    return score(predictions, references, protocol=protocol, **options).scores


def test_perfect_predictions_get_what_a_paper_reports():
    names = ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "Recall", "Precision"]
    expected = {**dict.fromkeys([*names, "F1", "SODA_c"], 1), "CIDEr": 10}
    assert scores({"v": STORY}, {"v": STORY}) == pytest.approx(expected)


def test_an_overlap_exactly_at_a_threshold_fails():
    report = score({"v": [Event(0, 5, FOX)]}, {"v": STORY}, protocol="2018")
    assert report.per_tiou["ROUGE_L"] == (1, 0, 0, 0)
    assert report.per_tiou["Recall"] == (0.5, 0, 0, 0)
    assert report.scores["F1"] == pytest.approx(2 * 0.125 * 0.25 / 0.375)


def test_a_missed_event_is_free_and_a_stray_prediction_is_not():
    assert scores({"v": STORY[:1]}, {"v": STORY})["ROUGE_L"] == 1
    assert scores({"v": STORY}, {"v": STORY[:1]})["ROUGE_L"] == 0.5


def test_the_years_differ_in_the_filler():
    stray = {"v": [Event(50, 60, "abc123!@#")]}
    assert [scores(stray, {"v": STORY}, year)["METEOR"] for year in ("2018", "2021")] == [1, 0]


def test_recall_and_precision_each_take_their_best_file():
    files = [{"v": STORY[:1]}, {"v": [*STORY, Event(30, 40, FOX), Event(40, 50, FOX)]}]
    found = scores({"v": [*STORY, Event(70, 80, FOX)]}, files)
    assert (found["Recall"], found["Precision"]) == pytest.approx((1, 2 / 3))


def test_the_limit_keeps_the_first_in_the_file(caplog):
    predictions = {"v": [Event(50, 60, FOX, 0.1), *STORY]}
    assert scores(predictions, {"v": STORY}, "2018", max_proposals_per_video=2)["Recall"] == 0.5
    assert "Only the first 2 events of 'v' are scored." in caplog.text


@pytest.mark.parametrize(("sentence", "unlimited"), [(FOX, "SODA_c"), ("", "AUC")])
def test_the_warning_of_the_limit_names_the_scores_that_read_on(caplog, sentence, unlimited):
    late = [*[Event(50, 60, sentence, 0.1)] * 1000, Event(0, 10, sentence)]
    found = scores({"v": late}, {"v": STORY})
    assert found["Recall"] == 0 < found[unlimited]
    assert f"Only the first 1,000 events of 'v' are scored, except by {unlimited}" in caplog.text


@pytest.mark.parametrize(("way", "expected"), [("mean", 5 / 6), ("merge", 0.8), ("best", 2 / 3)])
def test_sodas_ways_with_several_references(way, expected):
    files = [{"v": STORY[:1]}, {"v": STORY[::-1]}]  # "best" leaves the second unsorted
    found = scores({"v": STORY}, files, "soda", soda_references=way)
    assert found == {"SODA_c": pytest.approx(expected)}


@given(st.integers(1, 4), st.integers(1, 4), st.randoms())
def test_the_ordered_matching_equals_exhaustive_search(height, width, random):
    cells = [random.choice([0, random.random()]) for _ in range(height * width)]
    table = np.array(cells, float).reshape(height, width)
    expected = max(
        table[rows, columns].sum()
        for size in range(1, min(height, width) + 1)
        for rows in combinations(range(height), size)
        for columns in combinations(range(width), size)
    )
    rows, columns = map(np.ascontiguousarray, np.nonzero(table))
    found = best_ordered_sums(rows, columns, table[rows, columns], np.array([0, width]))
    assert found == pytest.approx([expected])


def test_paragraphs_are_joined_in_file_order_and_keep_only_letters():
    reference = {"v": "RED foxes dig 2 burrows; snowy-owls hunt lemmings"}
    assert scores({"v": STORY}, reference)["ROUGE_L"] == 1
    assert scores({"v": STORY[::-1]}, reference)["ROUGE_L"] == pytest.approx(0.5)


def test_clips_keep_accents_and_timed_protocols_blank_them():
    assert scores({"v": "caf"}, {"v": ["café"]})["ROUGE_L"] == 0
    assert scores({"v": [Event(0, 9, "caf")]}, {"v": [Event(0, 9, "café")]})["ROUGE_L"] == 1


def test_a_clips_longest_event_stands_for_it(caplog):
    predictions = {"v": [Event(0, 2, OWL), Event(2, 9, FOX)]}
    assert scores(predictions, {"v": [FOX, "Something digs."]})["ROUGE_L"] == 1
    assert "the longest stands for the clip" in caplog.text


def test_average_recall_by_hand():
    # By score: a miss, an exact hit, 4 misses, a hit at tIoU 0.72 (5 of 10 thresholds), 93 misses.
    spans = [(50, 60), (0, 10), *[(50, 60)] * 4, (10, 17.2), *[(50, 60)] * 93]
    proposals = [Segment(*span, 1 - rank / 100) for rank, span in enumerate(spans)][::-1]
    curve = [0, *[0.5] * 5, *[0.75] * 94]
    expected = {"AR@1": 0, "AR@5": 0.5, "AR@10": 0.75, "AR@100": 0.75}
    expected["AUC"] = np.trapezoid(curve) / 100
    assert scores({"v": proposals}, {"v": STORY}, "proposals") == pytest.approx(expected)


def test_the_budget_of_proposals_names_the_scores():
    proposals = {"v": [Segment(10, 20, 0.2), Segment(0, 10, 0.9)]}
    found = scores(proposals, {"v": STORY}, "proposals", max_proposals_per_video=2)
    assert found == {"AUC": pytest.approx(0.255), "AR@1": 0.5, "AR@2": 1}


def test_proposals_for_unknown_videos_use_up_the_budget(caplog):
    proposals = {"v": [Segment(0, 10), Segment(10, 20)], "other": [Segment(0, 1)] * 198}
    assert scores(proposals, {"v": STORY}, "proposals")["AR@100"] == 0.5
    assert "198 proposals" in caplog.text
    assert scores(proposals, {"v": STORY}, "proposals", only_present=True)["AR@100"] == 1


def test_proposals_get_f1_and_average_recall_unasked():
    found = scores({"v": [Segment(0, 10)]}, {"v": STORY})
    assert (found["F1"], found["AR@100"]) == pytest.approx((2 / 3, 0.5))
    assert "METEOR" not in found


@pytest.mark.parametrize("protocol", [None, "proposals"])
def test_batches_change_no_score(monkeypatch, protocol):
    files = timed_videos(1, 15) | {"v3": []}, [timed_videos(2, 16), timed_videos(3, 10)]
    whole = scores(*files, protocol)
    for module in activitynet, soda, timed_events:
        monkeypatch.setattr(module, "_PAIRS_AT_ONCE", 7)
    assert scores(*files, protocol) == pytest.approx(whole, abs=1e-12)
