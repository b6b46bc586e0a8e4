"""Opening a file or standard input as a table. Its content tells the format, not its name."""

import contextlib
import gzip
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from .excel import open_excel
from .parquet import Parquet
from .table import Settings, Table
from .text import MAX_LINE, line_too_long, open_text

_GZIP, _PARQUET, _XLSX, _XLS = b"\x1f\x8b", b"PAR1\x15", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@contextlib.contextmanager
def open_table(file: str, settings: Settings) -> Iterator[Table]:
    """Open `file`, which is "-" for standard input."""
    source, path = "standard input" if file == "-" else file, Path(file)
    with contextlib.ExitStack() as cleanup:
        if file == "-":
            path = _copied(sys.stdin.buffer, source, cleanup)
        elif not path.is_file():
            with path.open("rb") as pipe:
                path = _copied(pipe, source, cleanup)
        if _start(path).startswith(_GZIP):
            try:
                with gzip.open(path) as unpacked:
                    path = _copied(unpacked, source, cleanup)
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise ValueError(f"{source} is not a readable gzip file: {error}") from error
        start = _start(path)
        if start.startswith(_XLS):
            raise ValueError(f"{source} is an old or encrypted workbook; save it as xlsx or CSV")
        if start.startswith(_PARQUET):
            yield Parquet(path, source)
        elif start.startswith(_XLSX):
            yield open_excel(path, source, settings, cleanup)
        else:
            yield open_text(path, source, settings)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def _copied(stream: IO[bytes] | gzip.GzipFile, source: str, cleanup: contextlib.ExitStack) -> Path:
    """Copy to a temporary file, which unlike a pipe can be read twice."""
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fastflh-"))) / "input"
    with path.open("wb") as copy:
        chunk = stream.read(1 << 16)
        is_text, unbroken = not chunk.startswith((_GZIP, _PARQUET, _XLSX, _XLS)), 0
        while chunk:
            unbroken = 0 if b"\n" in chunk or b"\r" in chunk else unbroken + len(chunk)
            if is_text and unbroken > 4 * MAX_LINE:  # A character has four bytes at most.
                raise line_too_long(source)
            copy.write(chunk)
            chunk = stream.read(1 << 16)
    return path
