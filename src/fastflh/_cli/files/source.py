"""Opening a file or standard input as a table. Its content tells the format, not its name."""

import codecs
import contextlib
import gzip
import importlib
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from .excel import Sheet
from .parquet import Parquet
from .table import File, Settings, Table, shown
from .text import LINE_TOO_LONG, Text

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
    rb"(?i)\s*<(!doctype|html|\?xml|table)": "HTML or XML",
    rb"%PDF-\d": "a PDF",
    # A table may have a line of JSON on top, so the second line must be one too.
    rb'\s*[\[{]\s*(["\[{]|-?[\d.]+\s*,)[^\n]*(\s*\Z|\n([\[\]{}]|"[^"]*"\s*:|\s\s))': "JSON",
}


@contextlib.contextmanager
def open_table(name: str, settings: Settings) -> Iterator[Table]:
    """Open the file `name`, which is "-" for standard input."""
    # Windows cannot remove an open file, and a pass that is cut short leaves its file open.
    # So readers hand each file to `cleanup`, which closes it before it removes any copy.
    with contextlib.ExitStack() as cleanup:
        file = File("standard input" if name == "-" else name, Path(name), cleanup)
        if name == "-" or not file.path.is_file():
            pipe = sys.stdin.buffer if name == "-" else cleanup.enter_context(file.path.open("rb"))
            _copy(_pieces(pipe), file)
        file.packed_size = file.path.stat().st_size
        with file.path.open("rb") as packed:
            if content := _unpacked(packed, packed.peek(16), file):
                _copy(content, file)
        with file.path.open("rb") as unpacked:
            start = unpacked.read(1 << 14).removeprefix(codecs.BOM_UTF8)
        for pattern, kind in _UNREAD_FORMATS.items():
            if re.match(pattern, start, re.DOTALL):
                raise ValueError(f"{file.name} is {kind}; save it as xlsx, CSV or Parquet")
        form = Parquet if start.startswith(_PARQUET) else Sheet if start.startswith(_ZIP) else Text
        yield form(file, settings)


def _unpacked(packed: IO[bytes], start: bytes, file: File) -> Iterator[bytes] | None:
    """The content of a compressed file, or the one table in a zip that is no workbook."""
    if start.startswith(b"\x1f\x8b"):
        return _pieces(gzip.GzipFile(fileobj=packed))
    for pattern, (module, name) in _DECOMPRESSORS.items():
        if re.match(pattern, start):
            return _decompressed(packed, getattr(importlib.import_module(module), name))
    if not start.startswith(_ZIP):
        return None
    with file.reading("xlsx workbook or zip archive"):
        members = (archive := zipfile.ZipFile(packed)).namelist()
        if "[Content_Types].xml" in members or "mimetype" in members:
            return None
        names = [name for name in members if not _NO_TABLE.search(name)] or members
        if len(names) == 1:
            return _pieces(archive.open(names[0]))
    listed = ", ".join(map(shown, names[:5]))
    raise ValueError(f"{file.name} is a zip of {len(names)} files ({listed}); unpack one")


def _pieces(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(lambda: file.read(_PIECE), b"")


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


def _copy(pieces: Iterator[bytes], file: File) -> None:
    """Put the content in a temporary file, which unlike a pipe can be read twice."""
    file.path = Path(file.cleanup.enter_context(tempfile.TemporaryDirectory("", "fastflh-")), "in")
    with file.path.open("wb") as copy:
        while True:
            with file.reading("gzip, bzip2, xz, Zstandard or zip file"):
                if (piece := next(pieces, None)) is None:
                    return
            if not copy.tell() and len(piece) == _PIECE and not re.search(rb"[\n\r]", piece):
                raise ValueError(f"{file.name}: {LINE_TOO_LONG}")
            copy.write(piece)
            file.check_unpacked(copy.tell())
