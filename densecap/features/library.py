"""The videos of one run: files, stores, and the backbones that turn one into the other."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from densecap.errors import InputError, UsageError, unknown
from densecap.features.backbones import backbone_for, encoder, load_backbone
from densecap.features.change import CHANGE
from densecap.features.computing import Encoder
from densecap.features.entries import Shelf
from densecap.features.filling import Filled, fill
from densecap.features.foreign import foreign_shelves
from densecap.features.spec import FeatureSpec
from densecap.features.speech import SPEECH
from densecap.features.store import Store
from densecap.features.video import Video
from densecap.formats import GivenFields
from densecap.formats.ids import IdIndex
from densecap.registry import DEFAULT_BACKBONE
from densecap.speech import Speech, open_speech
from densecap.speech.sources import is_recognised
from densecap.system.devices import Compute, choose_compute
from densecap.system.files import PathLike, Paths, listed
from densecap.video import VideoFile, find_videos

DEFAULT_STREAMS = ("frame", "flow")


class VideoLibrary:
    """`videos` are files and folders; `stores` are ours or other people's."""

    def __init__(
        self,
        videos: Paths = (),
        stores: Paths = (),
        *,
        speech: Paths | None = None,
        fields: GivenFields = None,
        backbones: str | Iterable[str] = (),
        compute: Compute | None = None,
        fps: float | None = None,
    ) -> None:
        self._files = find_videos(listed(videos), fps, sounds=bool(speech))
        self._index = IdIndex(self._files)
        self._backbones = [os.fspath(name) for name in listed(backbones)]
        self._compute = compute or choose_compute()
        self._fps = fps
        folders = [Path(store) for store in listed(stores)]
        self.speech: Speech | None = None
        if speech:
            ours = [folder for folder in folders if not folder.is_file()]
            self.speech = open_speech(speech, list(self._files), ours, fields, self._compute)
        if self._files and is_recognised(speech):  # a new store is made for the transcripts
            folders = [folder for folder in folders if folder.is_file() or any(folder.glob("*"))]
        self.shelves = [shelf for folder in folders for shelf in _open(folder)]
        spoken = self.speech.ids if self.speech and not self._files and not self.shelves else ()
        self._spoken, self._spoken_index = tuple(spoken), IdIndex(spoken)
        if speech and not self.ids:
            raise UsageError(f"`speech='{speech}'` reads videos or sound files. Name them.")

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """Those of the files or, if none were named, of the stores, or else of the transcripts."""
        if self._files:
            return tuple(self._files)
        ids = list(self._spoken)
        for shelf in self.shelves:
            known = IdIndex(ids)
            ids += [id for id in shelf.entries if known.find(id) is None]
        return tuple(sorted(ids))

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self._files.values())

    def __contains__(self, id: str) -> bool:
        indexes = [self._index, self._spoken_index, *(shelf.index for shelf in self.shelves)]
        return any(index.find(id) is not None for index in indexes)

    def video(self, id: str, duration: float | None = None) -> Video:
        """A new `Video` that bears `id` as spelt here. `duration` times rows that have no times."""
        if id not in self:
            raise InputError(
                f"{id} is in none of the videos and stores given. Add its file or its features."
            )
        found = self._index.find(id)
        return Video(id, None if found is None else self._file(found), self, duration)

    def spec(self, stream: str) -> FeatureSpec:
        """The stream as the backbones named give it, or else the stores, or else the default."""
        for own in CHANGE, SPEECH:
            if stream == own.stream:
                return own
        if named := [spec for spec in self.named_specs() if spec.stream == stream]:
            return named[0]
        stored = [spec for spec in self._stored_specs() if spec.stream == stream]
        usual = [spec for spec in stored if str(spec.source).partition("@")[0] == DEFAULT_BACKBONE]
        if len(stored) == 1 or usual:
            return (usual or stored)[0]
        if stored:
            raise UsageError(
                f"The stores hold several {stream} streams: {', '.join(map(str, stored))}. Choose "
                "with `backbones`, or give `features` the folder of one."
            )
        if stream in DEFAULT_STREAMS and (self._files or not self.shelves):
            return load_backbone(DEFAULT_BACKBONE).spec(stream)
        if stream == "motion":
            raise UsageError(
                "There is no motion stream. Name a video network, such as "
                "`backbones='resnext101-3d=FILE'`, or give `features` a store that has one."
            )
        known = [spec.stream for spec in [*self.named_specs(), *self._stored_specs()]]
        known += (*DEFAULT_STREAMS, CHANGE.stream) if self._files else ()
        raise unknown("stream", stream, dict.fromkeys(known))

    def named_specs(self) -> list[FeatureSpec]:
        """All that the backbones named give. Those made for one stream come first."""
        backbones = sorted(map(load_backbone, self._backbones), key=lambda one: len(one.streams))
        return list(dict.fromkeys(one.spec(name) for one in backbones for name in one.streams))

    def default_stream(self) -> str:
        """Pictures before motion, and what is named or stored before what must be computed."""
        streams = [spec.stream for spec in [*self.named_specs(), *self._stored_specs()]]
        seen = [stream for stream in streams if stream not in ("flow", SPEECH.stream)]
        if seen:
            return "frame" if "frame" in seen else seen[0]
        if self._files:
            return "frame"
        return SPEECH.stream if self._spoken else min(streams, default="frame")

    def default_spec(self) -> FeatureSpec:
        return self.spec(self.default_stream())

    def encoder(self, spec: FeatureSpec) -> Encoder:
        assert spec.preprocessing
        if spec == CHANGE:  # its inputs are its rows
            return Encoder(
                spec.preprocessing,
                np.asarray,
                batch_size=64,
                on_cpu=self._compute.device.type == "cpu",
            )
        network = backbone_for(spec, self._backbones).network
        return encoder(network, spec.preprocessing, self._compute)

    def cache(self, ids: Iterable[str], specs: Iterable[FeatureSpec], store: PathLike) -> Filled:
        """Compute into `store` what it lacks for the files among `ids`, and read it from now on.

        Under torchrun each process does its share, and all return when all are done.
        """
        target = Store(Path(store))
        target.check_writable()
        computable = [spec for spec in specs if spec.preprocessing]
        files = self.files(ids) if computable else {}
        precision = str(self._compute.dtype).removeprefix("torch.")
        filled = fill(target, files, computable, self.encoder, precision)
        self.shelves[:0] = target.shelves()
        return filled

    def files(self, ids: Iterable[str]) -> dict[str, VideoFile]:
        """Those with pictures."""
        found = (id for id in map(self._index.find, ids) if id is not None)
        return {id: self._file(id) for id in found if self._is_filmed(id)}

    def _is_filmed(self, id: str) -> bool:
        """A file that cannot be opened counts, so that its fault is reported."""
        with suppress(InputError):
            return self.video(id).file is not None
        return True

    def _file(self, id: str) -> VideoFile:
        return VideoFile(self._files[id], self._fps)

    def _stored_specs(self) -> list[FeatureSpec]:
        return list(dict.fromkeys(shelf.spec for shelf in self.shelves if shelf.spec != CHANGE))


def _open(path: Path) -> list[Shelf]:
    if not path.exists():
        raise InputError(f"There is no store at {path}. Check the path, or make it with extract.")
    shelves = Store(path).shelves() if path.is_dir() else []
    if shelves or Store(path).has_only_transcripts():
        return shelves
    shelves = foreign_shelves(path)
    if not shelves:
        raise InputError(
            f"{path} holds no features. Name a folder that extract wrote, an HDF5 file, or a "
            "folder of .npy, .npz or .csv files."
        )
    return shelves
