import json
import re
import shutil

import pytest

import densecap
from densecap import Segment
from densecap.formats import read_annotations
from tests.support.commands import refusal, run
from tests.support.videos import numbered_frames, write_video
from tests.support.world import sentence, write_scenes

RED, GREEN, BLUE = map(sentence, ("red", "green", "blue"))


@pytest.fixture(scope="module")
def options(world):
    return {"captioners": world.model, "backbones": world.backbone}


def timeline(events):
    return [(round(event.start), round(event.end), event.sentence) for event in events]


def test_the_default_models_say_true_things_of_a_real_clip(bikes, tmp_path):
    (tmp_path / "shots.csv").write_text("video,start,end\nbikes,1.2,3\nbikes,3,5.5\n")
    flags = "--fusion=late", "--segments", tmp_path / "shots.csv", "-o", tmp_path / "events.json"
    run("caption", bikes, *flags)
    events = cars, cyclist = read_annotations(tmp_path / "events.json").videos["bikes"].events
    assert re.search(r"\b(cars?|taxis?|street|traffic)\b", cars.sentence)
    assert re.search(r"\b(bicycle|bike|cyclist)\b", cyclist.sentence)
    assert all(e.sentence[0].isupper() and e.sentence.endswith(".") for e in events)


def test_what_caption_writes_scores_perfectly_against_the_truth(world, tmp_path):
    run("caption", world.videos, *world.flags, "-o", tmp_path / "events.json")
    scores = json.loads(run("score", tmp_path / "events.json", world.labels, "--json").out)[
        "scores"
    ]
    assert scores["F1"] == 1 and scores["Bleu_4"] == pytest.approx(1)


def test_one_file_gives_events_and_a_folder_gives_results(world, options):
    pipeline = densecap.Pipeline(**options, proposer="changepoint")
    events = pipeline.caption(world.videos / "red-blue.mp4")
    assert timeline(events) == [(0, 3, RED), (3, 6, BLUE)]
    results = pipeline.caption(world.videos)
    assert len(results) == 6 and results["red-blue"] == events and not results.failures
    assert pipeline.caption(features=world.store) == results
    proposed = pipeline.propose(world.videos / "red-blue.mp4")
    assert [(s.start, s.end) for s in proposed] == [(e.start, e.end) for e in events]


def test_propose_lists_the_best_candidates_and_caption_reads_them(world, options, tmp_path):
    video, top = world.videos / "red-blue.mp4", tmp_path / "top.json"
    run("propose", video, "--backbone", world.backbone, "--proposer=uniform", "--top=3", "-o", top)
    listed = json.loads(top.read_text())["results"]["red-blue"]
    assert [item["score"] for item in listed] == sorted((i["score"] for i in listed), reverse=True)
    events = densecap.caption(video, segments=top, **options)
    assert [[event.start, event.end] for event in events] == [item["segment"] for item in listed]


def test_neighbours_with_one_sentence_are_merged_unless_told_not_to(options, tmp_path):
    video = write_scenes(tmp_path / "still.mp4", ["red"] * 20)
    apart = densecap.caption(video, proposer="uniform", merge=False, **options)
    assert len(apart) > 1
    assert timeline(densecap.caption(video, proposer="uniform", **options)) == [(0, 60, RED)]
    given = densecap.caption(video, segments={"still": [Segment(0, 2), Segment(2, 5)]}, **options)
    assert timeline(given) == [(0, 2, RED), (2, 5, RED)]


def test_min_score_drops_weak_events(world, options):
    video = world.videos / "red-blue.mp4"
    weak, strong = sorted(densecap.caption(video, **options), key=lambda event: event.score)
    assert densecap.caption(video, min_score=strong.score, **options) == [strong] != [weak]


