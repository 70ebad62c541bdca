"""Files as people have them, on which the public evaluators crash or mislead."""

import gc
import json
import subprocess
import sys

import pytest

from densecap.errors import InputError, UsageError
from densecap.events import Event, Segment
from densecap.scoring import Coverage, score

CAT = [Event(0, 4, "A cat naps."), Event(4, 9, "It wakes up.")]
DOG = [Event(0, 5, "A dog barks."), Event(5, 8, "Then it eats.")]
CLIPS = {
    "videos": [{"video_id": id, "split": split} for id, split in ["ax", "by", "cy"]],
    "sentences": [
        {"video_id": id, "caption": f"{id} {n}"} for id in "abc" for n in ("hums", "hops")
    ],
}


def subtitles(path, events):
    cues = (f"1\n00:00:0{e.start},000 --> 00:00:0{e.end},000\n{e.sentence}\n" for e in events)
    path.write_text("\n".join(cues))
    return path


def test_a_carriage_return_is_a_space():
    broken = [Event(0, 4, "A cat\rnaps."), CAT[1]]
    assert score({"a": broken}, {"a": CAT}).scores == score({"a": CAT}, {"a": CAT}).scores


def test_a_byte_order_mark_is_accepted(tmp_path):
    path = tmp_path / "p.json"
    path.write_text(json.dumps({"a": "a cat", "b": "a dog"}), encoding="utf-8-sig")
    assert score(path, str(path)).scores["ROUGE_L"] == 1


@pytest.mark.parametrize("protocol", ["2018", "soda", "paragraph", "clips", "proposals"])
def test_ids_are_reconciled_aloud(caplog, protocol):
    files = [{"v_a": CAT, "v_b": DOG}, {"a": CAT}]
    report = score({"a": CAT, "b.mp4": DOG}, files, protocol=protocol)
    assert report.videos == Coverage(scored=2, missing=0, unknown=0)
    assert "2 id(s) differently from the references: 'a' is read as 'v_a'" in caplog.text


def test_an_exact_id_wins_and_two_inexact_ones_are_refused():
    assert score({"a": DOG, "v_a": CAT}, {"v_a": CAT}).scores["ROUGE_L"] == 1
    with pytest.raises(InputError, match=r"both 'a', 'a\.mp4'"):
        score({"a": CAT, "a.mp4": DOG}, {"v_a": CAT})


def test_nan_times_are_rejected_by_name():
    with pytest.raises(InputError, match="video 'a', event 2: the end is nan"):
        score({"a": [CAT[0], Event(4, float("nan"), "x")]}, {"a": CAT})


@pytest.mark.parametrize(
    ("options", "rouge", "soda", "mark"),
    [
        ({}, 0.5, 1, "zero+left-out"),
        ({"only_present": True}, 1, 1, "left-out"),
        ({"missing_as_zero": True}, 0.5, 0.5, "zero"),
    ],
)
def test_missing_videos(caplog, options, rouge, soda, mark):
    report = score({"a": CAT, "x": DOG}, {"a": CAT, "b": DOG}, **options)
    assert (report.scores["ROUGE_L"], report.scores["SODA_c"]) == pytest.approx((rouge, soda))
    assert report.videos == Coverage(scored=1, missing=1, unknown=1)
    assert f"|missing:{mark}|" in report.signature
    assert ("`missing_as_zero`" in caplog.text) == (not options)


def test_an_empty_list_scores_zero_on_either_side():
    full, empty = {"a": CAT, "b": DOG}, {"a": CAT, "b": []}
    for found in score(empty, full).scores, score(full, empty).scores:
        assert (found["Precision"], found["SODA_c"]) == pytest.approx((0.5, 0.5))


@pytest.mark.parametrize("protocol", [None, "soda", "paragraph", "clips", "proposals"])
def test_nothing_but_empty_lists_scores_zero(protocol):
    assert set(score({"a": []}, {"a": CAT}, protocol=protocol).scores.values()) == {0}


def test_missing_clips_stop_the_run_and_the_split_is_suggested():
    predictions = {"b": "b hums", "c": "c hops"}
    with pytest.raises(InputError, match=r"lacks 1 of the references' 3 videos.*split='y'"):
        score(predictions, CLIPS)
    assert score(predictions, CLIPS, split="y").scores["ROUGE_L"] == 1
    assert score(predictions, CLIPS, missing_as_zero=True).scores["ROUGE_L"] == pytest.approx(2 / 3)


def test_subtitles_are_references_for_the_only_video_whatever_their_name(tmp_path):
    mine, yours = subtitles(tmp_path / "mine.srt", CAT), subtitles(tmp_path / "yours.srt", DOG)
    found = score({"trip": CAT}, [mine, yours]).scores
    assert found == score({"trip": CAT}, [{"trip": CAT}, {"trip": DOG}]).scores
    assert score(mine, {"trip": CAT}).scores["ROUGE_L"] == score(CAT, mine).scores["ROUGE_L"] == 1


