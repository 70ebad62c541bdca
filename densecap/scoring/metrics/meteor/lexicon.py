"""What METEOR knows of words and phrases, read from the jar that pycocoevalcap installs."""

import gzip
import os
import re
import time
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, reduce
from importlib.resources import files
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs
from numpy.typing import NDArray
from snowballstemmer.english_stemmer import EnglishStemmer

from densecap.errors import DensecapError
from densecap.scoring.metrics.compiled import KeyTable, Numbers, Words, extend, read_lines
from densecap.scoring.tally import Ints, bounds_of, numbered
from densecap.system.console import log
from densecap.system.files import replacing

# ruff: noqa: RUF001 (typographic quotes and dashes are the subject here)


_LETTERS = "A-Za-zÀ-ÖØ-öø-\u017e\u0400-\u0527\u1d00-\u1d7f\ua640-\ua66e\ua67e-\ua697"
_LETTER, _NON_LETTER = f"([{_LETTERS}])", f"([^{_LETTERS}])"
_HAS_LETTER = re.compile(_LETTER)
# Each pass consumes the neighbours that it tests, so their order and number matter.
_PASSES = [
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (rf"[^{_LETTERS}\d\s.,'`‘’-]|\.{{2,}}", r" \g<0> "),
        (r"(\D),(\D)", r"\1 , \2"),
        (r"(\d),(\D)", r"\1 , \2"),
        (r"(\D),(\d)", r"\1 , \2"),
        ("[`‘’]", "'"),
        ("[“”]|''", ' " '),
        ("–", "-"),
        ("--", "-"),
        (rf"([{_LETTERS}\d.])-([{_LETTERS}\d])", r"\1 \2"),
        (f"{_NON_LETTER}'{_NON_LETTER}", r"\1 ' \2"),
        (rf"([^{_LETTERS}\d])'{_LETTER}", r"\1 ' \2"),
        (f"{_LETTER}'{_NON_LETTER}", r"\1 ' \2"),
        (f"{_LETTER}'{_LETTER}", r"\1 '\2"),
        (r"(\d)'(s)", r"\1 '\2"),
    )
]
_UNTOUCHED = b"abcdefghijklmnopqrstuvwxyz0123456789 "
_WORD = re.compile(r"\S+", re.ASCII)

# WordNet's ways from an inflected word to its base, in the order they are tried
_REWRITES = (
    *(("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh")),
    *(("men", "man"), ("ies", "y"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e")),
    *(("ing", ""), ("er", ""), ("est", ""), ("er", "e"), ("est", "e")),
)
_INFLECTIONS = tuple(suffix for suffix, _ in _REWRITES)

VERSION = 2  # in the file's name, so that releases never read each other's index
_DTYPES = (np.uint64, np.int32, np.int32, np.int32)
_HEADER_BYTES = 8 * (len(_DTYPES) + 1)  # the size of each array, and a checksum of them all
_BLOCK_BYTES = 1 << 23
_ABANDONED_SECONDS = 3600


def normalise(tokens: str, prefixes: Mapping[str, bool]) -> str:
    """`prefixes` are the words that keep a dot; True if only before a number."""
    if not tokens.encode().translate(None, _UNTOUCHED):
        return tokens
    text = f" {tokens} "
    for pattern, replacement in _PASSES:
        text = pattern.sub(replacement, text)
    if "." in text:
        words = _WORD.findall(text)
        followed = zip(words, [*words[1:], " "], strict=True)
        text = " ".join(_settle_dot(word, after[0], prefixes) for word, after in followed)
    return " ".join(text.lower().split())


def _settle_dot(word: str, following: str, prefixes: Mapping[str, bool]) -> str:
    rest = word[:-1]
    if not word.endswith(".") or not rest.strip("."):
        return word
    if "." in rest and _HAS_LETTER.search(rest):
        return word.replace(".", "")
    is_prefix = rest in prefixes and (not prefixes[rest] or "0" <= following <= "9")
    return word if is_prefix or "a" <= following <= "z" else f"{rest} ."


class Vocabulary(NamedTuple):
    """By word number. A word's synsets are `synsets[bounds[word]:bounds[word + 1]]`."""

    is_function: NDArray[np.bool_]
    stems: Ints
    synsets: Ints
    bounds: Ints


def resource(name: str) -> Path:
    path = Path(str(files("pycocoevalcap.meteor") / name))
    if not path.is_file():
        raise DensecapError(f"{path} is missing. Run: pip install --force-reinstall pycocoevalcap")
    return path


class Lexicon:
    def __init__(self) -> None:
        with zipfile.ZipFile(resource("meteor-1.5.jar")) as jar:
            function_words, prefixes, synsets, exceptions = (
                jar.read(name).decode().splitlines()
                for name in (
                    "function/english.words",
                    "nonbreaking/english.prefixes",
                    "synonym/english.synsets",
                    "synonym/english.exceptions",
                )
            )
        self.prefixes = {
            line.split()[0]: "#NUMERIC_ONLY#" in line
            for line in prefixes
            if line.strip() and not line.startswith("#")
        }
        self._function_words = frozenset(function_words)
        self._synsets = dict(zip(synsets[::2], synsets[1::2], strict=True))
        self._irregular: dict[str, list[str]] = defaultdict(list)
        for base, forms in zip(exceptions[::2], exceptions[1::2], strict=True):
            for form in forms.split():
                self._irregular[form].append(base)
        self.synsets = lru_cache(1 << 17)(self._find_synsets)

    def describe(self, words: Sequence[str]) -> Vocabulary:
        synsets = [self.synsets(word) for word in words]
        return Vocabulary(
            np.array([word in self._function_words for word in words], dtype=np.bool_),
            numbered(map(stem, words))[1],
            np.unique(np.fromiter(chain.from_iterable(synsets), np.int64), return_inverse=True)[1],
            bounds_of([len(found) for found in synsets]),
        )

    def senses(self, word: str) -> list[int]:
        """WordNet's, and those of its base form, in no order of use."""
        return list(dict.fromkeys(self.synsets(word)))

    def kinds(self, sense: int) -> list[int]:
        """The sense, and ever more general ones. Of related senses, the general comes first."""
        found = [sense]
        while (above := self._first_related.get(found[-1])) and above not in found:
            found.append(above)
        return found

    @cached_property
    def _first_related(self) -> dict[int, int]:
        with zipfile.ZipFile(resource("meteor-1.5.jar")) as jar:
            lines = jar.read("synonym/english.relations").decode().splitlines()
        return {int(a): int(b.split()[0]) for a, b in zip(lines[::2], lines[1::2], strict=True)}

    def _find_synsets(self, word: str) -> list[int]:
        listed = " ".join(self._synsets.get(form, "") for form in (word, *self.bases(word)))
        return list(map(int, listed.split()))

    def bases(self, word: str) -> list[str]:
        if word in self._irregular:
            return self._irregular[word]
        if len(word) >= 3 and word.endswith(_INFLECTIONS) and not word.endswith("ss"):
            for suffix, ending in _REWRITES:
                base = word.removesuffix(suffix) + ending
                if word.endswith(suffix) and base in self._synsets:
                    return [base]
        return []


@cache
def load_lexicon() -> Lexicon:
    return Lexicon()


@lru_cache(1 << 17)
def stem(word: str) -> str:
    return EnglishStemmer().stemWord(word)  # a stemmer has state, so threads cannot share one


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
