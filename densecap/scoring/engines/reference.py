"""pycocoevalcap, a corpus at a time, as the public evaluators call it. It needs Java."""

import shutil
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor import meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer import ptbtokenizer

from densecap.errors import DensecapError
from densecap.scoring.tally import CAPTION_METRICS, Floats, Ints, Items, Tally, named
from densecap.scoring.tokenizer import one_line
from densecap.system.console import printable, progress

# METEOR cannot read its own numbers in a locale with a decimal comma.
_JAVA = ["java", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]
# Stanford's tokeniser looks across a line break. This line keeps each caption to itself.
_BETWEEN_CAPTIONS = "\nand\n"
_REMEDY = "Leave out `engine='reference'`: the native engine gives the same scores without Java."

Texts = dict[int, list[str]]


class ReferenceEngine:
    def __init__(self) -> None:
        if not shutil.which("java"):
            raise DensecapError(f"The reference engine needs `java` on the path. {_REMEDY}")

    def tokenize(self, captions: Sequence[str]) -> list[str]:
        # pycocoevalcap's wrapper runs the same program, but writes into its install folder.
        jar = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
        program = ["edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
        text = "".join(one_line(caption) + _BETWEEN_CAPTIONS for caption in captions)
        done = subprocess.run(
            [*_JAVA, "-cp", str(jar), *program], input=text.encode(), capture_output=True
        )
        lines = done.stdout.decode().removesuffix("\n").split("\n")[::2]
        if done.returncode or len(lines) < len(captions):
            cause = printable(done.stderr.decode(errors="replace")[:200])
            raise DensecapError(f"Java's tokeniser failed ({cause}). {_REMEDY}")
        dropped = set(ptbtokenizer.PUNCTUATIONS)
        return [
            " ".join(token for token in line.rstrip().split(" ") if token not in dropped)
            for line in lines[: len(captions)]
        ]

    def score_corpora(self, items: Items, corpora: Ints) -> Floats:
        found = np.zeros((len(corpora) - 1, len(CAPTION_METRICS)))
        with progress("Scoring with pycocoevalcap", len(items)) as advance:
            for corpus, (first, last) in enumerate(pairwise(corpora)):
                if first < last:
                    found[corpus] = self._measure(*_texts(items, first, last))[0]
                    advance(int(last - first))
        return found

    def tally_corpus(self, items: Items) -> Tally:
        overall, each = self._measure(*_texts(items, 0, len(items)))
        result = dict(zip(CAPTION_METRICS, map(float, overall), strict=True))
        return Tally(each, lambda rows: named(CAPTION_METRICS, rows), overall=result)

    def meteor(self, items: Items) -> Floats:
        return np.array(self._meteor.compute_score(*_texts(items, 0, len(items)))[1])

    def close(self) -> None:
        if "_meteor" in vars(self):
            self._meteor.close()

    @cached_property
    def _meteor(self) -> "_Meteor":
        return _Meteor()

    def _measure(self, references: Texts, hypotheses: Texts) -> tuple[list[float], Floats]:
        """The scores of the corpus, and a row of them for each item."""
        overall, each = Bleu().compute_score(references, hypotheses, verbose=0)
        found = [scorer.compute_score(references, hypotheses) for scorer in (self._meteor, Rouge())]
        if any(map(any, references.values())):
            found.append(Cider().compute_score(references, hypotheses))
        else:  # it would crash
            found.append((0.0, [0.0] * len(references)))
        corpus, items = zip(*found, strict=True)
        return [*overall, *corpus], np.array([*each, *items]).T


class _Meteor(meteor.Meteor):
    """pycocoevalcap's wrapper, in a fixed locale, and stopped on request."""

    def __init__(self) -> None:
        jar = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
        self.meteor_p = subprocess.Popen(
            [*_JAVA, "-Xmx2G", "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.lock = threading.Lock()

    def compute_score(self, references: Texts, hypotheses: Texts) -> tuple[float, list[float]]:
        try:
            return super().compute_score(references, hypotheses)
        except (OSError, ValueError) as error:
            raise DensecapError(f"Java's METEOR, which needs 2 GB, stopped. {_REMEDY}") from error

    def close(self) -> None:
        with suppress(OSError), self.meteor_p:
            self.meteor_p.kill()

    def __del__(self) -> None:
        """The parent's would wait for ever for the lock that an interrupted call still holds."""


def _texts(items: Items, first: int, last: int) -> tuple[Texts, Texts]:
    """The references and the hypothesis of each item in a run."""
    references, hypotheses = {}, {}
    for item in range(first, last):
        numbers = items.references[items.bounds[item] : items.bounds[item + 1]]
        references[item] = [items.sentences[number] for number in numbers]
        hypotheses[item] = [items.sentences[items.hypotheses[item]]]
    return references, hypotheses
