"""What the compiled metrics share: kernels, and words and phrases as 64-bit keys.

A kernel calls only kernels of its own file, because numba's cache watches only that file.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from densecap.errors import InputError
from densecap.scoring.tally import Ints

Result = TypeVar("Result")

# In a kernel, `int` keeps a narrow type narrow, and a bare constant compiles its callee twice.
int64 = cast(Callable[[Any], int], np.int64)

Keys = NDArray[np.uint64]
Numbers = NDArray[np.int32]

MAX_WORDS = 50_000
ABSENT = -1
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_SPACE, _NEWLINE = b" \n"


def kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile on first use, and keep the machine code if there is a folder to keep it in."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        return numba.njit(**options)(function)


def in_blocks(work: Callable[[slice], None], count: int, size: int) -> None:
    """Do `count` jobs in blocks, on threads that end with the call, so that forking stays safe."""
    blocks = [slice(start, start + size) for start in range(0, count, size)]
    pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    try:
        list(pool.map(work, blocks) if len(blocks) > 1 else map(work, blocks))
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Words:
    """Lines of words. Line k is `keys[bounds[k]:bounds[k + 1]]`."""

    text: bytes
    keys: Keys
    bounds: Ints
    offsets: NDArray[np.uint32]  # of each word in `text`

    def spell(self, places: Ints) -> list[str]:
        ends = np.append(self.offsets, len(self.text))[places + 1]
        spans = zip(self.offsets[places].tolist(), ends.tolist(), strict=True)
        return [self.text[start:end].rstrip(b" \n").decode() for start, end in spans]


def read_lines(text: bytes) -> Words:
    """The words of lines that each end with a newline."""
    keys = np.empty(len(text) // 2, np.uint64)
    offsets = np.empty(len(keys), np.uint32)
    bounds = np.zeros(text.count(b"\n") + 1, np.int64)
    _hash_words(np.frombuffer(text, np.uint8), keys, offsets, bounds)
    return Words(text, keys[: bounds[-1]], bounds, offsets[: bounds[-1]])


def read_sentences(sentences: Sequence[str]) -> Words:
    words = read_lines("\n".join([*sentences, ""]).encode())
    lengths = np.diff(words.bounds)
    if lengths.max(initial=0) > MAX_WORDS:
        raise InputError(
            f"The caption that begins '{sentences[int(lengths.argmax())][:40]}' has "
            f"{lengths.max():,} words, over the limit of {MAX_WORDS:,}. Shorten or split it."
        )
    return words


def extend(phrases: Keys, words: Keys) -> Keys:
    """The key of each phrase followed by one more word."""
    return (phrases ^ (phrases >> _HALF)) * _ODD + words


@dataclass
class KeyTable:
    """Numbers keys from 0 in the order they come: an open-addressing hash table."""

    keys: Keys = field(default_factory=lambda: np.empty(0, np.uint64))  # by number
    slots: Numbers = field(default_factory=lambda: np.full(1, ABSENT, np.int32))

    def __len__(self) -> int:
        return len(self.keys)

    def add(self, keys: Keys) -> Numbers:
        numbers = np.empty(len(keys), np.int32)
        count, done, known = len(self), 0, self.keys
        while done < len(keys):
            if count == len(known):
                known = self._grow(known)
            added, count = _add(self.slots, known, count, keys[done:], numbers[done:])
            done += added
        self.keys = known[:count]
        return numbers

    def find(self, keys: Keys) -> Numbers:
        """The number of each key, or ABSENT."""
        numbers = np.empty(len(keys), np.int32)
        _find(self.slots, self.keys, keys, numbers)
        return numbers

    def _grow(self, keys: Keys) -> Keys:
        """Give `keys` room to grow, while at most half of the slots fill."""
        if 2 * len(keys) + 1 >= len(self.slots):
            self.slots = np.full(max(4 * len(self.slots), 1 << 14), ABSENT, np.int32)
            roomy = np.empty(len(self.slots) // 2, np.uint64)
            _add(self.slots, roomy, 0, keys, np.empty(len(keys), np.int32))
            return roomy
        return np.concatenate([keys, np.empty(len(self.slots) // 2 - len(keys), np.uint64)])


@kernel
def _hash_words(text: np.ndarray, keys: Keys, offsets: np.ndarray, bounds: Ints) -> None:
    count = line = start = 0
    key = _ODD
    for place in range(len(text)):
        byte = text[place]
        if byte != _SPACE and byte != _NEWLINE:
            key = (key ^ np.uint64(byte)) * _ODD
            key ^= key >> _HALF
            continue
        if place > start:
            keys[count], offsets[count] = key, start
            count += 1
        key, start = _ODD, place + 1
        if byte == _NEWLINE:
            line += 1
            bounds[line] = count


@kernel
def _add(slots: Numbers, known: Keys, count: int, keys: Keys, numbers: Numbers) -> tuple[int, int]:
    """Add keys until `known` is full. Give how many were taken, and how many are known."""
    mask = len(slots) - 1
    for place in range(len(keys)):
        if count == len(known):
            return place, count
        slot = np.int64(keys[place] >> _HALF) & mask
        while slots[slot] != ABSENT and known[slots[slot]] != keys[place]:
            slot = (slot + 1) & mask
        if slots[slot] == ABSENT:
            slots[slot], known[count] = count, keys[place]
            count += 1
        numbers[place] = slots[slot]
    return len(keys), count


@kernel
def _find(slots: Numbers, known: Keys, keys: Keys, numbers: Numbers) -> None:
    mask = len(slots) - 1
    for place in range(len(keys)):
        slot = np.int64(keys[place] >> _HALF) & mask
        while slots[slot] != ABSENT and known[slots[slot]] != keys[place]:
            slot = (slot + 1) & mask
        numbers[place] = slots[slot]
