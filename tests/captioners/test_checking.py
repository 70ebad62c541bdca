"""SigLIP's choice and score, on vectors whose meaning is known: dogs, cats, and people."""

from types import SimpleNamespace

import numpy as np
import pytest

from densecap.captioners.base import Caption
from densecap.captioners.checking import Checked
from densecap.captioners.recognising import Recogniser
from densecap.captioners.wording import names_people
from scripts.bundle_recogniser import ACTIONS

DOG, CAT, PERSON, ROWING, SAILING, LAKE = np.eye(6)
WORDS = "dog", "cat", "man", "rowing", "sailing", "lake"


def embed(texts):
    return np.array([[word in text for word in WORDS] for text in texts], float)


def judged(*candidates):
    def offer(seen, count, people):
        allowed = [Caption(*c) for c in candidates if people or " man " not in c[0]]
        return [allowed[:count] for _ in seen]

    judge = object.__new__(Checked)
    judge.decoder = SimpleNamespace(candidates=offer, beam_size=4)
    judge.texts = SimpleNamespace(embed=embed)
    judge.recogniser = Recogniser(["rowing a boat", "sailing"], np.array([ROWING, SAILING]), PERSON)
    return judge


def write(judge, *looks):
    return judge.write([(None, 0.1 * np.atleast_2d(look)) for look in looks])


def test_the_match_overrules_a_small_lead_in_confidence_but_not_a_large_one():
    assert write(judged(("A cat.", 0.5), ("A dog.", 0.4)), DOG)[0][0] == "A dog."
    assert write(judged(("A cat.", 0.5), ("A dog.", 0.1)), DOG)[0][0] == "A cat."


def test_the_score_follows_the_frames_and_not_the_confidence():
    (_, true, _), (_, false, _) = write(judged(("A dog.", 0.3)), DOG, CAT)
    assert true > 0.85 and false < 0.15
    assert write(judged(("A dog.", 0.9)), CAT)[0][1] == pytest.approx(false)


def test_a_person_is_named_only_if_some_frame_shows_one():
    looks = DOG + PERSON, DOG - PERSON / 10, [DOG - PERSON / 10, DOG + PERSON]
    said = write(judged(("A man with a dog.", 0.9), ("A dog.", 0.1)), *looks)
    assert [one.sentence for one in said] == [
        "A man with a dog.",
        "A dog.",
        "A man with a dog.",
    ]


def test_nor_is_one_named_by_a_word_that_the_search_cannot_forbid():
    judge = judged(("A cyclist rides.", 0.9), ("A helmet in many colours.", 0.1))
    assert write(judge, -PERSON)[0][0] == "A helmet in many colours."
    assert names_people("He rides.") and not names_people("The manual of a shed.")


@pytest.mark.parametrize(
    ("said", "look", "expected"),
    [
        ("A man in red is dancing on a stage.", ROWING, "A man in red is rowing a boat."),
        ("Two athletes are sitting.", SAILING, "Two athletes are sailing."),
        ("A man is dancing.", ROWING / 2, None),  # too faint
        ("A man is dancing.", ROWING + 0.9 * SAILING, None),  # it could be either
        ("A man is sailing at night.", SAILING, None),
        ("A man is swimming in a lake.", ROWING + 2 * LAKE, None),  # it fits better as it is
        ("A boat is floating.", ROWING, None),
        ("A man with an oar.", ROWING, None),
    ],
)
def test_an_action_that_stands_out_is_given_to_the_sentences_people(said, look, expected):
    assert write(judged((said, 0.5)), look + PERSON)[0][0] == (expected or said)


def test_the_bundled_vectors_are_of_the_listed_actions():
    bundled = Recogniser.bundled()
    assert bundled.actions == ACTIONS and len(set(ACTIONS)) == len(bundled.vectors)
    likeness = bundled.vectors @ bundled.vectors[ACTIONS.index("playing the violin")]
    assert ACTIONS[likeness.argsort()[-2]] == "playing the cello"
