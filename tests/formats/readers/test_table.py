import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from densecap.events import Event, Timeline
from densecap.formats import read_annotations, write_results
from tests.support.captions import labels_of

LABELS = {
    "trip": labels_of((Event(1.5, 1234.25, "Café, then; tea."),)),
    "sea": labels_of(descriptions=("Boats.",)),
}
HEADER = "video,start,end,sentence\n"
ROWS = 'trip,1.5,1234.25,"Café, then; tea."\nsea,,,Boats.\n'
TABS = "video\tstart\tend\tsentence\ntrip\t1.5\t1234.25\tCafé, then; tea.\nsea\t\t\tBoats.\n"
SEMICOLONS = 'video;start;end;sentence\ntrip;1,5;1234,25;"Café, then; tea."\nsea;;;Boats.\n'

SAVED = {
    "plain": HEADER + ROWS,
    "byte-order mark and CRLF": ("\ufeff" + HEADER + ROWS).replace("\n", "\r\n"),
    "Excel's Unicode text": TABS.encode("utf-16"),
    "tabs": TABS,
    "semicolons and decimal commas": SEMICOLONS,
    "a line that names the delimiter": "sep=;\n" + SEMICOLONS,
    "thousands marks": HEADER + ROWS.replace("1234.25", '"1,234.25"'),
    "dots as thousands marks": SEMICOLONS.replace("1234", "1.234"),
    "clock times": HEADER + ROWS.replace("1.5,1234.25", "0:01.5,00:20:34.250"),
    "milliseconds": "video,start_ms,End (ms),sentence\n"
    + ROWS.replace(".5", "500").replace(".25", "250"),
    "other headings": "File Name,Start time (s),END [sec],Caption\n" + ROWS,
    "accents apart, and no-break spaces": HEADER + ROWS.replace("é, ", "e\u0301,\xa0"),
    "totals and a footnote": HEADER + ROWS + "Total,1.5,1234.25,\nChecked in May\n",
    "no header": ROWS,
    "a title and empty rows": 'My labels,,,\n"By me, in May",,,\n,,,\n'
    + HEADER
    + ",,,\n"
    + ROWS
    + "\n",
    "a header repeated": HEADER + ROWS.replace("sea", HEADER + "sea"),
    "spaces": 'video , start,end,sentence\n trip , 1.5,1234.25, "Café, then; tea."\nsea, ,,Boats. ',
    "other columns, in another order": (
        ",id,sentence,end,notes,start,video,duration,\n"
        ',1,"Café, then; tea.",1234.25,ok,1.5,trip,7,\n'
        ",2,Boats.,,,,sea\n"
    ),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert read("labels.csv", content) == LABELS


def test_a_table_is_known_by_its_content_too(read):
    assert read("labels.txt", TABS) == LABELS


@pytest.mark.parametrize(
    ("text", "videos"),
    [
        ("video,sentence\na,One.\na,Two.", {"a": labels_of((), ("One.", "Two."))}),
        ("start,end,sentence\n1,2,One.", {"labels": labels_of((Event(1, 2, "One."),))}),
        ("1\t2\tOne.", {"labels": labels_of((Event(1, 2, "One."),))}),
        ("video,start,end,score\na,1,2,50%", {"a": labels_of((Event(1, 2, "", 0.5),))}),
        ("video\nmy trip\n00001", {"my trip": labels_of(), "00001": labels_of()}),
        ("video,text,split\na,One.,test", {"a": labels_of((), ("One.",), split="test")}),
        ("video;start;end\na;1,234;2,345", {"a": labels_of((Event(1.234, 2.345, ""),))}),
        ("video,start,end\na,1.234,2.345", {"a": labels_of((Event(1.234, 2.345, ""),))}),
        ("video;start;end\na;1.234;2.5", {"a": labels_of((Event(1.234, 2.5, ""),))}),
    ],
)
def test_other_shapes(read, text, videos):
    assert read("labels.csv", text) == videos


def test_one_video_typed_in_two_ways(read, caplog):
    videos = read("labels.csv", "video,text\ntrip.MP4,One.\ntrip,Two.\nTrip,Three.\nunseen,")
    assert videos == {
        "trip": labels_of((), ("One.", "Two.")),
        "Trip": labels_of((), ("Three.",)),
    }
    assert "'trip' and 'Trip' are read as two videos" in caplog.text
    assert "Ignored 1 row(s) without labels, such as line 5" in caplog.text


def test_msvd_keeps_the_english_descriptions(read):
    text = (
        "VideoID,Start,End,WorkerID,Source,AnnotationTime,Language,Description\n"
        "mv89psg6zh4,33,46,588702,unverified,55,Slovene,Papagaj se umiva.\n"
        "mv89psg6zh4,33,46,682611,clean,66,English,A bird is bathing.\n"
        "mv89psg6zh4,33,46,682612,clean,66,English,\n"
    )
    labels = labels_of((), ("A bird is bathing.",), 13)
    assert read("video_corpus.csv", text) == {"mv89psg6zh4_33_46": labels}


def test_times_that_a_spreadsheet_took_for_hours_are_pointed_out(read, caplog):
    read("labels.csv", HEADER + "a,00:00:00,00:00:12,One.\na,00:00:12,00:01:00,Two.")
    assert not caplog.text
    read("labels.csv", HEADER + "a,00:00:00,00:12:00,One.\na,00:12:00,01:23:00,Two.")
    assert "type 0:01:23" in caplog.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + 'a,1,2,"One\nmore."\nb,soon,2,x', "line 4, video 'b': the start is 'soon'"),
        (HEADER + "a,1,,One.", "line 2, video 'a': the end is empty"),
        (HEADER + "a,12:00:01 AM,12:00:05 AM,One.", "the start is '12:00:01 AM'"),
        (HEADER + ",1,2,One.", "line 2: the row names no video"),
        (HEADER + "a,1,5,2,5,One.", "line 2: the row has 6 cells"),
        (HEADER + 'a,1,2,"One.\nb,1,2,Two.', "line 2: the row cannot be split"),
        (HEADER + 'a,1,"1,234",One.', "'1,234' may have a decimal mark or a thousands mark"),
        ("video;start;end\na;1;1.234", "'1.234' may have a decimal mark or a thousands mark"),
        ("video,end,sentence\na,2,One.", "an end but no 'start'"),
        ("video,start_tick,end_tick,sentence\na,1,2,One.", "two columns, 'start' and 'end'"),
        ("video,start_frame,end_frame,sentence\na,1,2,One.", "'start_frame' counts frames"),
        (HEADER + "a,00:00:01:12,00:00:02:00,One.", "'00:00:01:12', which counts frames"),
        ("video,start,end,Satz\na,1,2,One.", "no 'sentence' among 'video', 'start', 'end', 'Satz'"),
        ("Film,start,end,sentence\na,1,2,One.\nb,1,2,Two.", "there is no 'video' among 'Film'"),
        ("video,sentence,Sentence\na,One.,Two.", "two columns are headed"),
        ("video,text,split\na,One.,train\na,Two.,test", "line 3, video 'a': it is in the splits"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(refusal, text, words):
    assert words in refusal("labels.csv", text)


AWKWARD = st.lists(
    st.sampled_from([*" \xa0\0\udce9\r\n\"',=\\a", "e\u0301", "u0000", "udce9", ".mp4", "Total"]),
    max_size=5,
).map("".join)


@given(st.dictionaries(AWKWARD.filter(bool), st.lists(AWKWARD, max_size=2), min_size=1))
@example({"a": ["x" * 200_000], "a.mp4": [], "Total": []})
def test_our_own_table_is_read_back_exactly(tmp_path_factory, said):
    events = {id: tuple(Event(0, 1, sentence) for sentence in said[id]) for id in said}
    path = tmp_path_factory.getbasetemp() / "exact.csv"
    write_results([Timeline(id, 9, events[id]) for id in said], path)
    assert read_annotations(path).videos == {id: labels_of(events[id], (), 9) for id in said}
