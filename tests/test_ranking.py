from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap.events import Hit
from densecap.features import Features, FeatureSpec
from densecap.ranking import Ranking, TextIndex

WIDTH = 8
QUERY = np.eye(WIDTH, dtype=np.float32)[0]


def video(*shots):
    """A row a second. Each shot is its seconds, its scene's number and its cosine with QUERY."""
    rows = np.array(
        [
            cosine * QUERY + np.sqrt(1 - cosine**2) * np.eye(WIDTH)[scene]
            for seconds, scene, cosine in shots
            for _ in range(seconds)
        ],
        np.float32,
    )
    return Features(rows, np.arange(len(rows)) + 0.5, FeatureSpec("meaning", WIDTH))


def texts(id, kind, *timed):
    return TextIndex(Hit(id, start, end, 0, kind=kind, text=text) for start, end, text in timed)


def found(top=10, matches=None, **videos):
    ranking = Ranking(top, matches or {}, least=0)
    for id, features in videos.items():
        ranking.add_rows(id, len(features.rows), features, QUERY)
    return [(hit.video, hit.start, hit.end) for hit in ranking.hits]


def test_moments_are_ranked_across_videos():
    a, b = video((6, 1, 0), (8, 2, 0.1), (6, 3, 0.05)), video((7, 4, 0.13), (9, 5, -0.02))
    assert found(3, a=a, b=b) == [("b", 0, 7), ("a", 6, 14), ("a", 14, 20)]


def test_what_stands_next_to_a_moment_is_not_ranked_by_it():
    a, b = video((6, 1, 0), (8, 2, 0.15), (6, 3, 0)), video((5, 4, 0.03))
    assert found(a=a, b=b) == [("a", 6, 14), ("b", 0, 5), ("a", 0, 6), ("a", 14, 20)]


def test_a_moment_passes_over_a_short_cutaway():
    assert found(1, a=video((9, 1, 0), (8, 2, 0.1), (1, 3, 0), (8, 2, 0.1), (9, 4, 0))) == [
        ("a", 9, 26)
    ]


def test_a_fixed_camera_gives_what_happens_and_nothing_of_the_idle_time():
    idle = (600, 1, 0.05)
    hits = found(a=video(idle, (4, 1, 0.09), idle, (3, 1, 0.08), idle))
    assert hits == [("a", 600, 604), ("a", 1204, 1207)]


def test_the_fading_end_of_a_scene_is_no_second_hit():
    assert found(a=video((8, 1, 0.12), (20, 1, 0.01), (20, 2, 0))) == [("a", 0, 8), ("a", 28, 48)]


def test_a_caption_finds_what_the_pictures_do_not_show():
    index = texts("b", "sentence", (0, 5, "A cake."), (5, 9, "Anna's birthday party."))
    videos = {"a": video((9, 1, 0.08)), "b": video((20, 2, 0.02))}
    assert found(1, index.matches("anna birthday"), **videos) == [("b", 5, 9)]
    assert found(1, index.matches("a dog at a party"), **videos) == [("a", 0, 9)]


shots = st.lists(
    st.tuples(st.integers(1, 6), st.integers(1, 4), st.floats(-0.1, 0.2)), min_size=1, max_size=6
)


@given(shots, shots, st.integers(1, 5))
def test_hits_never_overlap_and_fewer_are_the_first_of_more(one, two, top):
    videos = {"a": video(*one), "b": video(*two)}
    hits = found(100, **videos)
    assert found(top, **videos) == hits[:top] and {hit[0] for hit in hits} == {"a", "b"}
    assert all(0 <= start < end <= len(videos[id].rows) for id, start, end in hits)
    assert not any(x[0] == y[0] and x[1] < y[2] and y[1] < x[2] for x, y in combinations(hits, 2))


@pytest.mark.parametrize(
    ("query", "starts"),
    [("man opening doors", [0, 10]), ("CAFE", [5]), ("做饭", [20]), ("the", []), ("zebra", [])],
)
def test_captions_alone_are_matched_by_their_words(query, starts):
    events = [
        (0, 5, "A man opens the door."),
        (1, 3, "A door."),
        (5, 10, "A woman in a café."),
        (10, 20, "A man sits."),
        (20, 30, "女人在做饭"),
    ]
    ranking = Ranking(10, texts("a", "sentence", *events).matches(query))
    ranking.add_texts("a")
    assert [hit.start for hit in ranking.hits] == starts
    assert [hit.score for hit in ranking.hits[:1]] == [1] * bool(starts)


@pytest.mark.parametrize(
    ("query", "starts"), [("sofa", [0]), ("a person", [5, 9]), ("a man", [5]), ("a giraffe", [])]
)
def test_words_match_by_their_meaning(query, starts):
    index = texts("a", "speech", (0, 5, "A couch."), (5, 9, "A man."), (9, 12, "A person."))
    assert [hit.start for hit in index.matches(query).get("a", ())] == starts


def test_words_said_are_a_moment_of_their_own_and_an_absent_thing_is_not_found():
    ranking = Ranking(10, texts("a", "speech", (41, 44, "Giraffes are tall.")).matches("giraffe"))
    ranking.add_rows("a", 60, video((60, 1, 0)), QUERY)
    assert ranking.hits == []
    ranking.add_texts("a")
    assert ranking.hits == [Hit("a", 41, 44, 1, kind="speech", text="Giraffes are tall.")]
