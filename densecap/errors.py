"""What a user can get wrong. Each message is one line that names the cause and the remedy.

Messages name an option by its keyword in backticks, which the command line respells as the flag.
"""

import math
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class DensecapError(Exception):
    """The base of every error that densecap raises on purpose."""


class UsageError(DensecapError):
    """The call is wrong, whatever the files hold. The command line exits with 2."""


class InputError(DensecapError):
    """One file or video cannot be used. A run over many goes on with the others."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among the choices."""
    return UsageError(f"Unknown {kind} '{name}'. Choose from: {', '.join(known)}.")


def require_range(name: str, value: float | None, least: float, most: float = math.inf) -> None:
    if value is not None and not least <= value <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise UsageError(f"{name} must be {bounds}, not {value}.")


@contextmanager
def wrap_errors(culprit: str, kind: type[DensecapError] = InputError) -> Iterator[None]:
    """Turn whatever other people's code raises into our error, and say where it was raised."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        ours = Path(last.filename).is_relative_to(Path(__file__).parent)
        place = "." if ours else f" ({last.filename}, line {last.lineno})."
        raise kind(f"{culprit} failed with {type(error).__name__}: {error}{place}") from error
