"""Running the command line: in this process, in another, or in two under torchrun."""

import contextlib
import io
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from densecap.cli import main

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def run(*arguments, status=0):
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stopped,
    ):
        main(list(map(str, arguments)))
    assert stopped.value.code == status, err.getvalue()
    return Outcome(status, out.getvalue(), err.getvalue())


def refusal(*arguments, status=2):
    """The one line that a failing call ends with."""
    outcome = run(*arguments, status=status)
    (line,) = [line for line in outcome.err.splitlines() if line.startswith("Error: ")]
    return line


def start(*arguments, **environment):
    """`arguments` follow `python`. It has as many threads as this process, and so rounds alike."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def torchrun(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    process = start(*launcher, f"--master-port={port}", *arguments, OMP_NUM_THREADS="1")
    out, err = process.communicate(timeout=240)
    return Outcome(process.returncode, out, err)
