"""The one guard before any output: nothing that is read, or that a person made, is replaced."""

import hashlib
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import filelock

from densecap.errors import DensecapError, UsageError
from densecap.options import Options
from densecap.system import distributed
from densecap.system.console import log
from densecap.system.files import (
    cannot_write,
    clear_leftovers,
    digest,
    files_in,
    listed,
    paths_among,
    probe_folder,
    replacing,
)

LEDGER_VERSION = 1
LEDGERS = ".densecap"  # a folder beside the outputs
_EMPTY = hashlib.sha256().hexdigest()


class Guard:
    """For one output, which may be a folder of files. Its ledger has the hash of each written."""

    def __init__(self, output: Path, overwrite: bool = False, converts: bool = False) -> None:
        """A file that was converted from a person's work is replaced only by another such."""
        self.output, self.overwrite, self.converts = output, overwrite, converts
        self.ours: bool | str = True  # what the ledger is to say of the files written
        self.ledger = output.resolve().parent / LEDGERS / f"{digest(output.resolve().name)}.jsonl"
        self.diverted: dict[Path, Path] = {}  # the files edited meanwhile, and their stand-ins
        self._ours: set[tuple[str, str]] = set()  # names and hashes
        self._allowed: dict[Path, str] = {}  # as they were when the run began
        self._inputs: set[tuple[int, int] | None] = set()

    @contextmanager
    def holding(self, targets: Iterable[Path], inputs: Iterable[Path]) -> Iterator[None]:
        """Refuse `targets` that may not be written, and keep other runs away until the end."""
        with ExitStack() as held:
            fault = None
            try:
                if distributed.rank() == 0:
                    self._check(targets, inputs, held)
            except DensecapError as error:
                fault = error
            if fault := distributed.gather(fault)[0]:
                raise fault
            yield

    def _check(self, targets: Iterable[Path], inputs: Iterable[Path], held: ExitStack) -> None:
        self._inputs, path = {*map(_identity, inputs)} - {None}, self.output
        try:
            targets = list(targets)
            for path in targets:
                if path.exists() and not path.is_file():
                    raise UsageError(f"{path} is a folder or a device. Name a file to write.")
                if _identity(path) in self._inputs:
                    raise UsageError(
                        f"{path} is also an input. Choose another name for the output."
                    )
            held.enter_context(self._lock())
            self._read_ledger()
            for path in filter(Path.exists, targets):
                self._allow(path)
            for path in {target.resolve().parent for target in targets}:
                path.mkdir(parents=True, exist_ok=True)
                probe_folder(path)
                clear_leftovers(path)
        except OSError as error:
            raise UsageError(cannot_write(path, error)) from error

    def _allow(self, path: Path) -> None:
        content = _hash(path)
        if not (self.overwrite or content == _EMPTY or (self._name(path), content) in self._ours):
            cause = "was not written by densecap, or has been edited or added to"
            raise UsageError(
                f"{path} {cause}. Choose another name, or replace it with `overwrite`."
            )
        if sys.platform == "win32":  # one that is open cannot be replaced
            path.open("r+b").close()
        self._allowed[path] = content

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """As `replacing`. If someone has edited `path` meanwhile, the file is put beside it."""
        with replacing(path, lambda whole: self._settle(path, whole)) as temporary:
            yield temporary

    def _settle(self, path: Path, whole: Path) -> Path:
        target = self.diverted.get(path, path)
        if target.exists() and _hash(target) not in (self._allowed.get(target), _EMPTY):
            beside = (path.with_stem(f"{path.stem}.new{n if n > 1 else ''}") for n in count(1))
            target = self.diverted[path] = next(one for one in beside if not one.exists())
        self._allowed[target] = content = _hash(whole)
        # Before the file is in place, so that a kill never leaves one of ours unrecorded.
        entry = {"version": LEDGER_VERSION, "file": self._name(target), "sha256": content}
        with self.ledger.open("a", encoding="ascii") as ledger:
            ledger.write(f"\n{json.dumps(entry | {'ours': self.ours})}")
        return target

    def remove_own(self, paths: Iterable[Path]) -> list[Path]:
        """Remove those that an earlier run wrote and nobody has changed, and give the others."""
        others = []
        for path in paths:
            if _identity(path) in self._inputs or (self._name(path), _hash(path)) not in self._ours:
                others.append(path)
            else:
                path.unlink()
        return others

    def report(self) -> None:
        for path, beside in self.diverted.items():
            raise UsageError(
                f"{path} was changed during the run, so it stays as it is. The results are in "
                f"{beside}." + f" So for {len(self.diverted) - 1} more." * (len(self.diverted) > 1)
            )

    @contextmanager
    def _lock(self) -> Iterator[None]:
        self.ledger.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.ledger.with_suffix(".lock"))
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            log.warning("Another run is writing %s. Waiting for it to end.", self.output)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _read_ledger(self) -> None:
        damaged = OSError, ValueError, LookupError, TypeError, AttributeError
        with suppress(*damaged):  # version 1 of the progress folder lists a folder's files
            files = json.loads(Path(f"{self.output}.progress", "written").read_bytes())["files"]
            folder = f"{self.output.stem}-{self.output.suffix[1:]}"
            self._ours |= {(f"{folder}/{name}", content) for name, content in files.items()}
        for line in self.ledger.read_bytes().splitlines() if self.ledger.exists() else ():
            with suppress(*damaged):
                entry = json.loads(line)
                is_ours = entry["ours"] is True or (entry["ours"] and self.converts)
                note = self._ours.add if is_ours else self._ours.discard
                note((entry["file"], entry["sha256"]))

    def _name(self, path: Path) -> str:
        return path.relative_to(self.output.parent).as_posix()


def files_named(*options: Options) -> Iterator[Path]:
    """Whatever an option names to be read, but for videos and the transcripts in a folder."""
    for given in options:
        for name, flag in given.flags():
            if name != "output" and re.search("FILE|STORE|SOURCE|WEIGHTS|VIDEO", flag.value):
                for path in paths_among(*listed(getattr(given, name))):
                    yield from _read_of(name, path)


def _read_of(option: str, path: Path) -> Iterable[Path]:
    if option == "videos":
        return [Path(str(path).removeprefix("@")).expanduser()]
    if option in ("captioners", "backbones", "init"):
        return files_in(Path(re.sub(r"\A(?:vlm:|[\w-]+=)", "", str(path))))
    if not path.is_dir() or option == "speech":
        return [path]
    if option == "features":  # other people's may be tables
        return () if any(path.glob("*/densecap-spec.json")) else path.rglob("*.csv")
    return (file for file in path.rglob("*") if file.suffix.lower() in (".srt", ".vtt"))


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name and link of one file."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
