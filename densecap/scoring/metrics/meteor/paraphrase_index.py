"""METEOR's five million paraphrases as arrays, built once and kept in the user's cache folder."""

import gzip
import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, reduce
from itertools import accumulate
from pathlib import Path

import numpy as np
import platformdirs

from densecap.errors import DensecapError
from densecap.scoring.metrics.keys import KeyTable, Numbers, Words, extend, read_lines
from densecap.scoring.metrics.meteor.lexicon import resource
from densecap.scoring.ragged import bounds_of
from densecap.system.console import log
from densecap.system.files import replacing

VERSION = 2  # in the file's name, so that releases never read each other's index
_DTYPES = (np.uint64, np.int32, np.int32, np.int32)
_HEADER_BYTES = 8 * (len(_DTYPES) + 1)  # the size of each array, and a checksum of them all
_BLOCK_BYTES = 1 << 23
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class ParaphraseIndex:
    """The paraphrases of phrase p are `targets[bounds[p]:bounds[p + 1]]`, in the table's order."""

    phrases: KeyTable  # every phrase and every beginning of one, so that a search can stop early
    targets: Numbers
    bounds: Numbers


@cache
def paraphrase_index() -> ParaphraseIndex:
    folder = os.environ.get("DENSECAP_CACHE") or platformdirs.user_cache_path("densecap")
    return open_index(resource("data/paraphrase-en.gz"), Path(folder))


def open_index(table: Path, folder: Path) -> ParaphraseIndex:
    path = folder / "meteor" / f"paraphrases-{table.stat().st_size}-v{VERSION}.bin"
    with suppress(OSError, ValueError):  # absent or damaged
        return _load(path)
    log.info("Indexing METEOR's paraphrases, which takes a few seconds, once.")
    index = _build(table)
    try:
        _save(index, path)
    except DensecapError:
        log.warning(
            "Cannot keep METEOR's index in %s, so each run builds it again. "
            "Set DENSECAP_CACHE to a folder that can be written.",
            folder,
        )
    return index


def _build(table: Path) -> ParaphraseIndex:
    phrases = KeyTable()
    entries = np.concatenate([_number_entries(lines, phrases) for lines in _read(table)])
    sources, targets = entries.T
    bounds = bounds_of(np.bincount(sources, minlength=len(phrases))).astype(np.int32)
    return ParaphraseIndex(phrases, targets[np.argsort(sources, kind="stable")], bounds)


def _read(table: Path) -> Iterator[Words]:
    """Blocks of whole entries, three lines each: a probability, a source and a target."""
    with gzip.open(table) as stream:
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            block += b"".join(stream.readline() for _ in range(-block.count(b"\n") % 3))
            yield read_lines(block)


def _number_entries(lines: Words, phrases: KeyTable) -> Numbers:
    """Add the phrases to the table, word by word, and give each entry's source and target."""
    places = lines.bounds[:-1].reshape(-1, 3)[:, 1:].ravel()
    ends = lines.bounds[1:].reshape(-1, 3)[:, 1:].ravel()
    numbers = np.empty(len(places), np.int32)
    growing, keys = np.arange(len(places)), lines.keys[places]
    while len(growing):
        numbers[growing] = phrases.add(keys)
        longer = places + 1 < ends[growing]
        growing, places = growing[longer], places[longer] + 1
        keys = extend(keys[longer], lines.keys[places])
    return numbers.reshape(-1, 2)


def _save(index: ParaphraseIndex, path: Path) -> None:
    arrays = index.phrases.keys, index.phrases.slots, index.targets, index.bounds
    with suppress(OSError):
        for part in path.parent.glob(".*.part"):  # left by a process that was killed
            if time.time() - part.stat().st_mtime > _ABANDONED_SECONDS:
                part.unlink()
    header = np.array([*(array.nbytes for array in arrays), _checksum(arrays)], np.int64)
    with replacing(path) as temporary, temporary.open("wb") as stream:
        for array in (header, *arrays):
            stream.write(array.data)


def _checksum(arrays: Iterable[np.ndarray]) -> int:
    return reduce(lambda so_far, array: zlib.crc32(array.data, so_far), arrays, 0)


def _load(path: Path) -> ParaphraseIndex:
    # Copy-on-write, because numba would compile each kernel again for read-only arrays.
    data = np.asarray(np.memmap(path, np.uint8, mode="c"))
    *sizes, checksum = data[:_HEADER_BYTES].view(np.int64).tolist()
    parts = np.split(data[_HEADER_BYTES:], list(accumulate(sizes[:-1])))
    if list(map(len, parts)) != sizes or not all(sizes) or _checksum(parts) != checksum:
        raise ValueError("the index is damaged")  # and the kernels check no bounds
    keys, slots, targets, bounds = map(np.ndarray.view, parts, _DTYPES)
    return ParaphraseIndex(KeyTable(keys, slots), targets, bounds)
