"""Reading annotations and predictions, and writing results."""

from densecap.formats.annotations import Annotations, warn_of_misfits
from densecap.formats.ids import IdIndex
from densecap.formats.readers import AnnotationSource, StatedDurations, read_annotations
from densecap.formats.readers.names import GivenFields
from densecap.formats.terminal import print_hits, print_results
from densecap.formats.writers import is_clips, needs_pictures, output_paths, write_results

__all__ = [
    "AnnotationSource",
    "Annotations",
    "GivenFields",
    "IdIndex",
    "StatedDurations",
    "is_clips",
    "needs_pictures",
    "output_paths",
    "print_hits",
    "print_results",
    "read_annotations",
    "warn_of_misfits",
    "write_results",
]
