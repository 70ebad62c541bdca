"""Find the events in a video and write a sentence for each. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from densecap.errors import DensecapError, InputError, UsageError
from densecap.version import __version__

if TYPE_CHECKING:
    from densecap.events import Event, Segment
    from densecap.features import extract
    from densecap.pipeline.learning import fuse, train
    from densecap.pipeline.pipeline import Pipeline
    from densecap.pipeline.results import Results
    from densecap.pipeline.verbs import caption, propose
    from densecap.scoring import Comparison, Report, Reward, compare, score

__all__ = [
    "Comparison",
    "DensecapError",
    "Event",
    "InputError",
    "Pipeline",
    "Report",
    "Results",
    "Reward",
    "Segment",
    "UsageError",
    "__version__",
    "caption",
    "compare",
    "extract",
    "fuse",
    "propose",
    "score",
    "train",
]

# Imported on first use, since torch takes seconds and scoring does without it.
_HOMES = {
    "events": ("Event", "Segment"),
    "features": ("extract",),
    "pipeline.learning": ("fuse", "train"),
    "pipeline.pipeline": ("Pipeline",),
    "pipeline.results": ("Results",),
    "pipeline.verbs": ("caption", "propose"),
    "scoring": ("Comparison", "Report", "Reward", "compare", "score"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"densecap.{module}"), name)
    raise AttributeError(f"module 'densecap' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
