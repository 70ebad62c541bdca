import csv

from densecap.events import Event, Timeline
from densecap.formats import output_paths, write_results


def cut(result, clips):
    for path in clips if result.id != "bad" else ():
        path.write_text(result.id)
    return result.id != "bad"


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_lists_exactly_the_clips_that_were_cut(tmp_path):
    results = [
        Timeline("day 1/trip", 9, (Event(0, 2.5, 'A "café".', 0.5), Event(3, 4, "=1+1"))),
        Timeline("bad", 9, (Event(0, 1, "Lost."),)),
        Timeline("../test/" + "é" * 300 + "_train", 9, (Event(0, 1, "Long."),)),
    ]
    *clips, metadata = write_results(results, tmp_path / "clips.mp4", cut=cut)
    assert [metadata] == output_paths(tmp_path / "clips.mp4", ["a"], sentences=True)
    assert sorted((tmp_path / "clips-mp4").iterdir()) == [*clips, metadata]
    rows = table(metadata)
    assert [row["file_name"] for row in rows] == [clip.name for clip in clips]
    assert rows[0] == {
        "file_name": "001-day-1-trip.mp4",
        "sentence": 'A "café".',
        "score": "0.5",
        "source": "day 1/trip",
        "source_start": "0.0",
        "source_end": "2.5",
    }
    assert rows[1]["sentence"] == "'=1+1" and clips[2].name.endswith("é_Train.mp4")


def test_hits_are_numbered_by_rank(tmp_path):
    results = [
        Timeline("a", 9, (Event(5, 6, ""), Event(1, 2, "")), ranks=(1, 3)),
        Timeline("b", 9, (Event(3, 4, ""),), ranks=(2,)),
    ]
    rows = table(write_results(results, tmp_path / "hits.mp4", cut=cut)[-1])
    assert [row["file_name"] for row in rows] == ["001-a.mp4", "002-b.mp4", "003-a.mp4"]
