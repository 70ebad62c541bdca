"""Reading annotations and predictions, and writing results."""

from densecap.formats.ids import IdIndex
from densecap.formats.labels import Annotations, VideoLabels
from densecap.formats.readers import AnnotationSource, read_annotations
from densecap.formats.results import VideoResult

__all__ = [
    "AnnotationSource",
    "Annotations",
    "IdIndex",
    "VideoLabels",
    "VideoResult",
    "read_annotations",
]
