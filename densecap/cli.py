"""The command line: flags in, one call of the API, an exit status out."""

import atexit
import gc
import inspect
import io
import json
import logging
import re
import sys
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

import densecap
from densecap import options
from densecap.errors import DensecapError, UsageError
from densecap.formats import print_hits, print_results
from densecap.options import Flag
from densecap.registry import BACKBONES, CAPTIONERS, PROPOSERS
from densecap.system import distributed
from densecap.system.console import log, printable, stderr
from densecap.system.process import prepare_process

TABLE = "-"
NAME_INPUTS = ("FILE", "FOLDER", "SOURCE", "SPLIT")  # a second of these would drop the first
FLAGS: dict[str, str] = {}  # by keyword, for messages
# `keyword`, `keyword='value'` or `keyword={'key': value}`
_OPTION = re.compile(r"`([a-z_]+)(?:='([^`]*)'|=\{'(\w+)': '?(\w+)'?\})?`")

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
train = typer.Typer(help="Train a captioner or a proposer.", rich_markup_mode=None)


class _Command(TyperCommand):
    """Lets `--meaning` go without a value, which typer's options cannot."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt = [
            f"{word}={options.MEANING_MODEL}" if word == "--meaning" and after[:1] == "-" else word
            for word, after in pairwise([*args, "-"])
        ]
        return super().parse_args(ctx, spelt)


def command(
    kind: type[options.Options], *without: str, group: typer.Typer = app, **more: Flag
) -> Callable[[Callable[..., None]], None]:
    """Gives a function the flags of `kind`. It is called with those that were typed."""
    flags = {name: flag for name, flag in kind.flags() if name not in without} | more
    defaults = {name: one.default for name, one in inspect.signature(kind).parameters.items()}

    def register(function: Callable[..., None]) -> None:
        def call(**typed: Any) -> None:
            function(**{k: _value(k, flags[k], v) for k, v in typed.items() if v is not None})

        parameters = [_parameter(name, flag, defaults.get(name)) for name, flag in flags.items()]
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        group.command(function.__name__, cls=_Command, help=function.__doc__)(call)

    return register


def _parameter(keyword: str, flag: Flag, default: Any) -> inspect.Parameter:
    names = (flag.name or f"--{keyword.replace('_', '-')}").split()
    value, repeated = flag.value.removesuffix("..."), flag.value.endswith("...")
    kind: Any = {"": bool, "N": int, "X": float}.get(value, str)
    if names[0].startswith("-"):
        FLAGS[keyword] = names[0].partition("/")[0]
        kind = list[str] if repeated or value in NAME_INPUTS else kind
        shown = typer.Option(
            *names, metavar=value or None, help=flag.help + " Repeatable." * repeated
        )
    else:
        kind = list[str] if repeated else kind
        shown = typer.Argument(metavar=names[0], help=flag.help)
    default = None if default == () or (kind is str and default is False) else default
    return inspect.Parameter(
        keyword, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, shown]
    )


def _value(keyword: str, flag: Flag, typed: Any) -> Any:
    if flag.value == "X,X":
        try:
            return [float(part) for part in typed.split(",")]
        except ValueError:
            raise UsageError(f"`{keyword}` takes numbers with commas, not '{typed}'.") from None
    if flag.value == "KEY=VALUE...":
        if wrong := [text for text in typed if "=" not in text]:
            raise UsageError(f"`{keyword}` takes KEY=VALUE, not '{wrong[0]}'.")
        return {key.strip(): value.strip() for key, value in (text.split("=", 1) for text in typed)}
    if flag.value in NAME_INPUTS and isinstance(typed, list):
        if len(set(typed)) > 1:
            raise UsageError(f"`{keyword}` takes one value, not {len(typed)}. Run once for each.")
        return typed[0]
    return typed


@command(options.CaptionOptions)
def caption(**given: Any) -> None:
    """Find the events in videos and write a sentence for each."""
    _run(densecap.caption, **given)


@command(options.ProposeOptions)
def propose(**given: Any) -> None:
    """Find the events that `caption` would describe."""
    _run(densecap.propose, **given)


@command(options.ChapterOptions)
def chapters(**given: Any) -> None:
    """Divide videos, sound files or transcripts into chapters with titles."""
    _run(densecap.chapters, **given)


@command(options.SearchOptions)
def search(**given: Any) -> None:
    """Find the moments that a text describes, across all the videos."""
    _run(densecap.search, print_hits, **given)


@command(
    options.ScoreOptions,
    baseline=dict(options.CompareOptions.flags())["baseline"],
    as_json=Flag("", "Print JSON, with scores as fractions.", "--json"),
)
def score(as_json: bool = False, **given: Any) -> None:
    """Score captions or proposals against references."""
    from densecap.scoring.report import render

    report = densecap.compare(**given) if "baseline" in given else densecap.score(**given)
    print(json.dumps(report.to_dict(), indent=2) if as_json else render(report))


@command(options.ConvertOptions)
def convert(**given: Any) -> None:
    """Turn results or labels into another format, and join several files. No model is run."""
    _run(densecap.convert, **given)


@command(options.ExtractOptions)
def extract(**given: Any) -> None:
    """Compute features once, for training or for many runs."""
    if "output" not in given:
        raise UsageError("Name the store to write with `output`.")
    _fail_for(densecap.extract(**given).failures)


@command(options.FuseOptions)
def fuse(**given: Any) -> None:
    """Tune fusion weights on validation data, and save the result as one captioner."""
    print(densecap.fuse(**given).summary())


@command(options.TrainOptions, "kind", group=train)
def captioner(**given: Any) -> None:
    """Learn to write sentences like those of the annotations."""
    _train("captioner", **given)


@command(options.TrainOptions, "kind", "model", "frames", "vocabulary", "reward", group=train)
def proposer(**given: Any) -> None:
    """Learn to find events like those of the annotations, in three stages."""
    _train("proposer", **given)


app.add_typer(train, name="train")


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
        print(f"densecap {densecap.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit(2)


def _run(
    verb: Callable[..., Any], show: Callable[[Any], None] = print_results, **given: Any
) -> None:
    outputs = given.pop("output", [TABLE])
    found = verb(output=[output for output in outputs if output != TABLE], **given)
    if TABLE in outputs and found and distributed.rank() == 0:
        show(getattr(found, "timelines", found))
    _fail_for(found.failures)


def _train(kind: str, **given: Any) -> None:
    report = densecap.train(kind, **given)
    if distributed.rank() == 0:
        print(
            f"{printable(given['output'])} holds epoch {report.best_epoch}: "
            f"{report.metric} {100 * report.best_score:.1f} in validation"
        )


def _fail_for(failures: Mapping[str, str]) -> None:
    if distributed.rank() == 0:
        if len(failures) > 1:
            log.info("%d videos failed:", len(failures))
        for message in failures.values():
            log.error("%s", message)
    distributed.gather(None)  # torchrun ends every process as soon as one exits with an error
    if failures:
        raise typer.Exit(1)


class _ToStderr(logging.Handler):
    """Messages name options as Python does. Here they are respelt as flags."""

    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        stderr.print(label + printable(_OPTION.sub(_as_flag, record.getMessage())))


def _as_flag(option: re.Match[str]) -> str:
    keyword, value, key, setting = option.groups()
    if keyword not in FLAGS:
        return option[0]
    value = f"{key}={setting.lower()}" if key else value
    return f"{FLAGS[keyword]} {value}" if value else FLAGS[keyword]


def main(arguments: list[str] | None = None) -> NoReturn:
    """Exits with 0, with 1 if any input failed, or with 2 for a wrong call or a refused output."""
    atexit.register(gc.freeze)  # or leaving takes half a second, spent looking for cycles
    if "torch" not in sys.modules:
        prepare_process()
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