def test_subtitles_named_after_their_videos_are_one_set_of_references(tmp_path):
    files = [subtitles(tmp_path / "a.srt", CAT), subtitles(tmp_path / "b.srt", DOG)]
    predictions = {"a": CAT, "b": CAT}
    assert score(predictions, files).scores == score(predictions, {"a": CAT, "b": DOG}).scores
    assert score({"a": CAT}, files).videos == Coverage(scored=1, missing=1, unknown=0)


def test_a_list_of_rows_is_one_set_of_references():
    rows = [{"image_id": 1, "caption": "a cat"}, {"image_id": 2, "caption": "a dog"}]
    assert score(rows, rows).videos.scored == 2


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        ({"a": CAT}, {"b": CAT}, r"No video of .* \('a'\) is in the references \('b'\)"),
        ({"a": CAT}, {"a": {"timestamps": [[0, 1]], "sentences": ["None"]}}, "placeholders"),
        ({"a": CAT}, {"a": [Event(0, 0, "")]}, "placeholders"),
        ({"a": "a cat"}, {"a": ["placeholder"], "b": [""]}, "placeholders"),
        ({"a": CAT}, ["tests/absent.json"], "absent.json"),
        ({"a": CAT}, {"a": [], "b": DOG}, "no labels for the videos"),
        ({"a": [Segment(0, 1)]}, {"a": "a cat"}, "nothing to compare"),
        ({"a": ["a cat", "a dog"]}, {"a": "a cat"}, "several captions for 'a'"),
    ],
)
def test_what_cannot_be_scored_is_an_error_and_not_a_zero(predictions, references, message):
    with pytest.raises(InputError, match=message):
        score(predictions, references)
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        (CAT, {"protocol": "2019"}, "Choose from: 2018, 2021"),
        (CAT, {"engine": "java"}, "Choose from: native"),
        (CAT, {"soda_references": "max"}, "Choose from: mean"),
        (CAT, {"tious": [50]}, "from 0 to 1"),
        (CAT, {"tious": [float("nan")]}, "from 0 to 1"),
        (CAT, {"tious": []}, "from 0 to 1"),
        (CAT, {"max_proposals_per_video": 0}, "whole number"),
        (CAT, {"only_present": True, "missing_as_zero": True}, "contradict"),
        (CAT, {"controls": True}, "two or more videos"),
        (CAT, {"controls": True, "engine": "reference"}, "Leave out `engine='reference'`"),
        (CAT, {"meaning": ""}, "hub name or folder"),
        (CAT, {"split": "test"}, "no splits"),
        ("a cat", {"protocol": "soda"}, "needs times"),
        ([Segment(0, 1)], {"protocol": "soda"}, "needs sentences"),
    ],
)
def test_a_wrong_call_says_what_to_give(predictions, options, message):
    with pytest.raises(UsageError, match=message):
        score({"a": predictions}, {"a": CAT}, **options)


@pytest.mark.parametrize(
    ("predicted", "referenced", "options", "warning"),
    [
        ("a cat", "a cat", {}, "CIDEr is 0 because there is one video"),
        (CAT[:1], CAT, {}, "CIDEr is 0 because"),
        ([Event(4, 0, "a cat"), *CAT], CAT, {}, "end before they start"),
        (CAT, [Event(0, 4, "猫が寝る")], {}, "reads only ASCII"),
        (CAT, CAT, {"protocol": "soda", "tious": [0.5]}, "`tious` has no effect"),
        ([Segment(0, 4)], CAT, {"meaning": True}, "`meaning` has no effect"),
        ([Segment(0, 4)], CAT, {"protocol": "2018"}, "Only the times are scored"),
    ],
)
def test_a_score_that_could_mislead_comes_with_a_word(
    caplog, predicted, referenced, options, warning
):
    score({"a": predicted}, {"a": referenced}, **options)
    assert warning in caplog.text


def test_ordinary_files_bring_no_warning(caplog):
    score({"a": CAT, "b": DOG}, {"a": CAT, "b": CAT})
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_the_signature_follows_the_labels_and_not_their_layout():
    lists = {"a": {"timestamps": [[0, 4], [4, 9]], "sentences": ["A cat naps.", " It wakes up."]}}
    same, alike, other = (
        score({"a": CAT}, references, protocol="2021", tious=[0.5]).signature
        for references in ({"a": CAT}, lists, {"a": DOG})
    )
    assert same == alike != other
    assert same.startswith("protocol:2021|tious:0.5|max-proposals:1000|references:data@")


def test_scoring_imports_no_torch():
    program = (
        "import sys; from densecap.scoring import score; clips = {'a': 'a cat', 'b': 'a dog'};"
        "score(clips, clips, controls=True); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
