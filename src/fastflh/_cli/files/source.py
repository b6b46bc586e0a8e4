"""Opening a file or standard input as a table. Its content tells the format, not its name."""

import contextlib
import gzip
import importlib
import math
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from .excel import open_excel
from .parquet import Parquet
from .table import Settings, Table, check_unpacked, reading, shown
from .text import line_too_long, open_text

_ZIP, _PARQUET = b"PK\x03\x04", b"PAR1\x15"
_PIECE = 1 << 22  # More bytes than the longest line has.
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_DECOMPRESSORS = {  # Python may have been built without any of these.
    rb"BZh[1-9](1AY|\x17rE)": ("bz2", "BZ2Decompressor"),
    rb"\xfd7zXZ\0": ("lzma", "LZMADecompressor"),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": (_ZSTD, "ZstdDecompressor"),
}
_NO_TABLE = re.compile(r"(?i)(^|/)(\.|__MACOSX|read_?me|licen[cs]e|$)|\.(pdf|md|html?|xml|json)$")
_UNREAD_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted workbook",
    rb"PK\x03\x04.{26}mimetype": "an OpenDocument file",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|.{257}ustar[\0 ]": "a 7z, RAR, LZ4 or tar archive",
    rb"ARROW1\0|\x89HDF|SQLite format 3\0|\x93NUMPY": "a Feather, HDF5, SQLite or NumPy file",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table)": "HTML or XML",
    rb"%PDF-\d": "a PDF",
}


@contextlib.contextmanager
def open_table(file: str, settings: Settings) -> Iterator[Table]:
    """Open `file`, which is "-" for standard input."""
    source, path = "standard input" if file == "-" else file, Path(file)
    # Windows cannot remove an open file, and a pass that is cut short leaves its file open.
    # So readers hand each file to `cleanup`, which closes it before it removes any copy.
    with contextlib.ExitStack() as cleanup:
        if not path.is_file() or file == "-":
            pipe = sys.stdin.buffer if file == "-" else cleanup.enter_context(path.open("rb"))
            path = _copied(_pieces(pipe), source, cleanup)
        size = path.stat().st_size
        path = _unpacked(path, source, size, cleanup)
        start = _start(path)
        for pattern, kind in _UNREAD_FORMATS.items():
            if re.match(pattern, start, re.DOTALL):
                raise ValueError(f"{source} is {kind}; save it as xlsx, CSV or Parquet")
        if start.startswith(_PARQUET):
            yield Parquet(path, source, size, cleanup)
        elif start.startswith(_ZIP):
            yield cleanup.enter_context(open_excel(path, source, size, settings))
        else:
            yield open_text(path, source, settings, cleanup)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def _unpacked(path: Path, source: str, size: int, cleanup: contextlib.ExitStack) -> Path:
    """The content of a compressed file, or the one table in a zip that is no workbook."""
    start = _start(path)
    with path.open("rb") as file:
        if start.startswith(b"\x1f\x8b"):
            return _copied(_pieces(gzip.GzipFile(fileobj=file)), source, cleanup, size)
        for pattern, (module, name) in _DECOMPRESSORS.items():
            if re.match(pattern, start):
                decompressor = getattr(importlib.import_module(module), name)
                return _copied(_decompressed(file, decompressor), source, cleanup, size)
        if not start.startswith(_ZIP):
            return path
        with reading(source, "xlsx workbook or zip archive"):
            archive = zipfile.ZipFile(file)
        if {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
            return path
        names = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
        if len(names := names or archive.namelist()) != 1:
            listed = ", ".join(map(shown, names[:5]))
            raise ValueError(f"{source} is a zip of {len(names)} files ({listed}); unpack one")
        with reading(source, "zip archive"):
            member = archive.open(names[0])
        return _copied(_pieces(member), source, cleanup, size)


def _pieces(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(partial(file.read, _PIECE), b"")


def _decompressed(file: IO[bytes], decompressor: Any) -> Iterator[bytes]:
    """Every stream of a file. The modules' own `open` drops a damaged one, and all after it."""
    stream = decompressor()
    for piece in _pieces(file):
        while piece or not (stream.eof or stream.needs_input):
            if stream.eof:
                stream = decompressor()
            yield stream.decompress(piece, _PIECE)
            piece = stream.unused_data.lstrip(b"\0") if stream.eof else b""
    if not stream.eof:
        raise EOFError("it is cut off")


def _copied(
    pieces: Iterator[bytes], source: str, cleanup: contextlib.ExitStack, packed: float = math.inf
) -> Path:
    """Copy to a temporary file, which unlike a pipe can be read twice."""
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fastflh-"))) / "input"
    with path.open("wb") as copy:
        while True:
            with reading(source, "gzip, bzip2, xz, Zstandard or zip file"):
                if (piece := next(pieces, None)) is None:
                    return path
            if not copy.tell() and len(piece) == _PIECE and not re.search(rb"[\n\r]", piece):
                raise line_too_long(source)
            copy.write(piece)
            check_unpacked(copy.tell(), packed, source)
