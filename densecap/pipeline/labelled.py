"""The labelled videos that `train` and `fuse` learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from densecap.errors import InputError
from densecap.features import FeatureSpec, Video
from densecap.formats import Annotations, AnnotationSource, read_annotations
from densecap.formats.labels import overruns
from densecap.pipeline.jobs import Durations
from densecap.pipeline.options import Inputs, Options
from densecap.speech.sources import is_recognised
from densecap.system.console import log, some_of
from densecap.training.data import Labelled, repaired

ABSENT = "Add them to the videos or the features given, under the same names."


class LabelledVideos:
    """Features that must come from video files are extracted once, into `OUTPUT.features`."""

    def __init__(self, options: Options, inputs: Inputs, output: Path) -> None:
        self.store, self.skip_missing = Path(f"{output}.features"), inputs.skip_missing
        if inputs.videos and is_recognised(inputs.speech) and not inputs.features:
            inputs = replace(inputs, features=self.store)
        self.library, self.has_files = options.library(inputs), bool(inputs.videos)
        self.fields = inputs.fields

    def read(self, source: AnnotationSource) -> Annotations:
        return read_annotations(source, Durations(self.library), self.fields)

    def labelled(self, annotations: Annotations, specs: Sequence[FeatureSpec]) -> list[Labelled]:
        """Each usable video of `annotations` with its labels, in the order of their ids."""
        labels = dict(sorted(repaired(annotations).videos.items()))
        if annotations.anonymous and len(self.library.ids) == 1:
            labels = {self.library.ids[0]: next(iter(labels.values()))}
        found, faults, late = [], {}, []
        self._refuse(annotations, {id: ABSENT for id in labels if id not in self.library})
        self._extract(list(labels), specs)
        for id, of_video in labels.items():
            try:
                video = self.library.video(id, of_video.duration)
                self._check(video, specs)
                if of_video.events and overruns(of_video.events, video.duration):
                    late.append(id)
                found.append((video, of_video))
            except InputError as fault:
                faults[id] = str(fault)
        self._refuse(annotations, faults)
        if faults:
            log.warning("Skipping %d videos: %s", len(faults), some_of(list(faults)))
        if late:
            log.warning("Events end well after their video in %s. Check them.", some_of(late))
        return found

    def _extract(self, ids: Sequence[str], specs: Sequence[FeatureSpec]) -> None:
        """A file that fails here fails again, and is reported, when it is checked."""
        specs = [spec for spec in specs if spec.preprocessing]
        if self.has_files and specs:
            videos = (self.library.video(id) for id in ids if id in self.library)
            needed = [video.id for video in videos if not all(map(video.is_stored, specs))]
            if needed:
                self.library.cache(needed, specs, self.store)

    def _check(self, video: Video, specs: Sequence[FeatureSpec]) -> None:
        video.prepare(specs)
        if not specs:  # the model reads the file itself
            next(iter(video.frames([0], size=16)))
        if self.skip_missing:  # NaN shows only when the rows are read, which takes longer
            for spec in specs:
                video.features(spec)

    def _refuse(self, annotations: Annotations, faults: Mapping[str, str]) -> None:
        some_left = len(faults) < len(annotations.videos)
        if faults and not (self.skip_missing and some_left):
            raise InputError(
                f"{len(faults)} of the {len(annotations.videos)} videos in {annotations.source} "
                f"cannot be used ({some_of(list(faults))}). {next(iter(faults.values()))}"
                + " Or go on without them, with `skip_missing`."
                * some_left
            )
