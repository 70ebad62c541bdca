"""Find the events in a video and write a sentence for each. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from densecap.errors import DensecapError, InputError, UsageError
from densecap.version import __version__

if TYPE_CHECKING:
    from densecap.captioners.base import Captioner
    from densecap.events import Event, Segment
    from densecap.features import Video, extract
    from densecap.pipeline.chaptering import chapters
    from densecap.pipeline.learning import fuse, train
    from densecap.pipeline.results import Results
    from densecap.pipeline.searching import search
    from densecap.pipeline.verbs import Pipeline, caption, propose
    from densecap.proposals import Proposer
    from densecap.retrieval import Hit
    from densecap.scoring import Comparison, Report, Reward, compare, score

__all__ = [
    "Captioner",
    "Comparison",
    "DensecapError",
    "Event",
    "Hit",
    "InputError",
    "Pipeline",
    "Proposer",
    "Report",
    "Results",
    "Reward",
    "Segment",
    "UsageError",
    "Video",
    "__version__",
    "caption",
    "chapters",
    "compare",
    "extract",
    "fuse",
    "propose",
    "score",
    "search",
    "train",
]

# Imported on first use, since torch takes seconds and scoring does without it.
_HOMES = {
    "captioners.base": ("Captioner",),
    "events": ("Event", "Segment"),
    "features": ("Video", "extract"),
    "pipeline.chaptering": ("chapters",),
    "pipeline.learning": ("fuse", "train"),
    "pipeline.results": ("Results",),
    "pipeline.searching": ("search",),
    "pipeline.verbs": ("Pipeline", "caption", "propose"),
    "proposals": ("Proposer",),
    "retrieval": ("Hit",),
    "scoring": ("Comparison", "Report", "Reward", "compare", "score"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"densecap.{module}"), name)
    raise AttributeError(f"module 'densecap' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
