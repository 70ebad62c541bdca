"""What is said and how sure it is, on drafts whose doubts are known; and what the options load."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import densecap
from densecap import Segment
from densecap.captioners.checking import Checked, Seen
from densecap.captioners.decoder import Draft
from densecap.captioners.vlm import View
from densecap.captioners.vocabulary import END
from densecap.features import VideoLibrary
from densecap.loading import Loader
from densecap.options import Captioning
from densecap.system.devices import CPU

WORDS = "dog", "cat", "kitchen", "woman"
DOG, CAT, KITCHEN, WOMAN = 0.1 * np.eye(len(WORDS))


def draft(sentence, doubted="", disputed=""):
    """Sure of every word, but for one that both views doubt, and one that the second does."""
    pieces = [f" {word}" if at else word for at, word in enumerate(sentence[:-1].split())]
    words = [*map(str.strip, pieces), "."]
    first = np.array([-5.0 if word == doubted else -0.1 for word in words])
    second = first - [4 * (word == disputed) for word in words]
    return Draft(sentence, pieces, first, np.stack([first, second]))


def chosen(*drafts, look=0 * DOG):
    checked = object.__new__(Checked)
    checked.texts = SimpleNamespace(
        embed=lambda texts: np.array([[word in text for word in WORDS] for text in texts], float)
    )
    return checked.choose(drafts, look)


@pytest.mark.parametrize(
    ("said", "look", "expected"),
    [
        (draft("A dog eats in a kitchen.", "kitchen"), DOG, "A dog eats."),
        (draft("A dog eats in a kitchen.", "kitchen"), DOG + KITCHEN, "A dog eats in a kitchen."),
        (draft("A man is in a kitchen.", "kitchen"), DOG, "A person is in a kitchen."),
        (draft("A dog looks at a cat.", "cat"), DOG, "A dog looks at a cat."),
        (draft("A woman washes her hands."), DOG, "A person washes their hands."),
        (draft("A woman washes her hands."), WOMAN, "A woman washes her hands."),
        (draft("Three men run."), DOG, "People run."),
        (draft("A group of men runs."), DOG, "A group of men runs."),
        (draft("A man and a woman ride horses."), DOG, "People ride horses."),
        (draft("A man hugs a woman."), DOG, "A person hugs another person."),
    ],
)
def test_a_part_stays_only_if_it_is_seen_or_the_sentence_needs_it(said, look, expected):
    assert chosen(said, look=look).sentence == expected


def test_of_two_sentences_nearly_as_likely_the_fuller_is_said_with_its_own_score():
    bare, full = draft("A dog eats."), draft("A dog eats some bread.")
    assert chosen(bare, full) == (full.sentence, chosen(full).score, [bare.sentence])
    assert chosen(full).score < chosen(bare).score


def test_the_frames_choose_among_drafts_and_the_others_are_offered():
    caption = chosen(draft("A cat runs."), draft("A dog runs."), look=DOG)
    assert (caption.sentence, caption.alternatives) == ("A dog runs.", ["A cat runs."])


def test_doubt_disagreement_and_a_poor_match_each_lower_the_score():
    plain = chosen(draft("A dog runs."), look=DOG).score
    assert chosen(draft("A dog runs.", doubted="dog"), look=DOG).score < plain - 0.05
    assert chosen(draft("A dog runs.", disputed="dog"), look=DOG).score < plain - 0.05
    assert chosen(draft("A dog runs."), look=CAT).score < plain - 0.05


@given(st.lists(st.sampled_from(["a", "man", "is", "in", "the", "her", "dog", "with"]), min_size=1))
def test_whatever_is_drafted_a_sentence_comes_out_that_names_nothing_new(words):
    caption = chosen(draft(" ".join(["A", *words]) + "."))
    assert caption.sentence.endswith(".") and 0 < caption.score < 1
    assert set(caption.sentence[:-1].split()) <= {"A", "person", "their", *words}


def test_a_slide_is_captioned_by_its_heading_without_the_vlm(tiny_default):
    (caption,) = Loader(CPU).chosen().write([Seen("Photosynthesis")])
    assert caption.sentence == 'A slide reads "Photosynthesis".'


@pytest.mark.parametrize(
    ("options", "is_checked", "views"),
    [
        ({}, True, [(3, False), (2, True)]),
        ({"fusion": "late"}, True, [(3, False), (2, True)]),
        ({"fusion": "none"}, True, [(3, False)]),
        ({"quality": "fast"}, False, [(2, False)]),
        ({"quality": "best"}, True, [(5, False), (4, True)]),
        ({"frames": 1}, True, [(1, False), (1, True)]),
        ({"captioners": "vlm"}, False, [(2, False)]),
        ({"captioners": "vlm", "quality": "default"}, True, [(3, False), (2, True)]),
    ],
)
def test_the_options_choose_views_of_one_model(tiny_default, options, is_checked, views):
    captioner = Loader(CPU, Captioning(**options)).chosen()
    assert isinstance(captioner, Checked) == is_checked
    decoder = captioner.captioner if is_checked else captioner
    members = getattr(decoder, "members", [decoder])
    assert [(view.settings.frames, view.settings.close_up) for view in members] == views
    assert len({id(view.vlm) for view in members}) == 1


def test_a_drafts_chances_are_those_of_the_fused_search(world, tiny_default, monkeypatch):
    monkeypatch.setattr(View, "max_tokens", 4)
    fused = Loader(CPU).chosen().captioner
    seen = fused.observe(VideoLibrary(world.videos).video("red-blue"), [Segment(1, 5)])
    for one in fused.drafts(seen)[0]:
        tokens = [*map(fused.vocabulary.texts.index, one.pieces), END]
        (memory, state), stepped = fused.start(seen), []
        for last, token in zip([END, *tokens], tokens, strict=False):
            chances, state = fused.step(torch.tensor([[last]]), memory, state)
            stepped.append(chances[0, 0, token].item())
        assert one.chances == pytest.approx(stepped, abs=0.01)
        assert len(one.by_view) == 2 and not np.allclose(*one.by_view)


def test_the_default_fuses_with_an_lstm_and_keeps_its_checks(tiny_default):
    options = Captioning(captioners=["default", "lstm-t"])
    assert isinstance(Loader(CPU, options).chosen(), Checked)
    with pytest.raises(densecap.UsageError, match="`quality` is for"):
        Loader(CPU, Captioning(captioners="lstm-t", quality="best")).chosen()
