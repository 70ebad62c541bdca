import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap.scoring.metrics.meteor.lexicon import load_lexicon, normalise
from densecap.scoring.tokenizer import Tokenizer, scan
from tests.support.captions import ODD_WORDS


@pytest.mark.parametrize(
    ("caption", "tokens"),
    [
        ("  A Fox runs, stops; and sleeps.", "a fox runs stops and sleeps"),
        ('She says "go" (twice)...', "she says go -lrb- twice -rrb-"),
        ("It's late but we can't, cannot stop", "it 's late but we ca n't can not stop"),
        ("The twins' bikes at 6 o'clock", "the twins bikes at 6 o'clock"),
        ("A see-saw and/or a 2.5-ton swing", "a see-saw and/or a 2.5-ton swing"),
        ("Dr. Lee pays $2,500 at 9:15pm", "dr. lee pays $ 2,500 at 9:15 pm"),
        ("Add 2 3/4 cups and 4 oz.", "add 2\xa03/4 cups and 4 oz"),
        ("He waves.She nods?!", "he waves.she nods ?!"),
        ("See fig. 3, not the fig.", "see fig. 3 not the fig"),
        ("Plan B. Then plan C. again", "plan b then plan c. again"),
        ("A crêpe \u2014 it\u2019s “hot”…", "a crêpe it 's hot"),
        ("one\rtwo\r\nthree\u2028four", "one two three four"),
        ("...", ""),
    ],
)
def test_known_tokens(caption, tokens):
    assert Tokenizer()([caption]) == [tokens]


@given(
    st.lists(st.tuples(st.sampled_from(ODD_WORDS), st.sampled_from(["", " ", ". ", ", ", "\r"])))
)
def test_remembering_words_changes_nothing(parts):
    caption = "".join(word + gap for word, gap in parts)
    assert Tokenizer()([caption, caption]) == [scan(caption)] * 2


@given(st.text(st.characters()))
def test_any_text_becomes_one_line_that_can_be_encoded(caption):
    (tokens,) = Tokenizer()([caption])
    assert len(tokens.encode().splitlines()) <= 1


@pytest.mark.parametrize(
    ("tokens", "words"),
    [
        ("it 's not", "it ' s not"),
        ("ca n't", "ca n 't"),
        ("a rat-a-tat beat", "a rat a-tat beat"),
        ("at 9:15 p.m.", "at 9 : 15 pm"),
        ("abc123!@#", "abc123 ! @ #"),
    ],
)
def test_meteors_normaliser(tokens, words):
    assert normalise(tokens, load_lexicon().prefixes) == words
