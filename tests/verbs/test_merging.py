from hypothesis import given
from hypothesis import strategies as st

from densecap import Event
from densecap.captioners.base import Caption
from densecap.events import Timeline
from densecap.run import captioned


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([0, 5])), min_size=1, max_size=9))
def test_merging_joins_exactly_the_touching_equals(parts):
    events, end = [], 0
    for sentence, gap in parts:
        events.append(Event(end + gap, end := end + gap + 1, sentence))
    draft = Timeline("v", end, events, thumbnails=tuple(str(e.start).encode() for e in events))

    result = captioned(draft, [Caption(e.sentence) for e in events], merge=True, min_score=0)

    seconds = {(t, e.sentence) for e in result.events for t in range(e.start, e.end)}
    assert seconds == {(event.start, event.sentence) for event in events}
    for first, second in zip(result.events, result.events[1:], strict=False):
        assert first.sentence != second.sentence or first.end < second.start
    assert result.thumbnails == tuple(str(event.start).encode() for event in result.events)


def test_neighbours_merge_whatever_their_articles_and_endings_but_not_their_subjects():
    said = "A man walks.", "The man is walking.", "A dog walks."
    draft = Timeline("v", 3, [Event(at, at + 1, "") for at in range(3)])
    merged = captioned(draft, [*map(Caption, said)], merge=True, min_score=0).events
    assert [(event.start, event.end) for event in merged] == [(0, 2), (2, 3)]
