"""Reading annotations and predictions, and writing results."""

from densecap.formats.ids import IdIndex
from densecap.formats.labels import Annotations, VideoLabels
from densecap.formats.readers import AnnotationSource, read_annotations
from densecap.formats.results import VideoResult
from densecap.formats.terminal import print_results
from densecap.formats.writers import needs_pictures, output_paths, write_results

__all__ = [
    "AnnotationSource",
    "Annotations",
    "IdIndex",
    "VideoLabels",
    "VideoResult",
    "needs_pictures",
    "output_paths",
    "print_results",
    "read_annotations",
    "write_results",
]
