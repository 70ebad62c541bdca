"""What a user can get wrong. Each message is one line that names the cause and the remedy.

Messages name an option by its keyword in backticks, which the command line respells as the flag.
"""

from collections.abc import Iterable


class DensecapError(Exception):
    """The base of every error that densecap raises on purpose."""


class UsageError(DensecapError):
    """The call is wrong, whatever the files hold. The command line exits with 2."""


class InputError(DensecapError):
    """One file or video cannot be used. A run over many goes on with the others."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among the choices."""
    return UsageError(f"Unknown {kind} '{name}'. Choose from: {', '.join(known)}.")
