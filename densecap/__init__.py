"""Find the events in a video and write a sentence for each. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from densecap.errors import DensecapError, InputError, UsageError

if TYPE_CHECKING:
    from densecap.api import Pipeline, caption, chapters, extract, propose
    from densecap.captioners.base import Captioner
    from densecap.converting import convert, read, write
    from densecap.events import Event, Hit, Results, Segment
    from densecap.features import Video
    from densecap.learning import fuse, train
    from densecap.proposals import Proposer
    from densecap.scoring import Comparison, Report, Reward, compare, score
    from densecap.searching import search

__version__ = "0.2.0"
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
    "convert",
    "extract",
    "fuse",
    "propose",
    "read",
    "score",
    "search",
    "train",
    "write",
]

# Imported on first use, since torch takes seconds and scoring does without it.
_HOMES = {
    "api": ("Pipeline", "caption", "chapters", "extract", "propose"),
    "captioners.base": ("Captioner",),
    "converting": ("convert", "read", "write"),
    "events": ("Event", "Hit", "Results", "Segment"),
    "features": ("Video",),
    "learning": ("fuse", "train"),
    "proposals": ("Proposer",),
    "scoring": ("Comparison", "Report", "Reward", "compare", "score"),
    "searching": ("search",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"densecap.{module}"), name)
    raise AttributeError(f"module 'densecap' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
