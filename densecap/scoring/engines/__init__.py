"""Two ways to compute the caption metrics. Each is imported only when sentences are scored."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Protocol

from densecap.scoring.tally import Floats, Ints, Items, Tally


class Engine(Protocol):
    def tokenize(self, captions: Sequence[str]) -> list[str]:
        """The tokens of each caption, joined by spaces."""

    def score_corpora(self, items: Items, corpora: Ints) -> Floats:
        """A row of CAPTION_METRICS for each run of items, scored as a corpus; zeros if empty."""

    def tally_corpus(self, items: Items) -> Tally:
        """All items as one corpus, with a row for each."""

    def meteor(self, items: Items) -> Floats:
        """The METEOR of each item."""


@contextmanager
def open_engine(name: str) -> Iterator[Engine]:
    if name == "native":
        from densecap.scoring.engines.native import NativeEngine

        yield NativeEngine()
    else:
        from densecap.scoring.engines.reference import ReferenceEngine

        with closing(ReferenceEngine()) as engine:
            yield engine
