from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from densecap.events import Event, Timeline
from densecap.formats import read_annotations, write_results
from densecap.formats.writers.subtitles import cues

STORY = (
    "A woman in a red coat packs a large suitcase on her bed. She stops. It rains. Then she "
    "carries it down two flights of stairs, past a sleeping dog, and out to a taxi that waits "
    "with its engine running."
)


def test_long_text_is_split_at_sentences_into_even_lines():
    split = cues(10, 30, STORY, 60)
    assert [cue.lines for cue in split] == [
        ["A woman in a red coat packs a large", "suitcase on her bed. She stops. It rains."],
        ["Then she carries it down two flights of", "stairs, past a sleeping dog, and out to a"],
        ["taxi that waits with its engine running."],
    ]
    assert (split[0].start, split[-1].end) == (10_000, 30_000)
    assert split[0].end - split[0].start > split[-1].end - split[-1].start


def test_chinese_is_wrapped_by_its_width():
    text = "一个女人在床上收拾一个很大的行李箱然后把它搬下楼梯走到外面\u3002" * 4
    split = cues(0, 60, text, 60)
    lines = [line for cue in split for line in cue.lines]
    assert len(split) == 4 and "".join(lines) == text and max(map(cell_len, lines)) <= 42


@pytest.mark.parametrize("extension", [".srt", ".vtt"])
@pytest.mark.parametrize(
    "sentence",
    [
        STORY.rpartition(". ")[2],
        "Mr. J. Smith, a well-known man in a grey suit, talks to Dr. Jones about the U.S. economy.",
        "一个女人在床上收拾一个很大的行李箱然后把它搬下楼梯走到外面\u3002",
        "The scoreboard above the stadium's northern stand shows " + "1" * 40,
    ],
)
def test_one_sentence_reads_back_as_one_event(tmp_path, extension, sentence):
    events = (Event(0, 20, sentence), Event(20, 21, "Next."))
    write_results([Timeline("a", 30, events)], tmp_path / f"a{extension}")
    assert read_annotations(tmp_path / f"a{extension}").videos["a"].events == events


@pytest.mark.parametrize(
    ("start", "end", "span"),
    [(2, 2, (2000, 3000)), (2, 2.0004, (2000, 3000)), (9.5, 9, (9500, 10_000))],
)
def test_an_event_of_no_length_gets_a_cue_that_shows(start, end, span):
    assert [(cue.start, cue.end) for cue in cues(start, end, "Now.", 10)] == [span]


@given(
    st.floats(0, 10),
    st.floats(0, 100),
    st.lists(st.sampled_from(["a", "Dog", "runs.", "why?", "extraordinarily"]), max_size=90),
)
def test_cues_keep_every_word_and_follow_each_other(start, length, words):
    split = cues(start, start + length, " ".join(words), 10)
    lines = [line for cue in split for line in cue.lines]
    assert " ".join(lines).split() == words and all(len(line) <= 42 for line in lines)
    assert all(one.end == other.start for one, other in pairwise(split))
    assert min(cue.end - cue.start for cue in split) >= (1000 if len(split) > 1 else 1)
