"""`caption` and `propose` in one call, for when the models need not stay loaded."""

from inspect import signature
from typing import Any

from densecap.pipeline.arguments import Paths
from densecap.pipeline.pipeline import Pipeline


def caption(videos: Paths = (), **options: Any) -> Any:
    """Find the events and write a sentence for each.

    Takes the keywords of `Pipeline` and of `Pipeline.caption`, and returns what that does: a list
    of `Event` for one video file, `Results` for a folder or a list.
    """
    return _pipeline(options).caption(videos, **options)


def propose(videos: Paths = (), **options: Any) -> Any:
    """Find the events, without sentences.

    Takes the keywords of `Pipeline` and of `Pipeline.propose`, and returns what that does: a list
    of `Segment` for one video file, `Results` for a folder or a list.
    """
    return _pipeline(options).propose(videos, **options)


def _pipeline(options: dict[str, Any]) -> Pipeline:
    """Takes its own keywords out of `options`."""
    own = signature(Pipeline).parameters.keys() & options.keys()
    return Pipeline(**{name: options.pop(name) for name in own})
