"""The videos of one run: files, stores, and the backbones that turn one into the other."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from densecap.errors import InputError, UsageError, unknown
from densecap.features.backbones import backbone_for, encoder, load_backbone
from densecap.features.backbones.siglip import SIGLIP
from densecap.features.computing import Encoder
from densecap.features.foreign import foreign_streams
from densecap.features.rows import SPEC_FILE, StoredStream, own_streams
from densecap.features.spec import FeatureSpec
from densecap.features.streams import OF_PIXELS, SPEECH
from densecap.features.video import Video
from densecap.formats import GivenFields
from densecap.formats.ids import IdIndex
from densecap.registry import DEFAULT_BACKBONE
from densecap.store import TRANSCRIPTS, Store
from densecap.system.devices import Compute, choose_compute
from densecap.system.files import Paths, listed
from densecap.text import Speech, open_speech
from densecap.text.sources import Hearing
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
        exact: bool = False,
        screen: bool = False,
        hearing: Hearing | None = None,
    ) -> None:
        self._files = find_videos(listed(videos), fps, sounds=bool(speech))
        self._index = IdIndex(self._files)
        self._backbones = [os.fspath(name) for name in listed(backbones)]
        self._compute, self._fps = compute or choose_compute(), fps
        self.exact = exact  # rows that were stored in another precision are computed anew
        self.overwrite = False  # a namesake's rows may be replaced
        self.store: Store | None = None  # keeps what is computed
        self.progress: Store | None = None  # keeps text, where there is no such store
        self.screen = screen
        self._folders = [Path(store) for store in listed(stores)]
        self.speech: Speech | None = None
        if speech:
            self.speech = open_speech(
                speech, list(self._files), fields, self._compute, hearing or Hearing()
            )
            self.speech.stores = [Store(folder) for folder in self._folders if folder.is_dir()]
        if self._folders and (self._files or self._spoken.ids) and _may_keep(self._folders[0]):
            self.keep_in(self._folders[0])
        self.read_stores()
        if speech and not self.ids:
            raise UsageError(f"`speech='{speech}'` reads videos or sound files. Name them.")

    def keep_in(self, folder: Path) -> None:
        """From now on, what is computed is added to this store, which is made if need be."""
        if folder.is_dir() and not own_streams(folder) and foreign_streams(folder):
            raise UsageError(f"{folder} holds other programs' features. Name a new folder.")
        self.store = Store(folder)
        self.store.open()
        self._folders = list(dict.fromkeys([folder, *self._folders]))
        if self.speech:
            self.speech.keep_in(self.store)
        self.read_stores()

    def keep_unfinished_in(self, store: Store | None) -> None:
        """Recognised speech goes there too, unless there is a store of features."""
        self.progress = store
        if store and self.speech:
            self.speech.keep_in(store)

    @property
    def stores(self) -> list[Store]:
        return [*map(Store, self._folders), *filter(None, [self.progress])]

    def read_stores(self) -> None:
        kept = self.store and self.store.root
        found = (
            own_streams(folder) if folder == kept else _open(folder) for folder in self._folders
        )
        self.streams = [stream for some in found for stream in some]

    @cached_property
    def _spoken(self) -> IdIndex:
        return IdIndex(self.speech.ids if self.speech and not self._files else ())

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """Those of the files or, if none were named, of the stores, or else of the transcripts."""
        if self._files:
            return tuple(self._files)
        ids = list(self._spoken.ids) if self._is_only_spoken else []
        for stored in self.streams:
            known = IdIndex(ids)
            ids += [id for id in stored.entries if known.find(id) is None]
        return tuple(sorted(ids))

    @property
    def _is_only_spoken(self) -> bool:
        return bool(self._spoken.ids) and all(stream.spec == SPEECH for stream in self.streams)

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self._files.values())

    @property
    def files_read(self) -> list[Path]:
        return [*self.paths, *(self.speech.files(self.ids) if self.speech else ())]

    def __contains__(self, id: str) -> bool:
        indexes = [self._index, self._spoken, *(stored.index for stored in self.streams)]
        return any(index.find(id) is not None for index in indexes)

    def video(self, id: str, duration: float | None = None) -> Video:
        """A new `Video` that bears `id` as spelt here. `duration` times rows that have no times."""
        if id not in self:
            raise InputError(
                f"{id} is in none of the videos and stores given. Add its file or its features."
            )
        return Video(id, self.file(id), self, duration)

    def file(self, id: str) -> VideoFile | None:
        found = self._index.find(id)
        return None if found is None else VideoFile(self._files[found], self._fps)

    def is_filmed(self, id: str) -> bool:
        """A file that cannot be opened counts, so that its fault is reported."""
        with suppress(InputError):
            return self.video(id).file is not None
        return True

    def specs(self, streams: Sequence[str]) -> tuple[FeatureSpec, ...]:
        """Those of `streams`, or else all that the backbones named give, or else the usual."""
        if SPEECH.stream in streams and not self.speech:
            raise UsageError("The stream speech needs a source. Give `speech`.")
        named = self.named_specs()
        streams = streams or [spec.stream for spec in named] or DEFAULT_STREAMS * bool(self._files)
        return tuple(
            spec
            for stream in dict.fromkeys([*streams, *[SPEECH.stream] * bool(self.speech)])
            for spec in [one for one in named if one.stream == stream] or [self.spec(stream)]
        )

    def spec(self, stream: str) -> FeatureSpec:
        """The stream as the backbones named give it, or else the stores, or else the default."""
        for own in (*OF_PIXELS, SPEECH):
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
        if stream in DEFAULT_STREAMS and (self._files or not self.streams):
            return load_backbone(DEFAULT_BACKBONE).spec(stream)
        if stream == "motion":
            raise UsageError(
                "There is no motion stream. Name a video network, such as "
                "`backbones='resnext101-3d=FILE'`, or give `features` a store that has one."
            )
        known = [spec.stream for spec in [*self.named_specs(), *self._stored_specs()]]
        known += (*DEFAULT_STREAMS, *(s.stream for s in OF_PIXELS)) if self._files else ()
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
        return SPEECH.stream if self._is_only_spoken else min(streams, default="frame")

    @cached_property
    def default_spec(self) -> FeatureSpec:
        return self.spec(self.default_stream())

    def encoder(self, spec: FeatureSpec) -> Encoder:
        assert spec.preprocessing
        if spec in OF_PIXELS:  # its inputs are its rows
            on_cpu = self._compute.device.type == "cpu"
            return Encoder(spec.preprocessing, np.asarray, batch_size=64, on_cpu=on_cpu)
        network = backbone_for(spec, self._backbones).network
        return encoder(network, spec.preprocessing, self._compute)

    def precision(self, spec: FeatureSpec) -> str:
        """In which these rows are computed here. Of the backbones, only SigLIP uses int8."""
        return self._compute.name if spec.backbone == SIGLIP else self._compute.name.split("+")[0]

    def accepts(self, spec: FeatureSpec, stored: str | None) -> bool:
        """Whether rows in the `stored` precision will do, where they could be computed."""
        if not self.exact or stored is None or spec in (*OF_PIXELS, SPEECH):
            return True
        return self.precision(spec) == (stored if spec.backbone == SIGLIP else stored.rstrip("?"))

    def _stored_specs(self) -> list[FeatureSpec]:
        return list(
            dict.fromkeys(stored.spec for stored in self.streams if stored.spec not in OF_PIXELS)
        )


def _may_keep(path: Path) -> bool:
    """Other people's stores are only read, and so are one spec's folder and a protected one."""
    if not path.exists():
        return True
    is_open = path.is_dir() and os.access(path, os.W_OK) and not (path / SPEC_FILE).exists()
    return is_open and bool(own_streams(path) or not foreign_streams(path))


def _open(path: Path) -> list[StoredStream]:
    if not path.exists():
        raise InputError(f"There is no store at {path}. Check the path, or name videos to fill it.")
    streams = (own_streams(path) if path.is_dir() else []) or foreign_streams(path)
    if not streams and not (path / TRANSCRIPTS).is_dir():
        raise InputError(
            f"{path} holds no features. Name a folder that extract wrote, an HDF5 file, or a "
            "folder of .npy, .npz or .csv files."
        )
    return streams