def test_a_clip_data_set_gives_one_segment_a_clip_of_the_split(world, options):
    clips = {"red-blue": "test", "v_blue-red": "test", "red-green": "train"}
    msrvtt = {
        "videos": [{"video_id": id, "split": split} for id, split in clips.items()],
        "sentences": [{"video_id": id, "caption": "a wall"} for id in clips],
    }
    results = densecap.caption(world.videos, segments=msrvtt, split="test", **options)
    assert {id: [(e.start, e.end) for e in events] for id, events in results.items()} == {
        "red-blue": [(0, 6)],
        "v_blue-red": [(0, 6)],
    }


def test_subtitles_give_segments_whatever_their_name(world, options, tmp_path):
    (tmp_path / "mine.srt").write_text("1\n00:00:04,000 --> 00:00:05,000\nAnything\n")
    events = densecap.caption(
        world.videos / "red-blue.mp4", segments=tmp_path / "mine.srt", **options
    )
    assert timeline(events) == [(4, 5, BLUE)]


def test_times_given_as_shares_take_the_duration_from_the_video(world, options, tmp_path):
    answer = json.dumps([{"event": "A wall.", "timestamps": "from 50 to 99"}])
    line = {"video_id": "red-blue", "task": "captioning", "answer": answer}
    (tmp_path / "vtimellm.txt").write_text(json.dumps(line))
    video = world.videos / "red-blue.mp4"
    events = densecap.caption(video, segments=tmp_path / "vtimellm.txt", **options)
    assert timeline(events) == [(3, 6, BLUE)]


def test_a_video_missing_from_the_store_fails_by_name_or_is_skipped(world, tmp_path):
    (only := tmp_path / "only.csv").write_text("video,sentence\nred-blue,x\nlost,x")
    command = ["caption", "--features", world.store, "--only", only, *world.flags]
    outcome = run(*command, status=1)
    assert "lost" in outcome.err and "--skip-missing" in outcome.err and BLUE in outcome.out
    assert "Skipping 1 missing" in run(*command, "--skip-missing").err


def test_a_file_that_the_segments_do_not_list_fails_by_name(world, options):
    videos = [world.videos / "red-blue.mp4", world.videos / "red-green.mp4"]
    results = densecap.caption(videos, segments={"red-blue": [Segment(0, 1)]}, **options)
    assert list(results) == ["red-blue"] and "not in" in results.failures["red-green"]


def test_a_model_refuses_other_features_by_name(world):
    line = run("caption", "--features", world.store, "--captioner=lstm-t-frame", status=1).err
    assert "lacks the stream frame (" in line and "stored: " in line


def test_a_captioner_that_needs_frames_is_refused_on_features(world):
    assert "vlm needs the video" in refusal("caption", "--features", world.store, "--captioner=vlm")


def test_the_page_shows_references_and_thumbnails(world, tmp_path):
    video, page = world.videos / "red-blue.mp4", tmp_path / "page.html"
    (truth := tmp_path / "truth.csv").write_text("video,start,end,sentence\nred-blue,1,2,Mine!")
    outcome = run("caption", video, *world.flags, "--references", truth, "-o", page, "-o", "-")
    assert RED in outcome.out
    assert "Mine!" in page.read_text("utf-8") and page.read_text("utf-8").count('"picture"') >= 2


@pytest.mark.parametrize("name", ["[bold]loud", "=1+1", "a --b &amp; \x1b[2J c", "-x \u00e9.v2"])
def test_a_file_name_stays_text_in_the_terminal(world, tmp_path, name):
    shutil.copy(world.videos / "red-blue.mp4", tmp_path / f"{name}.mp4")
    (tmp_path / f"{name} too.mp4").touch()
    outcome = run("caption", tmp_path, *world.flags, status=1)
    shown = name.replace("\x1b", r"\x1b")
    assert shown in outcome.out and f"{shown} too.mp4" in outcome.err


def test_a_cut_off_file_is_warned_of_once_though_its_frames_are_read_twice(world, tmp_path):
    path = write_video(tmp_path / "a.mkv", numbered_frames(100), codec="mjpeg", pix_fmt="yuvj420p")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert run("caption", path, *world.flags, "-o", tmp_path / "a.html").err.count("cut off") == 1
