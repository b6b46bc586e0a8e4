"""The `fastflh` command. Each sub-command is a module with `add_arguments` and `main`."""

import argparse
import errno
import io
import os
import re
import stat
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

from .. import __version__
from . import compare, reproduce, run, signals

_COMMANDS: dict[str, ModuleType] = {"compare": compare, "reproduce": reproduce, "run": run}

_EXPLAINED_ERRORS = (ValueError, OSError, ImportError, MemoryError, FloatingPointError)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a sub-command and return its exit status. An error is one line, and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that its encoding lacks must not fail the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(arguments)
    try:
        # As a program, it keeps its handlers to the end: a late signal must not fail a saved run.
        with signals.unwinding(restore=arguments is not None):
            status: int = _COMMANDS[options.command].main(options)
            sys.stdout.flush()
    except _EXPLAINED_ERRORS as error:
        if _is_broken_pipe(error):
            # The reader has left, as `head` does. Python's last flush must not complain of it.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        print(f"fastflh {options.command}: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"fastflh {options.command}: interrupted", file=sys.stderr)
        return 130
    return status


def _is_broken_pipe(error: Exception) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument, with no file's name."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    if is_invalid and sys.platform == "win32":
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Before Python 3.14, values such as -1e30 and -200,0 are taken for options.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fastflh", description="Online learning under drift.")
    parser.add_argument("--version", action="version", version=f"fastflh {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser
