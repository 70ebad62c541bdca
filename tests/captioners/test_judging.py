"""SigLIP's choice and score, on vectors whose meaning is known: dogs, cats, and people."""

from types import SimpleNamespace

import numpy as np
import pytest

from densecap.captioners.judging import WITH_PEOPLE, Judged
from densecap.captioners.sentences import PEOPLE

DOG, CAT, PERSON = np.eye(3)


def embed(texts):
    return np.array(
        [["dog" in t, "cat" in t, t in WITH_PEOPLE or "man" in t] for t in texts], float
    )


def judged(*candidates):
    def offer(seen, count, people):
        allowed = [c for c in candidates if people or not PEOPLE.search(c[0])]
        return [allowed[:count] for _ in seen]

    judge = object.__new__(Judged)
    judge.decoder = SimpleNamespace(candidates=offer, beam_size=4)
    judge.texts = SimpleNamespace(embed=embed)
    return judge


def write(judge, *looks):
    return judge.write([(None, 0.1 * np.atleast_2d(look)) for look in looks])


def test_the_match_overrules_a_small_lead_in_confidence_but_not_a_large_one():
    assert write(judged(("A cat.", 0.5), ("A dog.", 0.4)), DOG)[0][0] == "A dog."
    assert write(judged(("A cat.", 0.5), ("A dog.", 0.1)), DOG)[0][0] == "A cat."


def test_the_score_follows_the_frames_and_not_the_confidence():
    (_, true), (_, false) = write(judged(("A dog.", 0.3)), DOG, CAT)
    assert true > 0.85 and false < 0.15
    assert write(judged(("A dog.", 0.9)), CAT)[0][1] == pytest.approx(false)


def test_a_person_is_named_only_if_some_frame_shows_one():
    looks = DOG + PERSON, DOG - PERSON / 10, [DOG - PERSON / 10, DOG + PERSON]
    said = write(judged(("A man with a dog.", 0.9), ("A dog.", 0.1)), *looks)
    assert [sentence for sentence, _ in said] == [
        "A man with a dog.",
        "A dog.",
        "A man with a dog.",
    ]
