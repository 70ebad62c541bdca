"""The command line: flags in, one API call, results out."""

import atexit
import gc
import io
import logging
import sys
from functools import cached_property
from typing import Annotated, NoReturn

import typer

from densecap.cli import learning, scoring, videos
from densecap.cli.spelling import with_flags
from densecap.errors import DensecapError, UsageError
from densecap.registry import BACKBONES, CAPTIONERS, PROPOSERS
from densecap.system import threads
from densecap.system.console import log, printable, stderr
from densecap.version import __version__

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(videos.caption)
app.command()(videos.propose)
app.command()(videos.chapters)
app.command()(videos.search)
app.command(cls=scoring.ScoreCommand)(scoring.score)
app.command()(videos.extract)
app.command()(learning.fuse)
app.add_typer(learning.train, name="train")


@app.command("list")
def list_names() -> None:
    """List the captioners, proposers and backbones that can be named."""
    for registry in (CAPTIONERS, PROPOSERS, BACKBONES):
        print(f"{registry.kind.capitalize()}s (--{registry.kind})")
        for name, summary in registry.summaries():
            print(printable(f"  {name:<21}  {summary}"))


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find the events in a video and write a sentence for each."""
    if version:
        print(f"densecap {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit(2)


class _ToStderr(logging.Handler):
    @cached_property
    def commands(self) -> object:
        return typer.main.get_command(app)

    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        stderr.print(label + printable(with_flags(record.getMessage(), self.commands)))


def main(arguments: list[str] | None = None) -> NoReturn:
    """Exits with 0, with 1 if any input failed, or with 2 for a wrong call."""
    atexit.register(gc.freeze)  # or leaving takes half a second, spent looking for cycles
    if "torch" not in sys.modules:
        threads.prepare_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has few letters
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = _ToStderr()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        status = app(arguments, prog_name="densecap", standalone_mode=False)
    except typer.TyperException as error:
        log.error("%s See --help.", error.format_message())
        status = 2
    except DensecapError as error:
        log.error("%s", error)
        status = 2 if isinstance(error, UsageError) else 1
    finally:
        log.removeHandler(handler)
    sys.exit(status or 0)
