import random
import shutil

import numpy as np
import pytest

from densecap.errors import DensecapError, UsageError
from densecap.scoring import score
from densecap.scoring.engines import reference
from densecap.scoring.engines.native import NativeEngine
from densecap.scoring.tally import Items
from tests.scoring.known_values import KNOWN_VALUES, PREDICTIONS, REFERENCES
from tests.support.captions import sentence, timed_videos


@pytest.fixture(scope="module")
def java():
    """One engine, as METEOR takes seconds to start, in a locale with a decimal comma."""
    if not shutil.which("java"):
        pytest.skip("needs Java")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE")
        engine = reference.ReferenceEngine()
        yield engine
        engine.close()


@pytest.fixture(scope="module")
def captions():
    generator = random.Random(0)
    return [sentence(generator, 90 if number % 50 < 2 else 14) for number in range(1000)]


@pytest.mark.parametrize(("options", "expected"), KNOWN_VALUES)
def test_the_native_engine_gives_the_known_values(options, expected):
    found = score(PREDICTIONS, REFERENCES, **options).scores
    assert list(found.values()) == pytest.approx(expected, abs=1e-9)


def test_both_tokenise_alike(java, captions):
    awkward = ["one\rtwo", "", "ends in plan B.", "The next", "see fig.", "3 more", "...", ""]
    assert java.tokenize(awkward + captions) == NativeEngine().tokenize(awkward + captions)


def test_both_give_each_pair_the_same_meteor(java, captions):
    tokens = NativeEngine().tokenize(captions)
    items = Items.of_pairs(tokens, np.arange(len(tokens) - 1), np.arange(1, len(tokens)))
    np.testing.assert_allclose(NativeEngine().meteor(items), java.meteor(items), rtol=0, atol=1e-12)


@pytest.mark.parametrize("protocol", [None, "2021", "clips", "paragraph"])
def test_both_give_the_same_report(java, monkeypatch, protocol):
    monkeypatch.setattr(reference, "ReferenceEngine", lambda: java)
    monkeypatch.setattr(java, "close", lambda: None)
    files = timed_videos(1, 12) | {"v0": []}, [timed_videos(2, 12), timed_videos(3, 9)]
    ours, theirs = (
        score(*files, protocol=protocol, engine=engine, per_video=True)
        for engine in ("native", "reference")
    )
    assert ours.scores == pytest.approx(theirs.scores, abs=1e-9)
    assert ours.per_video == {id: pytest.approx(v, abs=1e-9) for id, v in theirs.per_video.items()}
    assert "engine:reference" in theirs.signature


def test_without_java_the_reference_engine_names_the_remedy(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(DensecapError, match=r"needs `java`.*native engine"):
        score({"a": "a cat"}, {"a": "a cat"}, engine="reference")


def test_the_reference_engine_gives_no_intervals_for_a_corpus():
    with pytest.raises(UsageError, match="Leave out `engine='reference'`"):
        score({"a": "a cat"}, {"a": "a cat"}, engine="reference", intervals=True)
