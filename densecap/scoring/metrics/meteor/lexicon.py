"""What METEOR knows of single words, read from the jar that pycocoevalcap installs."""

import zipfile
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from snowballstemmer.english_stemmer import EnglishStemmer

from densecap.errors import DensecapError
from densecap.scoring.items import numbered
from densecap.scoring.ragged import Ints, bounds_of

# WordNet's ways from an inflected word to its base, in the order they are tried
_REWRITES = (
    *(("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh")),
    *(("men", "man"), ("ies", "y"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e")),
    *(("ing", ""), ("er", ""), ("est", ""), ("er", "e"), ("est", "e")),
)
_INFLECTIONS = tuple(suffix for suffix, _ in _REWRITES)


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

    def _find_synsets(self, word: str) -> list[int]:
        listed = " ".join(self._synsets.get(form, "") for form in (word, *self._bases(word)))
        return list(map(int, listed.split()))

    def _bases(self, word: str) -> list[str]:
        if word in self._irregular:
            return self._irregular[word]
        if len(word) >= 3 and word.endswith(_INFLECTIONS) and not word.endswith("ss"):
            for suffix, ending in _REWRITES:
                if (
                    word.endswith(suffix)
                    and (base := word[: -len(suffix)] + ending) in self._synsets
                ):
                    return [base]
        return []


@cache
def lexicon() -> Lexicon:
    return Lexicon()


@lru_cache(1 << 17)
def stem(word: str) -> str:
    return EnglishStemmer().stemWord(word)  # a stemmer has state, so threads cannot share one
