import gzip
import os
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest

from densecap.scoring.metrics.compiled import kernel, read_sentences
from densecap.scoring.metrics.meteor import lexicon
from densecap.scoring.metrics.meteor.lexicon import open_index
from densecap.scoring.metrics.meteor.matching import find_spans

ENTRIES = [("big", "very large"), ("tiny", "small"), ("big", "huge"), ("big", "vast")]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.gz"
    path.write_bytes(gzip.compress("".join(f"0.5\n{a}\n{b}\n" for a, b in ENTRIES).encode()))
    return path


def check(index):
    """The paraphrases of "big" that occur come in the table's order."""
    spans = find_spans(read_sentences(["big", "huge very large"]), index)
    place = dict(zip(spans.phrases, zip(spans.starts, spans.lengths, strict=True), strict=True))
    start, end = spans.target_bounds[spans.phrases[0] :][:2]
    assert [place[target] for target in spans.targets[start:end]] == [(1, 2), (0, 1)]


def files_in(folder):
    return list((folder / "meteor").iterdir())


def test_the_index_is_built_once(table, tmp_path, monkeypatch):
    monkeypatch.setattr(lexicon, "_BLOCK_BYTES", 5)  # blocks that end inside entries
    check(open_index(table, tmp_path))
    monkeypatch.delattr(lexicon, "_build")
    check(open_index(table, tmp_path))


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:8], lambda b: b[:-4], lambda b: b[:99] + bytes(len(b) - 99)],
)
def test_a_damaged_index_is_built_again(table, tmp_path, damage):
    open_index(table, tmp_path)
    (path,) = files_in(tmp_path)
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    check(open_index(table, tmp_path))
    assert path.read_bytes() == whole


def test_many_can_build_at_once(table, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        for index in pool.map(open_index, [table] * 8, [tmp_path] * 8):
            check(index)
    assert len(files_in(tmp_path)) == 1


def test_what_a_killed_build_left_is_cleared_once_it_is_old(table, tmp_path):
    (tmp_path / "meteor").mkdir()
    old, fresh = (tmp_path / "meteor" / f".{name}.part" for name in ("old", "fresh"))
    old.touch()
    fresh.touch()
    os.utime(old, (0, 0))
    check(open_index(table, tmp_path))
    assert (old.exists(), fresh.exists()) == (False, True)


def test_a_folder_that_cannot_be_written_only_costs_time(table, caplog):
    check(open_index(table, table / "under a file"))
    assert "DENSECAP_CACHE" in caplog.text


def test_kernels_run_where_numba_can_keep_nothing(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert kernel(lambda number: number + 1)(1) == 2
