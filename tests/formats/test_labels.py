import numpy as np
import pytest

from densecap.errors import InputError, UsageError
from densecap.events import Event, Segment, Timeline
from densecap.formats import Annotations, read_annotations
from tests.support.captions import labels_of

EVENT = Event(1, 2, "A dog runs.", 0.5)
SPLIT = Annotations("a.json", {"a": labels_of(split="training"), "b": labels_of(split="validate")})


@pytest.mark.parametrize(
    ("split", "ids"),
    [("train", "a"), ("Training", "a"), ("val", "b"), ("validation", "b"), (None, "ab")],
)
def test_a_split_goes_by_any_of_its_names(split, ids):
    assert list(SPLIT.select(split).videos) == list(ids)


def test_a_missing_split_is_refused_with_the_choices():
    assert SPLIT.has_split("val") and not SPLIT.has_split("test")
    with pytest.raises(UsageError, match="Choose from: training, validate"):
        SPLIT.select("test")
    with pytest.raises(UsageError, match="has no splits"):
        read_annotations({"a": "text"}).select("test")


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        ({"a": [EVENT]}, labels_of((EVENT,))),
        ({"a": (Segment(1, 2, 0.5),)}, labels_of((Event(1, 2, "", 0.5),))),
        ({"a": "One."}, labels_of(descriptions=("One.",))),
        ({"a": ["One.", "Two."]}, labels_of(descriptions=("One.", "Two."))),
        ({"a": {"timestamps": np.array([[1, 2]])}}, labels_of((Event(1, 2, ""),))),
        (Timeline("a", 9, (EVENT,)), labels_of((EVENT,), duration=9)),
        ([Timeline("a", 9, ())], labels_of(duration=9)),
    ],
)
def test_data_in_memory(data, labels):
    assert read_annotations(data) == Annotations("the data given", {"a": labels})


def test_a_bare_list_of_events_is_anonymous():
    read = read_annotations([EVENT])
    assert read.anonymous and read.videos == {"video": labels_of((EVENT,))}


def test_data_in_memory_is_checked_like_a_file():
    with pytest.raises(InputError, match="video 'a', event 2: the end is nan"):
        read_annotations({"a": [EVENT, Event(0, float("nan"), "x")]})
